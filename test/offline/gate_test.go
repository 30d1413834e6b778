package offline

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func propose(w *lab.World, pull standin.Pull) (*standin.Pull, func(...string) lab.Result) {
	added := w.GitHub.AddPull(pull)
	return added, func(args ...string) lab.Result { return w.Gate(append(args, "--pr", fmt.Sprint(added.Number))...) }
}

func TestTheGateFollowsTheDeployment(t *testing.T) {
	w, _ := healthy(t)
	pull, gate := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	readme, readmeGate := propose(w, standin.Pull{Files: []string{"README.md"}})
	gate().Is(2, "never-verified").Says("rollcall verify --github")
	readmeGate().Is(0).Says("Not affected")

	w.Verify("--github").Is(0)
	states(w, pull.Head, gateContext, "error pending success")
	w.Merge("docs", lab.Files{"README.md": "x"})
	gate().Is(0)

	stale := w.CommitAt(time.Now().Add(-3*time.Hour), "stale", lab.Files{"charts/app/README.md": "x"})
	w.Merge("more", change("more"))
	gate().Is(1, "deploy-stale").Says(stale[:7], "merged 3h ago", "charts/app/README.md, infra/more.tf", "rollcall-override")
	gate("--report-only", "--github=false").Is(0, "deploy-stale")

	w.HCP.AddRun(run{Commit: w.Git("rev-parse", "HEAD"), Status: "errored"})
	w.Env["GITHUB_RUN_ID"] = "77"
	w.Verify("--github").Is(1, "run-not-applied")
	delete(w.Env, "GITHUB_RUN_ID")
	gate().Is(1, "deploy-failed").Says("/actions/runs/77")
	states(w, pull.Head, gateContext, "error pending success failure pending failure")
	states(w, readme.Head, gateContext, "success")

	w.GitHub.Update(func() { pull.Labels = []string{"rollcall-override/other"} })
	gate().Is(1, "deploy-failed")
	w.GitHub.Update(func() { pull.Labels = []string{"rollcall-override"} })
	gate().Is(0).Says("Overridden")

	// The merge queue has no checkout, and its event names the pull request only in a ref.
	queued := fmt.Sprintf("%040x", 0xabc)
	event(w, queued, object{"merge_group": object{"head_sha": queued, "head_ref": fmt.Sprintf("refs/heads/gh-readonly-queue/main/pr-%d-%s", pull.Number, stale)}})
	w.Dir = t.TempDir()
	w.Gate().Is(0).Says("Overridden")
	w.GitHub.Update(func() { pull.Labels = nil })
	w.Gate().Is(1, "deploy-failed")
	states(w, queued, gateContext, "success failure")
}

func TestTheGateWatchesWhatVariablesAndTerragruntSelect(t *testing.T) {
	w, _ := healthy(t)
	w.Merge("layout", lab.Files{
		"infra/.rollcall.yaml": "varFile: ../envs/prod.tfvars", "envs/prod.tfvars": `chart = "picked"`,
		"infra/more.tf":     "variable \"chart\" {}\nresource \"helm_release\" \"more\" {\n chart = \"${path.module}/../${var.chart}\"\n}",
		"picked/Chart.yaml": "name: picked", "other/Chart.yaml": "name: other",
		"unset/main.tf": "variable \"path\" {}\nresource \"helm_release\" \"more\" {\n chart = var.path\n}",
		"live/root.hcl": "inputs = {}", "modules/app/main.tf": "#",
		"live/app/terragrunt.hcl": "include {\n path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n source = \"../../modules/app\"\n}",
	})
	for dir, files := range map[string]map[string]bool{
		"infra": {
			"envs/prod.tfvars": true, "picked/values.yaml": true,
			"envs/dev.tfvars": false, "other/values.yaml": false, "infra/README.md": false,
		},
		"unset":    {"picked/values.yaml": true, "other/values.yaml": true, "modules/app/new.tf": false},
		"live/app": {"live/app/terragrunt.hcl": true, "live/root.hcl": true, "modules/app/new.tf": true, "live/db/terragrunt.hcl": false},
	} {
		for file, affected := range files {
			_, gate := propose(w, standin.Pull{Files: []string{file}})
			if result := gate("--dir", dir); (result.Exit != 0) != affected {
				t.Errorf("%s:\n%s", file, result)
			}
		}
	}
}

