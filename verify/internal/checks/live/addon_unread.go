package live

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// unreadAddons reports each EKS add-on whose objects could not be found or read.
func unreadAddons(in checks.Input) []*finding.Draft {
	var drafts []*finding.Draft
	// The same problem usually affects all of a cluster's add-ons, so each problem is reported once.
	reported := map[string]bool{}
	for _, unit := range in.Resources {
		if unit.Addon == nil || unit.Problem != nil || in.Identity.Misplaced(unit) {
			continue
		}
		for _, d := range whyUnread(in, unit) {
			if !reported[d.Summary] {
				reported[d.Summary] = true
				drafts = append(drafts, d.About(unit))
			}
		}
	}
	return drafts
}

// whyUnread explains why some or all of an add-on's objects were not read. It returns nothing if they were read, or if
// AWS reports the add-on as missing or still changing, which the release check covers.
func whyUnread(in checks.Input, unit *evidence.Unit) []*finding.Draft {
	addon := unit.Addon
	if addon.WrongCluster != nil {
		return finding.List(addonElsewhere(in, addon))
	}
	var drafts []*finding.Draft
	for _, problem := range addon.Problems {
		d := finding.FromProblem(problem)
		if d.Denied != nil {
			d.Code, d.Verdict = finding.RightMissing, finding.RightMissing.Verdict
		}
		drafts = append(drafts, d)
	}
	explainedByAWS := addon.Gone() || addon.AWS.Value.IsChanging()
	if len(drafts) > 0 || len(unit.History) > 0 || explainedByAWS {
		return drafts
	}
	return finding.List(finding.AddonNotVerified.New(
		"No object of add-on %s was found in namespace %s, so its pods were not verified", addon.Terraform.Name, addon.Namespace).
		WithRemedy("If it runs in another namespace, apply with a current AWS provider or pass --aws. Either one "+
			"tells rollcall the namespace. To see what is in this namespace:",
			remedy.Kubectl(unit.Cluster, addon.Namespace, "get", "deployments,daemonsets,statefulsets")))
}

// addonElsewhere reports that an add-on's EKS cluster is not the cluster that rollcall reached. This is only a warning
// if state has anything else to verify, because the cluster may be the right one for those resources.
func addonElsewhere(in checks.Input, addon *evidence.Addon) *finding.Draft {
	code, name := finding.WrongCluster, addon.Terraform.Cluster
	if len(in.Releases) > 0 || slices.ContainsFunc(in.Resources, (*evidence.Unit).WrittenDirectly) || checksInfrastructure(in) {
		code = finding.AddonNotVerified
	}
	return code.New("EKS cluster %s was not found, so the objects of its add-ons were not verified", name).
		WithDetails(whyWrongCluster(addon)).
		WithRemedy("Point --context at it, or name it in .rollcall.yaml: contexts: {" + name + ": KUBE_CONTEXT}.")
}

// whyWrongCluster returns a sentence with the evidence that the kube context does not lead to the add-on's cluster.
func whyWrongCluster(addon *evidence.Addon) string {
	mismatch, cluster := addon.WrongCluster, addon.WrongCluster.Cluster
	switch mismatch.Reason {
	case evidence.OtherEndpoint:
		return fmt.Sprintf("State has its endpoint as %s, but cluster %s is at %s.", mismatch.Endpoint, cluster.Name, cluster.Server)
	case evidence.OtherARN:
		return fmt.Sprintf("The kube context %s is named after another cluster.", cluster.Name)
	case evidence.OtherRegion:
		return fmt.Sprintf("It is in %s, but cluster %s is at %s.", addon.Terraform.Region, cluster.Name, cluster.Server)
	case evidence.NoObjectsOfEKS:
		return fmt.Sprintf("Cluster %s has nothing that EKS wrote in the namespaces where the add-ons should be.", cluster.Name)
	default:
		return "No kube context is known to point at that cluster."
	}
}

func describedByAWS(unit *evidence.Unit) bool { return unit.Addon != nil && unit.Addon.AWS.Done }
