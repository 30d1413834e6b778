//go:build e2e

package apiserver_test

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify/internal/apiserver"
)

// server is a real API server, which says whether this package is right.
type server struct {
	*testing.T
	cluster     *lab.ControlPlane
	definitions map[kubeschema.GroupVersionKind]*schema.Definition
}

func startServer(t *testing.T) server {
	cluster, err := lab.StartControlPlane("lab")
	lab.Must(t, err)
	t.Cleanup(cluster.Stop)
	return server{T: t, cluster: cluster, definitions: map[kubeschema.GroupVersionKind]*schema.Definition{}}
}

// write returns the write of a new object, with the cluster's schema for it.
func (s server) write(body map[string]any) apiserver.Write {
	kind := (&unstructured.Unstructured{Object: body}).GroupVersionKind()
	if s.definitions[kind] == nil {
		lab.Must(s, lab.Eventually(func() error {
			text, err := s.cluster.OpenAPI(kind.GroupVersion().String())
			if err != nil {
				return err
			}
			document, err := schema.ParseDefinitions(text)
			lab.Must(s, err)
			definition, found, err := document.Kind(kind)
			if s.definitions[kind] = definition; !found {
				return errors.Join(err, fmt.Errorf("there is no schema of %s", kind))
			}
			return err
		}))
	}
	return apiserver.Write{Object: body, Definition: s.definitions[kind], ServiceRanges: []string{"10.96.0.0/16"}} // the lab has only IPv4
}

func (s server) client(body map[string]any) dynamic.ResourceInterface {
	client, err := s.cluster.Objects(nested.String(body, "apiVersion"), nested.String(body, "kind"), "default")
	lab.Must(s, err)
	return client
}

var dryRun = []string{metav1.DryRunAll}

