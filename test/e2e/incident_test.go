//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const tolerated = `values = [yamlencode({ tolerations = [{ key = "CriticalAddonsOnly", operator = "Exists" }] })]`

// incident removes a release's last value, and returns what rollcall makes of that.
func incident(s *lab.Scenario) lab.Result {
	s.Helper()
	s.Deploy(lab.Release(tolerated))
	s.Deploy(lab.Release("values = []"))
	return s.Chain().Is(1, "values-carried-over").At("values-carried-over", "tolerations").
		Says("CriticalAddonsOnly", "Helm keeps the previous values when an upgrade passes none", "reset_values = true on helm_release.app")
}

// This scenario also makes the recordings that make test replays.
func TestIncidentAndItsCure(t *testing.T) { recordIncident(t, scenario(t), "incident", "platform") }

// This scenario also makes the recordings that make demo replays.
func TestIncidentInARegistryModuleAndItsCure(t *testing.T) {
	s := scenario(t)
	s.PublishIncident()
	recordIncident(t, s, "remote-incident", "monitoring")
}

// recordIncident takes its roots from a directory under testdata/roots.
func recordIncident(t *testing.T, s *lab.Scenario, roots, namespace string) {
	s.Namespace = namespace
	s.Objects("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	step := func(name string, expect func(lab.Result)) {
		lab.NextSecond()
		merged := time.Now()
		s.Deploy(lab.Files{"infra/main.tf": lab.Testdata(t, "roots/"+roots+"/"+name+".tf")})
		s.Record(roots+"-"+name, lab.Recording{Root: roots + "/" + name, Merged: merged, State: s.State()}, func() { expect(s.Chain("--github")) })
	}
	step("1-tolerated", func(r lab.Result) { r.Is(0).Says("revision 1 started or replaced 2 pods") })
	s.Propose(lab.Files{"infra/main.tf": s.Expand(lab.Testdata(t, "roots/"+roots+"/2-removed.tf"))})
	s.Record(roots+"-preview", lab.Recording{State: s.State()}, func() {
		s.Preview("--workspace", standin.Workspace).Is(1, "values-carried-over")
		// The tests that replay this also preview changes that do arrive, for which the cluster's schemas are read.
		s.Withdraw()
		s.Commit("Cure it", lab.Files{"infra/main.tf": s.Expand(lab.Testdata(t, "roots/"+roots+"/3-cured.tf"))})
		s.Preview("--workspace", standin.Workspace).Is(0)
	})
	s.Withdraw()
	step("2-removed", func(r lab.Result) {
		r.Is(1, "values-carried-over").Says("revision 2 changed nothing", "infra/main.tf:1", "no effect on placement").
			At("render-differs", "spec.template.spec.tolerations")
		if plan := s.Terraform("plan", "-no-color"); !strings.Contains(plan, "No changes") {
			t.Errorf("Terraform saw the incident after all:\n%s", plan)
		}
		s.Chain("--github").Is(1, "values-carried-over")
		if comments := s.GitHub.CommentsOn(3); len(comments) != 1 || comments[0].Edits != 0 {
			t.Errorf("two runs left %+v", comments)
		}
	})
	step("3-cured", func(r lab.Result) { r.Is(0).Says("revision 3 replaced 2 pods") })
}

func TestIncidentOnProvider2IsCuredByAHarmlessValue(t *testing.T) {
	s := scenario(t)
	s.Provider = lab.Provider2
	incident(s)
	s.Deploy(lab.Release(`values = [yamlencode({ podLabels = { team = "platform" } })]`))
	s.Chain("--expect-rollout", s.Namespace+"/app").Is(0).Says("revision 3 replaced 2 pods")
}

