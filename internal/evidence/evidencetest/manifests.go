package evidencetest

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// Manifests for tests to deploy, either unchanged or patched by With.
const (
	WebYAML = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {team: shop}}
spec:
  replicas: 2
  template:
    spec:
      containers: [{name: app, image: "web@sha256:1", env: [{name: MODE, value: fast}]}]`
	SettingsYAML = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info, color: red}}`
	// LoginYAML holds Password.
	LoginYAML  = `{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: aHVudGVyMi1jYW5hcnk=}}`
	WidgetYAML = `{apiVersion: example.test/v1, kind: Widget, metadata: {name: gadget}, spec: {size: 1}}`
)

// Password is the secret in LoginYAML.
const Password = "hunter2-canary"

// The references of the objects in the manifests above.
var (
	Web      = RefOf(WebYAML)
	Settings = RefOf(SettingsYAML)
	Login    = RefOf(LoginYAML)
	Widget   = RefOf(WidgetYAML)
)

// YAML parses a document, and panics if it is malformed.
func YAML(text string) map[string]any {
	var body map[string]any
	must(yaml.Unmarshal([]byte(text), &body))
	return body
}

// With returns a manifest with a patch merged into it. Null removes a field, and lists of named
// items merge by name.
func With(manifest, patch string) string { return string(toJSON(merge(YAML(manifest), YAML(patch)))) }

// Container returns a patch that sets fields of the container "app" in a pod template.
func Container(fields string) string {
	return "{spec: {template: {spec: {containers: [{name: app, " + fields + "}]}}}}"
}

// RefOf returns the reference of a manifest's object, in Namespace.
func RefOf(manifest string) evidence.Ref {
	body := YAML(manifest)
	kind := schema.FromAPIVersionAndKind(nested.String(body, "apiVersion"), nested.String(body, "kind"))
	name := nested.String(body, "metadata", "name")
	return evidence.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: Namespace, Name: name}
}

// Objects parses manifests of one object each.
func Objects(manifests ...string) evidence.Objects {
	objects := evidence.Objects{}
	for _, manifest := range manifests {
		ref, body := RefOf(manifest), YAML(manifest)
		objects[ref] = &evidence.Object{
			APIVersion: nested.String(body, "apiVersion"),
			Body:       body,
			Template:   "templates/" + strings.ToLower(ref.Kind) + ".yaml",
		}
	}
	return objects
}

// must panics, since only a mistake in a test's own fixture can cause an error here.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
