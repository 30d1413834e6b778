//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

const webService = `---
{apiVersion: v1, kind: Service, metadata: {name: web},
 spec: {selector: {app: web, fate: ready}, ports: [{name: http, port: 80}, {name: metrics, port: 9090}]}}
`

// writeAs sends a strategic merge patch under a field manager's name.
func writeAs(s *lab.Scenario, manager, object, body string) {
	s.Helper()
	s.Kubectl("patch", object, "--field-manager", manager, "-p", body)
}

// mergeAs is writeAs for a custom resource.
func mergeAs(s *lab.Scenario, manager, object, body string) {
	s.Helper()
	s.Kubectl("patch", object, "--field-manager", manager, "--type=merge", "-p", body)
}

func inContainer(fields string) string {
	return `{"spec":{"template":{"spec":{"containers":[{"name":"app",` + fields + `}]}}}}`
}

// pinTo replaces the container's tag with a digest of one repeated digit.
func pinTo(digit string) string {
	return inContainer(`"image":"example.test/app@sha256:` + strings.Repeat(digit, 64) + `"`)
}

// pasteRules copies the ignore rules out of the printed report into a file, and returns its path.
func pasteRules(s *lab.Scenario, r lab.Result) string {
	s.Helper()
	rules := "ignore:\n"
	for line := range strings.Lines(r.Stdout) {
		if strings.HasPrefix(strings.TrimSpace(line), "- {object:") {
			rules += line
		}
	}
	return s.File("pasted.yaml", rules)
}

// asDocumentedRole returns a kubeconfig with only the documented rights to the namespace.
func asDocumentedRole(s *lab.Scenario) string {
	s.Helper()
	s.Kubectl("apply", "--server-side", "-f", filepath.Join(lab.Root(), "docs", "examples", "rbac.yaml"))
	user := "token: lab-admin-token, as: tenant, as-groups: [rollcall]"
	kubeconfig := s.File("tenant", s.Cluster.Kubeconfig("lab", user))
	// The API server learns of a new binding a moment after it is stored.
	lab.Must(s, lab.Eventually(func() error {
		_, err := s.Try("kubectl", "--kubeconfig", kubeconfig, "get", "secrets", "-n", s.Namespace)
		return err
	}))
	return kubeconfig
}

func TestSoftwareAtItsJobIsNotDrift(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "replicas: 1,", "") + webService +
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret}, stringData: {webhook: canary-chart}}")
	writeAs(s, "argocd-server", "secret/argocd-secret", `{"stringData":{"server.secretkey":"canary-signing-key"}}`)
	writeAs(s, "vault-secrets-operator", "deployment/web",
		`{"spec":{"template":{"metadata":{"annotations":{"vso.secrets.hashicorp.com/restartedAt":"now"}}}}}`)
	switchTo := func(hash string) {
		writeAs(s, "rollouts-controller", "service/web", `{"spec":{"selector":{"rollouts-pod-template-hash":"`+hash+`"}},
			"metadata":{"annotations":{"argo-rollouts.argoproj.io/managed-by-rollouts":"web"}}}`)
	}
	switchTo("first")
	s.Check("--verbose").Is(0).Omits("canary-", "kubectl patch").
		Says("the controller argocd-server set it", "asked for a restart", "the controller rollouts-controller set it")

	// A selector is one value, and whoever writes it last owns all of it.
	writeAs(s, "kubectl-edit", "service/web", `{"spec":{"selector":{"app":"other"}}}`)
	writeAs(s, "kubectl-edit", "secret/argocd-secret", `{"stringData":{"extra":"canary-by-hand"}}`)
	s.Check().Is(1, "field-added", "field-changed").At("field-changed", "spec.selector.app")
	switchTo("second")
	result := s.Check().Is(1, "field-added", "field-changed").Omits("canary-").
		At("field-changed", "spec.selector.app").At("field-added", "data.extra")
	s.Mend(result, "field-changed")
	s.Mend(result, "field-added")
	s.Check("--verbose").Is(0).Says("server.secretkey", "rollouts-pod-template-hash")
}

