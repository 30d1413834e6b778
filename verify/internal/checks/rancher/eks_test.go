package rancher_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

const refresh = "kubectl annotate clusters.management.cattle.io c-1 " +
	"clusters.management.cattle.io/ke-last-refresh- --context local"

func withoutAWS(w *et.World) {
	w.Rancher.EKS.AWS, w.Rancher.EKS.AWSRead, w.Nodes.Groups[0].AWS = nil, false, nil
}

func TestAStaleCache(t *testing.T) {
	expect.Check(t, "rancher", []expect.Row{{
		Name:  "the remedy is a refresh, and not a save",
		Given: imported(func(_ *et.World, eks *evidence.RancherEKS) { eks.Cache = nil }),
		Want:  expect.Findings{expect.Fail("rancher-cache-stale").Command(refresh).Says("Do not save", "import it again")},
	}, {
		Name:  "detaching a cluster that Rancher created would delete it",
		Given: imported(func(_ *et.World, eks *evidence.RancherEKS) { eks.Cache, eks.Imported = nil, false }),
		Want:  expect.Findings{expect.Fail("rancher-cache-stale").Command(refresh).Omits("detach")},
	}, {
		Name: "AWS dated the group anew, but its Nodes have been there for long",
		Given: imported(func(w *et.World, eks *evidence.RancherEKS) {
			eks.Cache[0].Desired, w.Nodes.Groups[0].AWS.Modified = new(1), et.Now
		}),
		Want: expect.Findings{expect.Fail("rancher-cache-stale")},
	}, {
		Name: "the group has just shrunk",
		Given: imported(func(w *et.World, eks *evidence.RancherEKS) {
			eks.Cache[0].Desired, w.Nodes.Groups[0].AWS.Modified = new(3), et.Now
		}),
		Want: expect.Findings{expect.Pending("rancher-converging")},
	}, {
		Name: "the group shrank long ago",
		Given: imported(func(w *et.World, eks *evidence.RancherEKS) {
			eks.Cache[0].Desired, w.Nodes.Groups[0].AWS.Modified = new(3), et.Applied
		}),
		Want: expect.Findings{expect.Fail("rancher-cache-stale")},
	}, {
		Name: "the cache and the spec have the bounds of a schedule",
		Given: imported(func(w *et.World, eks *evidence.RancherEKS) {
			withoutAWS(w)
			w.Nodes.Groups[0].Terraform.Schedules = []evidence.ScalingSchedule{{Min: new(0)}}
			eks.Cache[0].Min = new(0)
			eks.Managed, eks.Spec = true, eks.Cache
		}),
		Want: expect.Findings{expect.Pass("rancher-agrees")},
	}})
}

func TestAGroupThatStateLacks(t *testing.T) {
	extra := evidence.NodeGroupSpec{Name: "extra", Desired: new(1)}
	inSpec := func(change func(*et.World, *evidence.RancherEKS)) func(*et.World) {
		return imported(func(w *et.World, eks *evidence.RancherEKS) {
			eks.Managed, eks.Spec = true, []evidence.NodeGroupSpec{et.GroupSpec(), extra}
			change(w, eks)
		})
	}
	addNode := func(w *et.World) {
		node := et.Node("c")
		node.Labels["eks.amazonaws.com/nodegroup"] = "extra"
		w.SetNodes(et.Node("a"), et.Node("b"), node)
	}
	expect.Check(t, "rancher", []expect.Row{{
		Name:  "only Rancher's spec has it",
		Given: inSpec(func(*et.World, *evidence.RancherEKS) {}),
		Want:  expect.Findings{expect.Fail("rancher-would-recreate").On("eks/extra").Command(refresh).Says("Do not save")},
	}, {
		Name:  "the same, without --aws",
		Given: inSpec(func(w *et.World, _ *evidence.RancherEKS) { withoutAWS(w) }),
		Want:  expect.Findings{expect.Fail("rancher-would-recreate").Says("--aws")},
	}, {
		Name: "without --aws, the cache has it too, but it has no Nodes",
		Given: inSpec(func(w *et.World, eks *evidence.RancherEKS) {
			withoutAWS(w)
			eks.Cache = eks.Spec
		}),
		Want: expect.Findings{expect.Fail("rancher-would-recreate")},
	}, {
		Name:  "a refresh would not reach a spec that Rancher has yet to apply",
		Given: inSpec(func(_ *et.World, eks *evidence.RancherEKS) { eks.Settled = false }),
		Want:  expect.Findings{expect.Fail("rancher-would-recreate").Omits("ke-last-refresh").Says("as AWS has them")},
	}, {
		Name:  "Terraform has just deleted it, and a refresh is due",
		Given: inSpec(func(w *et.World, _ *evidence.RancherEKS) { w.State.Written = et.Ago(time.Minute) }),
		Want:  expect.Findings{expect.Pending("rancher-converging")},
	}, {
		Name:   "Rancher is creating it",
		Policy: grace,
		Given: inSpec(func(_ *et.World, eks *evidence.RancherEKS) {
			eks.Settled, eks.Updated = false, evidence.Condition{Status: "Unknown", Since: et.Ago(time.Minute)}
		}),
		Want: expect.Findings{expect.Pending("rancher-converging")},
	}, {
		Name:  "it is Rancher's own, and AWS has it",
		Given: inSpec(func(_ *et.World, eks *evidence.RancherEKS) { eks.AWS, eks.Cache = eks.Spec, eks.Spec }),
		Want:  expect.Findings{expect.Pass("rancher-agrees").Says("2 node groups")},
	}, {
		Name: "it is Rancher's own, and has Nodes",
		Given: inSpec(func(w *et.World, _ *evidence.RancherEKS) {
			withoutAWS(w)
			addNode(w)
		}),
		Want: expect.Findings{expect.Pass("rancher-agrees").Says("1 node group ")},
	}})
}

func TestAnOlderVersionInTheSpec(t *testing.T) {
	older := func(inState, inSpec string) func(*et.World) {
		return imported(func(w *et.World, eks *evidence.RancherEKS) {
			spec := et.GroupSpec()
			spec.Version, spec.Template = "1.32", inSpec
			eks.Managed, eks.Spec, eks.ManagedTemplate = true, []evidence.NodeGroupSpec{spec}, "lt-rancher"
			w.Nodes.Groups[0].Terraform.Template = inState
		})
	}
	expect.Check(t, "rancher", []expect.Row{{
		Name:  "the group uses Rancher's launch template",
		Given: older("lt-rancher", ""),
		Want:  expect.Findings{expect.Fail("rancher-would-revert").Says("a different version")},
	}, {
		Name:  "the group has its own",
		Given: older("lt-own", "lt-own"),
		Want:  expect.Findings{expect.Pass("rancher-agrees")},
	}, {
		Name:  "the group has none",
		Given: older("", ""),
		Want:  expect.Findings{expect.Pass("rancher-agrees")},
	}})
}