func TestWhatTheGateWatches(t *testing.T) {
	w, _ := healthy(t)
	w.Merge("layout", lab.Files{
		"infra/.rollcall.yaml":   "gate: {paths: ['env/*.tfvars']}",
		"infra/more.tf":          "module \"a\" {\n source = \"../modules/a\"\n chart = \"../charts/passed\"\n}\nmodule \"remote\" { source = \"acme/x/aws\" }",
		"modules/a/main.tf.json": `{"module": {"b": {"source": "../b"}}}`,
		"modules/b/main.tf":      `locals { values = file("${path.module}/../../values/${var.env}.yaml") }`,
		"values/prod.yaml":       "a: b", "modules/unused/main.tf": "#",
		"charts/passed/Chart.yaml": `{name: passed, dependencies: [{name: lib, repository: "file://../lib"}]}`, "charts/lib/Chart.yaml": "name: lib", "charts/unused/Chart.yaml": "name: unused",
	})
	// The pull request's own copy of the configuration is never read.
	lab.Write(t, w.Checkout, lab.Files{"infra/.rollcall.yaml": "reportOnly: true"})
	for file, affected := range map[string]bool{
		"modules/a/x.tf": true, "modules/b/x.tf": true, "values/new.yaml": true, "charts/passed/x": true, "charts/lib/x": true, "env/prod.tfvars": true,
		"modules/unused/main.tf": false, "charts/unused/x": false, "infrastructure.md": false, "env/README.md": false,
	} {
		_, gate := propose(w, standin.Pull{Files: []string{file}})
		if result := gate(); (result.Exit != 0) != affected {
			t.Errorf("%s:\n%s", file, result)
		}
	}
	for _, pull := range []standin.Pull{
		{Files: []string{"attic/main.tf"}, Renamed: map[string]string{"attic/main.tf": "infra/main.tf"}},
		{Files: append(slices.Repeat([]string{"README.md"}, 150), "infra/main.tf")},
		{Files: append(slices.Repeat([]string{"README.md"}, 3000), "infra/main.tf")},
	} {
		_, gate := propose(w, pull)
		gate().Is(2, "never-verified")
	}
	_, gate := propose(w, standin.Pull{Files: []string{"README.md"}})
	gate("--dir", "terraform").Is(2, "unreadable").Says("no Terraform file in terraform")
	_, gate = propose(w, standin.Pull{Base: "feature", Files: []string{"infra/main.tf"}})
	gate("--branch", "main").Is(0).Says("Not affected")
}

func TestGraceEnvironmentsAndAdoption(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.AddRun(run{Commit: w.Merge("grace", lab.Files{"infra/.rollcall.yaml": "gate: {grace: 30m}"}).Merged})
	pull, gate := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github", "--name", "prod").Is(0)
	w.Restore(brokenRecording)
	w.Verify("--github", "--name", "staging", "--report-only").Is(0, "values-carried-over")
	gate("--name", "prod").Is(0)
	gate("--name", "staging", "--report-only").Is(0, "deploy-failed")
	states(w, pull.Head, gateContext+"/staging", "success success")
	gate("--name", "staging").Is(1, "deploy-failed")

	w.Merge("recent", change("recent"))
	gate("--name", "prod").Is(0).Says("Within grace")
	w.Merge("shorter", lab.Files{"infra/.rollcall.yaml": "gate: {grace: 1ns}"})
	gate("--name", "prod").Is(1, "deploy-stale")
	w.GitHub.Update(func() { pull.Labels = []string{"rollcall-override/prod"} })
	gate("--name", "prod").Is(0)
	gate("--name", "staging").Is(1, "deploy-failed")
}

func TestEachEnvironmentHasItsOwnRulesAndVarFiles(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.AddRun(run{Commit: w.Merge("environments", lab.Files{
		"infra/prod.tfvars": "# prod", "infra/staging.tfvars": "# staging",
		"infra/.rollcall.yaml": `environments:
  staging: {varFile: staging.tfvars}
  prod: {varFile: prod.tfvars, gate: {paths: [runbooks/**]}, ignore: [{object: ConfigMap/gone, reason: Only in prod}]}`,
	}).Merged})
	runbook, _ := propose(w, standin.Pull{Files: []string{"runbooks/a.sh"}})
	w.Verify("--github", "--name", "staging").Is(0)
	w.Verify("--github", "--name", "prod").Is(0, "ignore-rule-unused")
	// A verification refreshes the gates by its own environment's paths.
	for name, affected := range map[string]bool{"staging": false, "prod": true} {
		history := w.GitHub.History(runbook.Head, gateContext+"/"+name)
		if len(history) == 0 || strings.HasPrefix(history[len(history)-1].Description, "Not affected") == affected {
			t.Errorf("%s: %+v", name, history)
		}
	}

	w.Merge("undeployed", lab.Files{"infra/staging.tfvars": "# changed"})
	_, gate := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	gate("--name", "prod").Is(0).Says("Open")
	gate("--name", "staging").Is(1, "deploy-stale").Says("infra/staging.tfvars")
}