const planCRD = `
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: plans.$NS.example.test},
 spec: {group: $NS.example.test, scope: Namespaced, names: {kind: Plan, plural: plans},
  versions: [{name: v1, served: true, storage: true,
   schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func TestTheClusterShowsWhoIsInCharge(t *testing.T) {
	s := scenario(t)
	s.Objects(planCRD)
	lab.Must(t, lab.Eventually(func() error {
		_, err := s.Try("kubectl", "get", "--raw", "/openapi/v3/apis/"+s.Namespace+".example.test/v1")
		return err
	}))
	s.Install(workload("Deployment", "web", "replicas: 1,", "") + `---
{apiVersion: $NS.example.test/v1, kind: Plan, metadata: {name: nightly},
 spec: {targetRef: {kind: Deployment, name: {{ .Values.target | default "other" }}}}}`)
	plan := "plans." + s.Namespace + ".example.test/nightly"

	// The kind has no status subresource, and the manager has the name that kubebuilder gives them all.
	mergeAs(s, "manager", plan, `{"status":{"phase":"Running"},"operation":{"sync":{"prune":true}}}`)
	s.Check("--verbose").Is(0).Says("it writes the object's status")

	writeAs(s, "manager", "deployment/web", `{"spec":{"replicas":2}}`)
	s.Check().Is(0, "field-changed").Omits("kubectl patch")
	s.RunHelm("upgrade", "app", filepath.Join(s.Home, "chart"), "--set", "target=web")
	writeAs(s, "manager", "deployment/web", `{"spec":{"replicas":2}}`)
	s.Check("--verbose").Is(0).Says("its Plan nightly names the object")

	writeAs(s, "stranger", "deployment/web", `{"spec":{"minReadySeconds":1}}`)
	mergeAs(s, "kubectl-edit", plan, `{"operation":{"force":true}}`)
	s.Check().Is(1, "field-added").At("field-added", "spec.minReadySeconds", "operation.force")
}

func TestUnknownSoftwareWarnsWithARuleToPaste(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "replicas: 1,", "") + configMap("web", "  a: b"))
	writeAs(s, "some-operator", "deployment/web", `{"metadata":{"annotations":{"example.test/seen":"yes"}},
		"spec":{"replicas":2,"template":{"spec":{"containers":[{"name":"app","resources":{"limits":{"cpu":"1"}}}]}}}}`)
	writeAs(s, "some-operator", "configmap/web", `{"data":{"c.ini":"d"}}`)
	warned := s.Check().Is(0, "field-added", "field-changed", "metadata-added").Omits("kubectl", "helm rollback")
	rules := pasteRules(s, warned)
	s.Check("--config", rules, "--strict").Is(0).Says("Ignored by rule: 4")
	s.Check("--kubeconfig", asDocumentedRole(s)).Is(0, "field-added", "field-changed", "metadata-added")

	// The rules cover nothing else that it writes.
	writeAs(s, "some-operator", "deployment/web", inContainer(`"env":[{"name":"A","value":"1"}]`))
	failed := s.Check("--config", rules).Is(1, "field-added").Omits("kubectl").
		At("field-added", "spec.template.spec.containers[name=app].env[name=A]")
	s.Check("--config", pasteRules(s, failed)).Is(0, "field-added", "field-changed", "metadata-added")
}

func TestRemediesForWhatOtherProgramsChanged(t *testing.T) {
	eachHelm(t, func(s *lab.Scenario) {
		s.Install(workload("Deployment", "web", "replicas: 1,", "") + configMap("web", "  a: b"))
		for _, c := range []struct{ manager, body, says string }{
			{"argocd-controller", `{"spec":{"replicas":2}}`, "deploys to this object too"},
			{"image-updater", inContainer(`"image":"other"`), "stop it"},
			{"kube-controller-manager", `{"spec":{"replicas":3}}`, "no longer asks for it"},
			{"OpenAPI-Generator", pinTo("a"), "@sha256"},
		} {
			writeAs(s, c.manager, "deployment/web", c.body)
			s.Mend(s.Check().Is(1, "field-changed").Says(c.manager, c.says), "field-changed")
			s.Check().Is(0)
		}
		s.Kubectl("delete", "configmap/web")
		s.Mend(s.Check().Is(1, "object-missing"), "object-missing")
		writeAs(s, "kustomize-controller", "configmap/web", `{"data":{"c":"d"}}`)
		s.Check("--config", pasteRules(s, s.Check().Is(1, "field-added"))).Is(0)
	})
}

func TestRemediesForCustomResources(t *testing.T) {
	s := scenario(t)
	defineWidgets(s)
	const widget = `{apiVersion: $NS.example.test/v1, kind: Widget, metadata: {name: w},
 spec: {extra: {password: canary-declared}, late: 1}}`
	name, definition := "widgets."+s.Namespace+".example.test/w", "crd/widgets."+s.Namespace+".example.test"
	s.Install(widget)
	s.Check().Is(0, "field-not-in-schema").Says("upgrade the CRD")

	s.Kubectl(patch(definition, `[{"op":"add","value":{"type":"integer"},
		"path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/late"}]`)...)
	lab.Must(t, lab.Eventually(func() error {
		_, err := s.Try("kubectl", "explain", "widget.spec.late", "--api-version", s.Namespace+".example.test/v1",
			"--cache-dir", t.TempDir())
		return err
	}))
	s.Mend(s.Check().Is(1, "field-changed").At("field-changed", "spec.late"), "field-changed")
	s.Check().Is(0)

	mergeAs(s, "kubectl-edit", name, `{"spec":{"extra":{"password":"canary-edited"}}}`)
	s.Env["KUBE_EDITOR"] = "perl -pi -e s/canary-edited/canary-declared/"
	s.Mend(s.Check().Is(1, "field-changed").Says("kubectl edit").Omits("canary-"), "field-changed")
	s.Check().Is(0)

	s.Kubectl("delete", definition)
	missing := s.Check().Is(1, "object-missing").Says("install its CRD first")
	defineWidgets(s)
	s.Mend(missing, "object-missing")
	s.Check().Is(0, "field-not-in-schema")
	s.Install(strings.Replace(widget, "late:", "max:", 1))
	s.Check().Is(0)
}

const partialResources = `
locals { target = { name = helm_release.app.name, namespace = helm_release.app.namespace } }
resource "kubernetes_annotations" "web" {
  api_version          = "apps/v1"
  kind                 = "Deployment"
  field_manager        = "annotations"
  annotations          = { "example.test/team" = "shop" }
  template_annotations = { scrape = "true" }
  METADATA
}
resource "kubernetes_labels" "web" {
  api_version   = "apps/v1"
  kind          = "Deployment"
  field_manager = "labels"
  labels        = { tier = "front" }
  METADATA
}
resource "kubernetes_env" "web" {
  api_version = "apps/v1"
  kind        = "Deployment"
  container   = "app"
  force       = true
  env {
    name  = "REGION"
    value = "north"
  }
  METADATA
}
resource "kubernetes_config_map_v1_data" "web" {
  data  = { a = "overridden", added = "yes" }
  force = true
  METADATA
}
resource "kubernetes_secret_v1_data" "web" {
  data = { added = "canary-partial" }
  METADATA
}
`

func TestFieldsThatTheSameStateManages(t *testing.T) {
	s := scenario(t)
	s.OtherProviders = []lab.Program{lab.KubernetesProvider}
	const metadata = "metadata {\n name = local.target.name\n namespace = local.target.namespace\n }"
	s.Deploy(with(lab.Release(""), lab.Files{
		"infra/partials.tf": strings.ReplaceAll(partialResources, "METADATA", metadata),
		"infra/main.tf":     strings.Replace(lab.Release("")["infra/main.tf"], "charts/app", "charts/plain", 1),

		"charts/plain/Chart.yaml": "{apiVersion: v2, name: plain, version: 1.0.0}",
		"charts/plain/templates/all.yaml": workload("Deployment", "app", "replicas: 1,", "") + configMap("app", "  a: b") +
			"\n---\n{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {k: canary-chart}}",
	}))
	s.Chain("--verbose").Is(0).Omits("kubectl patch", "canary-").Says(
		"kubernetes_annotations.web manages it", "kubernetes_labels.web manages it", "kubernetes_env.web manages it",
		"kubernetes_config_map_v1_data.web manages it", "kubernetes_secret_v1_data.web manages it")
	s.Check().Is(1, "field-added", "field-changed", "metadata-added").Says("No state was read").Omits("kubectl patch")

	s.Kubectl("set", "env", "deployment/app", "REGION=south")
	s.Kubectl("patch", "configmap/app", "-p", `{"data":{"a":"by hand"}}`)
	s.HCP.ForgetRequests()
	edited := s.Chain().Is(1, "field-changed").Says("kubernetes_env.web", "kubernetes_config_map_v1_data.web")
	s.Mend(edited, "field-changed")
	s.Chain().Is(0)
}

const flaggerCanary = `---
{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: web},
 spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, service: {port: 80},
  skipAnalysis: true, analysis: {interval: 10s, threshold: 1, iterations: 1}}}
