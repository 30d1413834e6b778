package typed

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// typeOf takes a resource type without its prefix.
func typeOf(t *testing.T, name string) Type {
	t.Helper()
	found, ok := Lookup("kubernetes_" + name)
	if !ok {
		t.Fatalf("%s is not mapped", name)
	}
	return found
}

// arguments evaluates the body of a resource block, in which ";" ends a line. var.unset is unknown.
func arguments(t *testing.T, body string) value.Value {
	t.Helper()
	text := "variable \"unset\" {}\nresource \"any\" \"this\" {\n" + strings.ReplaceAll(body, ";", "\n") + "\n}\n"
	result, err := tfeval.Evaluate(t.Context(), tfeval.Input{
		Files: tree.Memory{"main.tf": text}, Dir: ".", Wanted: func(string) bool { return true },
	})
	must(t, err)
	fields := map[string]value.Value{}
	for name, argument := range result.Resources[0].Arguments {
		fields[name] = argument.Value
	}
	return value.Object(fields)
}

// attributes reads what state holds, written in YAML.
func attributes(t *testing.T, text string) value.Value {
	t.Helper()
	var data any
	must(t, yaml.Unmarshal([]byte(text), &data, func(d *json.Decoder) *json.Decoder {
		d.UseNumber()
		return d
	}))
	return value.FromJSON(data, nil)
}

// requireFields compares an object, less its apiVersion and kind, with YAML in which null is unknown.
func requireFields(t *testing.T, object value.Value, want string) {
	t.Helper()
	fields := fieldsOf(object)
	delete(fields, "apiVersion")
	delete(fields, "kind")
	got, err := json.Marshal(value.Object(fields).Go())
	must(t, err)
	wanted, err := yaml.YAMLToJSON([]byte(want))
	must(t, err)
	if string(got) != string(wanted) {
		t.Errorf("got  %s\nwant %s", got, wanted)
	}
}

func TestAnObjectHasTheKindOfItsResourceType(t *testing.T) {
	for name, want := range map[string]string{
		"daemonset": "apps/v1 DaemonSet", "daemon_set_v1": "apps/v1 DaemonSet", "default_service_account": "v1 ServiceAccount",
		"horizontal_pod_autoscaler_v2": "autoscaling/v2 HorizontalPodAutoscaler",
	} {
		object, err := typeOf(t, name).FromState(attributes(t, "{}"))
		must(t, err)
		apiVersion, _ := dig(object, "apiVersion").Text()
		kind, _ := dig(object, "kind").Text()
		if got := apiVersion + " " + kind; got != want {
			t.Errorf("%s is a %s, want %s", name, got, want)
		}
	}
}

