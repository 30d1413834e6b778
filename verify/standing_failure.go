package verify

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// A status names the optional evidence that a failure was found with, so these words are a released format.
const (
	withAWS           = "--aws"
	withPlan          = "--plan"
	withCharts        = "--pull-charts"
	withExpectRollout = "--expect-rollout"
	withVariable      = "var."
)

var codesOfAWS = []finding.Code{
	finding.NodeGroupDiffers, finding.NodeGroupUnhealthy, finding.NodeGroupMissing,
	finding.AddonDiffers, finding.AddonUnhealthy, finding.AddonMissing,
}

// FoundWith names the optional evidence without which a run might not see the report's failures.
func (r Report) FoundWith() []string { return r.foundWith }

func foundWith(in checks.Input, drafts []*finding.Draft) []string {
	var names []string
	for _, d := range drafts {
		switch {
		case d.Verdict != Fail:
		case d.Is(codesOfAWS...) && askedAWS(in):
			names = append(names, withAWS)
		case d.Is(finding.RolloutExpected):
			names = append(names, withExpectRollout)
		case d.Is(finding.CommitNotApplied) && in.Configuration.Planned:
			names = append(names, withPlan)
		case d.Check == CheckManifest && slices.ContainsFunc(in.Releases, func(r *evidence.Release) bool { return r.ID() == d.Subject && isPulled(r) }):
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

func isPulled(release *evidence.Release) bool {
	return release.Render.Origin == evidence.FromRepository
}

func askedAWS(in checks.Input) bool {
	return slices.ContainsFunc(in.Nodes.Groups, func(group *evidence.NodeGroup) bool { return group.AWS != nil || group.AWSMissing }) ||
		slices.ContainsFunc(in.Resources, func(unit *evidence.Unit) bool { return unit.Addon != nil && unit.Addon.AWS.Done })
}

// hasEvidence reports whether this run has what a word of FoundWith names. It lacks any that it does not know.
func hasEvidence(in checks.Input, name string) bool {
	config := in.Configuration
	switch variable, isVariable := strings.CutPrefix(name, withVariable); {
	case isVariable:
		return config.Planned || config.Compared() && !slices.Contains(config.Unset, variable)
	case name == withAWS:
		return askedAWS(in)
	case name == withPlan:
		return config.Planned || config.Compared() && len(config.Gaps) == 0 &&
			!slices.ContainsFunc(config.All(), func(d *evidence.ConfiguredResource) bool { return len(d.Unevaluated)+len(d.Mismatches) > 0 })
	case name == withCharts:
		return slices.ContainsFunc(in.Releases, isPulled)
	case name == withExpectRollout:
		return len(in.ExpectRollout) > 0
	}
	return false
}

// standingFailure keeps a run from passing what another has failed, if this one could not have seen that failure.
func standingFailure(in checks.Input, drafts []*finding.Draft) *finding.Draft {
	failure := in.Pipeline.Failure
	if failure == nil || position(Check(failure.Check)) < 0 || finding.AnyBlocks(drafts) {
		return nil
	}
	lacking := slices.DeleteFunc(slices.Clone(failure.FoundWith), func(name string) bool { return hasEvidence(in, name) })
	d := finding.FailureStands.New("An earlier verification of %s failed at %s, and this one has less to go on", evidence.Short(failure.Commit), Check(failure.Check))
	d.Check, d.URL = Check(failure.Check), failure.URL
	switch {
	case len(lacking) > 0:
		return d.WithRemedy("Run that job again, or give this one what it had: " + prose.List(lacking) + ".")
	case !slices.ContainsFunc(drafts, func(other *finding.Draft) bool {
		return other.Check == Check(failure.Check) && other.Verdict != Skipped
	}):
		return d.WithRemedy("Run that job again, or give this one what the " + failure.Check + " check needs.")
	}
	return nil
}