`

// awaitCanary waits until Flagger has reached a phase, and has stopped the chart's own pods.
func awaitCanary(s *lab.Scenario, phase string) {
	s.Helper()
	s.Kubectl("wait", "canary/web", "--for=jsonpath={.status.phase}="+phase, "--timeout=300s")
	await(s, "deployment/web", "jsonpath={.spec.replicas}=0")
	await(s, "service/web", "jsonpath={.spec.selector.app}=web-primary")
}

func TestTheRealFlagger(t *testing.T) {
	t.Parallel()
	s := alone(t, "flagger")
	s.StartFlagger()
	plain := workload("Deployment", "web", "replicas: 2,", "") + webService
	s.Install(plain + flaggerCanary)
	awaitCanary(s, "Initialized")
	s.Check("--verbose").Is(0).Says("its Canary web names the object", "web-primary, whose pods were checked").
		Omits("kubectl patch")

	s.Install(plain+flaggerCanary, "--set", "image=example.test/app:2.0")
	s.Check("--timeout", "5m").Is(0)
	if image := s.Kubectl("get", "deployment/web-primary", "-o=jsonpath={..image}"); image != "example.test/app:2.0" {
		t.Fatalf("rollcall passed while the primary had %s", image)
	}
	awaitCanary(s, "Succeeded")

	// The chart's own Deployment has no pods to show that the primary's are broken.
	s.Settle()
	pod, _, _ := strings.Cut(s.Kubectl("get", "pods", "-l", "app=web-primary", "-o", "name"), "\n")
	s.Kubectl("label", pod, "fate=crash", "--overwrite")
	await(s, pod, "jsonpath={.status.containerStatuses[0].state.waiting.reason}=CrashLoopBackOff")
	s.Kubectl("patch", pod, "--subresource=status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
	s.Check().Is(1, "crash-loop").Says("web-primary")
	s.Kubectl("delete", pod)

	// Flagger is in charge of the replicas, which excuses nobody else.
	s.Kubectl("patch", "deployment/web", "-p", `{"spec":{"revisionHistoryLimit":1}}`)
	s.Mend(s.Check().Is(1, "field-added").At("field-added", "spec.revisionHistoryLimit"), "field-added")
	s.Check().Is(0)

	// The primary goes with its Canary, and leaves a Service that selects no pod.
	s.Kubectl("annotate", "canary/web", "helm.sh/resource-policy=keep")
	s.Install(plain, "--set", "image=example.test/app:2.0")
	await(s, "service/web", "jsonpath={.spec.selector.app}=web-primary")
	s.Kubectl("delete", "canary/web", "--cascade=foreground")
	abandoned := s.Check().Is(1, "field-changed", "metadata-added").Says("flagger wrote this for")
	s.Check("--kubeconfig", asDocumentedRole(s)).Is(1, "field-changed", "metadata-added")
	s.Mend(abandoned, "field-changed")
	s.Check().Is(0)
}
