//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func chartDir(s *lab.Scenario) string { return filepath.Join(s.Checkout, "charts", "app") }

func TestEveryKindOfSetAgreesWithHelm(t *testing.T) {
	const values = `values = ["env: {A: first, B: kept}\nnothing: null\nempty: []", "", "env: {A: second}"]
`
	for name, body := range map[string]string{
		"provider 3": `set = [
  { name = "big", value = "10000000" }, { name = "env.FLAG", value = "true", type = "string" }, { name = "list[1].a", value = "x\\,y" },
  { name = "a.b", value = "{c: [1, 2]}", type = "literal" }, { name = "env.BIG", value = "10000000" },
]
set_list      = [{ name = "names", value = ["a", "", "b"] }]
set_sensitive = [{ name = "secret.KEY", value = "canary-set-sensitive" }]`,
		"provider 2": `dynamic "set" {
  for_each = { big = "10000000", "env.BIG" = "10000000", "list[1].a" = "x\\,y" }
  content {
    name  = set.key
    value = set.value
  }
}
set_list {
  name  = "names"
  value = ["a", "", "b"]
}
set_sensitive {
  name  = "secret.KEY"
  value = "canary-set-sensitive"
}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			if name == "provider 2" {
				s.Provider = lab.Provider2
			}
			s.Deploy(lab.Release(values + body))
			s.Chain().Is(0)
			shown := s.File("shown.json", s.Terraform("show", "-json"))
			s.Verify("--state", shown, "--dir", "infra").Is(0)

			s.RunHelm("upgrade", "app", chartDir(s), "--reuse-values", "--set", "big=10000001,secret.KEY=canary-by-hand")
			s.Terraform("apply", "-refresh-only")
			for _, state := range []string{shown, s.StateFile()} {
				s.Verify("--state", state, "--dir", "infra").Is(1, "upgraded-by-hand").At("upgraded-by-hand", "big", "secret.KEY").Says("10000001").Omits("canary")
			}
		})
	}
}

func TestOpenTofu(t *testing.T) {
	s := scenario(t)
	s.Engine = lab.Tofu
	files := lab.Release(tolerated)
	files["infra/versions.tf"] = "terraform {\n required_providers {\n helm = { source = \"registry.terraform.io/hashicorp/helm\" }\n }\n}\n"
	s.Deploy(files)
	s.Deploy(lab.Release("values = []"))
	s.Verify("--state", s.File("shown.json", s.Terraform("show", "-json")), "--dir", "infra").Is(1, "values-carried-over")
}

func TestEachWayToLeaveTerraformsIntentHasItsCodeAndCure(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(`values = ["replicas: 1"]`))
	s.Deploy(lab.Release(`values = ["replicas: 2"]`))
	cure := func(code string, says ...string) {
		t.Helper()
		s.Mend(s.Chain().Is(1, code).Says(says...), code)
		s.Chain().Is(0)
		s.HCP.ForgetRequests()
	}
	s.RunHelm("rollback", "app", "1")
	cure("rolled-back", "back to revision 1", "helm rollback app 2")

	s.Helm = lab.Helm4
	s.RunHelm("upgrade", "app", chartDir(s), "--set", "replicas=2,image=example.test/app:hotfix")
	cure("upgraded-by-hand", "example.test/app:hotfix")
	s.Helm = lab.Helm3

	lab.Write(t, s.Home, lab.Chart(t, "app", "newer"))
	s.RunHelm("upgrade", "app", filepath.Dir(s.File("newer/Chart.yaml", "{apiVersion: v2, name: app, version: 2.0.0}")), "--reuse-values")
	cure("wrong-chart-version", "has chart app 2.0.0, but Terraform asks for app 1.0.0")

	s.RunHelm("uninstall", "app")
	cure("release-missing", "Helm has none in cluster lab")

	s.Terraform("taint", "helm_release.app")
	s.HCP.SetState(s.State())
	s.Mend(s.Chain().Is(0, "release-tainted"), "release-tainted")
	s.Chain().Is(0)
}

func TestAStateThatTookValuesWhichHelmNeverGot(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(`values = ["replicas: 1"]`))
	s.Land(lab.Release(`values = ["replicas: 3"]`))
	lab.Write(t, s.Checkout, lab.Files{"infra/terraform.tfstate": strings.Replace(string(s.State()), "replicas: 1", "replicas: 3", 1)})
	look := func() lab.Result { return s.Verify("--state", s.StateFile(), "--dir", "infra", "--timeout", "60s") }
	s.Mend(look().Is(1, "values-differ").At("values-differ", "replicas"), "values-differ")
	look().Is(0)
}

func TestAFailedUpgrade(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(""))
	s.Land(lab.Release(`values = ["replicas: -1"]`))
	if s.Apply() == nil {
		t.Fatal("the apply succeeded")
	}
	result := s.Chain().Is(1, "apply-errored").Says("newest revision, 2, is failed").At("field-changed", "spec.replicas")
	if cause := result.Finding("field-changed").CausedBy; cause != "release-failed" {
		t.Errorf("the live difference follows from %q", cause)
	}
	s.Verify("--state", s.StateFile(), "--dir", "infra").Is(1, "release-failed")

	s.RunHelm("rollback", "app", "1")
	s.Verify("--state", s.StateFile(), "--dir", "infra").Is(1, "commit-not-applied", "upgrade-reverted")
}

func TestAnInterruptedUpgradeIsPendingAndThenStuck(t *testing.T) {
	t.Parallel()
	s := lab.NewScenario(t, cluster)
	s.Deploy(lab.Release("timeout = 5"))
	upgrade := s.Command(s.Path(lab.Helm3), "upgrade", "app", chartDir(s), "-n", s.Namespace, "--kubeconfig", cluster.Admin, "--wait", "--set", "podLabels.fate=unready")
	lab.Must(t, upgrade.Start())
	await(s, "deployment/app", "jsonpath={.spec.template.metadata.labels.fate}=unready")
	s.Chain("--timeout", "0").Is(3, "release-in-progress")
	lab.Must(t, upgrade.Process.Kill())
	_ = upgrade.Wait()

	look := func() lab.Result { return s.Verify("--state", s.StateFile(), "--dir", "infra", "--timeout", "60s") }
	s.Mend(look().Is(1, "release-stuck").Says("pending-upgrade"), "release-stuck")
	look().Is(0)
}

func TestValuesThatStateCannotShow(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(`values = ["replicas: 1"]
set_wo          = [{ name = "secret.KEY", value = "canary-write-only" }]
set_wo_revision = 1`))
	s.Chain().Is(0).Says("Values from set_wo are not in state")
	s.Deploy(lab.Release("values = [\"env: {A: b}\"]\nreuse_values = true"))
	s.Chain().Is(1, "values-carried-over").At("values-carried-over", "replicas")
	s.Deploy(lab.Release("values = [\"{replicas: 1, env: {A: b}}\"]\nreuse_values = true"))
	s.Chain().Is(0).Says("With reuse_values")
	s.RunHelm("upgrade", "app", chartDir(s), "--reuse-values", "--set", "env.A=c")
	s.Chain().Is(1, "upgraded-by-hand").At("upgraded-by-hand", "env.A").Omits("canary")
}

func TestTheConfigMapDriverAndAPrunedHistory(t *testing.T) {
	s := scenario(t)
	s.Env["HELM_DRIVER"] = "configmap"
	s.Deploy(lab.Release(tolerated + "\nmax_history = 1"))
	s.Chain().Is(0)
	s.Deploy(lab.Release("max_history = 1"))
	s.Kubectl("delete", "configmap", "-l", "owner=helm,version=1")
	s.Chain().Is(1, "values-carried-over")
}

func TestAChangeWithNoEffect(t *testing.T) {
	s := scenario(t)
	const ignoring = "\nlifecycle {\n ignore_changes = [values]\n}"
	s.Deploy(lab.Release(`values = ["replicas: 1"]` + ignoring))
	lab.NextSecond()
	s.Deploy(lab.Release("# Only a comment.\nvalues   =   [\"replicas: 1\"]" + ignoring))
	s.Chain().Is(0)
	s.Deploy(lab.Release(`values = ["replicas: 3"]` + ignoring))
	s.Chain().Is(0, "change-had-no-effect").Says("infra/main.tf:1")
	s.Chain("--strict").Is(1, "change-had-no-effect")
	s.Chain("--expect-rollout", s.Namespace+"/app").Is(1, "change-had-no-effect", "rollout-expected")
}

// withResources adds resources to a raw state.
func withResources(t *testing.T, state []byte, resources ...string) string {
	document := standin.Object{"version": 4, "lineage": "lab", "resources": []any{}}
	if state != nil {
		lab.Must(t, json.Unmarshal(state, &document))
	}
	for _, resource := range resources {
		document["resources"] = append(document["resources"].([]any), json.RawMessage(resource))
	}
	text, err := json.Marshal(document)
	lab.Must(t, err)
	return string(text)
}

func resource(kind, name, attributes string) string {
	return fmt.Sprintf(`{"mode": "managed", "type": %q, "name": %q, "instances": [{"attributes": {%s}}]}`, kind, name, attributes)
}

func TestSiblingClustersAreToldApart(t *testing.T) {
	s := scenario(t)
	west := alone(t, "west")
	west.Namespace = s.Namespace
	west.Objects("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	files := lab.Release("")
	files["infra/west.tf"] = fmt.Sprintf("provider \"helm\" {\n alias = \"west\"\n kubernetes = { config_path = %q }\n}\n", west.Cluster.Admin)
	s.Env["KUBE_CONFIG_PATH"] = ""
	files["infra/east.tf"] = fmt.Sprintf("provider \"helm\" {\n kubernetes = { config_path = %q }\n}\n", cluster.Admin)
	s.Deploy(files)
	lab.NextSecond()
	s.Deploy(lab.Files{"infra/twin.tf": strings.Replace(lab.Release("provider = helm.west")["infra/main.tf"], `"app" {`, `"twin" {`, 1)})
	s.Env["KUBECONFIG"] = cluster.Reader + ":" + west.Cluster.Reader

	shown := s.File("shown.json", s.Terraform("show", "-json"))
	s.Verify("--state", shown, "--dir", "infra").Is(2, "wrong-cluster").Says("cannot be in one cluster", "pass the raw state")
	s.Chain().Is(2, "wrong-cluster").Says("contexts: {west: KUBE_CONTEXT}", "first deployed")
	mapped := s.File("mapped.yaml", "contexts: {west: west}")
	s.Chain("--config", mapped).Is(0).Says("cluster lab, cluster west")
	s.Verify("--state", shown, "--dir", "infra", "--config", mapped).Is(2, "unreadable").Says("does not say which alias")
	s.Chain("--config", mapped, "--context", "west").Is(2, "wrong-cluster")

	west.Settle()
	west.Kubectl("scale", "deployment/app", "--replicas", "5")
	result := s.Chain("--config", mapped).Is(1, "field-changed").Says("--context west")
	if got := result.Finding("field-changed").Cluster; got != "west" {
		t.Errorf("the drift is in cluster %q", got)
	}
}

func TestTheEKSEndpointProvesTheCluster(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(""))
	state := func(endpoint string, others ...string) string {
		eks := resource("aws_eks_cluster", "this", `"name": "prod", "endpoint": "`+endpoint+`"`)
		return s.File("eks.tfstate", withResources(t, s.State(), append(others, eks)...))
	}
	s.Verify("--state", state(cluster.Server), "--dir", "infra").Is(0)
	// These have no attributes, which does not matter once --release leaves them out.
	others := []string{resource("kubectl_manifest", "pool", ""), resource("aws_eks_addon", "cni", ""), resource("kubernetes_namespace_v1", "apps", "")}
	s.Verify("--state", state(cluster.Server, others...), "--dir", "infra", "--release", s.Namespace+"/app").
		Is(0).Says("Not verified: 3 other resources", "kubectl_manifest.pool")
	s.RunHelm("uninstall", "app")
	s.Verify("--state", state(cluster.Server), "--dir", "infra").Is(1, "release-missing")
	s.Verify("--state", state("https://other.example.test"), "--dir", "infra").Is(2, "wrong-cluster")
	s.Verify("--state", s.File("empty.tfstate", withResources(t, nil))).Is(2, "nothing-verified")
	s.Verify("--release", s.Namespace+"/nothing").Is(2, "nothing-verified")
}
