package verify

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

var (
	// effectsOfErroredApply lists the findings that an apply can leave behind when it stops part-way.
	effectsOfErroredApply = []finding.Code{
		finding.ReleaseFailed, finding.ReleaseStuck, finding.UpgradeReverted, finding.RolledBack,
		finding.ValuesDiffer, finding.ChartChanged, finding.RolloutExpected,
	}
	// missingCapacity lists the findings that can leave pods with no node to run on.
	missingCapacity = []finding.Code{
		finding.NodesDiffer, finding.NodeGroupUnhealthy, finding.NodeGroupMissing, finding.NodeGroupConverging,
		finding.GhostMachine, finding.WrongProviderID,
		finding.PlanAgentSilent, finding.PlanFailing, finding.PlanProbesFailing,
	}
)

// linkCauses marks each blocking finding that follows from another with its cause, so that one fault raises one alarm.
func linkCauses(in checks.Input, drafts []*finding.Draft) {
	blocking := slices.DeleteFunc(slices.Clone(drafts), func(d *finding.Draft) bool { return !d.Verdict.Blocks() })
	// Few findings can explain one about another unit, so the rest are not tried for that. These hold positions in blocking.
	var acrossUnits, withoutUnit []int
	byUnit := map[evidence.UnitKey][]int{}
	for at, d := range blocking {
		switch {
		case d.Is(finding.ApplyErrored, finding.ObjectCollision):
			acrossUnits = append(acrossUnits, at)
		case d.Unit == nil:
			withoutUnit = append(withoutUnit, at)
		default:
			byUnit[d.Unit.Key()] = append(byUnit[d.Unit.Key()], at)
		}
	}
	for _, effect := range blocking {
		candidates := slices.Clone(acrossUnits)
		if effect.Is(finding.NothingVerified, finding.PodsUnschedulable) {
			candidates = append(candidates, withoutUnit...)
		}
		if effect.Unit != nil {
			candidates = append(candidates, byUnit[effect.Unit.Key()]...)
		}
		causes := slices.DeleteFunc(candidates, func(at int) bool { return blocking[at] == effect || !explains(blocking[at], effect) })
		if len(causes) == 0 || effect.CausedBy.Name != "" {
			continue
		}
		at := slices.Min(causes)
		effect.CausedBy, effect.Cause = blocking[at].Code, blocking[at]
		if blocking[at].Is(finding.ReleaseInProgress) && effect.Verdict == Fail {
			effect.Verdict = Pending
		}
	}
	linkStateWarnings(drafts, blocking)
	waitForRun(in, blocking)
}

// linkStateWarnings handles a unit whose state differs from the commit and whose Helm release also has a blocking finding.
// Both come from one apply that went wrong, so the warning about state is listed under the release's finding.
func linkStateWarnings(drafts, blocking []*finding.Draft) {
	for _, warning := range drafts {
		if !warning.Is(finding.StateDiffers) || warning.Unit == nil {
			continue
		}
		at := slices.IndexFunc(blocking, func(d *finding.Draft) bool { return d.Check == CheckRelease && sameUnit(d, warning) })
		if at >= 0 {
			warning.CausedBy = blocking[at].Code
		}
	}
}

// explains reports whether one blocking finding is a likely consequence of another. A new rule for findings that are not about the
// same unit also needs linkCauses to try that pair.
func explains(cause, effect *finding.Draft) bool {
	switch {
	case cause.Is(finding.ApplyErrored):
		return effect.Is(effectsOfErroredApply...)
	case cause.Is(finding.CommitNotApplied) && effect.Is(finding.NothingVerified):
		return cause.Unit == nil
	case cause.Unit == nil:
		return effect.Is(finding.PodsUnschedulable) && cause.Is(missingCapacity...) && cause.Cluster == effect.Cluster
	case effect.Unit == nil, cause.Verdict == Unknown, effect.Verdict == Unknown:
		return false
	case cause.Is(finding.ObjectCollision):
		sameObject := cause.Ref == effect.Ref && cause.Cluster == effect.Cluster
		return sameObject && effect.Is(finding.FieldChanged, finding.FieldAdded, finding.FieldLeftOver) && !editedByHand(effect)
	case cause.Unit.Key() == effect.Unit.Key():
		return explainsWithinUnit(cause, effect)
	}
	return false
}

// explainsWithinUnit reports whether one finding is a likely consequence of another finding about the same unit.
func explainsWithinUnit(cause, effect *finding.Draft) bool {
	switch {
	case cause.Is(finding.ReleaseFailed, finding.ReleaseInProgress, finding.ReleaseStuck):
		return effect.Check != CheckRelease && !editedByOthers(effect)
	case cause.Is(finding.CommitNotApplied) && effect.Is(finding.FieldChanged, finding.FieldLeftOver):
		// For some resources, a refresh overwrites state with the live object. Their objects are compared with the commit
		// instead of with state, so a commit that is not applied also shows up as drift.
		_, object := cause.Unit.SoleObject()
		return object != nil && object.Refreshed != nil && !editedByOthers(effect)
	case cause.Is(finding.CommitNotApplied):
		return effect.Is(finding.WrongChartVersion, finding.ChartChanged, finding.RolloutExpected)
	case cause.Is(finding.WrongChartVersion) && effect.Is(finding.ChartChanged):
		return true
	case cause.Check == CheckRelease:
		return effect.Is(finding.RenderDiffers, finding.RolloutExpected)
	case cause.Check == CheckManifest:
		return effect.Is(finding.RolloutExpected)
	case cause.Is(finding.FieldChanged, finding.FieldAdded):
		return effect.Check == CheckRollout && cause.Ref == effect.Ref
	}
	return false
}

// editedByOthers reports whether a field manager other than the deploying tool wrote one of a finding's drifts. No fault
// in an earlier check can explain such an edit.
func editedByOthers(d *finding.Draft) bool {
	return slices.ContainsFunc(d.Drifts, func(each drift.Drift) bool { return each.Manager != "" })
}

func editedByHand(d *finding.Draft) bool {
	return slices.ContainsFunc(d.Drifts, func(each drift.Drift) bool { return each.Manager != "" && each.Author == drift.Hand })
}

// waitForRun turns failures of the checks after the run check into pending, while a Terraform run may still change what
// they report. Otherwise a commit that fixes a fault would fail on that same fault before its run had started.
func waitForRun(in checks.Input, blocking []*finding.Draft) {
	awaited := slices.IndexFunc(blocking, func(d *finding.Draft) bool { return d.Check == CheckRun && d.Verdict == Pending })
	applying := in.FindRun(func(run *evidence.TerraformRun) bool { return run.Wrote() && !run.Finished() })
	for _, d := range blocking {
		if d.Verdict != Fail || d.Check == CheckBranch || d.Check == CheckRun {
			continue
		}
		switch {
		case awaited >= 0:
			d.Verdict, d.CausedBy = Pending, cmp.Or(d.CausedBy, blocking[awaited].Code)
		case applying != nil:
			d.Verdict = Pending
			d.WithNotes("Run " + applying.ID + " is applying, and may be changing this.")
		}
	}
}
