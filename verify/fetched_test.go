package verify_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// Package sources reads some facts only on demand. A fact that was not read must not count as absent.
func TestFactsThatWereNotRead(t *testing.T) {
	type autoscaler = evidence.Fetched[*evidence.Autoscaler]
	rescaled := func(fact autoscaler) func(*et.World) {
		return func(w *et.World) {
			w.Live(et.Web).Autoscaler = fact
			w.Edit(et.Web, "kube-controller-manager", "spec: {replicas: 1}")
		}
	}
	withoutNodes := func(change func(*et.World, *evidence.NodeGroup)) func(*et.World) {
		return func(w *et.World) {
			group := w.AddNodeGroup()
			w.Cluster.Nodes = evidence.Fetched[[]evidence.Node]{}
			change(w, group)
		}
	}
	expect.Alarms(t, []expect.Row{{
		Name:  "other replicas, and no autoscaler",
		Given: rescaled(evidence.Found[*evidence.Autoscaler](nil)),
		Want:  expect.Findings{expect.Fail("field-changed")},
	}, {
		Name:  "other replicas, and autoscalers not read",
		Given: rescaled(autoscaler{}),
		Want:  expect.Findings{expect.Unknown("unreadable").Object("Deployment/apps/web").Says("autoscalers")},
	}, {
		Name:  "other replicas, and autoscalers refused",
		Given: rescaled(autoscaler{Problem: et.Forbidden("autoscalers")}),
		Want:  expect.Findings{expect.Unknown("unreadable").Says("Grant the right to read autoscalers")},
	}, {
		Name: "an edit that no autoscaler could explain, beside one that it could",
		Given: func(w *et.World) {
			rescaled(autoscaler{})(w)
			w.Edit(et.Web, "kubectl", "metadata: {labels: {team: ops}}")
		},
		Want: expect.Findings{expect.Unknown("unreadable"), expect.Fail("field-changed").At("metadata.labels.team")},
	}, {
		Name:  "a healthy workload needs no autoscaler",
		Given: func(w *et.World) { w.Live(et.Web).Autoscaler = autoscaler{} },
	}, {
		Name: "a change by nobody, without the right to list webhooks",
		Given: func(w *et.World) {
			w.FailMutators(nil)
			w.Mutate(et.Settings, "data: {level: debug}")
		},
		Want: expect.Findings{expect.Fail("field-changed").Says("webhooks were not listed")},
	}, {
		Name: "a change by a person, without that right",
		Given: func(w *et.World) {
			w.FailMutators(nil)
			editSettings(w)
		},
		Want: expect.Findings{expect.Fail("field-changed").Omits("webhooks")},
	}, {
		Name: "an earlier field that a webhook may have put back, when listing them failed",
		Given: func(w *et.World) {
			w.FailMutators(et.Forbidden("webhooks"))
			w.Upgrade(w.App, et.With(et.SettingsYAML, "data: {color: null}"))
			w.Mutate(et.Settings, "data: {color: red}")
		},
		Want: expect.Findings{expect.Unknown("unreadable").Object("ConfigMap/apps/settings")},
	}, {
		Name:  "a node group is not empty",
		Given: withoutNodes(func(*et.World, *evidence.NodeGroup) {}),
		Want:  expect.Findings{expect.Unknown("unreadable").On("eks/general").Omits("0 not ready")},
	}, {
		Name: "a proxy does not lead to the wrong cluster",
		Given: withoutNodes(func(w *et.World, _ *evidence.NodeGroup) {
			w.Cluster.Server = "https://proxy.example.test"
		}),
		Want: expect.Findings{expect.Unknown("unreadable")},
	}, {
		Name:  "what AWS says needs no Nodes",
		Given: withoutNodes(func(_ *et.World, group *evidence.NodeGroup) { group.AWS.Status = "DEGRADED" }),
		Want:  expect.Findings{expect.Fail("node-group-unhealthy")},
	}, {
		Name: "a crash loop needs no events",
		Given: func(w *et.World) {
			crashWeb(w)
			w.Live(et.Web).Workload.Events = evidence.Fetched[[]corev1.Event]{Problem: et.Forbidden("events")}
		},
		Want: expect.Findings{expect.Fail("crash-loop")},
	}})
}

func TestNoTolerationIsIdleUnlessEveryTaintWasRead(t *testing.T) {
	tolerate := func(read func(*et.World)) func(*et.World) {
		return func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, "spec: {template: {spec: {tolerations: [{key: spot}]}}}"))
			read(w)
		}
	}
	noNote := expect.Findings{expect.Pass("rolled-out").Omits("toleration")}
	expect.Check(t, "rollout", []expect.Row{
		{Name: "only Nodes", Given: tolerate(func(w *et.World) { w.SetNodes() }), Want: noNote},
		{Name: "only NodePools", Given: tolerate(func(w *et.World) { w.SetPoolTaints() }), Want: noNote},
	})
}
