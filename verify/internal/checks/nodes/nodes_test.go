package nodes_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func group(change func(*et.World, *evidence.NodeGroup)) func(*et.World) {
	return func(w *et.World) { change(w, w.AddNodeGroup()) }
}

func inAWS(change func(*evidence.NodeGroupSpec)) func(*et.World) {
	return func(w *et.World) { change(w.AddNodeGroup().AWS) }
}

func secondNode(change func(*evidence.Node)) func(*et.World) {
	return func(w *et.World) {
		w.AddNodeGroup()
		node := et.Node("b")
		change(&node)
		w.SetNodes(et.Node("a"), node)
	}
}

func TestNodes(t *testing.T) {
	grace := verify.Policy{NodeGrace: 15 * time.Minute}
	expect.Check(t, "nodes", []expect.Row{{
		Name: "no node group",
		Want: expect.Findings{expect.Skipped("skipped")},
	}, {
		Name:  "all agree",
		Given: func(w *et.World) { w.AddNodeGroup() },
		Want:  expect.Findings{expect.Pass("node-group-agrees").On("eks/general").Says("2 ready nodes", "as AWS has it")},
	}, {
		Name:  "an autoscaler moved the desired size",
		Given: group(func(_ *et.World, g *evidence.NodeGroup) { g.Terraform.Desired = new(1) }),
		Want:  expect.Findings{expect.Pass("node-group-agrees")},
	}, {
		Name: "a launch template at $Latest",
		Given: group(func(_ *et.World, g *evidence.NodeGroup) {
			g.Terraform.TemplateVersion, g.AWS.TemplateVersion = "$Latest", "7"
		}),
		Want: expect.Findings{expect.Pass("node-group-agrees")},
	}, {
		Name:  "AWS has other bounds",
		Given: inAWS(func(aws *evidence.NodeGroupSpec) { aws.Max = new(9) }),
		Want: expect.Findings{
			expect.Fail("node-group-differs").Says("maximum size", "AWS 1 2 9").Command("terraform apply"),
		},
	}, {
		Name:  "AWS has no such group",
		Given: group(func(_ *et.World, g *evidence.NodeGroup) { g.AWS, g.AWSMissing = nil, true }),
		Want:  expect.Findings{expect.Fail("node-group-missing").Command("terraform apply")},
	}, {
		Name:  "AWS reports a health issue",
		Given: inAWS(func(aws *evidence.NodeGroupSpec) { aws.Issues = []string{"AsgInstanceLaunchFailures"} }),
		Want: expect.Findings{expect.Fail("node-group-unhealthy").Says("AsgInstanceLaunchFailures").
			Command("aws eks describe-nodegroup --cluster-name eks --nodegroup-name general")},
	}, {
		Name:   "AWS began an update just now",
		Policy: grace,
		Given:  inAWS(func(aws *evidence.NodeGroupSpec) { aws.Status, aws.Modified = "UPDATING", et.Ago(time.Minute) }),
		Want:   expect.Findings{expect.Pending("node-group-converging").Says("--node-grace")},
	}, {
		Name:   "AWS has been updating for longer than the grace",
		Policy: grace,
		Given:  inAWS(func(aws *evidence.NodeGroupSpec) { aws.Status = "UPDATING" }),
		Want:   expect.Findings{expect.Fail("node-group-unhealthy").Says("for 20m")},
	}, {
		Name:   "a Node has long been unready",
		Policy: grace,
		Given:  secondNode(func(node *evidence.Node) { node.Ready = false }),
		Want: expect.Findings{expect.Fail("nodes-differ").Says("where AWS wants 2", "Not ready: b").
			Command("kubectl get nodes -l eks.amazonaws.com/nodegroup=general --context prod")},
	}, {
		Name:   "a Node is joining",
		Policy: grace,
		Given:  secondNode(func(node *evidence.Node) { node.Ready, node.Created = false, et.Ago(time.Minute) }),
		Want:   expect.Findings{expect.Pending("node-group-converging")},
	}, {
		Name:   "a Node is absent, which leaves no date",
		Policy: grace,
		Given:  secondNode(func(node *evidence.Node) { node.Labels = nil }),
		Want:   expect.Findings{expect.Pending("node-group-converging")},
	}, {
		Name:  "a Node runs another version",
		Given: secondNode(func(node *evidence.Node) { node.Version = "v1.32.4-eks" }),
		Want:  expect.Findings{expect.Fail("nodes-differ").Says("1.32 and 1.33")},
	}, {
		Name:  "more Nodes than the maximum, without --aws",
		Given: group(func(_ *et.World, g *evidence.NodeGroup) { g.AWS, g.Terraform.Max = nil, new(1) }),
		Want:  expect.Findings{expect.Fail("nodes-differ").Says("above its maximum of 1")},
	}, {
		Name:  "AWS cannot be read",
		Given: group(func(_ *et.World, g *evidence.NodeGroup) { g.AWS, g.AWSProblem = nil, et.Forbidden("EKS") }),
		Want:  expect.Findings{expect.Pass("node-group-agrees").Omits("as AWS has it"), expect.Unknown("unreadable")},
	}, {
		Name:  "no context leads to the cluster",
		Given: group(func(_ *et.World, g *evidence.NodeGroup) { g.Cluster = nil }),
		Want:  expect.Findings{expect.Unknown("wrong-cluster").On("eks").Says("contexts: {eks: KUBE_CONTEXT}")},
	}, {
		Name:  "the cluster is reached through a proxy",
		Given: group(func(w *et.World, _ *evidence.NodeGroup) { w.Cluster.Server = "https://proxy.example.test" }),
		Want:  expect.Findings{expect.Pass("node-group-agrees")},
	}, {
		Name:  "another EKS cluster has a group of the same name",
		Given: group(func(w *et.World, _ *evidence.NodeGroup) { w.Cluster.Server = "https://b.eks.amazonaws.com" }),
		Want:  expect.Findings{expect.Unknown("wrong-cluster")},
	}, {
		Name: "the releases show that a proxy leads to another cluster",
		Given: group(func(w *et.World, _ *evidence.NodeGroup) {
			w.Cluster.Server, w.App.Newest().FirstDeployed = "https://proxy.example.test", et.Applied
		}),
		Want: expect.Findings{expect.Unknown("wrong-cluster")},
	}})
}
