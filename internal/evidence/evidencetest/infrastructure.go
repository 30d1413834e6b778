package evidencetest

import (
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Node returns a ready Node of the group "general" that joined long ago.
func Node(name string) evidence.Node {
	return evidence.Node{
		Name: name, ProviderID: "aws:///eu-west-1a/i-" + name, Version: "v1.33.1-eks", Ready: true,
		Labels:  map[string]string{"eks.amazonaws.com/nodegroup": "general"},
		Created: Installed, Changed: Installed,
	}
}

// GroupSpec returns the node group "general", with a desired size of 2, a minimum of 1 and a maximum of 3.
func GroupSpec() evidence.NodeGroupSpec {
	return evidence.NodeGroupSpec{
		Cluster: "eks", Name: "general", Min: new(1), Desired: new(2), Max: new(3), Version: "1.33", Status: "ACTIVE",
	}
}

// AddNodeGroup makes the cluster an EKS one, with a group on which Terraform, AWS and the Nodes agree.
func (w *World) AddNodeGroup() *evidence.NodeGroup {
	group := &evidence.NodeGroup{Terraform: GroupSpec(), AWS: new(GroupSpec()), Cluster: w.Cluster}
	group.Terraform.Address, group.Terraform.Status = "aws_eks_node_group.general", ""
	w.State.EKS = []evidence.EKSCluster{{Name: "eks", Endpoint: w.Cluster.Server}}
	w.Nodes = evidence.Nodes{Groups: []*evidence.NodeGroup{group}}
	w.SetNodes(Node("a"), Node("b"))
	return group
}

// ImportEKS adds a node group, and a Rancher that has imported the cluster and is up to date.
func (w *World) ImportEKS() *evidence.RancherEKS {
	group := w.AddNodeGroup()
	w.addRancher()
	w.Rancher.EKS = &evidence.RancherEKS{
		Name: "eks", Imported: true, Cache: []evidence.NodeGroupSpec{GroupSpec()}, Settled: true,
		AWS: []evidence.NodeGroupSpec{*group.AWS}, AWSRead: true,
		Refreshed: Ago(time.Minute), Interval: 5 * time.Minute, Updated: evidence.Condition{Status: "True"},
	}
	return w.Rancher.EKS
}

// ProvisionRKE adds a Rancher that provisions the cluster from two healthy machines: "etcd" and "worker".
func (w *World) ProvisionRKE() *evidence.RancherRKE {
	w.addRancher()
	machine := func(name string, tier evidence.Tier) evidence.Machine {
		return evidence.Machine{
			Name: name, NodeName: name, ProviderID: Node(name).ProviderID, BootstrapSecret: name + "-bootstrap",
			Custom: true, Since: Installed, NodeHealthy: evidence.Condition{Status: "True"},
			Plan: &evidence.MachinePlan{Tier: tier, Written: true, InSync: true, Updated: Installed},
		}
	}
	w.Rancher.Nodes = []evidence.Node{Node("etcd"), Node("worker")}
	w.Rancher.RKE = &evidence.RancherRKE{
		Namespace: "fleet-default", Name: "edge", CloudProvider: "aws", Updated: evidence.Condition{Status: "True"},
		Machines: []evidence.Machine{machine("etcd", evidence.TierEtcd), machine("worker", evidence.TierWorker)},
	}
	return w.Rancher.RKE
}

func (w *World) addRancher() {
	w.Rancher = evidence.Rancher{
		ID: "c-1", Name: "edge", Downstream: w.Cluster, Management: &evidence.Cluster{Name: "local", Context: "local"},
	}
}
