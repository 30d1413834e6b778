package verify

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// A failed commit status names the optional evidence that the failure was found with, and later verifications read these
// words back. They must not change.
const (
	withAWS           = "--aws"
	withPlan          = "--plan"
	withCharts        = "--pull-charts"
	withExpectRollout = "--expect-rollout"
	withVariable      = "var."
)

// awsCodes lists the findings that can depend on what --aws reads.
var awsCodes = []finding.Code{
	finding.NodeGroupDiffers, finding.NodeGroupUnhealthy, finding.NodeGroupMissing,
	finding.AddonDiffers, finding.AddonUnhealthy, finding.AddonMissing,
}

// FoundWith names the optional evidence, such as "--aws" or "var.region", that the report's failures were found with. A
// later verification without that evidence might miss them.
func (r Report) FoundWith() []string { return r.foundWith }

func foundWith(in checks.Input, drafts []*finding.Draft) []string {
	var names []string
	for _, d := range drafts {
		isPulledSubject := func(r *evidence.Release) bool { return r.ID() == d.Subject && isPulled(r) }
		switch {
		case d.Verdict != Fail:
		case d.Is(awsCodes...) && queriedAWS(in):
			names = append(names, withAWS)
		case d.Is(finding.RolloutExpected):
			names = append(names, withExpectRollout)
		case d.Is(finding.CommitNotApplied) && in.Configuration.Planned:
			names = append(names, withPlan)
		case d.Check == CheckManifest && slices.ContainsFunc(in.Releases, isPulledSubject):
			names = append(names, withCharts)
		default:
			for _, variable := range d.Variables {
				if !slices.Contains(in.Configuration.Unset, variable) {
					names = append(names, withVariable+variable)
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// isPulled reports whether a release's chart was downloaded from a chart repository.
func isPulled(release *evidence.Release) bool {
	return release.Render.Origin == evidence.FromRepository
}

// queriedAWS reports whether this verification read any node group or add-on from AWS.
func queriedAWS(in checks.Input) bool {
	return slices.ContainsFunc(in.Nodes.Groups, func(group *evidence.NodeGroup) bool { return group.AWS != nil || group.AWSMissing }) ||
		slices.ContainsFunc(in.Resources, func(unit *evidence.Unit) bool { return unit.Addon != nil && unit.Addon.AWS.Done })
}

// hasEvidence reports whether this verification has the evidence that one name from FoundWith stands for. It returns false
// for a name that it does not recognise.
func hasEvidence(in checks.Input, name string) bool {
	config := in.Configuration
	variable, isVariable := strings.CutPrefix(name, withVariable)
	switch {
	case isVariable:
		return config.Planned || config.Compared() && !slices.Contains(config.Unset, variable)
	case name == withAWS:
		return queriedAWS(in)
	case name == withPlan:
		// A configuration that was evaluated in full, and that matches state, shows as much as a plan would.
		isUnsettled := func(r *evidence.ConfiguredResource) bool { return len(r.Unevaluated)+len(r.Mismatches) > 0 }
		return config.Planned || config.Compared() && len(config.Gaps) == 0 && !slices.ContainsFunc(config.All(), isUnsettled)
	case name == withCharts:
		return slices.ContainsFunc(in.Releases, isPulled)
	case name == withExpectRollout:
		return len(in.ExpectRollout) > 0
	}
	return false
}

// standingFailure keeps this verification from passing if an earlier one failed on evidence that this one lacks. For
// example, a failure that was found with --aws is not cleared by a pass without --aws. It returns nil if no such failure
// stands.
func standingFailure(in checks.Input, drafts []*finding.Draft) *finding.Draft {
	failure := in.Pipeline.Failure
	if failure == nil || position(Check(failure.Check)) < 0 || finding.AnyBlocks(drafts) {
		return nil
	}
	lacking := slices.DeleteFunc(slices.Clone(failure.FoundWith), func(name string) bool { return hasEvidence(in, name) })
	d := finding.FailureStands.New("An earlier verification of %s failed at %s, and this one has less evidence",
		evidence.Short(failure.Commit), Check(failure.Check))
	d.Check, d.URL = Check(failure.Check), failure.URL
	checkRan := slices.ContainsFunc(drafts, func(other *finding.Draft) bool { return other.Check == d.Check && other.Verdict != Skipped })
	switch {
	case len(lacking) > 0:
		return d.WithRemedy("Run that job again, or give this one what it had: " + prose.List(lacking) + ".")
	case !checkRan:
		return d.WithRemedy("Run that job again, or give this one what the " + failure.Check + " check needs.")
	}
	return nil
}
