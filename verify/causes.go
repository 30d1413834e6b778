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
	// effectsOfErroredApply is what an apply that stopped part-way may leave behind.
	effectsOfErroredApply = []finding.Code{
		finding.ReleaseFailed, finding.ReleaseStuck, finding.UpgradeReverted, finding.RolledBack,
		finding.ValuesDiffer, finding.ChartChanged, finding.RolloutExpected,
	}
	// missingCapacity is what may leave pods with no node to run on.
	missingCapacity = []finding.Code{
		finding.NodesDiffer, finding.NodeGroupUnhealthy, finding.NodeGroupMissing, finding.NodeGroupConverging,
		finding.GhostMachine, finding.WrongProviderID,
		finding.PlanAgentSilent, finding.PlanFailing, finding.PlanProbesFailing,
	}
)

// linkCauses files each consequence under its cause, so that one fault raises one alarm.
func linkCauses(in checks.Input, drafts []*finding.Draft) {
	broken := slices.DeleteFunc(slices.Clone(drafts), func(d *finding.Draft) bool { return !d.Verdict.Blocks() })
	for _, effect := range broken {
		at := slices.IndexFunc(broken, func(cause *finding.Draft) bool {
			return cause != effect && explains(cause, effect)
		})
		if at < 0 || effect.CausedBy.Name != "" {
			continue
		}
		effect.CausedBy, effect.Cause = broken[at].Code, broken[at]
		if broken[at].Is(finding.ReleaseInProgress) && effect.Verdict == Fail {
			effect.Verdict = Pending
		}
	}
	fileDoubts(drafts, broken)
	deferToRun(in, broken)
}

// fileDoubts puts a warning that state is not the commit's under a finding that the release is not
// state's either. Both come of one apply that went wrong.
func fileDoubts(drafts, broken []*finding.Draft) {
	for _, doubt := range drafts {
		if !doubt.Is(finding.StateDiffers) || doubt.Unit == nil {
			continue
		}
		if at := slices.IndexFunc(broken, func(d *finding.Draft) bool {
			return d.Check == CheckRelease && d.Unit != nil && d.Unit.Key() == doubt.Unit.Key()
		}); at >= 0 {
			doubt.CausedBy = broken[at].Code
		}
	}
}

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

func explainsWithinUnit(cause, effect *finding.Draft) bool {
	switch {
	case cause.Is(finding.ReleaseFailed, finding.ReleaseInProgress, finding.ReleaseStuck):
		return effect.Check != CheckRelease && !editedByOthers(effect)
	case cause.Is(finding.CommitNotApplied) && effect.Is(finding.FieldChanged, finding.FieldLeftOver):
		// Such a resource's object is compared with the commit, since state keeps no intent.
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

// editedByOthers reports whether another field manager is to blame, which no fault upstream explains.
func editedByOthers(d *finding.Draft) bool {
	return slices.ContainsFunc(d.Drifts, func(each drift.Drift) bool { return each.Manager != "" })
}

func editedByHand(d *finding.Draft) bool {
	return slices.ContainsFunc(d.Drifts, func(each drift.Drift) bool { return each.Manager != "" && each.Author == drift.Hand })
}

// deferToRun makes failures downstream pending while a run may yet change what they are about.
// Otherwise the commit that fixes a fault would fail on that fault before its run had started.
func deferToRun(in checks.Input, broken []*finding.Draft) {
	awaited := slices.IndexFunc(broken, func(d *finding.Draft) bool { return d.Check == CheckRun && d.Verdict == Pending })
	applying := in.FindRun(func(run *evidence.TerraformRun) bool { return run.Wrote() && !run.Finished() })
	for _, d := range broken {
		if d.Verdict != Fail || d.Check == CheckBranch || d.Check == CheckRun {
			continue
		}
		switch {
		case awaited >= 0:
			d.Verdict, d.CausedBy = Pending, cmp.Or(d.CausedBy, broken[awaited].Code)
		case applying != nil:
			d.Verdict = Pending
			d.WithNotes("Run " + applying.ID + " is applying, and may be changing this.")
		}
	}
}
