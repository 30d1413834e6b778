package offline

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func requireOpen(t *testing.T, w *lab.World, head, context string, open bool) {
	t.Helper()
	if status := w.GitHub.Status(head, context); (status.State == "success") != open {
		t.Fatalf("the gate is %s (%s), but open should be %t", status.State, status.Description, open)
	}
}

// gateOnPush runs the gate's job for a push, which has no checkout.
func gateOnPush(t *testing.T, w *lab.World, commit string) {
	t.Helper()
	event(w, commit, object{"ref": "refs/heads/main", "after": commit})
	w.Env["GITHUB_EVENT_NAME"], w.Dir = "push", t.TempDir()
	w.Gate("--branch", "main")
	w.Dir = w.Checkout
	for _, name := range []string{"GITHUB_EVENT_NAME", "GITHUB_SHA", "GITHUB_EVENT_PATH", "GITHUB_ACTIONS"} {
		delete(w.Env, name)
	}
}

func TestOnlyTheRootsVariablesCountInAnUnnamedVarFile(t *testing.T) {
	const file = "envs/prod/prod.tfvars"
	for name, c := range map[string]struct {
		beside, after lab.Files
		counts        bool
	}{
		"its last variable leaves": {after: lab.Files{file: "other = 1"}, counts: true},
		"beside a backend block":   {lab.Files{"envs/prod/backend.tf": "terraform {}"}, lab.Files{file: "reset = false"}, true},
		"under another root":       {lab.Files{"envs/main.tf": `module "m" { source = "./m" }`}, lab.Files{file: "reset = false"}, false},
		"another root's variable":  {after: lab.Files{file: "reset = true # on\nother = 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := withStateFile(t)
			w.Merge("a variable", resettingBy(w, "var.reset", `variable "reset" { default = false }`))
			lab.Write(t, w.Checkout, c.beside)
			w.Merge("its value", lab.Files{file: "reset = true\nother = 1"})
			pull := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
			w.Verify("--github", "--apply-result", "success").Is(0, "state-differs")
			gateOnPush(t, w, w.Merge("an edit", c.after).Merged)
			requireOpen(t, w, pull.Head, gateContext, !c.counts)
			// The commit that made it a variable was applied, so it is not blamed.
			if result := w.Verify("--github"); c.counts {
				result.Is(2, "change-not-proven")
			} else {
				result.Is(0)
			}
		})
	}
}

func TestAPathThatIsLeftToAVariableMayNameAnyFile(t *testing.T) {
	for _, path := range []string{"var.file", `"${path.module}/${var.file}"`} {
		t.Run(path, func(t *testing.T) {
			w, _ := withStateFile(t)
			root := "variable \"file\" {}\n" + releaseWith("metrics", "metrics", "reset_values = true\nvalues = [file("+path+")]")
			w.Merge("a variable", lab.Files{"values/prod.yaml": "# none", "infra/main.tf": root})
			pull := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
			w.Verify("--github", "--apply-result", "success")
			gateOnPush(t, w, w.Merge("other tools", lab.Files{"README.md": "text", ".github/ci.yml": "{}", "other/main.tf": "# text"}).Merged)
			requireOpen(t, w, pull.Head, gateContext, true)
			gateOnPush(t, w, w.Merge("values", lab.Files{"values/prod.yaml": "replicas: 9"}).Merged)
			requireOpen(t, w, pull.Head, gateContext, false)
			if result := w.Verify("--github"); result.Exit != 2 {
				t.Errorf("with %s, the unapplied edit is not unknown:\n%s", path, result)
			}
		})
	}
}

func TestAPreviewFindsTheFileThatAWorkspacesVariableNames(t *testing.T) {
	w := beforeTheIncident(t)
	const values = "tolerations: [{key: CriticalAddonsOnly, operator: Exists}]\n"
	root := "variable \"file\" { default = \"dev.yaml\" }\n" + releaseWith("metrics", "metrics", "values = [file(var.file)]")
	w.HCP.Variables = []object{{"key": "file", "value": "../values/prod.yaml"}}
	w.HCP.AddRun(run{Commit: w.Merge("a variable", lab.Files{"infra/main.tf": root, "infra/dev.yaml": "{}", "values/prod.yaml": values}).Merged})
	pull := w.Propose(lab.Files{"values/prod.yaml": values + "image: example.test/app:2.0\n"})
	if result := w.Preview("--pr", strconv.Itoa(pull.Number)); !strings.Contains(result.String(), "example.test/app:2.0") {
		t.Errorf("the new image is not shown:\n%s", result)
	}
}

func TestAPushThatMovesTheRootClosesTheGates(t *testing.T) {
	w, _ := withStateFile(t)
	pull := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github").Is(0)
	gateOnPush(t, w, w.Merge("move", lab.Files{"infra/main.tf": "", "platform/main.tf": "locals {}"}).Merged)
	requireOpen(t, w, pull.Head, gateContext, false)
}

func TestARecordFailsIfTheWatchedFilesCannotBeFetched(t *testing.T) {
	w, _ := withStateFile(t)
	w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github").Is(0)
	event(w, w.Merge("change", change("text")).Merged, object{})
	w.Dir = t.TempDir()
	var fetches atomic.Int32
	w.Proxies["git"].InjectAt("403", func(r *http.Request) bool { return r.Method == http.MethodPost && fetches.Add(1) > 1 })
	if result := w.Start("record", "--apply-result", "started").Result(); result.Exit != 2 {
		t.Errorf("the apply would go ahead with the gates open:\n%s", result)
	}
}

func TestAJobWithNoCheckoutTakesItsSettingsFromTheBranch(t *testing.T) {
	w, _ := healthy(t)
	const backend = "terraform {\ncloud {\norganization = \"acme\"\nworkspaces { name = \"platform\" }\n}\n}\n"
	w.HCP.AddRun(run{Commit: w.Merge("settings", lab.Files{"infra/backend.tf": backend, "infra/.rollcall.yaml": "name: prod"}).Merged})
	pull := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	delete(w.Env, "ROLLCALL_WORKSPACE")
	w.Dir = t.TempDir()
	w.Verify("--github", "--dir", "infra").Is(0)
	requireOpen(t, w, pull.Head, gateContext+"/prod", true)
	record(w, "failure", "--dir", "infra")
	requireOpen(t, w, pull.Head, gateContext+"/prod", false)
}
