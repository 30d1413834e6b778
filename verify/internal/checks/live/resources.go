package live

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// unreadResources reports each resource whose object could not be determined or looked up. An unreachable cluster is
// reported only once, and is left to the release check if the cluster has a release.
func unreadResources(in checks.Input) []*finding.Draft {
	reported := map[*evidence.Cluster]bool{}
	for _, release := range in.Releases {
		reported[release.Cluster] = true
	}
	var drafts []*finding.Draft
	for _, unit := range in.Resources {
		switch {
		case unit.Problem == nil:
		case unit.Cluster == nil || unit.Cluster.Problem == nil:
			drafts = append(drafts, finding.FromProblem(unit.Problem).About(unit))
		case !reported[unit.Cluster]:
			reported[unit.Cluster] = true
			drafts = append(drafts, finding.FromProblem(unit.Problem).In(unit.Cluster))
		}
	}
	return drafts
}

// nothingReadable returns a blocking finding if rollcall could read none of the objects and has nothing else to
// verify. An add-on that was not found is only a warning, so the verification could otherwise pass without having
// verified anything.
func nothingReadable(in checks.Input, drafts []*finding.Draft) *finding.Draft {
	wasRead := func(d *finding.Draft) bool { return !d.Is(finding.RightMissing, finding.AddonNotVerified) }
	hasOtherChecks := len(in.Releases) > 0 || checksInfrastructure(in) || slices.ContainsFunc(in.Resources, describedByAWS)
	if hasOtherChecks || slices.ContainsFunc(drafts, wasRead) {
		return nil
	}
	return finding.NothingVerified.New("None of the state's objects could be read, so nothing was verified").
		WithRemedy("The other findings say what is missing.")
}

// checksInfrastructure reports whether the nodes check or the rancher check has anything to verify.
func checksInfrastructure(in checks.Input) bool {
	return in.Nodes.Skipped == "" || in.Rancher.Skipped == ""
}

// resourceFaults reports problems with a Terraform resource itself, which do not depend on the live object.
func resourceFaults(in checks.Input, unit *evidence.Unit) []*finding.Draft {
	ref, declared := unit.SoleObject()
	if declared == nil {
		return nil
	}
	var drafts []*finding.Draft
	if dropped := declared.DroppedDocuments; len(dropped) > 0 {
		drafts = append(drafts, finding.DocumentsDropped.New(
			"yaml_body holds %s, and the provider applies only the first", prose.Count(1+len(dropped), "document")).
			WithObject(ref).
			WithDetails("Not applied: "+prose.List(dropped)+".").
			WithRemedy("Give each document a kubectl_manifest of its own. "+
				"The data source kubectl_file_documents splits multi-document YAML for use in for_each."))
	}
	if unit.Resource.Tainted {
		drafts = append(drafts, finding.ResourceTainted.New("%s is tainted, so the next apply will replace it", unit.Address).
			WithObject(ref).
			WithRemedy("If the object should be kept as it is:", remedy.State(in.Terraform(), "untaint", unit.Address)))
	}
	return drafts
}
