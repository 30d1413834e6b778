package effect

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/intent"
)

// cluster says which parts of a unit's change are live.
type cluster struct {
	declared *evidence.ConfiguredResource
	// unit is nil if it could not be read, or state lacks it. release is set too if it is one.
	unit    *evidence.Unit
	release *evidence.Release
	// branchMoved means that there are later commits.
	branchMoved bool
	partials    []evidence.PartialResource
}

// compare returns the objects and fields in which the two sides differ.
func (c cluster) compare(effect *evidence.Effect) []Part {
	all := evidence.Objects{}
	maps.Copy(all, effect.Before)
	maps.Copy(all, effect.After)
	var parts []Part
	for _, ref := range all.Refs() {
		before, after := effect.Before[ref], effect.After[ref]
		switch {
		case before == after:
		case before != nil && after != nil:
			parts = append(parts, c.fields(effect, ref)...)
		case randomlyNamed(effect, ref, all[ref]):
		case before == nil:
			parts = append(parts, Part{Ref: ref, Difference: drift.Difference{Kind: drift.Added}, Status: c.presence(ref, true)})
		default:
			parts = append(parts, Part{Ref: ref, Difference: drift.Difference{Kind: drift.Removed}, Status: c.presence(ref, false)})
		}
	}
	return parts
}

// randomlyNamed reports whether the object's template makes one of its kind under a new name each time.
func randomlyNamed(effect *evidence.Effect, ref evidence.Ref, object *evidence.Object) bool {
	for other, made := range effect.After {
		if other.Kind == ref.Kind && made.Template == object.Template &&
			slices.ContainsFunc(effect.Twins, func(twin evidence.Objects) bool { return twin[other] == nil }) {
			return true
		}
	}
	return false
}

// live returns an object as the cluster has it. Only those of recent revisions are read, so any
// other counts as absent.
func (c cluster) live(ref evidence.Ref) (object *evidence.LiveObject, known bool) {
	if c.unit == nil || len(c.unit.History) == 0 {
		return nil, false
	}
	if object = c.unit.Live[ref]; object == nil {
		return &evidence.LiveObject{}, true
	}
	return object, object.Problem == nil
}

// laterApplied reports whether what the unit holds may be the work of a later commit.
func (c cluster) laterApplied() bool {
	unapplied := slices.ContainsFunc(c.declared.Changes, func(change evidence.Change) bool { return !change.InState })
	chartIsLater := c.release != nil && c.release.Render.Origin == evidence.FromGit && c.release.Render.Want == nil
	chartChanged := c.declared.Effect != nil && len(c.declared.Effect.Files) > 0
	return c.declared.Later != "" || c.branchMoved && !unapplied && (!chartChanged || chartIsLater)
}

func (c cluster) presence(ref evidence.Ref, wanted bool) Status {
	live, known := c.live(ref)
	if !known {
		return Unknown
	}
	exists, declared := live.Body != nil, c.unit.Newest().Objects.Body(ref)
	switch {
	case exists == wanted:
		return Live
	case wanted && nested.Value(declared, "spec", "ttlSecondsAfterFinished") != nil:
		return Applied // a Job that has deleted itself
	case exists == (declared != nil) && c.laterApplied():
		return Superseded
	}
	return NotLive
}

func (c cluster) fields(effect *evidence.Effect, ref evidence.Ref) []Part {
	live, known := c.live(ref)
	node := schema.Builtin(effect.After[ref].APIVersion, ref.Kind)
	if known && live.Schema != nil {
		node = live.Schema
	}
	form := func(objects evidence.Objects) map[string]any { return drift.Comparable(ref, objects.Body(ref)) }
	var twins []map[string]any
	for _, twin := range effect.Twins {
		if twin[ref] != nil {
			twins = append(twins, form(twin))
		}
	}
	step := drift.NewStep(form(effect.Before), form(effect.After), twins, node)
	// A difference says how the earlier side departs from the later, which is the reverse of what the commit did.
	did := map[drift.Kind]drift.Kind{drift.Added: drift.Removed, drift.Removed: drift.Added, drift.Changed: drift.Changed}
	statuses := slices.Repeat([]Status{Unknown}, len(step.Differences))
	if known {
		statuses = c.statuses(step, ref, live)
	}
	anySensitive := slices.ContainsFunc(c.declared.Changes, func(change evidence.Change) bool { return change.Sensitive })
	var secret []drift.Difference
	if effect.Concealed[ref] != nil {
		secret = drift.Objects(form(effect.After), form(effect.Concealed), node)
	}
	var parts []Part
	for i, d := range step.Differences {
		d.Kind = did[d.Kind]
		sensitive := anySensitive && effect.Concealed[ref] == nil || slices.ContainsFunc(secret, func(other drift.Difference) bool {
			return other.Overlaps(d.Path.List())
		})
		parts = append(parts, Part{Ref: ref, Difference: d, Sensitive: sensitive, Status: statuses[i]})
	}
	return parts
}

func (c cluster) statuses(step drift.Step, ref evidence.Ref, live *evidence.LiveObject) []Status {
	if live.Body == nil {
		return slices.Repeat([]Status{c.presence(ref, true)}, len(step.Differences))
	}
	var drifts []drift.Drift
	var statuses []Status
	positions := step.Locate(drift.Comparable(ref, live.Body))
	if slices.ContainsFunc(positions, func(p drift.Position) bool { return !p.After }) && c.unit.Newest().Objects[ref] != nil {
		drifts = drift.Live(c.unit, ref, c.partials)
	}
	inUnit := step.Locate(drift.Comparable(ref, c.unit.Newest().Objects.Body(ref)))
	for i, d := range step.Differences {
		at := slices.IndexFunc(drifts, func(other drift.Drift) bool { return other.Overlaps(d.Path) })
		status := NotLive
		switch {
		case positions[i].After:
			status = Live
		case at >= 0 && inUnit[i].After && (drifts[at].Cause == drift.Exempt || drifts[at].Rescaled() && live.Autoscaler.Value != nil):
			status = Superseded
		case at >= 0:
		case c.laterApplied():
			status = Superseded
		case !inUnit[i].Before && !slices.ContainsFunc(c.declared.Changes, func(c evidence.Change) bool { return !c.InState }):
			// Helm has neither of our renders, so it rendered with something that we lack.
			status = Unknown
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func (c cluster) inputStatus(change evidence.Change) Status {
	unknown := slices.ContainsFunc(c.declared.Unevaluated, func(each evidence.Unevaluated) bool { return each.Overlaps(change.Field) })
	differs := slices.ContainsFunc(c.declared.Mismatches, func(m evidence.Mismatch) bool { return m.Overlaps(change.Field) })
	switch {
	case !change.InState && differs:
		return NotLive
	case !change.InState && c.declared.Later != "":
		return Superseded
	case !change.InState && !unknown:
		return NotLive
	case change.InState && c.declared.Type != "":
	case !change.InState || c.release == nil:
		return Unknown
	case !c.release.Installed() || !c.release.Newest().Applied() || !intent.Matches(c.release, c.release.Newest()):
		return NotLive
	}
	return Applied
}