func TestFromConfiguration(t *testing.T) {
	for _, c := range []struct{ name, resource, body, want string }{
		{
			name: "blocks become structures or lists", resource: "pod_v1",
			body: `spec {; host_pid = true; container {; name = "a"; port { container_port = 80 }; }; container { name = "b" }; }`,
			want: `spec: {hostPID: true, containers: [{name: a, ports: [{containerPort: 80}]}, {name: b}]}`,
		},
		{
			name: "scalars take their field's type", resource: "deployment_v1",
			body: `metadata { labels = {a = 1, b = true, c = null} }; spec {; replicas = "0"; paused = "false"; }`,
			want: `{metadata: {labels: {a: "1", b: "true"}}, spec: {replicas: 0, paused: false}}`,
		},
		{
			name: "a port is a number or a name", resource: "service_v1",
			body: `spec {; port { target_port = "80" }; port { target_port = "http" }; }`,
			want: `spec: {ports: [{targetPort: 80}, {targetPort: http}]}`,
		},
		{
			name: "quantities are canonical", resource: "resource_quota_v1",
			body: `spec { hard = {cpu = 0.5, memory = "1024Mi"} }`, want: `spec: {hard: {cpu: 500m, memory: 1Gi}}`,
		},
		{
			name: "file modes are octal", resource: "pod_v1",
			body: `spec {; volume {; secret { default_mode = "0600" }; }; }`, want: `spec: {volumes: [{secret: {defaultMode: 384}}]}`,
		},
		{
			name: "a Secret's two maps are one, in base64", resource: "secret_v1",
			body: `data = {a = "text"}; binary_data = {b = "AAE="}`, want: `data: {a: dGV4dA==, b: AAE=}`,
		},
		{
			name: "a renamed attribute", resource: "storage_class_v1",
			body: `storage_provisioner = "a"`, want: `provisioner: a`,
		},
		{
			name: "a block for an inlined structure", resource: "persistent_volume_v1",
			body: `spec {; persistent_volume_source {; nfs { path = "/a" }; }; }`, want: `spec: {nfs: {path: /a}}`,
		},
		{
			name: "one block of projections is several sources", resource: "pod_v1",
			body: `spec {; volume {; projected {; sources {; config_map { name = "a" }; secret { name = "b" }; }; }; }; }`,
			want: `spec: {volumes: [{projected: {sources: [{secret: {name: b}}, {configMap: {name: a}}]}}]}`,
		},
		{
			name: "what steers the provider is left out", resource: "deployment_v1",
			body: `wait_for_rollout = false; timeouts { create = "1m" }`, want: `{}`,
		},
		{
			name: "only a load balancer has a class", resource: "service_v1",
			body: `spec {; type = "NodePort"; load_balancer_class = "a"; }`, want: `spec: {type: NodePort}`,
		},
		{
			name: "an unknown value leaves its neighbours known", resource: "deployment_v1",
			body: `spec {; replicas = var.unset; paused = true; }`, want: `spec: {replicas: null, paused: true}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			object, err := typeOf(t, c.resource).FromConfiguration(arguments(t, c.body))
			must(t, err)
			requireFields(t, object, c.want)
		})
	}
}

func TestFromState(t *testing.T) {
	for _, c := range []struct{ name, resource, state, want string }{
		{
			name: "zeros are unset", resource: "deployment_v1",
			state: `{id: a/b, metadata: [{name: b, uid: c, generation: 2, labels: {}, generate_name: ""}],
			  spec: [{paused: false, min_ready_seconds: 0, strategy: []}]}`,
			want: `{metadata: {name: b}, spec: {}}`,
		},
		{
			name: "a zero was chosen if it is a string, or if the default is another value", resource: "deployment_v1",
			state: `spec: [{replicas: "0", revision_history_limit: 0}]`, want: `spec: {replicas: 0, revisionHistoryLimit: 0}`,
		},
		{
			name: "null is an empty block, or an empty string in a list", resource: "pod_v1",
			state: `spec: [{container: [{args: [a, null]}], volume: [{empty_dir: [null]}]}]`,
			want:  `spec: {containers: [{args: [a, ""]}], volumes: [{emptyDir: {}}]}`,
		},
		{
			name: "a quantity that the object lacks", resource: "horizontal_pod_autoscaler_v2",
			state: `spec: [{metric: [{pods: [{target: [{type: Value, value: <nil>}]}]}]}]`,
			want:  `spec: {metrics: [{pods: {target: {type: Value}}}]}`,
		},
		{
			name: "a newer provider's attribute does no harm while it is unset", resource: "namespace_v1",
			state: `{metadata: [{name: a, novelty: ""}], novelties: []}`, want: `metadata: {name: a}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			object, err := typeOf(t, c.resource).FromState(attributes(t, strings.ReplaceAll(c.state, "\t", "")))
			must(t, err)
			requireFields(t, object, c.want)
		})
	}
}

func TestAnUnknownShapeIsNamedWithoutItsValue(t *testing.T) {
	for state, want := range map[string]string{
		`[canary]`:                                 "the attributes of the Pod are not an object",
		`metadata: {name: canary}`:                 "attribute metadata is not a block",
		`metadata: [canary]`:                       "attribute metadata.0 is not a block",
		`metadata: [{labels: [canary]}]`:           "attribute metadata.0.labels is not a map",
		`metadata: [{labels: {canary: [a]}}]`:      "attribute metadata.0.labels.* is not a single value",
		`spec: [{container: {name: canary}}]`:      "attribute spec.0.container is not a list",
		`spec: [{container: [{}, {tty: canary}]}]`: "attribute spec.0.container.1.tty is not true or false",
		`spec: [{priority: canary}]`:               "attribute spec.0.priority is not a whole number",
		`spec: [{overhead: {cpu: canary}}]`:        "attribute spec.0.overhead.* is not a quantity",
		`spec: [{novelty: canary}]`:                "attribute spec.0.novelty is not one that this version of rollcall knows",
	} {
		if _, err := typeOf(t, "pod_v1").FromState(attributes(t, state)); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", state, err, want)
		}
	}
}

