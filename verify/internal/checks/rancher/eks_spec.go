package rancher

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/nodegroup"
)

// harmFromSpec reports a node group that Rancher would delete, recreate or revert at its next reconcile, because its
// spec is out of date. Otherwise it returns nil.
func harmFromSpec(in checks.Input, view nodegroup.View) *finding.Draft {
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
	differences := nodegroup.Differences(view.Intended(&enforced), enforced)
	if differences != "" {
		return finding.RancherWouldRevert.New(
			"Rancher's spec has a different %s for node group %s, so its next update would undo Terraform's change",
			differences, name).WithRemedy(correctSpec(in.Rancher)...)
	}
	return nil
}

// enforcedSpec returns Rancher's spec of a group, without the fields that Rancher's EKS operator never sends to AWS.
func enforcedSpec(eks *evidence.RancherEKS, view nodegroup.View) evidence.NodeGroupSpec {
	spec, template := *view.RancherSpec, view.Terraform.Template
	// Rancher sets the Kubernetes version only for a group that uses Rancher's own launch template. With any other
	// launch template, the version of the template decides the Kubernetes version.
	usesRanchersTemplate := spec.Template == "" && template != "" && template == eks.ManagedTemplate
	if !usesRanchersTemplate {
		spec.Version = ""
	}
	return spec
}

// wouldRecreate reports a group that exists only in Rancher's spec. Otherwise it returns nil.
func wouldRecreate(in checks.Input, view nodegroup.View) *finding.Draft {
	if view.RancherSpec == nil || mayExist(in, view) {
		return nil
	}
	eks := in.Rancher.EKS
	d := finding.RancherWouldRecreate.New(
		"Only Rancher's spec has node group %s, so its next update would create that group", view.Terraform.Name).
		WithRemedy(correctSpec(in.Rancher)...)
	if !eks.AWSRead {
		d.WithNotes("It is not in state and has no Nodes. Add --aws to check whether it exists in AWS.")
	}
	// Someone may have just added the group in Rancher, which is then creating it.
	if isUpdating(eks.Updated) && !eks.Settled {
		return in.WithNodeGrace(d, eks.Updated.Since, finding.RancherConverging)
	}
	if eks.Settled && refreshIsDue(in, checks.Latest(eks.Updated.Since, in.State.Written)) {
		d.Code, d.Verdict = finding.RancherConverging, finding.RancherConverging.Verdict
	}
	return d
}

// mayExist reports whether a group that is not in state may still exist in AWS. Without --aws, a group with no Nodes is
// taken not to exist if Rancher's cache lacks it too, or if the cache says that it should have Nodes and the right
// cluster was read.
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

// nodesAreDownstream reports whether the Nodes that were read are known to belong to the cluster that Rancher manages.
func nodesAreDownstream(in checks.Input) bool {
	cluster := in.Rancher.Downstream
	return cluster != nil && !in.Identity.IsWrongCluster(cluster) &&
		slices.ContainsFunc(in.Nodes.Groups, func(group *evidence.NodeGroup) bool {
			return group.Cluster == cluster && len(nodegroup.Members(group)) > 0
		})
}