func TestIncidentInANestedModuleIsCuredByReplacing(t *testing.T) {
	s := scenario(t)
	root := func(values string) string {
		return "module \"addons\" {\n source = \"../modules/addons\"\n " + values + "\n}\n"
	}
	s.Deploy(lab.Files{
		"infra/main.tf": root(tolerated),
		"modules/addons/main.tf": `variable "values" {}
module "app" {
  for_each = toset(["blue"])
  source   = "./app"
  values   = var.values
}`,
		"modules/addons/app/main.tf": `variable "values" {}
resource "helm_release" "this" {
  count     = 1
  name      = "app"
  namespace = "$NS"
  chart     = "${path.module}/../../../charts/app"
  values    = var.values
  wait      = false
}`,
		"charts/app/templates/claim.yaml": "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
	})
	s.Deploy(lab.Files{"infra/main.tf": root("values = []")})
	const address = `module.addons.module.app["blue"].helm_release.this[0]`
	s.Chain().Is(1, "values-carried-over").Says("modules/addons/main.tf:2", `"replace-addrs":["module.addons.module.app[\"blue\"]`, standin.WorkspaceID, "$TFE_TOKEN")

	result := s.Verify("--state", s.StateFile(), "--dir", "infra").Is(1, "values-carried-over").
		Says("1. Set reset_values = true on "+address+", through its module's input", "2. Set any harmless value", "3. Replace", "PersistentVolumeClaim/"+s.Namespace+"/data with its data")
	// The claim's finalizer would hold up the reinstall for as long as the controller takes to see it.
	s.Kubectl("patch", "pvc", "data", "-p", `{"metadata":{"finalizers":null}}`)
	s.Mend(result, "values-carried-over")
	s.Chain().Is(0).Says("revision 1 started or replaced 2 pods")
}

func TestTheChainNamesItsFirstBrokenLink(t *testing.T) {
	s := scenario(t)
	applied := s.Deploy(lab.Release("")).Merged

	s.Git("switch", "-qc", "fix")
	fix := s.Commit("Fix", lab.Files{"infra/main.tf": s.Expand(lab.Release(`values = ["replicas: 3"]`)["infra/main.tf"])})
	s.Push("fix")
	s.Chain().Is(1, "other-branch").Says("is on fix, but the deployed branch is main")

	s.Git("update-ref", "refs/remotes/origin/main", applied)
	s.Push("fix:main")
	s.Chain("--timeout", "0").Is(3, "run-not-started").Says("is the tip of main", applied[:7], fix[:7])

	lab.Must(t, s.Apply())
	s.Chain().Is(0)

	s.Kubectl("set", "image", "deployment/app", "app=example.test/app:hotfix")
	drifted := s.Chain().Is(1, "field-changed").At("field-changed", "spec.template.spec.containers[name=app].image").
		Says("example.test/app:1.0", "example.test/app:hotfix", "kubectl-set")
	s.Mend(drifted, "field-changed")
	s.Chain().Is(0)

	s.Land(lab.Files{"charts/app/templates/pinned.yaml": workload("Deployment", "pinned", "", "nodeSelector: {pool: none},"), "charts/app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.1}"})
	lab.Must(t, s.Apply())
	await(s, "deployment/pinned", "jsonpath={.status.replicas}=1")
	s.Kubectl("wait", "pods", "-l", "app=pinned", "--for=condition=PodScheduled=false", "--timeout=60s")
	s.Chain("--timeout", "5s").Is(3, "pods-unschedulable").Says("didn't match Pod's node affinity/selector", "waiting:")
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(""))
	closed, err := lab.FreeAddress()
	lab.Must(t, err)
	s.Chain("--kubeconfig", s.File("down", lab.Kubeconfig("down", "server: https://"+closed, "token: x")), "--timeout", "0").
		Is(2, "unreadable").Says("Cluster down at https://"+closed+" could not be reached", "connection refused")
	s.Chain("--kubeconfig", s.File("expired", cluster.Kubeconfig("lab", "token: expired"))).Is(2, "unreadable").Says("Cluster lab rejected rollcall's credentials")
	s.Verify("--state", s.File("cut.tfstate", string(s.State()[:900]))).Is(2, "unreadable").Says("it is cut short after 900 bytes")
	s.Env["TFE_TOKEN"] = "expired"
	s.Chain().Is(2, "unreadable").Says("rejected the token")
}
