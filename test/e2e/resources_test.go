//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func withProviders(s *lab.Scenario) *lab.Scenario {
	s.OtherProviders = []lab.Program{lab.KubernetesProvider, lab.KubectlProvider}
	return s
}

func root(text string) lab.Files { return lab.Files{"infra/main.tf": text} }

func kubectlManifest(name, yaml, more string) string {
	return fmt.Sprintf("resource \"kubectl_manifest\" %q {\n yaml_body = <<-YAML\n%s\nYAML\n%s\n}\n", name, yaml, more)
}

func settingsYAML(name, rest string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS}, " + rest + "}"
}

// typedDeployment takes more arguments for its container.
func typedDeployment(image, container string) string {
	return `resource "kubernetes_deployment_v1" "web" {
  wait_for_rollout = false
  metadata {
    name      = "web"
    namespace = "$NS"
  }
  spec {
    replicas = 1
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        container {
          name  = "app"
          image = "` + image + `"
          ` + container + `
        }
      }
    }
  }
}
`
}

func TestKubectlManifestFailures(t *testing.T) {
	s := withProviders(scenario(t))
	frozen := func(value string) string {
		return kubectlManifest("frozen", settingsYAML("frozen", "immutable: true, data: {a: "+value+"}"), "")
	}
	others := kubectlManifest("moved", "{apiVersion: v1, kind: ConfigMap, metadata: {name: moved, namespace: x}, data: {a: b, c: d, e: canary-e}}",
		"override_namespace = \"$NS\"\n ignore_fields = [\"data.a\"]\n sensitive_fields = [\"data.e\"]") +
		kubectlManifest("login", "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS}, stringData: {k: canary-k}}",
			"server_side_apply = true") +
		kubectlManifest("seed", settingsYAML("seed", "data: {a: b}"), "lifecycle { ignore_changes = all }")
	s.Deploy(root(frozen("one") + others))
	withState(s).Is(0).Says("4 resources")

	s.Kubectl("patch", "configmap/moved", "-p", `{"data":{"a":"ignored"}}`)
	s.Kubectl("patch", "configmap/seed", "-p", `{"data":{"a":"ignored"}}`)
	withState(s, "--verbose").Is(0).Says("ignore_fields covers it", "ignore_changes covers it")
	s.Kubectl("patch", "configmap/moved", "-p", `{"data":{"c":"edited"}}`)
	s.Mend(withState(s).Is(1, "field-changed").At("field-changed", "data.c").Says("kubectl_manifest.moved", `"edited"`), "field-changed")
	s.Kubectl("patch", "configmap/moved", "-p", `{"data":{"e":"canary-edited"}}`)
	s.Mend(withState(s).Is(1, "field-changed").Omits("canary-"), "field-changed")
	withState(s).Is(0)

	s.Land(root(frozen("two") + others))
	withState(s).Is(1, "commit-not-applied").At("commit-not-applied", "data.a").Says("changes 1 resource", "not live")
	if s.Apply() == nil {
		t.Fatal("the API server accepted an update of an immutable ConfigMap")
	}
	lab.Must(t, s.Apply())
	s.Mend(withState(s).Is(1, "field-changed").Says("immutable"), "field-changed")
	withState(s).Is(0)

	s.Deploy(root(frozen("two") + others +
		kubectlManifest("pair", settingsYAML("first", "data: {a: b}")+"\n---\n"+settingsYAML("second", "data: {a: b}"), "")))
	withState(s).Is(1, "documents-dropped").Says("ConfigMap/second")

	s.Deploy(root(frozen("two") + others + kubectlManifest("rival", settingsYAML("moved", "data: {c: other}"), "")))
	withState(s).Is(1, "object-collision").Says("kubectl_manifest.moved and kubectl_manifest.rival")
}

