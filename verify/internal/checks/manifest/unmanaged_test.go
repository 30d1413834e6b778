package manifest_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// widgets is a definition that serves each version with the given fields in its spec.
func widgets(fields string, versions ...string) map[string]any {
	list := ""
	for _, name := range versions {
		list += "{name: " + name + ", served: true, schema: {openAPIV3Schema: {properties: {spec: " + fields + "}}}},"
	}
	return et.YAML("{metadata: {}, spec: {versions: [" + list + "]}}")
}

func TestCRDs(t *testing.T) {
	const (
		small = "{properties: {size: {type: integer}}}"
		large = "{properties: {size: {type: integer}, colour: {type: string}}}"
		apply = "kubectl apply --server-side --force-conflicts --context prod -f "
	)
	ref := evidence.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "widgets.example.test"}
	given := func(inChart map[string]any, live evidence.Current, more ...func(*et.World)) func(*et.World) {
		return func(w *et.World) {
			rendered(evidence.Render{CRDs: []evidence.CRD{{Ref: ref, File: "crds/w.yaml", Want: inChart, Live: live}}})(w)
			for _, change := range more {
				change(w)
			}
		}
	}
	has := func(fields string, versions ...string) evidence.Current {
		return evidence.Found(widgets(fields, versions...))
	}
	skipCRDs := func(w *et.World) { w.App.InState.SkipCRDs = true }
	same, outdated := expect.Pass("renders-the-same"), expect.Warn("crd-outdated").Object(ref.String())
	expect.Check(t, "manifest", []expect.Row{{
		Name:  "the cluster has the chart's",
		Given: given(widgets(small, "v1"), has(small, "v1")),
		Want:  expect.Findings{same},
	}, {
		Name:  "the cluster has more",
		Given: given(widgets(small, "v1"), has(large, "v1", "v2")),
		Want:  expect.Findings{same},
	}, {
		Name:  "the cluster keeps unknown fields",
		Given: given(widgets(large, "v1"), has("{x-kubernetes-preserve-unknown-fields: true}", "v1")),
		Want:  expect.Findings{same},
	}, {
		Name:  "it lacks a field and a version",
		Given: given(widgets(large, "v1", "v2"), has(small, "v1")),
		Want: expect.Findings{same, outdated.Says(".spec.colour in v1", "version v2").
			Command(apply + `"$(git rev-parse --show-toplevel)"/charts/web/crds/w.yaml`)},
	}, {
		Name:  "it lacks a field of a list's items",
		Given: given(widgets("{items: "+large+"}", "v1"), has("{items: "+small+"}", "v1")),
		Want:  expect.Findings{same, outdated.Says(".spec[*].colour")},
	}, {
		Name: "a later version of a published chart added it",
		Given: given(widgets(small, "v1"), evidence.Current{Done: true}, func(w *et.World) {
			w.App.Render.Origin = evidence.FromRecord
			w.App.InState.Repository, w.App.InState.Chart = "https://me:canary@charts.example.test", "web"
		}),
		Want: expect.Findings{expect.Skipped("skipped").Says("--pull-charts is false"), outdated.Says("The cluster lacks").Command(
			`dir=$(mktemp -d) && helm pull web --repo https://charts.example.test --version 1.0.0 ` +
				`--untar --untardir "$dir" && ` + apply + `"$dir"/web/crds/w.yaml`)},
	}, {
		Name:  "it is absent, with skip_crds",
		Given: given(widgets(small, "v1"), evidence.Current{Done: true}, skipCRDs),
		Want:  expect.Findings{same},
	}, {
		Name:  "it is behind, with skip_crds",
		Given: given(widgets(large, "v1"), has(small, "v1"), skipCRDs),
		Want:  expect.Findings{same, outdated.Says("skip_crds").Omits("kubectl")},
	}, {
		Name:  "the cluster's is newer, and has retired the chart's version",
		Given: given(widgets(small, "v1"), has(small, "v2beta1")),
		Want:  expect.Findings{same.Says("has a newer widgets.example.test")},
	}, {
		Name:  "applying the chart's would remove a version",
		Given: given(widgets(small, "v1"), has(small, "v1alpha1")),
		Want:  expect.Findings{same, outdated.Says("also remove version v1alpha1").Omits("kubectl")},
	}, {
		Name: "another tool keeps it",
		Given: given(widgets(large, "v1"), has(small, "v1"), func(w *et.World) {
			w.App.Render.CRDs[0].Live.Value["metadata"] = et.YAML(
				`managedFields: [{manager: argocd-controller, fieldsV1: {"f:spec": {"f:versions": {}}}}]`)
		}),
		Want: expect.Findings{same, outdated.Says("managed by argocd-controller").Omits("kubectl")},
	}, {
		Name:  "rollcall lacks permission to read it",
		Given: given(widgets(large, "v1"), evidence.Current{}),
		Want:  expect.Findings{same.Says("customresourcedefinitions")},
	}, {
		Name:  "reading it failed",
		Given: given(widgets(large, "v1"), evidence.Current{Problem: &evidence.Problem{Summary: "Timed out"}}),
		Want:  expect.Findings{same, expect.Unknown("unreadable")},
	}})
}

