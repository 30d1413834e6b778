//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// addonObjects returns what the stand-in applies for an add-on. The names are those of the real ones.
func addonObjects(name, version string, replicas int) string {
	runs := func(kind, name, spec, pod, container string) string {
		return fmt.Sprintf(`---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[2]s, labels: {k8s-app: %[2]s}}}
---
{apiVersion: apps/v1, kind: %[1]s, metadata: {name: %[2]s, labels: {k8s-app: %[2]s}}, spec: {%[3]s selector: {matchLabels: {k8s-app: %[2]s}},
 template: {metadata: {labels: {k8s-app: %[2]s}}, spec: {%[4]s serviceAccountName: %[2]s, tolerations: [{operator: Exists}],
  containers: [{%[5]s name: %[2]s, image: "example.test/%[2]s:%[6]s", resources: {requests: {cpu: 100m}}}]}}}}
`, kind, name, spec, pod, container, version)
	}
	switch name {
	case "vpc-cni":
		return runs("DaemonSet", "aws-node", "", "", `env: [{name: ENABLE_PREFIX_DELEGATION, value: "false"}, {name: WARM_ENI_TARGET, value: "1"}],`)
	case "coredns":
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns, labels: {k8s-app: kube-dns}}, data: {Corefile: ".:53 {}"}}
---
{apiVersion: v1, kind: Service, metadata: {name: kube-dns}, spec: {selector: {k8s-app: coredns}, ports: [{name: a, port: 53, protocol: UDP}, {name: b, port: 53}]}}
` + runs("Deployment", name, fmt.Sprintf("replicas: %d,", replicas), "volumes: [{name: config, configMap: {name: coredns}}],",
			"volumeMounts: [{name: config, mountPath: /etc/coredns}],")
	case "unseen":
		return ""
	}
	return runs("DaemonSet", name, "", "", "command: [run, --v=2],")
}

// addonLab has the stand-in for EKS install add-ons in the scenario's namespace, as the manager eks.
func addonLab(s *lab.Scenario) {
	s.OtherProviders = []lab.Program{lab.AWSProvider, lab.KubernetesProvider}
	s.Env["AWS_CLI_AUTO_PROMPT"], s.Env["AWS_PAGER"] = "off", ""
	s.EKS.Install = func(addon standin.Object, overwrite bool) error {
		var values struct{ ReplicaCount int }
		text, _ := addon["configurationValues"].(string)
		_ = json.Unmarshal([]byte(text), &values) // most have none
		objects := addonObjects(fmt.Sprint(addon["addonName"]), fmt.Sprint(addon["addonVersion"]), cmp.Or(values.ReplicaCount, 2))
		_, err := s.Try(s.Path(lab.Kubectl), "--kubeconfig", s.Cluster.Admin, "-n", s.Namespace, "apply", "--server-side",
			"--field-manager", "eks", fmt.Sprint("--force-conflicts=", overwrite), "-f", s.File("addon.yaml", objects))
		if objects == "" {
			return nil
		}
		return err
	}
}

// addonRoot declares add-ons, given as entries of a map from name to version.
func addonRoot(s *lab.Scenario, versions, more string) lab.Files {
	return lab.Files{"infra/main.tf": `provider "aws" {
  region                      = "eu-west-1"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  endpoints { eks = "` + s.Env["AWS_ENDPOINT_URL"] + `" }
}
resource "aws_eks_addon" "this" {
  for_each                    = {` + versions + `}
  cluster_name                = "prod"
  addon_name                  = each.key
  addon_version               = each.value
  resolve_conflicts_on_create = "OVERWRITE"
  configuration_values        = each.key == "coredns" ? jsonencode({ replicaCount = 3 }) : null
  service_account_role_arn    = each.key == "vpc-cni" ? "arn:aws:iam::111111111111:role/cni" : null
  namespace_config { namespace = "$NS" }
}
` + more}
}

// restore runs a remedy, and requires that all is well afterwards.
func restore(s *lab.Scenario, r lab.Result, code string) {
	s.Helper()
	s.Mend(r, code)
	s.Chain("--aws").Is(0)
}

const coreAddons = `kube-proxy = "v1.34.0", vpc-cni = "v1.20.0", coredns = "v1.12.0"`

func TestHandEditsToAddons(t *testing.T) {
	s := scenario(t)
	addonLab(s)
	s.Use(lab.AWSCLI)
	// A new cluster has its own coredns, which the add-on then takes over.
	selfManaged := strings.ReplaceAll(addonObjects("coredns", "v1.0.0", 2), "serviceAccountName:", "subdomain: old, serviceAccountName:")
	s.Kubectl("create", "--field-manager", "kubectl-client-side-apply", "-f", s.File("self-managed.yaml", selfManaged))
	s.Deploy(addonRoot(s, coreAddons, ""))
	healthy := s.Chain().Is(0).Says("3 add-ons").Omits("Not verified")
	if at := healthy.Finding("in-sync").Location; at == nil || at.File != "infra/main.tf" {
		t.Errorf("the add-on is located at %v", at)
	}

	s.Kubectl("set", "image", "daemonset/kube-proxy", "kube-proxy=example.test/kube-proxy:v9")
	s.Terraform("plan", "-detailed-exitcode")
	edited := s.Chain().Is(1, "field-changed").At("field-changed", "spec.template.spec.containers[name=kube-proxy].image").
		Says("kube-proxy:v1.34.0", "kubectl-set")
	s.Verify("--state", s.StateFile(), "--release", "*/*").Omits("kube-proxy:v9")
	restore(s, edited, "field-changed")

	s.Kubectl("set", "env", "daemonset/aws-node", "WARM_IP_TARGET=5")
	restore(s, s.Chain().Is(0, "field-added").Says("WARM_IP_TARGET"), "field-added")

	s.Kubectl("set", "env", "daemonset/aws-node", "ENABLE_PREFIX_DELEGATION=true", "WARM_ENI_TARGET-")
	s.Kubectl("set", "resources", "daemonset/aws-node", "--requests=cpu=1m")
	s.Kubectl("patch", "configmap/coredns", "-p", `{"data": {"Corefile": "broken"}}`)
	s.Kubectl("scale", "deployment/coredns", "--replicas=1")
	const cni = "spec.template.spec.containers[name=aws-node]."
	s.Settle()
	several := s.Chain().At("field-changed", "data.Corefile", "spec.replicas",
		cni+"env[name=ENABLE_PREFIX_DELEGATION].value", cni+"resources.requests.cpu", cni+"env[name=WARM_ENI_TARGET]")
	s.Mend(several, "field-changed")
	// A pod that outlived the edit has not read the restored Corefile.
	s.Kubectl("delete", "pods", "--all", "--force", "--grace-period=0")
	s.Settle()
	s.Chain("--aws").Is(0)

	s.Kubectl("delete", "daemonset/kube-proxy")
	restore(s, s.Chain().Is(1, "object-missing"), "object-missing")
}

func TestAddonsAgainstAWS(t *testing.T) {
	s := scenario(t)
	addonLab(s)
	s.Use(lab.AWSCLI)
	root := addonRoot(s, coreAddons, `
