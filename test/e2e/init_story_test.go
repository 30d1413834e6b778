//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// tenRoots is a repository of ten roots that share one module and one chart. They are applied by the real Terraform, and rollcall runs
// only through the workflows that `rollcall init` wrote.
type tenRoots struct {
	*lab.Scenario
	t      *testing.T
	runner runner
}

const sharedModule = `variable "name" {}
variable "values" {}
resource "helm_release" "app" {
  name      = var.name
  namespace = "$NS"
  chart     = "${path.module}/../../charts/app"
  values    = var.values
  wait      = false
}
`

func rootWith(name, values string) lab.Files {
	return lab.Files{"roots/" + name + "/main.tf": fmt.Sprintf(`terraform {
  backend "kubernetes" {
    namespace     = "$NS"
    secret_suffix = %[1]q
  }
}
module "app" {
  source = "../../modules/app"
  name   = %[1]q
  values = [%[2]s]
}
`, name, values)}
}

func (r tenRoots) apply(name string) {
	r.t.Helper()
	r.AsAdmin(func() {
		r.Exec(r.Path(r.Engine), "-chdir=roots/"+name, "init", "-reconfigure")
		r.Exec(r.Path(r.Engine), "-chdir=roots/"+name, "apply")
	})
}

// run runs one of the workflows on a runner that has only the secret that init asks for.
func (r tenRoots) run(workflow, event, payload string) (string, error) {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.Checkout, ".github", "workflows", "rollcall-"+workflow+".yml"))
	lab.Must(r.t, err)
	kubeconfig, err := os.ReadFile(r.Cluster.Reader)
	lab.Must(r.t, err)
	defer func(previous map[string]string) { r.Env = previous }(maps.Clone(r.Env))
	for _, name := range []string{"KUBECONFIG", "KUBE_CONFIG_PATH", "TF_DATA_DIR", "TFE_TOKEN"} {
		delete(r.Env, name)
	}
	r.GitHub.ForgetWrites()
	return r.runner.runWorkflow(r.t, string(text), event, payload, "-s", "KUBECONFIG="+string(kubeconfig), "--env", "ROLLCALL_SETTLE=0s")
}

// verify runs the workflow that follows an apply, and requires its result.
func (r tenRoots) verify(merged *standin.Pull, passes bool) {
	r.t.Helper()
	payload := fmt.Sprintf(`{"workflow_run": {"event": "push", "head_sha": %q}}`, merged.Merged)
	if out, err := r.run("verify", "workflow_run", payload); (err == nil) != passes {
		r.t.Fatalf("act ended with %v:\n%s", err, out)
	}
}

// requireGate requires that a pull request has one gate status, and that its description starts as given.
func (r tenRoots) requireGate(pull *standin.Pull, state, start string) {
	r.t.Helper()
	for _, status := range r.GitHub.Statuses {
		if strings.HasPrefix(status.Context, "rollcall/gate/") {
			r.t.Fatalf("there is a second gate: %+v", status)
		}
	}
	if got := r.GitHub.Status(pull.Head, "rollcall/gate"); got.State != state || !strings.HasPrefix(got.Description, start) {
		r.t.Fatalf("the gate of #%d is %+v, want %s and %q", pull.Number, got, state, start)
	}
}

// requireComment requires that a pull request has one comment, which is about one target alone.
func (r tenRoots) requireComment(pull *standin.Pull, heading string) {
	r.t.Helper()
	comments := r.GitHub.CommentsOn(pull.Number)
	if len(comments) != 1 || !strings.Contains(comments[0].Body, heading) || strings.Count(comments[0].Body, "<!-- rollcall:v1 name=app") != 1 {
		r.t.Fatalf("#%d has %+v, want one comment with %q", pull.Number, comments, heading)
	}
}

func TestTenRootsGoFromInitToOneGate(t *testing.T) {
	s := scenario(t)
	r := tenRoots{Scenario: s, t: t, runner: runner{World: s.World, source: filepath.Dir(s.File("source/go.mod", "module example.test/rollcall\n"))}}
	r.Env["PATH"] = filepath.Join(r.Home, "bin") + ":" + r.Env["PATH"]
	r.runner.useBinary(t)
	const one, two = `"replicas: 1"`, `"replicas: 2"`
	files := lab.Files{"modules/app/main.tf": sharedModule, ".github/workflows/apply.yml": strings.Replace(applyingWorkflow, "infra", "roots/$ROOT", 1)}
	for i := range 10 {
		maps.Copy(files, rootWith(fmt.Sprint("app", i), one))
	}
	r.Land(files)
	r.UseProviderMirror()
	for i := range 10 {
		r.apply(fmt.Sprint("app", i))
	}
	r.Settle()

	runInit(t, r.World, "Found 10 targets")
	r.verify(r.Merge("Add rollcall", nil), true)
	config := strings.Replace(r.Git("show", "HEAD:.rollcall.yaml"), "reportOnly: true", "", 1) + "\n"
	r.verify(r.Merge("Turn the gate on", lab.Files{".rollcall.yaml": config}), true)

	open := func(name string) *standin.Pull {
		pull := r.Propose(rootWith(name, two))
		r.Withdraw()
		payload := fmt.Sprintf(`{"number": %d, "pull_request": {"number": %[1]d, "base": {"ref": "main"}, "head": {"sha": %q}}}`, pull.Number, pull.Head)
		if out, err := r.run("gate", "pull_request_target", payload); err != nil {
			t.Fatalf("act ended with %v:\n%s", err, out)
		}
		r.requireGate(pull, "success", "Open")
		return pull
	}
	onApp2, onApp3 := open("app2"), open("app3")
	deploy := func(name, values string, passes bool) *standin.Pull {
		merged := r.Land(rootWith(name, values))
		r.apply(name)
		r.verify(merged, passes)
		return merged
	}

	r.requireComment(deploy("app1", two, true), "rollcall app1: pass, the change reached the cluster")
	r.requireGate(onApp2, "success", "Open")

	// Helm keeps the old values when the last of them is removed.
	bad := deploy("app2", "", false)
	r.requireComment(bad, "rollcall app2: fail")
	r.requireGate(onApp2, "failure", "Deploy failed: app2:")
	r.requireGate(onApp3, "success", "Open")
	r.requireComment(deploy("app2", `"replicas: 3"`, true), "rollcall app2: pass")
	r.requireGate(onApp2, "success", "Open")

	r.Kubectl("scale", "deployment/app3", "--replicas=4")
	readme := r.Merge("Fix a typo", lab.Files{"README.md": "Words.\n"})
	if out, err := r.run("verify", "schedule", "{}"); err == nil {
		t.Fatalf("the scheduled workflow passed with drift:\n%s", out)
	}
	r.requireGate(onApp3, "failure", r.Expand("Drift: app3: Deployment/$NS/app3 was changed by kubectl"))
	r.requireGate(onApp2, "success", "Open")
	if comments := r.GitHub.CommentsOn(readme.Number); len(comments) > 0 {
		t.Errorf("the README's pull request has %+v", comments)
	}
}
