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
		Want:  expect.Findings{expect.Pass("node-group-agrees").On("eks/general").Says("2 ready nodes", "matching AWS")},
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
		Given:  inAWS(func(aws *evidence.NodeGroupSpec) { aws.Status, aws.Modified = "UPDATING", et.Applied }),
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
		Want:  expect.Findings{expect.Pass("node-group-agrees").Omits("matching AWS"), expect.Unknown("unreadable")},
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

func TestAWSDatesItsGroupsAnewByItself(t *testing.T) {
	grace := verify.Policy{NodeGrace: 15 * time.Minute}
	touched := func(change func(*et.World, *evidence.NodeGroupSpec)) func(*et.World) {
		return group(func(w *et.World, g *evidence.NodeGroup) {
			g.AWS.Modified = et.Ago(time.Second)
			change(w, g.AWS)
		})
	}
	expect.Check(t, "nodes", []expect.Row{{
		Name:   "a Node has long been unready",
		Policy: grace,
		Given: touched(func(w *et.World, _ *evidence.NodeGroupSpec) {
			w.Cluster.Nodes.Value[1].Ready = false
		}),
		Want: expect.Findings{expect.Fail("nodes-differ")},
	}, {
		Name:   "an update began long ago",
		Policy: grace,
		Given: touched(func(_ *et.World, aws *evidence.NodeGroupSpec) {
			aws.Status, aws.StatusSince = "UPDATING", et.Applied
		}),
		Want: expect.Findings{expect.Fail("node-group-unhealthy").Says("for 20m")},
	}, {
		Name:   "an update began long ago, and is still replacing Nodes",
		Policy: grace,
		Given: touched(func(w *et.World, aws *evidence.NodeGroupSpec) {
			aws.Status, aws.StatusSince = "UPDATING", et.Applied
			w.Cluster.Nodes.Value[1].Created = et.Ago(time.Minute)
		}),
		Want: expect.Findings{expect.Pending("node-group-converging")},
	}, {
		Name:   "an update of unknown age outlasts the grace while we wait",
		Policy: grace,
		Given: touched(func(w *et.World, aws *evidence.NodeGroupSpec) {
			aws.Status, w.Started = "UPDATING", et.Ago(16*time.Minute)
		}),
		Want: expect.Findings{expect.Fail("node-group-unhealthy").Says("for 16m")},
	}, {
		Name:   "an autoscaler has just asked for fewer Nodes",
		Policy: grace,
		Given:  touched(func(_ *et.World, aws *evidence.NodeGroupSpec) { aws.Desired = new(1) }),
		Want:   expect.Findings{expect.Pending("node-group-converging")},
	}})
}

func TestACustomAMI(t *testing.T) {
	running := func(first, second string) func(*et.World) {
		return group(func(w *et.World, g *evidence.NodeGroup) {
			g.AWS, g.Terraform.CustomAMI = nil, true
			w.Cluster.Nodes.Value[0].Version, w.Cluster.Nodes.Value[1].Version = first, second
		})
	}
	expect.Check(t, "nodes", []expect.Row{{
		Name:  "its kubelet is older than the group's version",
		Given: running("v1.32.4", "v1.32.4"),
		Want:  expect.Findings{expect.Pass("node-group-agrees").Says("custom AMI", "1.32")},
	}, {
		Name:  "one Node still has the previous image",
		Given: running("v1.31.9", "v1.32.4"),
		Want:  expect.Findings{expect.Fail("nodes-differ").Says("1.31 and 1.32")},
	}})
}

func TestScheduledScaling(t *testing.T) {
	atNight := func(change func(*et.World, *evidence.NodeGroup)) func(*et.World) {
		return group(func(w *et.World, g *evidence.NodeGroup) {
			g.Terraform.Schedules = []evidence.ScalingSchedule{{Address: "aws_autoscaling_schedule.night", Min: new(0)}}
			g.AWS.Min, g.AWS.Desired = new(0), new(0)
			w.SetNodes()
			change(w, g)
		})
	}
	expect.Check(t, "nodes", []expect.Row{{
		Name:  "a schedule in state emptied the group",
		Given: atNight(func(*et.World, *evidence.NodeGroup) {}),
		Want:  expect.Findings{expect.Pass("node-group-agrees").Says("within 0 to 3", "aws_autoscaling_schedule.night")},
	}, {
		Name:  "the same, without --aws",
		Given: atNight(func(_ *et.World, g *evidence.NodeGroup) { g.AWS = nil }),
		Want:  expect.Findings{expect.Pass("node-group-agrees").Says("aws_autoscaling_schedule.night")},
	}, {
		Name:  "the schedule is not in force, and the group is empty",
		Given: atNight(func(_ *et.World, g *evidence.NodeGroup) { g.AWS = new(et.GroupSpec()) }),
		Want:  expect.Findings{expect.Fail("nodes-differ").Says("below its minimum of 1")},
	}, {
		Name:  "AWS has a bound that no schedule sets",
		Given: atNight(func(_ *et.World, g *evidence.NodeGroup) { g.AWS.Max = new(9) }),
		Want:  expect.Findings{expect.Fail("node-group-differs").Says("on the maximum size", "scheduled scaling")},
	}})
}

func TestEveryFormOfEKSEndpoint(t *testing.T) {
	var rows []expect.Row
	for _, host := range []string{
		"b.gr7.eu-west-1.eks.amazonaws.com", "b.eu-west-1.api.aws:443",
		"b.yl4.cn-north-1.eks.amazonaws.com.cn", "b.cn-north-1.api.amazonwebservices.com.cn",
	} {
		rows = append(rows, expect.Row{
			Name:  host,
			Given: group(func(w *et.World, _ *evidence.NodeGroup) { w.Cluster.Server = "https://" + host }),
			Want:  expect.Findings{expect.Unknown("wrong-cluster")},
		})
	}
	expect.Check(t, "nodes", append(rows, expect.Row{
		Name:  "a proxy whose name only resembles one",
		Given: group(func(w *et.World, _ *evidence.NodeGroup) { w.Cluster.Server = "https://k8s.api.aws.example.test" }),
		Want:  expect.Findings{expect.Pass("node-group-agrees")},
	}))
}