// refusal returns why the server finds a new object invalid, or nil.
func (s server) refusal(body map[string]any) error {
	_, err := s.client(body).Create(s.Context(), &unstructured.Unstructured{Object: body}, metav1.CreateOptions{DryRun: dryRun})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

const widgetsYAML = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.test},
 spec: {group: example.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, required: [size, mode], properties: {
   size: {type: integer, minimum: 1}, mode: {type: string, enum: [fast, slow], default: fast}, every: {type: string, pattern: "^[0-9]+s$"},
   port: {x-kubernetes-int-or-string: true}, free: {type: object, x-kubernetes-preserve-unknown-fields: true},
   parts: {type: array, maxItems: 2, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
    items: {type: object, required: [name], properties: {name: {type: string}, color: {type: string}}}}}}}}}}]}}`

func widgetOf(spec string) string {
	return "{apiVersion: example.test/v1, kind: Widget, metadata: {name: web}, spec: {" + spec + "}}"
}

var schemaExamples = []example{
	{withContainer("imagePullPolicy: '', resources: {limits: {cpu: 0.5, memory: 1e9}}, args: null, misspelled: 1"), ""},
	{withContainer("env: [{name: A, value: 1}]"), inApp + "env[0].value"},
	{withContainer("env: {A: b}"), inApp + "env"},
	{withContainer("ports: [{containerPort: '80'}]"), inApp + "ports[0].containerPort"},
	{withContainer("imagePullPolicy: always"), inApp + "imagePullPolicy"},
	{withContainer("resources: {limits: {memory: 1GB}}"), inApp + "resources.limits.memory"},
	{workloadOf("Deployment", "replicas: 1.5"), "spec.replicas"},
	{workloadOf("Deployment", "replicas: 5000000000"), "spec.replicas"},
	{serviceOf("ports: [{port: 80, targetPort: true}]"), "spec.ports[0].targetPort"},
	{object("v1", "ConfigMap", "metadata: {annotations: {scrape: true}}"), "metadata.annotations.scrape"},
	{serviceOf("ipFamilyPolicy: PreferDualStack"), ""},
	{serviceOf("ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4, IPv6]"), "spec.ipFamilies[1]"},
	{serviceOf("ipFamilyPolicy: RequireDualStack"), "spec.ipFamilyPolicy"},
	{object("v1", "Secret", "data: {a: not base64}"), "data.a"},

	{widgetOf("size: 1, port: http, free: {a: [1]}, misspelled: 1, every: null"), ""},
	{widgetOf(""), "spec.size"},
	{widgetOf("size: 0"), "spec.size"},
	{widgetOf("size: '1'"), "spec.size"},
	{widgetOf("size: 1, mode: quick"), "spec.mode"},
	{widgetOf("size: 1, every: 1m"), "spec.every"},
	{widgetOf("size: 1, port: [80]"), "spec.port"},
	{widgetOf("size: 1, parts: [{name: a}, {name: a}]"), "spec.parts[1]"},
	{widgetOf("size: 1, parts: [{name: a}, {name: b}, {name: c}]"), "spec.parts"},
	{et.With(widgetOf("size: 1"), "metadata: {labels: {a: b c}}"), "metadata.labels.a"},
}

func TestTheServerAgrees(t *testing.T) {
	s := startServer(t)
	lab.Must(t, s.cluster.Apply("default", widgetsYAML))
	agrees := func(each example, refusal error) {
		if (refusal != nil) != (each.path != "") {
			t.Errorf("%s\nshould break a rule at %q, and the server said: %v", prose.Truncate(each.manifest, 600), each.path, refusal)
		}
	}
	for _, each := range append(schemaExamples, ruleExamples...) {
		body := et.YAML(each.manifest)
		expectViolationAt(t, apiserver.Review(s.write(body)), each)
		agrees(each, s.refusal(body))
	}
	for i, each := range updateExamples {
		named := func(manifest string) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: et.YAML(et.With(manifest, fmt.Sprintf("metadata: {name: old-%d}", i)))}
		}
		client := s.client(et.YAML(each.old))
		_, err := client.Create(t.Context(), named(each.old), metav1.CreateOptions{})
		lab.Must(t, err)
		_, err = client.Update(t.Context(), named(each.manifest), metav1.UpdateOptions{DryRun: dryRun})
		agrees(each.example, err)
	}
	dropped := apiserver.Review(s.write(et.YAML(widgetOf("size: 1, free: {a: b}, parts: [{name: a, colour: red}]")))).Dropped
	if len(dropped) != 1 || dropped[0].Last().Name == "a" {
		t.Errorf("got %v as the unknown fields", dropped)
	}
}

func TestAServerSideApplyGivesWhatTheServerGives(t *testing.T) {
	s := startServer(t)
	lab.Must(t, s.cluster.Apply("default", widgetsYAML))
	lab.Must(t, s.cluster.ApplyAs("ours", "default", widgetOf("size: 1, mode: slow, every: 1s, port: 80, parts: [{name: a}]")))
	lab.Must(t, s.cluster.ApplyAs("theirs", "default", widgetOf("size: 2, every: 1s, parts: [{name: b}]")))
	sent := et.YAML(widgetOf("size: 3, mode: slow, parts: [{name: a, color: red}]"))
	live, err := s.client(sent).Get(t.Context(), "web", metav1.GetOptions{})
	lab.Must(t, err)
	write := s.write(sent)
	write.Old = live.Object
	got := apiserver.Apply(write, "ours")

	options := metav1.ApplyOptions{FieldManager: "ours", Force: true, DryRun: dryRun}
	want, err := s.client(sent).Apply(t.Context(), "web", &unstructured.Unstructured{Object: sent}, options)
	lab.Must(t, err)
	if fmt.Sprint(got.Stored["spec"]) != fmt.Sprint(want.Object["spec"]) || fmt.Sprint(got.Conflicts) != "[{.spec.size theirs}]" {
		t.Errorf("got %v with conflicts %v, and the server gave %v", got.Stored["spec"], got.Conflicts, want.Object["spec"])
	}
	write.Object = et.YAML(widgetOf("size: '2', every: 1s, misspelled: 1"))
	write.ConvertsScalars = true
	expectViolationAt(t, apiserver.Apply(write, "ours"), example{path: "spec.misspelled"})
}