func TestNothingButAPassOpensAClosedGate(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.AddRun(run{Commit: w.Merge("grace", lab.Files{"infra/.rollcall.yaml": "gate: {grace: 30m}"}).Merged})
	pull, _ := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	w.Restore(brokenRecording)
	w.Verify("--github").Is(1, "values-carried-over")
	w.Verify("--github", "--report-only").Is(0, "values-carried-over")
	_, twin := propose(w, standin.Pull{Head: pull.Head, Base: "staging", Files: pull.Files})
	twin("--branch", "main").Is(0)
	w.Merge("recent", change("recent"))
	w.Verify("--github").Is(3, "run-not-started")
	for _, status := range w.GitHub.History(pull.Head, gateContext) {
		if status.State == "success" {
			t.Errorf("the gate opened: %+v", status)
		}
	}
}

func TestABrokenConfigurationClosesTheGate(t *testing.T) {
	w, _ := healthy(t)
	pull, _ := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github").Is(0)
	broken := w.Merge("typo", lab.Files{"infra/.rollcall.yaml": "gaet: {}"}).Merged
	event(w, strings.Repeat("e", 40), object{"workflow_run": object{"head_sha": broken}})
	w.Verify("--github", "--dir", "infra").Is(2).Says(`line 1: unknown key "gaet"`)
	states(w, broken, verifyContext, "error")
	states(w, pull.Head, gateContext, "pending success error")
}

func TestAMergeThatLosesTheBackendBlockClosesTheGate(t *testing.T) {
	for name, block := range map[string]string{
		"a syntax error": "terraform {\n backend \"s3\" {\n", "no block": "", "a backend that is not read": "terraform {\n backend \"pg\" {}\n}\n",
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := healthy(t)
			pull, _ := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
			w.Verify("--github").Is(0)
			delete(w.Env, "ROLLCALL_WORKSPACE")
			broken := w.Merge("backend", lab.Files{"infra/backend.tf": "# The backend\n" + block}).Merged
			event(w, broken, object{})
			w.Verify("--github", "--dir", "infra").Is(2).Says("nothing to verify")
			states(w, broken, verifyContext, "error")
			states(w, pull.Head, gateContext, "pending success error")
		})
	}
}

func TestABrokenConfigurationClosesTheGateThatItNames(t *testing.T) {
	w, _ := healthy(t)
	pull, _ := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github", "--name", "prod").Is(0)
	broken := w.Merge("typo", lab.Files{"infra/.rollcall.yaml": "name: prod # the cluster\nignore: [unclosed"}).Merged
	event(w, strings.Repeat("e", 40), object{"workflow_run": object{"head_sha": broken}})
	w.Verify("--github", "--dir", "infra").Is(2)
	states(w, pull.Head, gateContext+"/prod", "pending success error")
}

func TestAnUpperLayerOfAStackIsJudgedByItsTrunk(t *testing.T) {
	w, _ := healthy(t)
	upper, gate := propose(w, standin.Pull{Base: "lower", Trunk: "main", Files: []string{"infra/main.tf"}})
	elsewhere, _ := propose(w, standin.Pull{Base: "lower", Trunk: "release", Files: []string{"infra/main.tf"}})
	w.Verify("--github").Is(0)
	w.Restore(brokenRecording)
	w.Verify("--github").Is(1, "values-carried-over")
	states(w, upper.Head, gateContext, "pending success failure")
	states(w, elsewhere.Head, gateContext, "")
	gate("--branch", "main").Is(1, "deploy-failed")

	event(w, upper.Head, object{"pull_request": object{
		"number": upper.Number, "head": object{"sha": upper.Head}, "base": object{"ref": "lower"}, "stack": object{"base": object{"ref": "main"}},
	}})
	w.Gate("--branch", "main").Is(1, "deploy-failed")
}

func TestOnePullRequestDoesNotStopTheRefresh(t *testing.T) {
	w, _ := healthy(t)
	propose(w, standin.Pull{Head: "refused", Files: []string{"infra/main.tf"}})
	pull, _ := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github", "--request-timeout", "3s").Is(2, "gate-not-refreshed").Says("#2")
	states(w, pull.Head, gateContext, "pending success")
}

func TestABusyRepositoryKeepsItsVerification(t *testing.T) {
	w, _ := healthy(t)
	w.Verify("--github").Is(0)
	w.Exec("sh", "-c", "for i in $(seq 130); do git commit -q --allow-empty -m unrelated; done")
	w.Push("main")
	_, gate := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	gate().Is(0).Says("Open")
}

