//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

func withValues(values string) lab.Files {
	return lab.Release("values = [<<-YAML\n" + values + "\nYAML\n]")
}

func TestPreviewOfValues(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	o.Deploy(lab.Release(tolerated))

	o.try(lab.Release("values = []")).Is(1, "values-carried-over").Says("reset_values = true on helm_release.app", "CriticalAddonsOnly")
	withState(o.Scenario).Is(1, "values-carried-over")
	o.try(lab.Release("reset_values = true")).Is(0).Says("replaces 2 pods", "spec.template.spec.tolerations")
	withState(o.Scenario).Is(0)

	o.try(withValues("{config: {level: info}, secret: {k: v}}")).Is(0).Says("Secret/"+o.Namespace+"/app added", "data.level")
	o.try(withValues("{config: {level: debug}, secret: {k: v}}")).Is(0, "pods-not-restarted").Says("only when it starts")
	withState(o.Scenario).Is(1, "stale-config")

	o.Kubectl("set", "image", "deployment/app", "app=example.test/app:hotfix")
	o.Settle()
	o.try(withValues("{config: {level: debug}, replicsa: 3}")).Is(0, "change-had-no-effect", "edit-overwritten").
		Says("Did you mean replicas", "kubectl-set", "example.test/app:hotfix")

	if nothing := o.try(lab.Files{"README.md": "Words.\n"}).Is(0); strings.Count(nothing.Stdout, "\n") != 1 {
		t.Errorf("a commit that changes nothing got:\n%s", nothing)
	}
	o.try(lab.Release("reuse_values = true\n"+`values = ["replicas: 3"]`)).Is(1, "values-carried-over").Says("With reuse_values", "config")
	o.try(lab.Release("reuse_values = true\n"+`values = ["replicas: 4"]`+"\nlifecycle { ignore_changes = [values] }")).Is(1, "change-not-seen")
}

func TestPreviewOfCharts(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	version := 0
	chart := func(extra string) lab.Files {
		version++
		return with(chartVersion(fmt.Sprintf("1.0.%d", version)), lab.Files{"charts/app/templates/extra.yaml": extra + "\n"})
	}
	const claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
	daemons := func(image string) string {
		return strings.NewReplacer("app:1.0", image, ".Values.image", ".Values.agent").
			Replace(workload("DaemonSet", "agent", "updateStrategy: {type: OnDelete},", ""))
	}
	o.Deploy(with(lab.Release(""), chart(claim+daemons("app:1.0"))))
	kept := claim + daemons("app:1.0")

	o.try(lab.Files{"charts/app/templates/extra.yaml": kept + configMap("more", "  a: b")}).Is(1, "chart-changed").Says("Raise version")
	withState(o.Scenario).Is(1, "chart-changed")
	o.try(chart(kept + configMap("more", "  a: b"))).Is(0).Says("ConfigMap/" + o.Namespace + "/more added")

	o.Objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}")
	o.try(chart(kept+configMap("theirs", "  a: b"))).Is(1, "object-taken")
	o.try(chart(kept+"---\n{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: old}}")).Is(1, "kind-not-served")
	o.try(chart(`{{ required "name is needed" .Values.name }}`)).Is(1, "chart-does-not-render").Says("name is needed")
	o.try(chart(strings.Replace(kept, "ReadWriteOnce", "ReadWriteMany", 1))).Is(1, "field-immutable").Says("spec.accessModes")

	crd := lab.Files{"charts/app/crds/gizmo.yaml": crd(o.Namespace+".test", "Gizmo", "Namespaced", "v1")}
	o.try(with(chart(daemons("app:2.0")), crd)).Is(0, "crd-outdated", "data-deleted", "pods-not-replaced")
	withState(o.Scenario).Is(1, "crd-outdated", "restart-needed")
	o.try(chart(daemons("app:2.0")+workload("Deployment", "pinned", "", "nodeSelector: {pool: none},"))).Is(0, "no-node-fits")
}

func TestPreviewOfWhatIsMergedAndUnknown(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	o.Deploy(withValues("replicas: 2\n\n\nimage: example.test/app:1.0"))
	// The pull request branches off before a change that is merged and never applied.
	pull := o.Propose(lab.Files{"infra/main.tf": o.Expand(withValues("replicas: 2\n\n\nimage: example.test/app:2.0")["infra/main.tf"])})
	o.Withdraw()
	o.Land(withValues("replicas: 3\n\n\nimage: example.test/app:1.0"))
	behind := o.Preview("--state", o.StateFile(), "--pr", strconv.Itoa(pull.Number)).Is(0).Report.Preview
	if own, merged := behind.Changes[0].Objects[0].Fields, behind.Unapplied[0].Objects[0].Fields; len(own) != 1 ||
		own[0].After != "example.test/app:2.0" || len(merged) != 1 || merged[0].Path != "spec.replicas" {
		t.Errorf("the commit's own: %+v; merged: %+v", own, merged)
	}
	o.try(withValues("replicas: 3\n\n\nimage: example.test/app:2.0")).Is(0)

	later := lab.Release(`set = [{ name = "env.ID", value = terraform_data.new.id }]`)
	o.try(with(later, lab.Files{"infra/new.tf": `resource "terraform_data" "new" {}`})).Is(0).Says("Known only after the apply: env.ID")

	renamed := strings.Replace(later["infra/main.tf"], `name      = "app"`, `name      = "other"`, 1)
	o.try(lab.Files{"infra/main.tf": renamed}).Is(0).Says("replace,")
	o.try(lab.Files{"infra/main.tf": "\n"}).Is(0).Says("delete,", "stops 2 pods")
	o.try(withValues("replicas: 1")).Is(0).Says("create,", "starts pods")

	o.Propose(lab.Files{"infra/main.tf": o.Expand(withValues("replicas: 2")["infra/main.tf"])})
	o.Terraform("plan", "-out", filepath.Join(o.Home, "plan"))
	plan := o.File("plan.json", o.Terraform("show", "-json", filepath.Join(o.Home, "plan")))
	o.Preview("--state", o.StateFile(), "--plan", plan).Is(0).Says("will change 1 object", "spec.replicas")
}