func TestHooksThatStay(t *testing.T) {
	hook := func(patch string) evidence.Objects {
		return et.Objects(et.With(et.With(et.LoginYAML, "metadata: {annotations: {helm.sh/hook: pre-install}}"), patch))
	}
	first, second, third := hook("{}"), hook("stringData: {password: Xk29aQ}"), hook("stringData: {password: Zp71bR}")
	// given has the install make the first hook, and an upgrade render want.
	given := func(want, repeat, live evidence.Objects, more ...func(*et.World)) func(*et.World) {
		return func(w *et.World) {
			w.App.Newest().Hooks = first
			w.Revise("replicas: 2").Hooks = want
			rendered(evidence.Render{Hooks: evidence.KeptHooks{
				Want: want, Repeats: []evidence.Objects{repeat},
				Live: map[evidence.Ref]evidence.Current{et.Login: evidence.Found(live.Body(et.Login))},
			}})(w)
			for _, change := range more {
				change(w)
			}
		}
	}
	pruned := func(w *et.World) { w.App.Revisions = w.App.Revisions[:1] }
	reader := et.Objects(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{secretName: login}]}}`)
	readByAHook := func(w *et.World) { w.App.Newest().Hooks = reader }
	relabelled := hook("metadata: {labels: {helm.sh/chart: web-2.0.0}}")
	rotated := hook("{stringData: {password: Zp71bR}, metadata: {managedFields: [{manager: rotator}]}}")
	same := expect.Pass("renders-the-same")
	stale := expect.Findings{same, expect.Warn("hook-outdated").At("data.password").Redacted().Says("pre-upgrade")}
	expect.Check(t, "manifest", []expect.Row{
		{Name: "it is as the chart renders it", Given: given(first, first, first), Want: expect.Findings{same}},
		{Name: "it keeps its first value", Given: given(second, second, first), Want: stale},
		{Name: "the same, with the install's record gone", Given: given(second, second, first, pruned), Want: stale},
		{Name: "its value is generated", Given: given(second, third, first), Want: expect.Findings{same}},
		{Name: "only its labels changed", Given: given(relabelled, relabelled, first), Want: expect.Findings{same}},
		{Name: "it was corrected by hand", Given: given(second, second, second), Want: expect.Findings{same}},
		{Name: "it is gone", Given: given(second, second, nil), Want: expect.Findings{same}},
		{Name: "a controller rotated it", Given: given(first, first, rotated), Want: expect.Findings{same}},
		{Name: "the same, with no record", Given: given(first, first, rotated, pruned), Want: expect.Findings{same}},
		{
			Name:  "its template cannot be rendered again",
			Given: given(second, nil, first),
			Want:  expect.Findings{same.Says("needs the chart's source")},
		}, {
			Name:  "only another hook reads it",
			Given: given(second, second, first, readByAHook),
			Want:  expect.Findings{same.Says("only other hooks")},
		}, {
			Name: "a hook and a pod read it",
			Given: given(second, second, first, readByAHook, func(w *et.World) {
				w.App.Newest().Objects = et.Objects(et.With(et.WebYAML, et.Container("envFrom: [{secretRef: {name: login}}]")))
			}),
			Want: stale,
		}, {
			Name:  "rollcall lacks permission to read it",
			Given: given(second, nil, nil, func(w *et.World) { clear(w.App.Render.Hooks.Live) }),
			Want:  expect.Findings{same.Says("lacks permission")},
		},
	})
}