func TestResourcesOnObjectsThatOthersMade(t *testing.T) {
	s := withProviders(scenario(t))
	s.Kubectl("create", "deployment", "dns", "--image", "example.test/app:1.0")
	s.Kubectl("set", "env", "deployment/dns", "A=b")
	s.Kubectl("create", "configmap", "dns", "--from-literal", "theirs=a")
	s.Kubectl("create", "configmap", "aws-auth", "--from-literal", "mapRoles=old", "--field-manager", "vpcLambda")
	lab.NextSecond()
	const serverSide = "server_side_apply = true\n force_conflicts = true"
	files := func(roles string) lab.Files {
		return root(kubectlManifest("keys", settingsYAML("dns", "data: {ours: a}"), serverSide) +
			kubectlManifest("scale", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: dns, namespace: $NS}, spec: {replicas: 2}}", serverSide) + `
resource "kubernetes_config_map_v1_data" "auth" {
  data  = { mapRoles = "` + roles + `" }
  force = true
  metadata {
    name      = "aws-auth"
    namespace = "$NS"
  }
}`)
	}
	s.Deploy(files("old"))
	withState(s).Is(0)
	s.Land(files("new"))
	withState(s).Is(1, "commit-not-applied", "field-changed").At("commit-not-applied", "data.mapRoles")
	lab.Must(t, s.Apply())
	withState(s).Is(0)
	s.Kubectl("scale", "deployment/dns", "--replicas", "1")
	s.Kubectl("patch", "configmap/dns", "-p", `{"data":{"added":"a"}}`)
	withState(s).Is(1, "field-added", "field-changed").At("field-added", "data.added").At("field-changed", "spec.replicas")
}

func TestKubernetesManifestFailures(t *testing.T) {
	s := withProviders(scenario(t))
	manifest := func(more string) lab.Files {
		return root(`resource "kubernetes_manifest" "web" {
  manifest = {
    apiVersion = "v1", kind = "Service"
    metadata   = { name = "web", namespace = "$NS", labels = { team = "shop" } }
    spec       = { ports = [{ port = "80", targetPort = 8080 }] }
  }
  ` + more + "\n}\n")
	}
	s.Deploy(manifest(""))
	withState(s).Is(0)
	s.Kubectl("label", "service/web", "team=ops", "--overwrite")
	if plan := s.Terraform("plan", "-no-color"); !strings.Contains(plan, "No changes") {
		t.Fatalf("the plan saw the edit:\n%s", plan)
	}
	edited := withState(s).Is(1, "field-changed").At("field-changed", "metadata.labels.team")
	if at := edited.Finding("field-changed"); at.Subject != "kubernetes_manifest.web" || at.Location.File != "infra/main.tf" {
		t.Errorf("the finding is about %s, at %v", at.Subject, at.Location)
	}
	s.Mend(edited, "field-changed")
	withState(s).Is(0)
	s.Kubectl("delete", "service/web")
	s.Mend(withState(s).Is(1, "object-missing"), "object-missing")
	withState(s).Is(0)

	s.Deploy(manifest(`computed_fields = ["metadata.annotations", "metadata.labels[\"team\"]"]`))
	s.Kubectl("label", "service/web", "team=ops", "--overwrite")
	withState(s, "--verbose").Is(0).Says("computed_fields covers it")
}

func TestARootWithNoRelease(t *testing.T) {
	s := withProviders(scenario(t))
	const limits = "resources {\n limits = { cpu = \"0.5\" }\n }"
	s.Deploy(root(typedDeployment("example.test/app:1.0", limits)))
	s.Chain("--github").Is(0)
	waiting := s.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	s.Gate("--pr", fmt.Sprint(waiting.Number)).Is(0)

	s.Land(root(typedDeployment("example.test/app:2.0", limits)))
	withState(s, "--github").Is(1, "commit-not-applied").At("commit-not-applied", "spec.template.spec.containers[name=app].image")
	s.Gate("--pr", fmt.Sprint(waiting.Number)).Is(1, "deploy-failed")
	lab.Must(t, s.Apply())
	s.Chain("--expect-rollout", "kubernetes_deployment_v1.web").Is(0).Says("replaced 1 pod")

	s.Kubectl("set", "image", "deployment/web", "app=example.test/app:3.0")
	lab.Must(t, s.Apply("-refresh-only"))
	s.Mend(withState(s).Is(1, "field-changed"), "field-changed")
	withState(s).Is(0)

	s.Deploy(root(typedDeployment("example.test/app:2.0", "")))
	s.Mend(s.Chain().Is(1, "field-left-over").Says("resources.limits.cpu"), "field-left-over")
	s.Chain().Is(0)
	s.Chain("--release", "*/*").Is(2, "nothing-verified")
}

func TestARootWithNoReleaseNarrowsARole(t *testing.T) {
	s := withProviders(scenario(t))
	role := func(verbs string) lab.Files {
		return root(`resource "kubernetes_role_v1" "reader" {
  metadata {
    name      = "reader"
    namespace = "$NS"
  }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = [` + verbs + `]
  }
}`)
	}
	s.Deploy(role(`"get", "delete"`))
	s.Land(role(`"get"`))
	withState(s).Is(1, "commit-not-applied").Says("delete")
	lab.Must(t, s.Apply())
	withState(s).Is(0)
}

func TestAResourceChangesWhatAReleaseConsumes(t *testing.T) {
	s := withProviders(scenario(t))
	files := func(level string) lab.Files {
		return lab.Files{
			"charts/plain/Chart.yaml": "{apiVersion: v2, name: plain, version: 1.0.0}",
			"charts/plain/templates/all.yaml": strings.Replace(workload("Deployment", "app", "replicas: 1,", ""), "name: app, image",
				"name: app, envFrom: [{secretRef: {name: login}}], env: [{name: LEVEL, valueFrom: {configMapKeyRef: {name: settings, key: level}}}], image", 1),
			"infra/main.tf": strings.Replace(lab.Release("depends_on = [kubernetes_secret.login, kubectl_manifest.settings]")["infra/main.tf"],
				"charts/app", "charts/plain", 1) + kubectlManifest("settings", settingsYAML("settings", "data: {"+level+"}"), "") + `
variable "password" { sensitive = true }
resource "kubernetes_secret" "login" {
  data = { password = var.password }
  metadata {
    name      = "login"
    namespace = "$NS"
  }
}`,
		}
	}
	apply := func(level, password string) {
		s.Land(with(files(level), lab.Files{"note": level + password[len(password)-1:]}))
		lab.NextSecond()
		lab.Must(t, s.Apply("-var=password="+password))
		s.Settle()
	}
	apply("level: info, color: red", "canary-1")
	apply("level: info, color: blue", "canary-1")
	s.Chain().Is(0)
	apply("level: debug, color: blue", "canary-1")
	s.Mend(s.Chain().Is(1, "stale-config").Says("kubectl_manifest.settings changed level"), "stale-config")
	s.Chain().Is(0)
	apply("level: debug, color: blue", "canary-2")
	s.Chain().Is(1, "stale-config").Says("kubernetes_secret.login changed the data").Omits("canary-")
}

func TestResourcesThatCannotBeJudged(t *testing.T) {
	s := withProviders(scenario(t))
	s.Deploy(with(lab.Release(""), lab.Files{"infra/objects.tf": `resource "kubernetes_priority_class_v1" "low" {
  value = 1
  metadata { name = "$NS" }
}
` + kubectlManifest("settings", settingsYAML("settings", "data: {a: b}"), "")}))
	s.Chain().Is(0)

	newer := strings.Replace(string(s.State()), `"yaml_body":`, `"yaml_text":`, 1)
	unknown := s.Verify("--state", s.File("newer.tfstate", newer), "--dir", "infra").Is(2, "unreadable")
	if subject := unknown.Finding("unreadable").Subject; subject != "kubectl_manifest.settings" {
		t.Errorf("%s is unknown", subject)
	}

	s.Kubectl("apply", "-f", filepath.Join(lab.Root(), "docs", "examples", "rbac.yaml"))
	s.Kubectl("create", "rolebinding", "tenant", "--clusterrole", "rollcall-namespaced", "--user", "tenant-"+s.Namespace)
	s.Env["KUBECONFIG"] = s.File("tenant", cluster.Kubeconfig("lab", "token: lab-admin-token, as: tenant-"+s.Namespace))
	lab.Must(t, lab.Eventually(func() error {
		_, err := s.Try("kubectl", "get", "secrets", "-n", s.Namespace)
		return err
	}))
	s.Chain().Is(2, "right-missing").Says("priorityclasses").Omits("the change reached")
	s.Chain("--release", "*/*").Is(0)
}

func TestResourcesInTwoClusters(t *testing.T) {
	t.Parallel()
	west := alone(t, "west")
	s := withProviders(lab.NewScenario(t, cluster))
	lab.Must(t, west.Cluster.Apply("", s.Expand("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")))
	typed := func(name, provider string) string {
		return fmt.Sprintf("resource \"kubernetes_config_map_v1\" %q {\n provider = %s\n data = { a = \"b\" }\n"+
			" metadata {\n name = \"settings\"\n namespace = \"$NS\"\n }\n}\n", name, provider)
	}
	s.Deploy(root(fmt.Sprintf("provider \"kubernetes\" {\n alias = \"west\"\n config_path = %q\n}\n", west.Cluster.Admin) +
		typed("east", "kubernetes") + typed("west", "kubernetes.west")))
	s.Env["KUBECONFIG"] = cluster.Reader + string(filepath.ListSeparator) + west.Cluster.Reader
	withState(s).Is(2, "wrong-cluster").Says("contexts: {west: KUBE_CONTEXT}")

	mapped := []string{"--config", s.File("mapped.yaml", "{version: 1, contexts: {west: west}}")}
	withState(s, mapped...).Is(0)
	withState(s, append(mapped, "--context", "west")...).Is(2, "wrong-cluster").Says("another UID")
	west.Kubectl("patch", "configmap/settings", "-p", `{"data":{"a":"c"}}`, "-n", s.Namespace)
	if edited := withState(s, mapped...).Is(1, "field-changed").Finding("field-changed"); edited.Cluster != "west" {
		t.Errorf("the edit was found in %s", edited.Cluster)
	}
}

func TestManyObjectsShareTheirRequests(t *testing.T) {
	t.Parallel()
	s := withProviders(alone(t, "many"))
	requests := func(count int) int {
		s.Land(root(fmt.Sprintf(`resource "kubectl_manifest" "settings" {
  count     = %d
  yaml_body = "{apiVersion: v1, kind: ${count.index %% 2 == 0 ? "ConfigMap" : "ServiceAccount"}, metadata: {name: s${count.index}, namespace: $NS}}"
}`, count)))
		lab.Must(t, s.Apply("-parallelism=20", "-refresh=false"))
		before, err := s.Cluster.ReaderRequests()
		lab.Must(t, err)
		withState(s).Is(0)
		lab.Must(t, s.Cluster.CheckOnlyReads()) // which waits for the log
		after, err := s.Cluster.ReaderRequests()
		lab.Must(t, err)
		return len(after) - len(before)
	}
	// A page holds 500 objects, so none needs a second.
	if few, many := requests(4), requests(500); many > few {
		t.Errorf("4 objects took %d requests, and 500 took %d", few, many)
	}
}
