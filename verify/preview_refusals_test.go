package verify_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestWhatTerraformOrARepositoryRefuses(t *testing.T) {
	refused := func(refusal evidence.Refusal) func(*et.World) {
		return func(w *et.World) {
			unit := &evidence.Unit{ID: "module.app", Block: &evidence.Block{File: "infra/main.tf", Line: 3}}
			w.Preview.Forecasts = append(w.Preview.Forecasts, &evidence.Forecast{Unit: unit, ChangedByCommit: true, Refusal: &refusal})
		}
	}
	rows := []expect.Row{{
		Name:  "a misspelled input",
		Given: refused(evidence.Refusal{Reason: evidence.UndeclaredInput, Name: "sise", Nearest: []string{"size"}}),
		Want:  expect.Findings{expect.Fail("apply-refused").Says("Did you mean size?"), unclear},
	}, {
		Name:  "a variable that the apply may be given",
		Given: refused(evidence.Refusal{Reason: evidence.MissingVariable, Name: "team", UnlessSet: []string{"team"}, IfGiven: "prod.tfvars"}),
		Want:  expect.Findings{expect.Unknown("not-previewed").Says("If the apply is given prod.tfvars and nothing else sets team"), unclear},
	}}
	for reason := evidence.ChartNotInRepository; reason <= evidence.DestroyPrevented; reason++ {
		rows = append(rows, expect.Row{
			Name: "each reason fails", Given: refused(evidence.Refusal{Reason: reason}), Want: expect.Findings{expect.Fail("apply-refused"), unclear},
		})
	}
	checkPreviews(t, rows)
}

func TestADeletionThatHangs(t *testing.T) {
	const (
		claim  = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: apps}}"
		volume = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {claimRef: {namespace: apps, name: data}}, status: {phase: Bound}}"
	)
	deleted := func(w *et.World, resourceType, manifest string) *evidence.Forecast {
		ref, body := et.RefOf(manifest), et.YAML(manifest)
		unit := &evidence.Unit{
			ID: resourceType + "." + ref.Name, Cluster: w.App.Unit().Cluster, Resource: &evidence.Resource{Type: resourceType},
			History: []*evidence.Manifest{{Objects: evidence.Objects{ref: {APIVersion: "v1", Body: body}}}},
			Live:    map[evidence.Ref]*evidence.LiveObject{ref: {Body: body}},
		}
		f := evidence.NewForecast(unit)
		f.Action, f.ChangedByCommit, f.After = evidence.Delete, true, evidence.Objects{}
		w.Preview.Forecasts = append(w.Preview.Forecasts, f)
		return f
	}
	mounted := func(w *et.World, node string) {
		pod := w.Live(et.Web).Workload.Pods[0]
		pod.Spec.NodeName = node
		deleted(w, "kubernetes_persistent_volume_claim_v1", claim).ClaimUsers = evidence.Found([]corev1.Pod{pod})
	}
	hangs, deletes := expect.Fail("apply-refused").Says("will hang"), expect.Warn("data-deleted")
	checkPreviews(t, []expect.Row{{
		Name:  "a bound volume",
		Given: func(w *et.World) { deleted(w, "kubernetes_manifest", volume) },
		Want:  expect.Findings{hangs, deletes, changes},
	}, {
		Name:  "whose provider does not wait",
		Given: func(w *et.World) { deleted(w, "kubectl_manifest", volume) },
		Want:  expect.Findings{deletes, changes},
	}, {
		Name:  "whose claim goes too",
		Given: func(w *et.World) { deleted(w, "kubernetes_manifest", volume); deleted(w, "kubernetes_manifest", claim) },
		Want:  expect.Findings{deletes, deletes, changes},
	}, {
		Name:  "a claim that a pod mounts",
		Given: func(w *et.World) { mounted(w, "node") },
		Want:  expect.Findings{hangs, deletes, changes},
	}, {
		Name:  "a pod that is not scheduled",
		Given: func(w *et.World) { mounted(w, "") },
		Want:  expect.Findings{deletes, changes},
	}, {
		Name:  "a pod whose workload goes too",
		Given: func(w *et.World) { mounted(w, "node"); upgrade(w, et.SettingsYAML) },
		Want:  expect.Findings{deletes, changes},
	}})
}
