package live

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// unreadAddons reports what kept the objects of an EKS add-on from being found.
func unreadAddons(in checks.Input) []*finding.Draft {
	var drafts []*finding.Draft
	// What keeps us from seeing one add-on usually does so for all of a cluster's.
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
	explainedByAWS := addon.Gone() || addon.AWS.Value.InFlux()
	if len(drafts) > 0 || len(unit.History) > 0 || explainedByAWS {
		return drafts
	}
	return finding.List(finding.AddonNotVerified.New(
		"No object of add-on %s was found in namespace %s, so its pods were not verified", addon.Terraform.Name, addon.Namespace).
		WithRemedy("If it runs in another namespace, apply with a current AWS provider or pass --aws, either of which "+
			"tells rollcall where. To see what is in this one:",
			remedy.Kubectl(unit.Cluster, addon.Namespace, "get", "deployments,daemonsets,statefulsets")))
}

// addonElsewhere only warns if there is anything else to verify, which may rightly be in the cluster that we reach.
func addonElsewhere(in checks.Input, addon *evidence.Addon) *finding.Draft {
	code, name := finding.WrongCluster, addon.Terraform.Cluster
	if len(in.Releases) > 0 || slices.ContainsFunc(in.Resources, (*evidence.Unit).Direct) || checksInfrastructure(in) {
		code = finding.AddonNotVerified
	}
	return code.New("EKS cluster %s was not found, so the objects of its add-ons were not verified", name).
		WithDetails(whyWrongCluster(addon)).
		WithRemedy("Point --context at it, or name it in .rollcall.yaml: contexts: {" + name + ": KUBE_CONTEXT}.")
}

func whyWrongCluster(addon *evidence.Addon) string {
	mismatch, cluster := addon.WrongCluster, addon.WrongCluster.Cluster
	switch mismatch.Reason {
	case evidence.OtherEndpoint:
		return fmt.Sprintf("State has it at %s, but cluster %s is at %s.", mismatch.Endpoint, cluster.Name, cluster.Server)
	case evidence.OtherARN:
		return fmt.Sprintf("The kube context %s is named after another cluster.", cluster.Name)
	case evidence.OtherRegion:
		return fmt.Sprintf("It is in %s, but cluster %s is at %s.", addon.Terraform.Region, cluster.Name, cluster.Server)
	case evidence.NoObjectsOfEKS:
		return fmt.Sprintf("Cluster %s has nothing that EKS wrote where its add-ons would be.", cluster.Name)
	default:
		return "No kube context is known to lead there."
	}
}

func describedByAWS(unit *evidence.Unit) bool { return unit.Addon != nil && unit.Addon.AWS.Done }
