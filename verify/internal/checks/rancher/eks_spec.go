package rancher

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/nodegroup"
)

// specThreat finds what Rancher would do to a group at its next reconcile, or is nil.
func specThreat(in checks.Input, view nodegroup.View) *finding.Draft {
	eks, name := in.Rancher.EKS, view.Terraform.Name
	switch {
	case !eks.Managed:
		return nil
	case view.Terraform.Address == "":
		return wouldRecreate(in, view)
	case view.RancherSpec == nil:
		return finding.RancherWouldDelete.New(
			"Rancher manages the node groups and its spec lacks %s, so its next update would delete that group", name).
			WithRemedy(correctSpec(in.Rancher)...)
	}
	enforced := enforcedSpec(eks, view)
	if differences := nodegroup.Differences(view.Intended(&enforced), enforced); differences != "" {
		return finding.RancherWouldRevert.New(
			"Rancher's spec has another %s for node group %s, so its next update would undo Terraform's change",
			differences, name).WithRemedy(correctSpec(in.Rancher)...)
	}
	return nil
}

// enforcedSpec leaves out of Rancher's spec of a group what its operator never sends to AWS.
func enforcedSpec(eks *evidence.RancherEKS, view nodegroup.View) evidence.NodeGroupSpec {
	spec, template := *view.RancherSpec, view.Terraform.Template
	// In any other launch template, the template's own version decides that of Kubernetes.
	usesRanchersTemplate := spec.Template == "" && template != "" && template == eks.ManagedTemplate
	if !usesRanchersTemplate {
		spec.Version = ""
	}
	return spec
}

// wouldRecreate reports a group that is in Rancher's spec and exists nowhere else, or is nil.
func wouldRecreate(in checks.Input, view nodegroup.View) *finding.Draft {
	if view.RancherSpec == nil || mayExist(in, view) {
		return nil
	}
	eks := in.Rancher.EKS
	d := finding.RancherWouldRecreate.New(
		"Only Rancher's spec has node group %s, so its next update would create that group", view.Terraform.Name).
		WithRemedy(correctSpec(in.Rancher)...)
	if !eks.AWSRead {
		d.WithNotes("It is not in state and has no Nodes. With --aws, AWS is asked whether it exists.")
	}
	// Someone may have just added the group in Rancher, which is then creating it.
	if isUpdating(eks.Updated) && !eks.Settled {
		return in.WithGrace(d, eks.Updated.Since, finding.RancherConverging)
	}
	if eks.Settled && refreshIsDue(in, checks.Latest(eks.Updated.Since, in.State.Written)) {
		d.Code, d.Verdict = finding.RancherConverging, finding.RancherConverging.Verdict
	}
	return d
}

// mayExist reports whether a group that is not in state may be in AWS all the same.
func mayExist(in checks.Input, view nodegroup.View) bool {
	if in.Rancher.EKS.AWSRead {
		return view.AWS != nil
	}
	if len(view.Ready)+len(view.Unready) > 0 {
		return true
	}
	cache := view.RancherCache
	if cache == nil {
		return false
	}
	shouldHaveNodes := cache.Desired != nil && *cache.Desired > 0
	return !shouldHaveNodes || !nodesAreDownstream(in)
}

// nodesAreDownstream reports whether the Nodes that were read are known to be this cluster's.
func nodesAreDownstream(in checks.Input) bool {
	cluster := in.Rancher.Downstream
	return cluster != nil && !in.Identity.Doubts(cluster) &&
		slices.ContainsFunc(in.Nodes.Groups, func(group *evidence.NodeGroup) bool {
			return group.Cluster == cluster && len(nodegroup.Members(group)) > 0
		})
}
