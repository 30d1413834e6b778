package rancher

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

const (
	cleanUpAnnotation   = "rke.cattle.io/delete-missing-custom-machines-after"
	uninitializedTaint  = "node.cloudprovider.kubernetes.io/uninitialized"
	readProvisioningLog = "Read the cluster's provisioning log in Rancher."
)

// judgeRKE checks a cluster that Rancher provisions with RKE2 or K3s. Each machine must have a Node and have applied
// its plan. A machine whose Node is gone is called a ghost, as in the finding's code.
func judgeRKE(in checks.Input) []*finding.Draft {
	r := in.Rancher
	drafts := finding.List(nodesUnusable(r))
	nodesKnown := len(drafts) == 0
	var ghosts []string
	for _, machine := range r.RKE.Machines {
		d := ghostMachine(in, machine, nodesKnown)
		if d == nil {
			continue
		}
		drafts = append(drafts, d.On(r.RKE.Namespace+"/"+machine.Name))
		if d.Verdict.Blocks() {
			ghosts = append(ghosts, machine.Name)
		}
	}
	if nodesKnown && r.RKE.CloudProvider == "aws" {
		for _, node := range r.Nodes {
			if d := wrongProviderID(in, node); d != nil {
				drafts = append(drafts, d.On(node.Name))
			}
		}
	}
	drafts = append(drafts, judgePlans(in, ghosts)...)
	if !finding.AnyBlocks(drafts) {
		drafts = append(drafts, finding.List(stillUpdating(in, r.RKE.Updated, "", readProvisioningLog))...)
	}
	switch {
	case len(drafts) > 0:
		return drafts
	case len(r.RKE.Machines) == 0:
		return finding.List(finding.NothingVerified.New("Rancher has no machine for %s", r.Name).
			WithRemedy("Register the cluster's nodes, or check --rancher-cluster."))
	}
	return finding.List(finding.RancherAgrees.New("%s, each with its Node and its plan applied",
		prose.Count(len(r.RKE.Machines), "machine")))
}

// nodesUnusable reports why the machines cannot be compared with the Nodes: the Nodes could not be read, or belong to
// another cluster. Otherwise it returns nil.
func nodesUnusable(r evidence.Rancher) *finding.Draft {
	if r.NodesProblem != nil {
		return finding.FromProblem(r.NodesProblem)
	}
	nodeWasFound := func(machine evidence.Machine) bool { return hasNode(machine, r.Nodes) }
	rancherSeesNode := func(machine evidence.Machine) bool { return machine.NodeHealthy.Status == "True" }
	if slices.ContainsFunc(r.RKE.Machines, rancherSeesNode) && !slices.ContainsFunc(r.RKE.Machines, nodeWasFound) {
		return finding.WrongCluster.New("Cluster %s has none of the Nodes of Rancher's cluster %s",
			r.Downstream.Name, r.Name).
			WithRemedy("Point --kubeconfig or --context at the downstream cluster, not at Rancher's own.")
	}
	return nil
}

// hasNode reports whether a machine's Node exists. Like Cluster API, it matches by provider ID, and by name only if
// either has no ID.
func hasNode(machine evidence.Machine, nodes []evidence.Node) bool {
	return slices.ContainsFunc(nodes, func(node evidence.Node) bool {
		if machine.ProviderID == "" || node.ProviderID == "" {
			return node.Name == machine.NodeName
		}
		return instance(node.ProviderID) == instance(machine.ProviderID)
	})
}

// instance reduces an AWS provider ID to the instance ID, because the same ID may be written with or without the
// availability zone. It returns any other provider ID unchanged.
func instance(providerID string) string {
	if strings.HasPrefix(providerID, "aws://") {
		return providerID[strings.LastIndex(providerID, "/")+1:]
	}
	return providerID
}

// ghostMachine reports a machine whose Node is gone, or returns nil. nodesKnown means that the right cluster's Nodes
// were read.
func ghostMachine(in checks.Input, machine evidence.Machine, nodesKnown bool) *finding.Draft {
	r, health := in.Rancher, machine.NodeHealthy
	reportedGone := health.Status == "False" && (health.Reason == "NodeNotFound" || health.Reason == "NodeDeleted")
	seenGone := nodesKnown && !hasNode(machine, r.Nodes)
	if machine.NodeName == "" || !reportedGone && !seenGone {
		return nil
	}
	if nodesKnown && slices.ContainsFunc(r.Nodes, func(node evidence.Node) bool { return node.Name == machine.NodeName }) {
		return finding.GhostNameReused.New("Machine %s has lost its Node, and a live Node now has the same name, %s",
			machine.Name, machine.NodeName).
			WithRemedy("Do not delete this machine yet: that could drain the live Node. " +
				"Replace that Node under another name first.")
	}
	// Until Cluster API notices that the Node is gone, nothing records when it disappeared.
	since := in.Started
	if machine.Deleting {
		since = machine.Since
	} else if reportedGone {
		since = health.Since
	}
	d := finding.GhostMachine.New("Machine %s has had no Node (%s is gone)", machine.Name, machine.NodeName).
		WithDetails("Its provider ID is " + machine.ProviderID + ".").
		WithRemedy(removeGhost(r, machine, nodesKnown)...)
	return in.WithNodeGrace(d, since, finding.RancherConverging)
}

// removeGhost returns the remedy for a machine whose Node is gone.
func removeGhost(r evidence.Rancher, machine evidence.Machine, nodesKnown bool) []string {
	lead, verb := "Delete it, in Rancher's management cluster:", "delete"
	switch {
	case !nodesKnown:
		lead = "Make sure that no live Node has that name, which deleting would drain. " +
			"Then, in Rancher's management cluster:"
	case machine.Deleting:
		lead, verb = "It is already being deleted. See which finalizer or hook holds it:", "describe"
	}
	lines := []string{lead, remedy.Kubectl(r.Management, r.RKE.Namespace, verb, "machine", machine.Name)}
	if machine.Custom && !r.RKE.DeletesMissingMachines {
		lines = append(lines, "To have Rancher delete such machines from now on:",
			remedy.Kubectl(r.Management, r.RKE.Namespace,
				"annotate", "clusters.provisioning.cattle.io", r.RKE.Name, cleanUpAnnotation+"=10m"))
	}
	return lines
}

// wrongProviderID reports a Node that did not get its provider ID from the AWS cloud provider. Otherwise it returns
// nil.
func wrongProviderID(in checks.Input, node evidence.Node) *finding.Draft {
	const register = "A Node's provider ID cannot be changed. " +
		"Correct the cloud provider's settings, then delete the Node and register it again."
	var d *finding.Draft
	id := node.ProviderID
	switch {
	case strings.HasPrefix(id, "rke2://") || strings.HasPrefix(id, "k3s://"):
		return finding.WrongProviderID.New(
			"Node %s has the built-in provider ID %s, so it will stay behind when its instance is terminated", node.Name, id).
			WithRemedy(register)
	case id == "":
		d = finding.WrongProviderID.New("Node %s has had no provider ID", node.Name).WithRemedy(register)
	case slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool { return taint.Key == uninitializedTaint }):
		d = finding.WrongProviderID.New("Node %s has been waiting for the AWS cloud provider to initialise it", node.Name).
			WithRemedy("Check that the AWS cloud controller manager runs and may describe instances. " + register)
	default:
		return nil
	}
	return in.WithNodeGrace(d, node.Created, finding.RancherConverging)
}
