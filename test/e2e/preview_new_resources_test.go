//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// ownRelease returns a release in a file of its own, with a chart of one template. arguments must set the namespace.
func ownRelease(name, arguments, template string) lab.Files {
	return lab.Files{
		"infra/" + name + ".tf": fmt.Sprintf(
			"resource \"helm_release\" %[1]q {\n name = %[1]q\n chart = \"../charts/%[1]s\"\n wait = false\n%s\n}\n", name, arguments),
		"charts/" + name + "/Chart.yaml":         "{apiVersion: v2, name: chart, version: 1.0.0}",
		"charts/" + name + "/templates/all.yaml": template + "\n",
	}
}

func TestPreviewOfFirstInstalls(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	const here, after = "namespace = \"$NS\"\n", "depends_on = [helm_release.first]"
	o.Deploy(lab.Release(""))

	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-own}}"
	o.try(ownRelease("own", `namespace = "$NS-own"`, namespace)).Is(1, "apply-refused").Says("which the chart itself creates")
	o.try(ownRelease("own", `namespace = "$NS-own"`, "")).Is(1, "apply-refused").Says("does not exist")
	o.try(ownRelease("Upper", here, "")).Is(1, "apply-refused").Says("name of this release")

	// These three apply cleanly, which rollcall cannot know.
	const checksKey = `{{ if ne (len .Values.key) 4 }}{{ fail "The key needs 4 characters." }}{{ end }}`
	o.preview(ownRelease("key", here+`set_sensitive = [{ name = "key", value = "wxyz" }]`, checksKey)).Is(2, "not-previewed").Omits("wxyz")
	o.Withdraw()
	const needsFirst = `{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "first") }}{{ fail "Install first." }}{{ end }}`
	o.preview(with(ownRelease("first", here, configMap("first", "  a: b")), ownRelease("second", here+after, needsFirst))).
		Is(2, "not-previewed")
	o.Withdraw()
	const renames = `postrender = { binary_path = "sed", args = ["s/NAME/name/"] }`
	o.preview(ownRelease("patched", here+renames, configMap("NAME", "  a: b"))).Is(2, "not-previewed", "object-invalid")
	o.Withdraw()

	definition := strings.Replace(crd("$NS.new.test", "Gauge", "Cluster", "v1"), "x-kubernetes-preserve-unknown-fields: true",
		"properties: {size: {type: integer}}", 1)
	gauge := func(size string) lab.Files {
		template := `{{ if not (.Capabilities.APIVersions.Has "$NS.new.test/v1") }}{{ fail "Install the CRD." }}{{ end }}` +
			"{apiVersion: $NS.new.test/v1, kind: Gauge, metadata: {name: one}, size: " + size + "}"
		return joined(ownRelease("first", here, ""), lab.Files{"charts/first/crds/gauge.yaml": definition},
			ownRelease("second", here+after, template))
	}
	o.preview(gauge("big")).Is(1, "object-invalid").Says("size must be a whole number")
	o.Withdraw()
	o.preview(gauge("1")).Is(0).Says("Gauge/one added")
	lab.Must(t, o.Apply())
}

func TestPreviewOfAServiceThatChangesItsType(t *testing.T) {
	o, chart := oracle{Scenario: scenario(t)}, extraTemplate()
	service := func(spec string) lab.Files {
		return chart("{apiVersion: v1, kind: Service, metadata: {name: door}, spec: {" + spec + " ports: [{port: 80}]}}")
	}
	o.Deploy(with(lab.Release(""), service("type: ExternalName, externalName: example.test,")))
	o.try(service("clusterIP: 127.96.200.77,")).Is(0)
	o.try(service("type: LoadBalancer, loadBalancerClass: example.test/a,")).Is(0)
	o.try(service("type: LoadBalancer,")).Is(1, "field-immutable")
}

func TestPreviewOfRecreatePods(t *testing.T) {
	o := oracle{Scenario: scenario(t)}
	o.Deploy(lab.Release("recreate_pods = true"))
	o.try(chartVersion("1.0.1")).Is(0).Says("replaces 2 pods")
	o.try(lab.Release("lifecycle { ignore_changes = [recreate_pods] }\nmax_history = 5")).Says("replaces 2 pods")
}

func TestPreviewOfHowANewResourceWrites(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	settings := func(data, more string) lab.Files {
		return root(kubectlManifest("settings", settingsYAML("settings", "data: {"+data+"}"), more))
	}
	labels := func(name, object, label string) lab.Files {
		return lab.Files{"infra/" + name + ".tf": fmt.Sprintf(`resource "kubernetes_labels" %q {
  api_version = "v1"
  kind        = "ConfigMap"
  labels      = { %s }
  metadata {
    name      = %q
    namespace = "$NS"
  }
}`, name, label, object)}
	}
	manifest := func(yaml string) lab.Files {
		return lab.Files{"infra/manifest.tf": "resource \"kubernetes_manifest\" \"it\" {\n manifest = yamldecode(\"" + yaml + "\")\n}\n"}
	}
	o.Objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, labels: {owner: them}}}")
	o.Deploy(with(settings("a: b, c: d", ""), labels("first", "shared", `a = "b"`)))

	large := strings.Repeat("x", 270_000)
	o.try(lab.Files{"infra/large.tf": kubectlManifest("large", settingsYAML("large", "data: {a: "+large+"}"), "")}).
		Is(1, "object-invalid").Says("server_side_apply = true")
	o.try(settings("a: "+large, "server_side_apply = true")).Is(0).Says("data.c")

	o.try(labels("second", "missing", `c = "d"`)).Is(1, "apply-refused").Says("does not exist")
	o.try(labels("second", "shared", `owner = "us"`)).Says("will conflict with")
	o.preview(labels("second", "shared", `c = "d"`)).Is(1, "object-collision").Says("a field_manager of its own")
	o.Withdraw()

	o.try(manifest("{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}")).Is(1, "apply-refused").Says("needs metadata.namespace")
	const metadata = "metadata: {name: it, namespace: $NS}"
	o.try(manifest("{apiVersion: v1, kind: LimitRange, "+metadata+", spec: {limits: [{type: Pod, max: {cpu: 1000m}}]}}")).
		Is(1, "apply-refused").Says("inconsistent result", "spec.limits[0].max.cpu")
	o.try(manifest("{apiVersion: v1, kind: Service, " + metadata + ", spec: {ports: [{port: 80, targetPort: '8080'}]}}")).Is(0)
}
