package verify

import (
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// commitChanges is what has changed in the configuration since the baseline. It keeps a rule for some drift from also hiding that
// the commit did not reach the cluster.
type commitChanges struct {
	ev *evidence.Evidence
	// units is worked out on first use, since most verifications do not need it.
	units func() []effect.Release
}

func newCommitChanges(ev *evidence.Evidence) commitChanges {
	units := func() []effect.Release { return effect.Releases(checks.NewInput(ev, checks.Options{})) }
	return commitChanges{ev: ev, units: sync.OnceValue(units)}
}

// neverReached reports whether a difference may be a change of the commit that did not reach the cluster: the commit changed the
// field, and no other writer is known to have written it since. If change is nil, it asks that about the finding's whole object.
func (c commitChanges) neverReached(d *finding.Draft, change *drift.Drift) bool {
	// The API server records no time for a write through the scale subresource.
	if change != nil && change.Manager != "" && (change.Time.IsZero() || !change.Time.Before(c.ev.Branch.Landed)) {
		return false
	}
	isMissing := func(part effect.Part) bool {
		return part.Ref == d.Ref && part.Status == effect.NotLive && (change == nil || len(part.Path) > 0 && change.Overlaps(part.Path))
	}
	return slices.ContainsFunc(c.units(), func(unit effect.Release) bool {
		return isAbout(d, &unit) && slices.ContainsFunc(unit.Parts, isMissing)
	})
}

// uncovered returns findings for the changes of the commit that are not live, and that had no finding only because their object had
// one for other fields, which is now ignored.
func (c commitChanges) uncovered(drafts []*finding.Draft, ignored []ignoredCause) (found []*finding.Draft) {
	isAboutFields := func(cause ignoredCause) bool {
		return cause.Verdict.Blocks() && cause.Is(finding.FieldChanged, finding.FieldAdded, finding.FieldLeftOver) && len(cause.Drifts) > 0
	}
	if !slices.ContainsFunc(ignored, isAboutFields) || slices.ContainsFunc(drafts, blocksWholeCommit) {
		return nil
	}
	index, drifts := newDraftIndex(drafts), map[*finding.Draft]*fieldpath.Lookup[drift.Drift]{}
	for _, cause := range ignored {
		drifts[cause.Draft] = drift.ByPath(cause.Drifts)
	}
	for _, unit := range c.units() {
		if !slices.ContainsFunc(unit.Parts, func(part effect.Part) bool { return part.Status == effect.NotLive }) {
			continue
		}
		causes := slices.DeleteFunc(slices.Clone(ignored), func(cause ignoredCause) bool { return !isAbout(cause.Draft, &unit) })
		unit.Parts = slices.DeleteFunc(slices.Clone(unit.Parts), func(part effect.Part) bool {
			hid := func(cause ignoredCause) bool { return isAboutFields(cause) && cause.Ref == part.Ref }
			accepts := func(cause ignoredCause) bool {
				return cause.Check != CheckLive && cause.Check != CheckRollout || cause.Ref == part.Ref && isDriftOf(drifts[cause.Draft], part)
			}
			return part.Status != effect.NotLive || !slices.ContainsFunc(causes, hid) || slices.ContainsFunc(causes, accepts)
		})
		if len(unit.Parts) == 0 {
			continue
		}
		if d := notLiveFinding(checks.NewInput(c.ev, checks.Options{}), &unit, index.about(&unit)); d != nil {
			d.Check, found = CheckLive, append(found, d)
		}
	}
	return found
}
