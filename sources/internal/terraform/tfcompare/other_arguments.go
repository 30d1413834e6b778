package tfcompare

import (
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// This file turns the changes to a resource's arguments, which arguments.go finds, into evidence.

// compareArguments compares the arguments of a resource that is in both the commit and state.
func (o otherComparison) compareArguments(ctx context.Context, d *evidence.ConfiguredResource, r otherResource) error {
	edited := o.isEdited(r)
	searchesHistory := r.reachesCluster && !o.Proven && differsFromState(r)
	if !edited && !searchesHistory {
		return nil
	}
	inState := r.attributes(nil)
	if edited {
		for _, e := range o.edits {
			o.addOutdated(ctx, d, r, inState, e.historyStep, true)
		}
		o.addUndecided(ctx, d, r, inState)
		o.addUnsent(d, r)
		// A tainted release or object is reported by a finding of its own.
		if r.inState.Tainted && !o.Input.Wanted(r.Type) {
			d.Tainted, d.IntroducedBy = true, o.edits[0].commit
		}
	}
	if !searchesHistory || len(d.Mismatches) > 0 {
		return nil
	}
	// No commit is known to have been applied, so the missed apply may be older than the baseline.
	return o.walkBack(ctx, o.Commit, o.recentHistory(), func(at historyStep) bool {
		o.addOutdated(ctx, d, r, inState, at, false)
		return len(d.Mismatches) == 0 && r.in(at.before) != nil
	})
}

func sameInstance(a, b *tfeval.Resource) bool {
	return b != nil && sameArguments(a, b) && slices.EqualFunc(a.IgnoreChanges, b.IgnoreChanges, slices.Equal)
}

// isOfLaterCommit reports whether state has the value that a later commit configures for an argument.
func (o otherComparison) isOfLaterCommit(ctx context.Context, r otherResource, inState value.Value, change argumentChange) bool {
	return o.anyLater(ctx, func(later *Version) bool {
		return r.in(later) != nil && slices.ContainsFunc(argumentChanges(r.in(later), r.Resource, inState), func(next argumentChange) bool {
			return next.field().Overlaps(change.field()) && next.status() == applied
		})
	})
}

// addOutdated adds a mismatch for each argument in which state still has the value from before the given commit.
func (o otherComparison) addOutdated(
	ctx context.Context, d *evidence.ConfiguredResource, r otherResource, inState value.Value, at historyStep, sinceBaseline bool,
) {
	then := r.in(at.before)
	if then == nil {
		return
	}
	known := mismatchedFields(d)
	for _, change := range argumentChanges(r.Resource, then, inState) {
		m := mismatchOf(change.field(), change.now.Provenance())
		// An environment may keep a default's old value through an input that rollcall was not given.
		m.Changed, m.Outdated = sinceBaseline, sinceBaseline || matchIsConclusive(change.now.Provenance())
		m.Location = blockAt(change.location)
		if change.status() != outdated || known.Overlaps(m.Field) || !r.affectsVerdict(m) || o.isOfLaterCommit(ctx, r, inState, change) {
			continue
		}
		d.Mismatches, d.IntroducedBy = append(d.Mismatches, m), at.commit
		known.Add(m.Field)
	}
}

func mismatchedFields(d *evidence.ConfiguredResource) *evidence.FieldSet {
	fields := &evidence.FieldSet{}
	for _, m := range d.Mismatches {
		fields.Add(m.Field)
	}
	return fields
}

// addUndecided adds, as unevaluated parts, the changes since the last apply for which state has neither the old nor the
// new value.
func (o otherComparison) addUndecided(ctx context.Context, d *evidence.ConfiguredResource, r otherResource, inState value.Value) {
	if !r.reachesCluster || len(o.sinceApplied) == 0 {
		return
	}
	o.edits = o.edits[:len(o.sinceApplied)]
	baseline := o.edits[len(o.edits)-1].before
	// A new instance was created by the commit that added it or by a later one, so compare with its first version.
	for i := len(o.edits) - 2; i >= 0 && r.in(baseline) == nil && baseline.GapCovering(r.Address) == nil; i-- {
		baseline = o.edits[i].before
	}
	if r.in(baseline) == nil && baseline.GapCovering(r.Address) == nil {
		return
	}
	notApplied := mismatchedFields(d)
	for _, change := range argumentChanges(r.Resource, r.in(baseline), inState) {
		if change.status() != undecided || notApplied.Overlaps(change.field()) || o.isOfLaterCommit(ctx, r, inState, change) {
			continue
		}
		if planned, isKnown := o.planned(r.Address, change); isKnown && stateMatches(change.inState, planned) {
			continue
		}
		fact := evidence.Unevaluated{
			Reasons: []string{"state may hold it in another form, so it does not show whether the change was applied"},
		}
		if unknown := change.now.Unknown(); unknown != nil {
			fact = unevaluatedOf(unknown)
		}
		fact.Field, fact.Location, fact.Changed = change.field(), blockAt(change.location), true
		fact.Added = change.inMap && change.then.IsNull() && !change.inState.IsNull() && o.editsOf(r, inState, change) == 1
		d.Unevaluated = append(d.Unevaluated, fact)
	}
}

// editsOf counts the commits since the baseline that changed an argument.
func (o otherComparison) editsOf(r otherResource, inState value.Value, change argumentChange) (count int) {
	after := r.Resource
	for _, e := range o.edits {
		before := r.in(e.before)
		if after != nil && slices.ContainsFunc(argumentChanges(after, before, inState), func(other argumentChange) bool {
			return other.field().Overlaps(change.field())
		}) {
			count++
		}
		after = before
	}
	return count
}

// planned returns the value that the plan has for an argument. If the plan does not change the resource, that is the
// value in state.
func (o otherComparison) planned(address string, change argumentChange) (_ value.Value, isKnown bool) {
	if o.Plan == nil {
		return value.Value{}, false
	} else if o.Plan.Unchanged[address] {
		return change.inState, true
	}
	planned := o.Plan.After(address)
	for _, step := range change.path {
		planned, isKnown = soleBlock(planned).Field(step.Name)
		if !isKnown {
			break
		}
	}
	return planned, isKnown
}

// addUnsent adds the write-only arguments that were edited without a change to their revision argument. Terraform sends
// a write-only value only when its revision changes, so no apply will send these.
func (o otherComparison) addUnsent(d *evidence.ConfiguredResource, r otherResource) {
	for name, argument := range r.Arguments {
		if !provider.IsWriteOnly(name) || !r.reachesCluster {
			continue
		}
		for _, e := range o.edits {
			then := r.in(e.before)
			differs := func(name string) bool {
				return then.Arguments[name].Value.Fingerprint() != r.Arguments[name].Value.Fingerprint()
			}
			if then == nil || slices.ContainsFunc(provider.RevisionsOf(name), differs) {
				break
			}
			if differs(name) {
				known := argument.Value.Known() && then.Arguments[name].Value.Known()
				d.Unsent = append(d.Unsent, evidence.Unsent{
					Argument: name, Commit: e.commit, Known: known, Location: blockAt(argument.Location),
				})
				break
			}
		}
	}
	slices.SortFunc(d.Unsent, func(a, b evidence.Unsent) int { return strings.Compare(a.Argument, b.Argument) })
}

func (c argumentChange) field() evidence.Field {
	return evidence.Field{Argument: c.path[0].Name, Path: c.path}
}
