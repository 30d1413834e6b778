package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// linkCauses files each consequence under its cause, so that one fault raises one alarm.
func (j *judge) linkCauses(drafts []*draft) {
	broken := slices.DeleteFunc(slices.Clone(drafts), func(d *draft) bool { return !d.Verdict.Blocks() })
	for _, effect := range broken {
		at := slices.IndexFunc(broken, func(cause *draft) bool { return cause != effect && explains(cause, effect) })
		if at >= 0 && effect.CausedBy == "" {
			effect.CausedBy = broken[at].Code
			if broken[at].Code == codeReleaseBusy.name && effect.Verdict == Fail {
				effect.Verdict = Pending
			}
		}
	}
	j.deferToRun(broken)
}

func (d *draft) is(codes ...code) bool {
	return slices.ContainsFunc(codes, func(c code) bool { return c.name == d.Code })
}

func explains(cause, effect *draft) bool {
	switch {
	case cause.is(codeApplyErrored):
		return effect.is(codeReleaseFailed, codeReleaseStuck, codeUpgradeUndone, codeRolledBack, codeValuesDiffer, codeChartChanged, codeNoRollout)
	case cause.is(codeNodesDiffer, codeGroupUnhealthy, codeGroupMissing, codeGroupConverging, codeGhost, codeProviderID, codeAgentSilent, codePlanFailing, codeProbesFailing):
		return effect.is(codeUnschedulable) && cause.Cluster == effect.Cluster
	case cause.release == nil || cause.release != effect.release || cause.Verdict == Unknown || effect.Verdict == Unknown:
		return false
	case cause.is(codeReleaseFailed, codeReleaseBusy, codeReleaseStuck):
		return effect.Check != checkRelease && !slices.ContainsFunc(effect.drifts, byOthers)
	case cause.Check == checkRelease:
		return effect.is(codeRenderDiffers, codeNoRollout) || cause.is(codeChartVersion) && effect.is(codeChartChanged)
	case cause.Check == checkManifest:
		return effect.is(codeNoRollout)
	case cause.is(codeFieldChanged, codeFieldAdded):
		return effect.Check == checkRollout && cause.ref == effect.ref
	}
	return false
}

// deferToRun makes failures downstream pending while a run may yet change what they are about.
// Otherwise the commit that cures a fault would fail on that fault before its run had started.
func (j *judge) deferToRun(broken []*draft) {
	waiting := slices.IndexFunc(broken, func(d *draft) bool { return d.Check == checkRun && d.Verdict == Pending })
	applying := slices.IndexFunc(j.Run.Runs, func(run *evidence.TerraformRun) bool { return run.Wrote() && !run.Finished() })
	for _, d := range broken {
		if d.Verdict != Fail || d.Check == checkBranch || d.Check == checkRun {
			continue
		}
		switch {
		case waiting >= 0:
			d.Verdict = Pending
			if d.CausedBy == "" {
				d.CausedBy = broken[waiting].Code
			}
		case applying >= 0:
			d.Verdict = Pending
			d.note("Run " + j.Run.Runs[applying].ID + " is applying, and may be changing this.")
		}
	}
}