func TestPreviewOfARepositoryChart(t *testing.T) {
	s := scenario(t)
	repository := chartRepository(t, s, "1.0.0", "1.1.0")
	release := func(version, values string) lab.Files {
		arguments := fmt.Sprintf("repository = %q\nversion = %q\nvalues = [%q]", repository, version, values)
		return lab.Files{"infra/main.tf": strings.Replace(lab.Release(arguments)["infra/main.tf"], "../charts/app", "app", 1)}
	}
	s.Deploy(release("1.0.0", "replicas: 1"))
	o := oracle{Scenario: s}
	o.try(release("1.0.0", "replicas: 2")).Is(0).Says("spec.replicas")
	o.more = []string{"--pull-charts=false"}
	o.preview(release("1.1.0", "replicas: 3")).Is(2, "not-previewed").Says("--pull-charts is false")
	o.more = nil
	o.try(release("1.1.0", "replicas: 3")).Is(0).Says("spec.replicas")
}

func TestPreviewOfAChartThatIsNotPinned(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	repository := chartRepository(t, o.Scenario, "1.0.0")
	release := func(values string) lab.Files {
		arguments := fmt.Sprintf("repository = %q\nvalues = [%q]", repository, values)
		return lab.Files{"infra/main.tf": strings.Replace(lab.Release(arguments)["infra/main.tf"], "../charts/app", "app", 1)}
	}
	o.Deploy(release("replicas: 1"))
	o.File("source/templates/extra.yaml", configMap("newer", "  a: b"))
	chartRepository(t, o.Scenario, "1.1.0") // the first server has the same directory
	o.try(release("replicas: 2")).Is(0).Says("newer added")
}

func TestPreviewOfRecreatePodsAndPreventDestroy(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	const protected = "lifecycle { prevent_destroy = true }\n"
	o.Deploy(lab.Release(protected))
	o.try(lab.Release(protected + "recreate_pods = true")).Is(0).Says("replaces 2 pods")
	o.try(lab.Release(protected + "recreate_pods = true\n" + `values = ["config: {a: b}"]`)).Is(0).Says("replaces 2 pods")
	renamed := strings.Replace(lab.Release(protected)["infra/main.tf"], `name      = "app"`, `name      = "other"`, 1)
	o.try(lab.Files{"infra/main.tf": renamed}).Is(1, "apply-refused").Says("prevent_destroy")
}

func TestPreviewOfOtherResources(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	const limits = "resources {\n limits = { cpu = \"0.5\" }\n }\n"
	const takes = "env_from {\n config_map_ref { name = \"settings\" }\n }\n"
	objects := func(image, container, settings string) lab.Files {
		return root(typedDeployment("example.test/app:"+image, takes+container) + kubectlManifest("settings", settingsYAML("settings", settings), ""))
	}
	o.Deploy(objects("1.0", limits, "data: {a: b}"))
	o.try(objects("2.0", limits, "data: {a: c}")).Is(0).Says("replaces 1 pod", "kubectl_manifest.settings")

	o.Kubectl("scale", "deployment/web", "--replicas", "2")
	o.Settle()
	o.try(objects("2.0", limits, "immutable: true, data: {a: d}")).Is(0, "edit-overwritten", "pods-not-restarted")
	o.try(objects("2.0", limits, "immutable: true, data: {a: e}")).Is(1, "field-immutable")
	o.try(objects("3.0", "", "immutable: true, data: {a: d}")).Is(1, "change-not-seen").Says("resources.limits.cpu")
	withState(o.Scenario).Is(1, "field-left-over")

	o.try(lab.Files{"infra/more.tf": `resource "kubernetes_annotations" "web" {
  api_version          = "apps/v1"
  kind                 = "Deployment"
  annotations          = { "example.kubernetes.io/team" = "shop" }
  metadata {
    name      = "web"
    namespace = "$NS"
  }
}
` + kubectlManifest("pair", settingsYAML("first", "data: {a: b}")+"\n---\n"+settingsYAML("second", "data: {a: b}"), "")}).Is(1, "documents-dropped")
}
