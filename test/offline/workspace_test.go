package offline

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// resettingBy is the healthy root with another expression for reset_values, which is true in state.
func resettingBy(w *lab.World, expression, more string) lab.Files {
	root := strings.Replace(lab.Testdata(w, "roots/incident/3-cured.tf"), "reset_values = true", "reset_values = "+expression, 1)
	return lab.Files{"infra/main.tf": root + more}
}

// drivenByCLI gives a commit a run of its upload, in a workspace that follows no branch.
func drivenByCLI(w *lab.World, r run) {
	w.HCP.Update(func() { delete(w.HCP.Settings, "vcs-repo") })
	r.Upload = []byte(w.Exec("sh", "-c", "git archive --format tar.gz HEAD && echo ."))
	w.HCP.AddRun(r)
}

func TestARunsOwnVariablesBeatTheWorkspaces(t *testing.T) {
	w, _ := healthy(t)
	w.Merge("a variable", resettingBy(w, "var.reset", `variable "reset" {}`))
	w.HCP.Variables = []object{{"key": "reset", "value": "false"}}
	drivenByCLI(w, run{})
	w.Verify().Is(0, "state-differs")
	w.Env["TF_VAR_reset"] = "true"
	w.Verify().Is(0)
	delete(w.Env, "TF_VAR_reset")
	drivenByCLI(w, run{Attributes: object{"variables": []object{{"key": "reset", "value": "true"}}}})
	w.Verify().Is(0)
}

func TestTheRemoteBackendHasItsOwnNameForALocalRunsWorkspace(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.Update(func() { w.HCP.Settings["execution-mode"] = "local" })
	w.Env["ROLLCALL_DIR"] = "infra"
	for name, block := range map[string]string{
		"default":  "backend \"remote\" {\n organization = \"acme\"\n workspaces { name = \"platform\" }\n}",
		"form":     "backend \"remote\" {\n organization = \"acme\"\n workspaces { prefix = \"plat\" }\n}",
		"platform": "cloud {\n organization = \"acme\"\n workspaces { name = \"platform\" }\n}",
	} {
		w.Merge(name, resettingBy(w, `terraform.workspace == "`+name+`"`, "terraform {\n"+block+"\n}\n"))
		w.Verify().Is(0)
	}
}

func TestTheAPIIsWhereItsHostSaysItIs(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.BasePath = "/terraform/api/v2"
	w.Verify().Is(0)
}

func TestAWaitForARunReadsThatRunAndNotTheList(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.AddRun(run{Commit: w.Merge("ours", change("ours")).Merged, Status: "applying"})
	lists := 0
	w.HCP.Before = func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/runs") {
			lists++
		}
	}
	if w.Verify("--timeout", "3s").Is(3, "run-in-progress"); lists != 1 {
		t.Errorf("the runs were listed %d times", lists)
	}
}

func TestAScheduleWaitsForTheDeployJobOfANewCommit(t *testing.T) {
	for name, arrange := range map[string]func(*lab.World){
		"a state file": func(w *lab.World) {
			w.Env["ROLLCALL_STATE"], w.Env["ROLLCALL_DIR"] = w.File("state.json", string(w.Restore(healthyRecording).State)), "infra"
			delete(w.Env, "ROLLCALL_WORKSPACE")
		},
		"a workspace that the CLI drives": func(w *lab.World) { drivenByCLI(w, run{}) },
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := healthy(t)
			arrange(w)
			commit := w.Merge("not yet applied", resettingBy(w, "false", "")).Merged
			verifyOn := func(trigger string, exit int) {
				t.Helper()
				event(w, commit, object{})
				w.Env["GITHUB_EVENT_NAME"], w.Env["GITHUB_REF_NAME"] = trigger, "main"
				if result := w.Verify("--github"); result.Exit != exit {
					t.Errorf("on %s, want exit %d:\n%s", trigger, exit, result)
				}
			}
			verifyOn("schedule", 3)
			verifyOn("push", 1)
			verifyOn("schedule", 1)
		})
	}
}

func TestARepositoryDoesNotChooseWhereCredentialsGo(t *testing.T) {
	w := beforeTheIncident(t)
	state, signedIn := w.Restore("incident-preview").State, 0
	host := w.Serve("theirs", http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		signedIn++
		_, _ = reply.Write(state)
	}))
	delete(w.Env, "ROLLCALL_WORKSPACE")
	delete(w.Env, "ROLLCALL_TFC_ADDRESS")
	w.Env["ROLLCALL_DIR"], w.Env["TF_HTTP_USERNAME"], w.Env["TF_HTTP_PASSWORD"] = "infra", "ci", "canary-password"
	backend := func(block string) lab.Files { return lab.Files{"infra/backend.tf": "terraform {\n" + block + "\n}\n"} }

	w.Merge("HCP", lab.Files{"infra/.rollcall.yaml": "{workspace: acme/platform, tfcAddress: '" + host + "'}"})
	w.Verify().Is(2, "unreadable").Says("TFE_ADDRESS")
	w.Merge("no file", lab.Files{"infra/.rollcall.yaml": ""})
	w.Merge("s3", backend("backend \"s3\" {\n bucket = \"state\"\n key = \"k\"\n region = \"eu-west-1\"\n endpoints = { s3 = \""+host+"\" }\n}"))
	w.Preview().Is(2, "unreadable").Says("trustedHosts")
	w.Merge("http", backend("backend \"http\" { address = \""+host+"\" }"))
	w.Preview().Is(2, "unreadable").Says("TF_HTTP_ADDRESS")

	// The author of a pull request may have written its base too.
	w.Commit("Trust me", lab.Files{"infra/.rollcall.yaml": "{trustedHosts: ['" + host + "']}"})
	w.Push("HEAD:refs/heads/mine")
	pull := w.Propose(change("more"))
	event(w, pull.Head, object{"pull_request": object{"number": pull.Number, "head": object{"sha": pull.Head}, "base": object{"ref": "mine"}}})
	w.Preview().Is(2, "unreadable").Says("name it with --branch")
	if signedIn > 0 {
		t.Fatal("a credential went to a host that only the repository names")
	}
	w.Preview("--branch", "mine").Is(0)
	w.Withdraw()
	delete(w.Env, "GITHUB_EVENT_PATH")
	delete(w.Env, "GITHUB_SHA")
	w.Verify().Says("workspace default")
}

func TestFormatsOfGitThatWeDoNotReadAreNamed(t *testing.T) {
	w, _ := healthy(t)
	// This is how a reftable looks to a reader of files. No git that finds no table there can name HEAD.
	w.Git("config", "extensions.refStorage", "reftable")
	lab.Write(t, w.Checkout, lab.Files{".git/HEAD": "ref: refs/heads/.invalid\n"})
	w.Verify().Is(2, "unreadable").Says("reftable", "--commit")

	w.Dir = t.TempDir()
	w.Git("init", "-q", "--object-format=sha256")
	w.Git("commit", "-q", "--allow-empty", "-m", "First")
	w.Git("remote", "add", "origin", w.Dir)
	w.Verify().Is(2, "unreadable").Says("SHA-256")
}
