package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// requireLive makes what has changed since the baseline decide the verdict. A finding that only warns of
// other fields fails for one that has changed, and a change that is not live always has a finding. It may
// correct the statuses in changes.
func requireLive(in checks.Input, changes []effect.Release, drafts []*finding.Draft) []*finding.Draft {
	for i := range changes {
		change := &changes[i]
		own := slices.DeleteFunc(slices.Clone(drafts), func(d *finding.Draft) bool { return !isAbout(d, change) })
		for _, d := range own {
			raise(d, change)
		}
		if change.Status != effect.NotLive || slices.ContainsFunc(drafts, holdsUpEverything) {
			continue
		}
		if d := unexplained(in, change, own); d != nil {
			d.Check, drafts = CheckLive, append(drafts, d)
		}
	}
	return drafts
}

func isAbout(d *finding.Draft, change *effect.Release) bool {
	if d.Unit != nil && change.Installed != nil {
		return d.Unit.Key() == change.Installed.Key()
	}
	return d.Subject == change.Declared.ID()
}

// holdsUpEverything reports whether a finding says that the commit as a whole is not known to be applied.
func holdsUpEverything(d *finding.Draft) bool {
	return d.Check == CheckRun && d.Verdict.Blocks() && d.Unit == nil && !d.Is(finding.CommitNotApplied, finding.ChangeNotSeen)
}

var specField = fieldpath.MustParse("spec")

// raise makes a warning block if it is about something that has changed.
func raise(d *finding.Draft, change *effect.Release) {
	touches := func(test func(effect.Part) bool) bool {
		return slices.ContainsFunc(change.Parts, func(part effect.Part) bool { return part.Ref == d.Ref && test(part) })
	}
	switch {
	case d.Verdict != Warn:
		return
	case d.Is(finding.FieldChanged, finding.FieldAdded, finding.FieldLeftOver, finding.FieldNotInSchema):
		if !touches(func(part effect.Part) bool { return part.Status != effect.Superseded && isDriftOf(d, part) }) {
			return
		}
		d.Verdict = Fail
	case d.Is(finding.OutOfSync, finding.SyncSuspended):
		// The commit that suspends an object has done what it set out to do.
		if !touches(func(part effect.Part) bool {
			return specField.Covers(part.Path) && part.Path.Last().Name != "suspend" && part.Status == effect.Live
		}) {
			return
		}
		d.Verdict = Fail
	case d.Is(finding.ReleaseOrphaned) && change.Status == effect.NotLive:
		d.Verdict = Fail
	case d.Is(finding.AddonNotVerified):
		d.Verdict = Unknown
	default:
		return
	}
	d.WithNotes("This would only warn, had it not changed since the last commit that is known to be deployed.")
}

// isDriftOf reports whether a finding has a field that a part of the change sets. An added object sets all of its own.
func isDriftOf(d *finding.Draft, part effect.Part) bool {
	return slices.ContainsFunc(d.Drifts, func(each drift.Drift) bool {
		if len(part.Path) == 0 {
			return part.Kind == drift.Added && each.Cause == drift.Dropped
		}
		return part.Status == effect.NotLive && each.Overlaps(part.Path)
	})
}

// unexplained returns a finding for the parts of a change that are not live, and that no other finding accounts for.
func unexplained(in checks.Input, change *effect.Release, own []*finding.Draft) *finding.Draft {
	declared := change.Declared
	var missing []*effect.Part
	for i := range change.Parts {
		part := &change.Parts[i]
		if part.Status == effect.NotLive && !slices.ContainsFunc(own, func(d *finding.Draft) bool {
			return d.Verdict.Blocks() && (d.Check != CheckLive && d.Check != CheckRollout || d.Ref == part.Ref)
		}) {
			missing = append(missing, part)
		}
	}
	if len(missing) == 0 && slices.ContainsFunc(own, func(d *finding.Draft) bool { return d.Verdict.Blocks() }) {
		return nil
	}
	notInState := func(ignored bool) bool {
		return slices.ContainsFunc(declared.Changes, func(c evidence.Change) bool { return !c.InState && c.Ignored == ignored })
	}
	var d *finding.Draft
	switch {
	case notInState(true) && slices.ContainsFunc(own, func(d *finding.Draft) bool { return d.Is(finding.ChangeHadNoEffect) }):
		return nil
	case notInState(true):
		d = finding.ChangeHadNoEffect.New("This %s has changed, but ignore_changes keeps Terraform from applying that", declared.Noun()).
			WithRemedy("Take the argument out of ignore_changes in its lifecycle block, and apply.")
	case notInState(false) && declared.Object == nil || notInState(false) && !declared.IsCertain():
		// The run check has accepted that the apply had other inputs than ours, so we do not know what it changed.
		change.Doubt(missing, "The apply had inputs that rollcall was not given.")
		return nil
	default:
		d = finding.ChangeNotLive.New("The cluster lacks what has changed in this %s", declared.Noun()).
			WithRemedy("Apply again. If the plan shows no change, something in the cluster undoes it, or Terraform does not see it:", remedy.Apply(in.Terraform()))
		for _, part := range missing {
			if part.Input == "" && (d.Ref == evidence.Ref{} || d.Ref == part.Ref) {
				d.Ref = part.Ref
				// The change itself shows the values, as far as they may be shown.
				d.Drifts = append(d.Drifts, drift.Drift{Difference: drift.Difference{Path: part.Path, Kind: drift.Changed}})
			}
		}
	}
	if change.Installed != nil {
		return d.About(change.Installed)
	}
	d.Location = declared.Block
	return d.On(declared.ID())
}
