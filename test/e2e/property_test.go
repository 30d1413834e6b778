//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// mutation is a valid other value for a declared field.
type mutation struct{ pointer, path, value string }

// generator writes a manifest as JSON text, with each optional field present or not, and notes
// how each could be changed.
type generator struct {
	*rapid.T
	mutations []mutation
}

// field is `"name": value,` for one of the spellings, or nothing.
func (g *generator) field(at mutation, name, other string, spellings ...string) string {
	value := rapid.SampledFrom(append(spellings, "", "null")).Draw(g.T, at.path+name)
	if value == "" {
		return ""
	}
	if value != "null" && other != "" {
		g.mutations = append(g.mutations, mutation{at.pointer + name, at.path + name, other})
	}
	return fmt.Sprintf("%q: %s,", name, value)
}

func (g *generator) container(i int) string {
	at := mutation{pointer: fmt.Sprintf("/spec/template/spec/containers/%d/", i), path: fmt.Sprintf("spec.template.spec.containers[name=c%d].", i)}
	under := func(pointer, path string) mutation {
		return mutation{pointer: at.pointer + pointer, path: at.path + path}
	}
	g.mutations = append(g.mutations, mutation{at.pointer + "image", at.path + "image", `"other:1"`}, mutation{at.pointer + "args/1", at.path + "args[1]", `"z"`})
	limits, port, probe := under("resources/limits/", "resources.limits."), under("ports/0/", "ports[containerPort=80]."), under("livenessProbe/", "livenessProbe.")
	return "{" + g.field(at, "imagePullPolicy", `"Never"`, `"Always"`, `""`) + g.field(at, "stdin", "true", "false") + g.field(at, "command", "", "[]", `["a"]`) +
		g.field(at, "workingDir", `"/other"`, `"/srv"`, `""`) + g.field(at, "securityContext", "", "{}", `{"runAsUser": 0, "capabilities": {"drop": []}}`) +
		`"resources": {"limits": {` + g.field(limits, "cpu", `"7"`, `"1000m"`, "0.5", "2", `"0.1"`) + g.field(limits, "memory", `"7Gi"`, `"1024Mi"`, `"1e9"`, "1000000") + `"ephemeral-storage": "1Gi"}},` +
		`"env": [{` + g.field(under("env/0/", "env[name=A]."), "value", `"1"`, `"1000m"`, `""`) + `"name": "A"}],` +
		`"ports": [{` + g.field(port, "name", `"other"`, `"http"`) + g.field(port, "protocol", "", `"TCP"`, `"UDP"`) + g.field(port, "hostPort", "81", "0") + `"containerPort": 80}],` +
		`"livenessProbe": {` + g.field(probe, "periodSeconds", "77", "10", "5", "0") + g.field(probe, "initialDelaySeconds", "77", "0", "3") + `"httpGet": {"port": 80}},` +
		fmt.Sprintf(`"args": ["a", "b"], "name": "c%d", "image": %s}`, i, rapid.SampledFrom([]string{`"app"`, `"app:1"`, `"app:latest"`}).Draw(g.T, "image"))
}

func (g *generator) workload(kind string) string {
	spec, pod := mutation{pointer: "/spec/", path: "spec."}, mutation{pointer: "/spec/template/spec/", path: "spec.template.spec."}
	var containers []string
	for i := range rapid.IntRange(1, 2).Draw(g.T, "containers") {
		containers = append(containers, g.container(i))
	}
	return `{"apiVersion": "apps/v1", "kind": "` + kind + `", "metadata": {"name": "generated"}, "spec": {` +
		g.field(spec, "minReadySeconds", "77", "0", "5") + g.field(spec, "revisionHistoryLimit", "77", "0", "10") +
		`"selector": {"matchLabels": {"app": "generated"}}, "template": {"metadata": {"labels": {"app": "generated"}}, "spec": {` +
		g.field(pod, "dnsPolicy", `"Default"`, `"ClusterFirst"`, `""`) + g.field(pod, "terminationGracePeriodSeconds", "77", "0", "30") +
		g.field(pod, "automountServiceAccountToken", "true", "false") + g.field(pod, "hostIPC", "true", "false") + g.field(pod, "serviceAccountName", `"other"`, `"app"`) +
		g.field(pod, "tolerations", `[{"operator":"Exists"}]`, "[]") + g.field(pod, "affinity", "", "{}", `{"nodeAffinity": {}}`) +
		g.field(pod, "volumes", "", "[]", `[{"name": "a", "emptyDir": {}}, {"name": "b", "hostPath": {"path": "/b"}}, {"name": "c", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}]`) +
		`"nodeSelector": {"pool": "none"}, "containers": [` + strings.Join(containers, ",") + `]}}}}`
}

// livePaths judges one object against its manifest.
func livePaths(ref evidence.Ref, declared, live map[string]any) (paths []string) {
	place := &evidence.Cluster{Name: "lab"}
	release := &evidence.Release{
		Namespace: ref.Namespace, Name: "app", Cluster: place,
		Revisions: []*evidence.Revision{{Number: 1, Status: "deployed", Objects: evidence.Objects{ref: {APIVersion: "apps/v1", Body: declared}}}},
		Live:      map[evidence.Ref]*evidence.LiveObject{ref: {Body: live, Schema: schema.Builtin("apps/v1", ref.Kind)}},
	}
	for _, f := range verify.Judge(&evidence.Evidence{Releases: []*evidence.Release{release}}, verify.Policy{}).Findings {
		for _, change := range f.Changes {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

// The real API server does the defaulting and keeps the field managers.
func TestGeneratedManifestsMatchTheirDefaultedSelvesAndShowEveryMutation(t *testing.T) {
	lab.Must(t, flag.Set("rapid.seed", "1"))
	lab.Must(t, flag.Set("rapid.checks", "300"))
	lab.Must(t, flag.Set("rapid.nofailfile", "true"))
	lab.Must(t, flag.Set("rapid.shrinktime", "5s"))
	s := scenario(t)
	ctx, made := context.Background(), 0
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		g := &generator{T: t}
		made++
		ref := evidence.Ref{Group: "apps", Kind: rapid.SampledFrom([]string{"Deployment", "StatefulSet", "DaemonSet"}).Draw(t, "kind"), Namespace: s.Namespace, Name: fmt.Sprint("g", made)}
		var declared unstructured.Unstructured
		must(json.Unmarshal([]byte(strings.ReplaceAll(g.workload(ref.Kind), "generated", ref.Name)), &declared))
		client, err := cluster.Objects("apps/v1", ref.Kind, s.Namespace)
		must(err)
		// A person who creates the object owns the server's defaults too, and must not be blamed for them.
		live, err := client.Create(ctx, &declared, metav1.CreateOptions{FieldManager: rapid.SampledFrom([]string{"helm", "kubectl-create"}).Draw(t, "creator")})
		must(err)
		defer func() { must(client.Delete(ctx, ref.Name, metav1.DeleteOptions{})) }()
		if paths := livePaths(ref, declared.Object, live.Object); len(paths) > 0 {
			t.Fatalf("the defaulted object differs at %v", paths)
		}
		m := rapid.SampledFrom(g.mutations).Draw(t, "mutation")
		live, err = client.Patch(ctx, ref.Name, types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":%q,"value":%s}]`, m.pointer, m.value), metav1.PatchOptions{FieldManager: "kubectl-patch"})
		must(err)
		if paths := livePaths(ref, declared.Object, live.Object); !slices.Equal(paths, []string{m.path}) {
			t.Fatalf("%+v was reported at %v", m, paths)
		}
	})
}
