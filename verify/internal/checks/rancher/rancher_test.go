package rancher_test

import (
	"cmp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

var grace = verify.Policy{NodeGrace: 15 * time.Minute}

func imported(change func(*et.World, *evidence.RancherEKS)) func(*et.World) {
	return func(w *et.World) { change(w, w.ImportEKS()) }
}

func provisioned(change func(*et.World, *evidence.RancherRKE)) func(*et.World) {
	return func(w *et.World) { change(w, w.ProvisionRKE()) }
}

func TestNothingToCompare(t *testing.T) {
	expect.Check(t, "rancher", []expect.Row{{
		Name:  "a generic import",
		Given: func(w *et.World) { w.Rancher = evidence.Rancher{Name: "edge"} },
		Want:  expect.Findings{expect.Skipped("skipped").On("edge")},
	}, {
		Name:  "a generic import, and nothing else to verify",
		Given: func(w *et.World) { w.Rancher, w.Releases = evidence.Rancher{Name: "edge"}, nil },
		Want:  expect.Findings{expect.Unknown("nothing-verified")},
	}, {
		Name:  "no machines",
		Given: provisioned(func(_ *et.World, rke *evidence.RancherRKE) { rke.Machines = nil }),
		Want:  expect.Findings{expect.Unknown("nothing-verified")},
	}})
}

func TestImportedEKS(t *testing.T) {
	updating := func(since time.Time) func(*et.World) {
		return imported(func(_ *et.World, eks *evidence.RancherEKS) {
			eks.Updated = evidence.Condition{Status: "Unknown", Message: "waiting for the control plane", Since: since}
		})
	}
	managed := func(spec ...evidence.NodeGroupSpec) func(*et.World) {
		return imported(func(_ *et.World, eks *evidence.RancherEKS) { eks.Managed, eks.Spec = true, spec })
	}
	smaller := et.GroupSpec()
	smaller.Max = new(2)
	expect.Check(t, "rancher", []expect.Row{{
		Name:  "the cache is true",
		Given: func(w *et.World) { w.ImportEKS() },
		Want:  expect.Findings{expect.Pass("rancher-agrees").On("edge")},
	}, {
		Name:  "the cache has another size",
		Given: imported(func(_ *et.World, eks *evidence.RancherEKS) { eks.Cache[0].Desired = new(1) }),
		Want: expect.Findings{
			expect.Fail("rancher-cache-stale").On("eks/general").Says("desired size", "Rancher cache 1 1 3"),
		},
	}, {
		Name: "the group changed since the last refresh",
		Given: imported(func(w *et.World, eks *evidence.RancherEKS) {
			eks.Cache[0].Desired, w.State.Written = new(1), et.Ago(30*time.Second)
		}),
		Want: expect.Findings{expect.Pending("rancher-converging")},
	}, {
		Name: "the same, but refreshes have stopped",
		Given: imported(func(w *et.World, eks *evidence.RancherEKS) {
			eks.Cache[0].Desired, w.State.Written, eks.Refreshed = new(1), et.Ago(30*time.Second), et.Installed
		}),
		Want: expect.Findings{expect.Fail("rancher-cache-stale")},
	}, {
		Name: "the cache has a group that AWS does not",
		Given: imported(func(_ *et.World, eks *evidence.RancherEKS) {
			eks.Cache = append(eks.Cache, evidence.NodeGroupSpec{Name: "gone"})
		}),
		Want: expect.Findings{expect.Fail("rancher-cache-stale").On("eks/gone")},
	}, {
		Name: "Rancher cannot read AWS",
		Given: imported(func(_ *et.World, eks *evidence.RancherEKS) {
			eks.Cache = nil
			eks.Updated = evidence.Condition{Status: "False", Message: "[Syncing error: syncing failed] expired"}
		}),
		Want: expect.Findings{
			expect.Fail("rancher-sync-error").Says("cloud credential", "expired"),
			expect.Fail("rancher-cache-stale").CausedBy("rancher-sync-error"),
		},
	}, {
		Name:  "Rancher manages the groups, and its spec agrees",
		Given: managed(et.GroupSpec()),
		Want:  expect.Findings{expect.Pass("rancher-agrees")},
	}, {
		Name:  "its spec has other bounds",
		Given: managed(smaller),
		Want:  expect.Findings{expect.Fail("rancher-would-revert").Says("maximum size", "Do not save")},
	}, {
		Name:  "its spec lacks the group",
		Given: managed(),
		Want:  expect.Findings{expect.Fail("rancher-would-delete").Says("Do not save")},
	}, {
		Name:   "updating since just now",
		Policy: grace,
		Given:  updating(et.Ago(time.Minute)),
		Want:   expect.Findings{expect.Pending("rancher-converging")},
	}, {
		Name:   "updating for longer than the grace",
		Policy: grace,
		Given:  updating(et.Installed),
		Want:   expect.Findings{expect.Fail("rancher-stuck").Says("waiting for the control plane")},
	}})
}

func TestMachines(t *testing.T) {
	worker := func(change func(*evidence.Node)) func(*et.World) {
		return provisioned(func(w *et.World, _ *evidence.RancherRKE) { change(&w.Rancher.Nodes[1]) })
	}
	builtInID := func(cloudProvider string) func(*et.World) {
		return provisioned(func(w *et.World, rke *evidence.RancherRKE) {
			rke.CloudProvider = cloudProvider
			w.Rancher.Nodes[1].ProviderID, rke.Machines[1].ProviderID = "rke2://worker", "rke2://worker"
		})
	}
	expect.Check(t, "rancher", []expect.Row{{
		Name:  "every machine has its Node",
		Given: func(w *et.World) { w.ProvisionRKE() },
		Want:  expect.Findings{expect.Pass("rancher-agrees").Says("2 machines")},
	}, {
		Name:  "a provider ID without its zone",
		Given: worker(func(node *evidence.Node) { node.ProviderID = "aws:///i-worker" }),
		Want:  expect.Findings{expect.Pass("rancher-agrees")},
	}, {
		Name:  "a Node is gone",
		Given: worker(func(node *evidence.Node) { *node = et.Node("other") }),
		Want: expect.Findings{expect.Fail("ghost-machine").On("fleet-default/worker").
			Says("delete-missing-custom-machines-after=10m").
			Command("kubectl delete machine worker -n fleet-default --context local")},
	}, {
		Name:   "a Node is gone, within the grace",
		Policy: grace,
		Given:  worker(func(node *evidence.Node) { *node = et.Node("other") }),
		Want:   expect.Findings{expect.Pending("rancher-converging")},
	}, {
		Name:  "a new Node took the name",
		Given: worker(func(node *evidence.Node) { node.ProviderID = "aws:///eu-west-1a/i-new" }),
		Want:  expect.Findings{expect.Warn("ghost-name-reused").Omits("delete machine")},
	}, {
		Name:  "a built-in provider ID on AWS",
		Given: builtInID("aws"),
		Want:  expect.Findings{expect.Fail("wrong-provider-id").On("worker")},
	}, {
		Name:  "a built-in provider ID with no cloud provider",
		Given: builtInID(""),
		Want:  expect.Findings{expect.Pass("rancher-agrees")},
	}, {
		Name: "a Node that AWS never initialised",
		Given: worker(func(node *evidence.Node) {
			node.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized"}}
		}),
		Want: expect.Findings{expect.Fail("wrong-provider-id").Says("cloud controller manager")},
	}, {
		Name:  "the Nodes are those of another cluster",
		Given: provisioned(func(w *et.World, _ *evidence.RancherRKE) { w.Rancher.Nodes = []evidence.Node{et.Node("x")} }),
		Want:  expect.Findings{expect.Unknown("wrong-cluster")},
	}, {
		Name: "the Nodes cannot be listed, which makes no machine a ghost",
		Given: provisioned(func(w *et.World, _ *evidence.RancherRKE) {
			w.Rancher.Nodes, w.Rancher.NodesProblem = nil, et.Forbidden("nodes")
		}),
		Want: expect.Findings{expect.Unknown("unreadable")},
	}})
}

func TestPlans(t *testing.T) {
	etcdPlan := func(plan evidence.MachinePlan) func(*et.World) {
		return provisioned(func(_ *et.World, rke *evidence.RancherRKE) {
			plan.Tier, plan.Written, plan.Updated = evidence.TierEtcd, true, cmp.Or(plan.Updated, et.Installed)
			rke.Machines[0].Plan = &plan
		})
	}
	expect.Check(t, "rancher", []expect.Row{{
		Name: "an agent has not picked up its plan, and holds up the next machine",
		Given: func(w *et.World) {
			etcdPlan(evidence.MachinePlan{})(w)
			w.Rancher.RKE.Machines[1].Plan.InSync = false
		},
		Want: expect.Findings{
			expect.Fail("plan-agent-silent").On("fleet-default/etcd").Says("Secret etcd-bootstrap").
				Command("journalctl -u rancher-system-agent"),
			expect.Pending("plan-waiting").CausedBy("plan-agent-silent").On("fleet-default/worker"),
		},
	}, {
		Name:   "a plan was written just now",
		Policy: grace,
		Given:  etcdPlan(evidence.MachinePlan{Updated: et.Ago(time.Minute)}),
		Want:   expect.Findings{expect.Pending("rancher-converging").Omits("bootstrap.sh")},
	}, {
		Name:  "a plan failed",
		Given: etcdPlan(evidence.MachinePlan{Failed: true, Failures: 3}),
		Want:  expect.Findings{expect.Fail("plan-failing").Says("3 times")},
	}, {
		Name:  "a plan never ends",
		Given: etcdPlan(evidence.MachinePlan{Running: true}),
		Want:  expect.Findings{expect.Fail("plan-failing").Says("without success")},
	}, {
		Name:  "a plan's probes fail",
		Given: etcdPlan(evidence.MachinePlan{UnhealthyProbes: []string{"kubelet"}}),
		Want:  expect.Findings{expect.Fail("plan-probes-failing").Says("kubelet")},
	}, {
		Name:   "the probes of an old, applied plan began to fail",
		Policy: grace,
		Given:  etcdPlan(evidence.MachinePlan{InSync: true, UnhealthyProbes: []string{"kubelet"}}),
		Want:   expect.Findings{expect.Pending("rancher-converging")},
	}, {
		Name:  "a machine never got a plan",
		Given: provisioned(func(_ *et.World, rke *evidence.RancherRKE) { rke.Machines[1].Plan = nil }),
		Want:  expect.Findings{expect.Fail("rancher-stuck").On("fleet-default/worker")},
	}})
}