resource "kubernetes_env" "cni" {
  api_version = "apps/v1"
  kind        = "DaemonSet"
  container   = "aws-node"
  force       = true
  metadata {
    name      = "aws-node"
    namespace = "$NS"
  }
  env {
    name  = "ENABLE_PREFIX_DELEGATION"
    value = "true"
  }
  depends_on = [aws_eks_addon.this]
}`)
	s.Deploy(root)
	inAWS := func(field string, value any) { s.EKS.Update(func() { s.EKS.Addons["coredns"][field] = value }) }
	now := func() lab.Result { return s.Chain("--aws", "--timeout", "0") }
	before := s.EKS.Requests
	if s.Chain().Is(0); s.EKS.Requests != before {
		t.Error("AWS was asked without --aws")
	}
	s.Chain("--aws").Is(0).Finding("addon-active")

	inAWS("configurationValues", "replicaCount: 3")
	now().Is(0)
	inAWS("status", "UPDATING")
	now().Is(3, "addon-in-progress")
	inAWS("status", "UPDATE_FAILED")
	s.Mend(now().Is(1, "addon-unhealthy"), "addon-unhealthy")
	inAWS("status", "ACTIVE")
	inAWS("configurationValues", `{"replicaCount": 5}`)
	inAWS("addonVersion", "v1.11.0")
	differs := now().Is(1, "addon-differs").At("addon-differs", "replicaCount")
	s.EKS.Update(func() { delete(s.EKS.Addons, "kube-proxy") })
	now().Is(1, "addon-differs", "addon-missing")
	restore(s, differs, "addon-differs")

	configure := func(values string) lab.Files {
		return lab.Files{"infra/main.tf": strings.Replace(root["infra/main.tf"], "jsonencode({ replicaCount = 3 })", values, 1)}
	}
	s.Deploy(configure("null"))
	s.Chain("--aws").Is(1, "configuration-kept").Says(`configuration_values = "{}"`)
	s.Terraform("plan", "-detailed-exitcode", "-out", s.File("tfplan", "-"))
	plan := s.File("plan.json", s.Terraform("show", "-json", filepath.Join(s.Home, "tfplan")))
	withState(s, "--plan", plan).Is(1, "configuration-kept")
	s.Deploy(configure(`"{}"`))
	s.Chain("--aws").Is(0)

	s.EKS.Update(func() { s.EKS.AddonsDenied = true })
	now().Is(0, "addon-not-verified").Says("Allow eks:DescribeAddon")

	// Overwriting would undo kubernetes_env.
	s.Kubectl("set", "image", "daemonset/aws-node", "aws-node=example.test/aws-node:v9")
	s.Chain().Is(1, "field-changed").Says("would also undo what Terraform set").Omits("aws eks update-addon")
}

// The state here is written by the test, since the provider takes seconds over each add-on.
func TestWhatAddonsCostAndNeed(t *testing.T) {
	t.Parallel()
	s := alone(t, "addons")
	addonLab(s)
	// Outside a repository, there is no configuration to compare with.
	s.Dir = s.Home
	delete(s.Env, "GITHUB_REPOSITORY")
	var resources []string
	install := func(name string) {
		lab.Must(t, s.EKS.Install(standin.Addon(name, "v1.0.0"), false))
		resources = append(resources, resource("aws_eks_addon", name,
			fmt.Sprintf(`"cluster_name": "prod", "addon_name": %q, "namespace_config": [{"namespace": %q}]`, name, s.Namespace)))
	}
	verify := func(args ...string) lab.Result {
		return s.Verify(append([]string{"--state", s.File("addons.tfstate", withResources(t, nil, resources...))}, args...)...)
	}
	requests := func() int {
		s.Settle()
		before, err := s.Cluster.ReaderRequests()
		lab.Must(t, err)
		verify().Is(0)
		after, err := s.Cluster.ReaderRequests()
		lab.Must(t, err)
		return len(after) - len(before)
	}
	install("kube-proxy")
	install("coredns")
	few := requests()
	for i := range 4 {
		install(fmt.Sprint("agent-", i))
	}
	if many := requests(); many != few {
		t.Errorf("2 add-ons take %d requests, and 6 take %d", few, many)
	}

	verify("--kubeconfig", cluster.Reader).Is(2, "wrong-cluster")
	install("unseen")
	verify().Is(0, "addon-not-verified").Says("No object of add-on unseen")
	resources = append(resources[:2], resource("aws_eks_addon", "odd", `"addon_name": ["a"]`))
	verify().Is(2, "unreadable").Says("aws_eks_addon.odd").Finding("in-sync")

	resources = resources[:2]
	s.Kubectl("patch", "daemonset/kube-proxy", "--field-manager=eks", "-p", `{"spec": {"template": {"metadata": {"labels": {"fate": "crash"}}}}}`)
	verify("--timeout", "60s").Is(1, "crash-loop")

	s.Kubectl("delete", "clusterrolebinding/reader")
	lab.Must(t, lab.Eventually(func() error {
		if r := verify(); r.Exit == 1 {
			return fmt.Errorf("the reader still has its rights:\n%s", r)
		}
		return nil
	}))
	verify().Is(2, "right-missing", "nothing-verified").Says("daemonsets")
	s.Objects(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reader},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}, subjects: [{kind: User, name: reader}]}`)
}
