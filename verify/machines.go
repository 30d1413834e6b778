package verify

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
)

const (
	cleanUpAnnotation  = "rke.cattle.io/delete-missing-custom-machines-after"
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
)

func (j *judge) rancherRKE() []*draft {
	r := j.Rancher
	var drafts []*draft
	nodesKnown := r.NodesProblem == nil
	if !nodesKnown {
		drafts = append(drafts, unreadable(r.NodesProblem))
	} else if j.strangersOnly() {
		nodesKnown = false
		drafts = append(drafts, codeWrongPlace.say("Cluster %s has none of the Nodes of Rancher's cluster %s", r.Downstream.Name, r.Name).
			mend("Point --kubeconfig or --context at the downstream cluster, not at Rancher's own."))
	}
	var gone []string
	for _, machine := range r.RKE.Machines {
		if d := j.ghost(machine, nodesKnown); d != nil {
			if drafts = append(drafts, d.on(r.RKE.Namespace+"/"+machine.Name)); d.blocks() {
				gone = append(gone, machine.Name)
			}
		}
	}
	if nodesKnown && r.RKE.CloudProvider == "aws" {
		for _, node := range r.Nodes {
			if d := j.providerID(node); d != nil {
				drafts = append(drafts, d.on(node.Name))
			}
		}
	}
	drafts = append(drafts, j.plans(gone)...)
	if d := j.stillUpdating(r.RKE.Updated, "", "Read the cluster's provisioning log in Rancher."); d != nil && !slices.ContainsFunc(drafts, (*draft).blocks) {
		drafts = append(drafts, d)
	}
	switch {
	case len(drafts) > 0:
		return drafts
	case len(r.RKE.Machines) == 0:
		return []*draft{codeNothingChecked.say("Rancher has no machine for %s", r.Name).mend("Register the cluster's nodes, or check --rancher-cluster.")}
	}
	return []*draft{codeRancherAgrees.say("%s, each with its Node and its plan applied", count(len(r.RKE.Machines), "machine"))}
}

// nodeOf finds a machine's Node as Cluster API does: by provider ID, never by name.
func (j *judge) nodeOf(machine evidence.Machine) bool {
	return slices.ContainsFunc(j.Rancher.Nodes, func(node evidence.Node) bool {
		if machine.ProviderID == "" || node.ProviderID == "" {
			return node.Name == machine.NodeName
		}
		return instance(node.ProviderID) == instance(machine.ProviderID)
	})
}

// instance drops the zone from an AWS provider ID, which may be written with or without it.
func instance(providerID string) string {
	if strings.HasPrefix(providerID, "aws://") {
		return providerID[strings.LastIndex(providerID, "/")+1:]
	}
	return providerID
}

// strangersOnly reports whether Rancher sees healthy Nodes, none of which we can see.
func (j *judge) strangersOnly() bool {
	machines := j.Rancher.RKE.Machines
	return !slices.ContainsFunc(machines, j.nodeOf) &&
		slices.ContainsFunc(machines, func(machine evidence.Machine) bool { return machine.NodeHealthy.Status == "True" })
}

func (j *judge) ghost(machine evidence.Machine, nodesKnown bool) *draft {
	r, health := j.Rancher, machine.NodeHealthy
	reported := health.Status == "False" && (health.Reason == "NodeNotFound" || health.Reason == "NodeDeleted")
	seen := nodesKnown && j.nodeOf(machine)
	if machine.NodeName == "" || seen && !reported || !nodesKnown && !reported {
		return nil
	}
	since := machine.Since
	if !machine.Deleting {
		// Until Cluster API notices, nothing says when the Node went.
		if since = health.Since; !reported {
			since = j.Started
		}
	}
	if slices.ContainsFunc(r.Nodes, func(node evidence.Node) bool { return node.Name == machine.NodeName }) && nodesKnown {
		return codeNameReused.say("Machine %s has lost its Node, and a live Node now has the same name, %s", machine.Name, machine.NodeName).
			mend("Do not delete this machine yet: that could drain the live Node. Replace that Node under another name first.")
	}
	d := codeGhost.say("Machine %s has had no Node (%s is gone)", machine.Name, machine.NodeName).detail("Its provider ID is " + machine.ProviderID + ".")
	rancher := func(args ...string) string { return kubectl(r.Management, r.RKE.Namespace, args...) }
	remedy := []string{"Delete it, in Rancher's management cluster:", rancher("delete", "machine", machine.Name)}
	switch {
	case !nodesKnown:
		remedy[0] = "Make sure that no live Node has that name, which deleting would drain. Then, in Rancher's management cluster:"
	case machine.Deleting:
		remedy = []string{"It is already being deleted. See which finalizer or hook holds it:", rancher("describe", "machine", machine.Name)}
	}
	if machine.Custom && !r.RKE.CleansUp {
		remedy = append(remedy, "To have Rancher delete such machines from now on:", rancher("annotate", "clusters.provisioning.cattle.io", r.RKE.Name, cleanUpAnnotation+"=10m"))
	}
	return j.unlessRecent(d.mend(remedy...), since, codeRancherUpdating)
}

func (j *judge) providerID(node evidence.Node) *draft {
	again := "A Node's provider ID cannot be changed. Correct the cloud provider's settings, then delete the Node and register it again."
	switch id := node.ProviderID; {
	case strings.HasPrefix(id, "rke2://") || strings.HasPrefix(id, "k3s://"):
		return codeProviderID.say("Node %s has the built-in provider ID %s, so it will stay behind when its instance ends", node.Name, id).mend(again)
	case id == "":
		return j.unlessRecent(codeProviderID.say("Node %s has had no provider ID", node.Name).mend(again), node.Created, codeRancherUpdating)
	case slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool { return taint.Key == uninitializedTaint }):
		d := codeProviderID.say("Node %s has been waiting for the AWS cloud provider to initialise it", node.Name).
			mend("Check that the AWS cloud controller manager runs and may describe instances. " + again)
		return j.unlessRecent(d, node.Created, codeRancherUpdating)
	}
	return nil
}
