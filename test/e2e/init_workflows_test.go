//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const applyingWorkflow = `name: Apply
on: {push: {branches: [main]}}
jobs:
  apply:
    runs-on: ubuntu-latest
    steps: [{run: terraform -chdir=infra apply}]
`

// runInit runs `rollcall init` in the checkout, and requires a text in its output.
func runInit(t *testing.T, w *lab.World, want string) {
	t.Helper()
	binary, err := lab.Binary()
	lab.Must(t, err)
	if out := w.Exec(binary, "init"); !strings.Contains(out, want) {
		t.Fatalf("the output lacks %q:\n%s", want, out)
	}
}

func TestTheWorkflowsOfInitPassActionlint(t *testing.T) {
	t.Parallel()
	root := func(backend, cluster string) string {
		return fmt.Sprintf("terraform {\n%s\n}\n%s\nresource \"helm_release\" \"web\" {}\n", backend, cluster)
	}
	hcp := "cloud {\n hostname = \"tfe.example\"\n organization = \"acme\"\n workspaces { name = \"web\" }\n}"
	roots := map[string]string{
		"eks":  root(`backend "s3" {}`, `data "aws_eks_cluster" "x" { name = "007" }`),
		"gke":  root(`backend "gcs" { bucket = "a" }`, `data "google_container_cluster" "x" {}`),
		"aks":  root(`backend "azurerm" {}`, `data "azurerm_kubernetes_cluster" "x" {}`),
		"hcp":  root(hcp, `provider "kubernetes" { config_context = "${"$"}{{ it's }}" }`),
		"http": root(`backend "http" { address = "https://states.example" }`, ""),
	}
	repositories := map[string]lab.Files{"all": {"infra/main.tf": roots["gke"], ".github/workflows/apply.yml": applyingWorkflow}}
	for name, code := range roots {
		repositories["all"][name+"/main.tf"], repositories[name] = code, lab.Files{"main.tf": code}
	}
	for name, files := range repositories {
		t.Run(name, func(t *testing.T) {
			w := lab.NewWorld(t)
			w.Commit("roots", files)
			runInit(t, w, "kind: ClusterRole")
			w.Exec(w.Path(lab.Actionlint))
		})
	}
}

func TestTheWorkflowsOfInitWorkAsTheyAreWritten(t *testing.T) {
	r, _ := onEKS(t)
	r.withStateInGit(lab.Files{
		"infra/cluster.tf": `data "aws_eks_cluster" "this" { name = "lab" }`, ".github/workflows/apply.yml": applyingWorkflow,
	})
	delete(r.Env, "ROLLCALL_WORKSPACE")
	runInit(t, r.World, "applied by .github/workflows/apply.yml")
	commit := r.Merge("rollcall", nil).Merged
	run := func(name, event, payload string) string {
		t.Helper()
		workflow, err := os.ReadFile(filepath.Join(r.Checkout, ".github", "workflows", name))
		lab.Must(t, err)
		out, err := r.runWorkflow(t, string(workflow), event, payload, configured...)
		if err != nil {
			t.Fatalf("act ended with %v:\n%s", err, out)
		}
		return out
	}
	applied := func(event string) string {
		return fmt.Sprintf(`{"workflow_run": {"event": %q, "head_sha": %q}}`, event, commit)
	}
	r.requireStatuses(t, run("rollcall-verify.yml", "workflow_run", applied("pull_request")), "")
	r.requireStatuses(t, run("rollcall-verify.yml", "workflow_run", applied("push")), "Report only (pending), Verified")
	r.requireStatuses(t, run("rollcall-verify.yml", "schedule", "{}"), "Report only (pending), Verified")

	pull := r.Propose(lab.Files{"infra/more.tf": "#"})
	r.Withdraw()
	payload := fmt.Sprintf(`{"number": %d, "pull_request": {"number": %[1]d, "base": {"ref": "main"},
		"head": {"sha": %q, "ref": "x", "repo": {"full_name": %q}}}}`, pull.Number, pull.Head, standin.Repository)
	if out := run("rollcall-preview.yml", "pull_request", payload); r.GitHub.Status(pull.Head, "rollcall/preview").State != "success" {
		t.Errorf("the preview did not pass:\n%s", out)
	}
	if out := run("rollcall-gate.yml", "pull_request_target", payload); r.GitHub.Status(pull.Head, "rollcall/gate").State == "" {
		t.Errorf("the gate was not posted:\n%s", out)
	}
}