func TestAQueueEntryOnTheRemoteIsRefreshed(t *testing.T) {
	w, commit := healthy(t)
	pull, _ := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	entry := w.Git("commit-tree", "-p", commit, "-m", "queued", commit+"^{tree}")
	w.Push(fmt.Sprintf("%s:refs/heads/gh-readonly-queue/main/pr-%d-%s", entry, pull.Number, commit))
	w.Verify("--github").Is(0)
	states(w, entry, gateContext, "pending success")
}

func TestAPushClosesTheGatesWithNoCredentialButGitHubs(t *testing.T) {
	w, _ := healthy(t)
	w.HCP.AddRun(run{Commit: w.Merge("name", lab.Files{"infra/.rollcall.yaml": "name: prod"}).Merged})
	pull, _ := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github").Is(0)
	delete(w.Env, "TFE_TOKEN")
	push := func(files lab.Files) {
		dir := w.Dir
		defer func() { w.Dir = dir }()
		commit := w.Merge("merge", files).Merged
		event(w, commit, object{"ref": "refs/heads/main", "after": commit})
		w.Env["GITHUB_EVENT_NAME"], w.Env["GITHUB_OUTPUT"], w.Dir = "push", w.File("outputs", "\n"), t.TempDir()
		w.Start("gate", "--dir", "infra").Result().Is(0).Says("Refreshed the gates of main")
		if outputs := w.Exec("cat", w.Env["GITHUB_OUTPUT"]); outputs != "posted=true" {
			t.Errorf("the outputs are %q", outputs)
		}
	}
	push(lab.Files{"README.md": "Words."})
	states(w, pull.Head, gateContext+"/prod", "pending success")
	push(change("never-applied"))
	states(w, pull.Head, gateContext+"/prod", "pending success failure")

	w.Env["GITHUB_EVENT_NAME"] = "issue_comment"
	w.Start("gate", "--dir", "infra").Result().Is(2).Says("there is no pull request")
}

func TestAVarFileThatTheGateIsNotToldOfIsWatched(t *testing.T) {
	w, _ := healthy(t)
	w.Merge("layout", lab.Files{
		"infra/more.tf": `variable "size" {}`, "envs/prod/infra.tfvars": "size = 3", "envs/prod/network.tfvars": `cidr = "10.0.0.0/8"`,
		"network/main.tf": `resource "aws_vpc" "main" {}`, "network/prod.tfvars": "size = 3",
	})
	for file, affected := range map[string]bool{"envs/prod/infra.tfvars": true, "envs/prod/network.tfvars": false, "network/prod.tfvars": false} {
		_, gate := propose(w, standin.Pull{Files: []string{file}})
		if result := gate(); (result.Exit != 0) != affected {
			t.Errorf("%s:\n%s", file, result)
		}
	}
}

// On pull_request the checkout is the pull request's own, and a fork's token cannot write.
func TestTheGateOnPullRequest(t *testing.T) {
	w, _ := healthy(t)
	merge := w.Commit("loosen the gate", lab.Files{"infra/.rollcall.yaml": "{reportOnly: true, branch: other}"})
	pull := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/.rollcall.yaml"}})
	event(w, merge, object{"pull_request": object{"number": pull.Number, "head": object{"sha": pull.Head}}})
	posted := func(want string) {
		t.Helper()
		if outputs := w.Exec("cat", w.Env["GITHUB_OUTPUT"]); !strings.Contains(outputs, "posted="+want) {
			t.Errorf("the outputs are %q, want posted=%s", outputs, want)
		}
	}

	w.GitHub.ReadOnly, w.Env["GITHUB_OUTPUT"] = true, w.File("of a fork", "\n")
	w.Gate().Is(2, "never-verified").Says("from a fork", "workflow_dispatch")
	posted("false")

	w.GitHub.Update(func() { w.GitHub.ReadOnly = false })
	w.Env["GITHUB_OUTPUT"] = w.File("of a branch", "\n")
	w.Gate().Is(2, "never-verified")
	posted("true")
	states(w, pull.Head, gateContext, "error")
	states(w, merge, gateContext, "")
}

func TestAPassThatLeavesAGateOpenDoesNotExitZero(t *testing.T) {
	w, commit := healthy(t)
	pull, _ := propose(w, standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github").Is(0)
	w.Merge("never applied", change("later"))
	w.Proxies["github"].InjectAt("500", func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/statuses/"+pull.Head)
	})
	w.Verify("--github", "--commit", commit, "--request-timeout", "3s").Is(2, "gate-not-closed").Says("#2")
	comment(w, 1, "should be closed on 1 pull request")
	states(w, commit, verifyContext, "pending success")
}
