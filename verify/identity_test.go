package verify_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestClusterIdentity(t *testing.T) {
	// sibling makes the release another cluster's copy, which rollcall must not judge.
	sibling := func(w *et.World) {
		w.App.Newest().FirstDeployed = et.Applied
		w.Edit(et.Settings, "kubectl", "data: {level: debug}")
		et.CrashLoop(w.Pod(et.Web, 0))
	}
	expect.Alarms(t, []expect.Row{{
		Name:  "the release was first deployed at another time",
		Given: sibling,
		Want:  expect.Findings{expect.Unknown("wrong-cluster").Says("first deployed", "--context")},
	}, {
		Name: "the same, at the state's only EKS endpoint",
		Given: func(w *et.World) {
			sibling(w)
			w.State.EKS = []evidence.EKSCluster{{Name: "eks", Endpoint: w.Cluster.Server}}
		},
		Want: expect.Findings{expect.Fail("field-changed"), expect.Fail("crash-loop")},
	}, {
		Name: "one release was reinstalled, and another proves the cluster",
		Given: func(w *et.World) {
			w.Install("other").Newest().FirstDeployed = et.Applied
		},
	}, {
		Name: "none of several releases is there",
		Given: func(w *et.World) {
			w.App.Revisions, w.Install("other").Revisions = nil, nil
		},
		Want: expect.Findings{expect.Unknown("wrong-cluster").Says("none of the state's 2 releases")},
	}, {
		Name: "no release is there, and state names another endpoint",
		Given: func(w *et.World) {
			w.App.Revisions = nil
			w.State.EKS = []evidence.EKSCluster{{Name: "eks", Endpoint: "https://b.eks.amazonaws.com"}}
		},
		Want: expect.Findings{expect.Unknown("wrong-cluster").Says("https://b.eks.amazonaws.com")},
	}, {
		Name: "a provider alias was not mapped to its cluster",
		Given: func(w *et.World) {
			west := w.Install("other")
			west.InState.Alias, west.Revisions = "west", nil
		},
		Want: expect.Findings{expect.Unknown("wrong-cluster").Says("contexts: {west: KUBE_CONTEXT}")},
	}})
}
