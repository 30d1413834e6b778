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

// requireLive enforces that everything which changed since the baseline is live in the cluster. A warning about a field
// becomes a failure if that field changed, and a change that is not live gets a finding if it has none. requireLive may
// also set statuses in changes to unknown.
func requireLive(in checks.Input, changes []effect.Release, drafts []*finding.Draft) []*finding.Draft {
	index := newDraftIndex(drafts)
	for i := range changes {
		change := &changes[i]
		related := index.about(change)
		for _, d := range related {
			escalate(d, change)
		}
		if change.Status != effect.NotLive || slices.ContainsFunc(index.withoutUnit, blocksWholeCommit) {
			continue
		}
		d := notLiveFinding(in, change, related)
		if d != nil {
			d.Check = CheckLive
			index.add(d)
		}
	}
	return index.all
}

// draftIndex finds the drafts about a unit without searching all of them.
type draftIndex struct {
	all, withoutUnit []*finding.Draft
	// These hold positions in all.
	byUnit    map[evidence.UnitKey][]int
	bySubject map[string][]int
}

func newDraftIndex(drafts []*finding.Draft) *draftIndex {
	index := &draftIndex{byUnit: map[evidence.UnitKey][]int{}, bySubject: map[string][]int{}}
	for _, d := range drafts {
		index.add(d)
	}
	return index
}

func (x *draftIndex) add(d *finding.Draft) {
	at := len(x.all)
	x.all, x.bySubject[d.Subject] = append(x.all, d), append(x.bySubject[d.Subject], at)
	if d.Unit == nil {
		x.withoutUnit = append(x.withoutUnit, d)
	} else {
		x.byUnit[d.Unit.Key()] = append(x.byUnit[d.Unit.Key()], at)
	}
}

// about returns the drafts that are about a change, in their order.
func (x *draftIndex) about(change *effect.Release) (related []*finding.Draft) {
	positions := slices.Clone(x.bySubject[change.Configured.ID()])
	if change.Installed != nil {
		positions = append(positions, x.byUnit[change.Installed.Key()]...)
	}
	slices.Sort(positions)
	for _, at := range slices.Compact(positions) {
		if isAbout(x.all[at], change) {
			related = append(related, x.all[at])
		}
	}
	return related
}

func isAbout(d *finding.Draft, change *effect.Release) bool {
	if d.Unit != nil && change.Installed != nil {
		return d.Unit.Key() == change.Installed.Key()
	}
	return d.Subject == change.Configured.ID()
}

// blocksWholeCommit reports whether a finding says that the commit as a whole is not known to be applied.
func blocksWholeCommit(d *finding.Draft) bool {
	return d.Check == CheckRun && d.Verdict.Blocks() && d.Unit == nil && !d.Is(finding.CommitNotApplied, finding.ChangeNotSeen)
}

var specField = fieldpath.MustParse("spec")

// escalate turns a warning into a blocking finding if it is about something that has changed since the baseline.
func escalate(d *finding.Draft, change *effect.Release) {
	touches := func(test func(effect.Part) bool) bool {
		return slices.ContainsFunc(change.Parts, func(part effect.Part) bool { return part.Ref == d.Ref && test(part) })
	}
	switch {
	case d.Verdict != Warn:
		return
	case d.Is(finding.FieldChanged, finding.FieldAdded, finding.FieldLeftOver, finding.FieldNotInSchema):
		drifts := drift.ByPath(d.Drifts)
		if !touches(func(part effect.Part) bool { return part.Status != effect.Superseded && isDriftOf(drifts, part) }) {
			return
		}
		d.Verdict = Fail
	case d.Is(finding.OutOfSync, finding.SyncSuspended):
		// A change to a GitOps object's spec has no effect until the object syncs. The exception is a change to
		// spec.suspend: a commit that suspends the object has done what it was meant to do.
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
	d.WithNotes("This would only warn, but it has changed since the last commit that is known to be deployed.")
}

// isDriftOf reports whether one of a finding's drifts is in a field that a part of the change sets. A part that adds a
// whole object sets every field of it, so any field that the API server dropped from that object counts.
func isDriftOf(drifts *fieldpath.Lookup[drift.Drift], part effect.Part) bool {
	if len(part.Path) == 0 {
		return part.Kind == drift.Added && drifts.Any(nil, func(each drift.Drift) bool { return each.Cause == drift.Dropped })
	}
	return part.Status == effect.NotLive && drifts.Overlaps(part.Path)
}

// notLiveFinding returns a finding for the parts of a change that are not live and that no blocking finding explains.
// related holds the existing findings about the same unit. It returns nil if no further finding is needed.
func notLiveFinding(in checks.Input, change *effect.Release, related []*finding.Draft) *finding.Draft {
	configured := change.Configured
	var missing []*effect.Part
	for i := range change.Parts {
		part := &change.Parts[i]
		// A finding of the live or rollout check explains only its own object. Any other finding explains the whole unit.
		explainsPart := func(d *finding.Draft) bool {
			isAboutUnit := d.Check != CheckLive && d.Check != CheckRollout
			return d.Verdict.Blocks() && (isAboutUnit || d.Ref == part.Ref)
		}
		if part.Status == effect.NotLive && !slices.ContainsFunc(related, explainsPart) {
			missing = append(missing, part)
		}
	}
	if len(missing) == 0 && finding.AnyBlocks(related) {
		return nil
	}
	notInState := func(ignored bool) bool {
		return slices.ContainsFunc(configured.Changes, func(c evidence.Change) bool { return !c.InState && c.Ignored == ignored })
	}
	ignoredByTerraform, unapplied := notInState(true), notInState(false)
	var d *finding.Draft
	switch {
	case ignoredByTerraform && slices.ContainsFunc(related, func(d *finding.Draft) bool { return d.Is(finding.ChangeHadNoEffect) }):
		return nil
	case ignoredByTerraform:
		d = finding.ChangeHadNoEffect.New("This %s has changed, but ignore_changes keeps Terraform from applying that", configured.Noun()).
			WithRemedy("Take the argument out of ignore_changes in its lifecycle block, and apply.")
	case unapplied && (configured.Object == nil || !configured.IsCertain()):
		// The run check has accepted that the apply had inputs which rollcall was not given, so what it changed is not
		// known.
		change.MarkUnknown(missing, "The apply had inputs that rollcall was not given.")
		return nil
	default:
		d = finding.ChangeNotLive.New("The change to this %s is missing from the cluster", configured.Noun()).
			WithRemedy("Apply again. If the plan shows no change, something in the cluster undoes it, or Terraform does not see it:",
				remedy.Apply(in.Terraform()))
		for _, part := range missing {
			if part.Input == "" && (d.Ref == evidence.Ref{} || d.Ref == part.Ref) {
				d.Ref = part.Ref
				// The values are left out here. Report.Change shows those that are not secret.
				d.Drifts = append(d.Drifts, drift.Drift{Difference: drift.Difference{Path: part.Path, Kind: drift.Changed}})
			}
		}
	}
	if change.Installed != nil {
		return d.About(change.Installed)
	}
	d.Location = configured.Block
	return d.On(configured.ID())
}