func TestASecretsDataIsSensitiveAndItsNameIsNot(t *testing.T) {
	object, err := typeOf(t, "secret_v1").FromConfiguration(arguments(t, `metadata { name = "a" }; data = {a = "b"}; binary_data = {c = "AAE="}`))
	must(t, err)
	for _, key := range []string{"a", "c"} {
		if !dig(object, "data", key).Provenance().Sensitive() {
			t.Errorf("data.%s is not sensitive", key)
		}
	}
	if dig(object, "metadata", "name").Provenance().Sensitive() {
		t.Error("the name is sensitive")
	}
}

func TestWriteOnlyDataIsUnknown(t *testing.T) {
	object, err := typeOf(t, "secret_v1").FromConfiguration(arguments(t, `data_wo = {a = "b"}; data_wo_revision = 1`))
	must(t, err)
	if data := dig(object, "data"); data.ShapeKnown() || data.Len() > 0 {
		t.Errorf("data is %v", data.Go())
	}
}

func TestAlign(t *testing.T) {
	for _, c := range []struct {
		name, resource, body, state string
		// held is left out where it must be the same as asked.
		asked, held string
	}{
		{
			name: "the provider's default is asked for", resource: "secret_v1",
			body: `metadata {}`, state: `{metadata: [{namespace: default}], type: Opaque}`,
			asked: `{metadata: {namespace: default}, type: Opaque}`,
		},
		{
			name: "so a departure from it shows", resource: "service_account_v1",
			state: `automount_service_account_token: false`,
			asked: `automountServiceAccountToken: true`, held: `automountServiceAccountToken: false`,
		},
		{
			name: "a ReplicationController has no default grace period", resource: "replication_controller_v1",
			body:  `spec {; template {; spec {}; }; }`,
			state: `spec: [{replicas: 1, template: [{spec: [{termination_grace_period_seconds: 0}]}]}]`,
			asked: `spec: {replicas: 1}`,
		},
		{
			name: "a zero that state cannot hold is no difference", resource: "config_map_v1",
			body: `immutable = false`, state: `immutable: false`, asked: `{}`,
		},
		{
			name: "a zero that means something is kept", resource: "csi_driver_v1",
			body: `spec { attach_required = false }`, state: `spec: [{attach_required: false}]`, asked: `spec: {attachRequired: false}`,
		},
		{
			name: "an empty selector is kept", resource: "pod_disruption_budget_v1",
			body: `spec {; selector {}; }`, state: `spec: [{selector: [null]}]`, asked: `spec: {selector: {}}`,
		},
		{
			name: "a set takes state's order", resource: "role_v1",
			body: `rule { verbs = ["watch", "get", "get"] }`, state: `rule: [{verbs: [get, watch]}]`, asked: `rules: [{verbs: [get, watch]}]`,
		},
		{
			name: "a set keeps its own members", resource: "role_v1",
			body: `rule { verbs = ["watch", "get"] }`, state: `rule: [{verbs: [delete, get]}]`,
			asked: `rules: [{verbs: [get, watch]}]`, held: `rules: [{verbs: [delete, get]}]`,
		},
		{
			name: "only an equal quantity is respelled", resource: "resource_quota_v1",
			body: `spec { hard = {memory = 1073741824, pods = 1} }`, state: `spec: [{hard: {memory: 1Gi, pods: "2"}}]`,
			asked: `spec: {hard: {memory: 1Gi, pods: "1"}}`, held: `spec: {hard: {memory: 1Gi, pods: "2"}}`,
		},
		{
			name: "the server derives one limit from another", resource: "limit_range_v1",
			body:  `spec {; limit { max = {cpu = 1} }; }`,
			state: `spec: [{limit: [{max: {cpu: "1"}, default: {cpu: "1"}, default_request: {cpu: "1"}}]}]`,
			asked: `spec: {limits: [{max: {cpu: "1"}, default: {cpu: "1"}, defaultRequest: {cpu: "1"}}]}`,
		},
		{
			name: "another value was not derived", resource: "limit_range_v1",
			body: `spec {; limit { max = {cpu = 2} }; }`, state: `spec: [{limit: [{max: {cpu: "2"}, default: {cpu: "1"}}]}]`,
			asked: `spec: {limits: [{max: {cpu: "2"}}]}`, held: `spec: {limits: [{max: {cpu: "2"}, default: {cpu: "1"}}]}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			resource := typeOf(t, c.resource)
			asked, err := resource.FromConfiguration(arguments(t, c.body))
			must(t, err)
			held, err := resource.FromState(attributes(t, c.state))
			must(t, err)
			asked, held = resource.Align(asked, held)
			requireFields(t, asked, c.asked)
			if c.held == "" {
				c.held = c.asked
			}
			requireFields(t, held, c.held)
		})
	}
}

func TestPath(t *testing.T) {
	const none = "none"
	for attribute, want := range map[string]string{
		"":                                   "",
		"spec 0 replicas":                    "spec.replicas",
		"spec replicas":                      "spec.replicas",
		"metadata 0 annotations a.test/b":    `metadata.annotations["a.test/b"]`,
		"spec 0 template 0 spec 0 container": "spec.template.spec.containers",
		"spec 0 template 0 spec 0 container 1 image":                     "spec.template.spec.containers[1].image",
		"spec 0 template 0 spec 0 volume 0 projected 0 sources 1 secret": "spec.template.spec.volumes[0].projected.sources",
		"wait_for_rollout":       none,
		"metadata 0 uid":         none,
		"spec 0 novelty":         none,
		"spec 0 replicas deeper": none,
	} {
		got := none
		if path, ok := typeOf(t, "deployment_v1").Path(strings.Fields(attribute)); ok {
			got = path.String()
		}
		if got != want {
			t.Errorf("%q is %q, want %q", attribute, got, want)
		}
	}
}

// TestEveryTypedResource, in the lab, applies these files with the real provider.
func TestEveryTypeHasARichAndAMinimalInstanceForTheLab(t *testing.T) {
	files, err := filepath.Glob("../../../../testdata/typed/*.tf")
	must(t, err)
	covered := map[string]bool{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		text, name := string(content), "kubernetes_"+strings.TrimSuffix(filepath.Base(file), ".tf")
		covered[name] = strings.Contains(text, name+`" "rich"`) && strings.Contains(text, name+`" "minimal"`)
		firstLine, _, _ := strings.Cut(text, "\n")
		if older, ok := strings.CutPrefix(firstLine, "# older name: "); ok {
			covered[older] = covered[name]
		}
	}
	for _, name := range ResourceTypes() {
		if !covered[name] {
			t.Errorf("testdata/typed lacks instances of %s", name)
		}
	}
}

func TestWhatTheProviderNeverUpdates(t *testing.T) {
	for _, c := range []struct {
		resourceType, path string
		want               bool
	}{
		{"kubernetes_stateful_set", "spec.volumeClaimTemplates[0].spec.resources.requests.storage", true},
		{"kubernetes_stateful_set", "spec.volumeClaimTemplates[0].spec.storageClassName", false},
		{"kubernetes_stateful_set", "spec.volumeClaimTemplates[1]", false},
		{"kubernetes_job_v1", "spec.ttlSecondsAfterFinished", true},
		{"kubernetes_job_v1", "spec.template.spec.containers[name=app].image", false},
		{"kubernetes_job_v1", "spec.template.spec.containers[name=app].volumeMounts[mountPath=data]", true},
		{"kubernetes_storage_class", "reclaimPolicy", true},
		{"kubernetes_cron_job_v1", "spec.jobTemplate.spec.ttlSecondsAfterFinished", false},
	} {
		if got := types[c.resourceType].NeverUpdates(fieldpath.MustParse(c.path)); got != c.want {
			t.Errorf("%s of %s: got %t", c.path, c.resourceType, got)
		}
	}
}
