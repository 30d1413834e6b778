package effect

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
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
func (c cluster) compare(renders evidence.Renders) []Part {
	var parts []Part
	for _, ref := range change.Refs(renders.Before, renders.After) {
		before, after := renders.Before[ref], renders.After[ref]
		switch {
		case before == after:
		case before != nil && after != nil:
			parts = append(parts, c.fields(renders, ref)...)
		case change.RandomlyNamed(renders, ref):
		case before == nil:
			parts = append(parts, Part{Ref: ref, Difference: drift.Difference{Kind: drift.Added}, Status: c.presence(ref, true)})
		default:
			parts = append(parts, Part{Ref: ref, Difference: drift.Difference{Kind: drift.Removed}, Status: c.presence(ref, false)})
		}
	}
	return parts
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
	chartIsLater := c.release != nil && c.release.Render.Origin == evidence.FromGit && c.release.Render.After == nil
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

func (c cluster) fields(renders evidence.Renders, ref evidence.Ref) []Part {
	live, known := c.live(ref)
	object := change.Of(renders, ref, live)
	fields := slices.DeleteFunc(object.Fields(), func(f change.Field) bool { return f.Random })
	statuses := slices.Repeat([]Status{Unknown}, len(fields))
	if known {
		statuses = c.statuses(object, fields, ref, live)
	}
	// Without a render that has other secrets, nothing shows which fields a changed secret went into.
	hidesAll := renders.OtherSecrets[ref] == nil && slices.ContainsFunc(c.declared.Changes, func(c evidence.Change) bool { return c.Sensitive })
	// These renders hold the real secrets, and an item of a list may have moved. So one secret item hides its whole list.
	secret := object.Against(renders.OtherSecrets)
	var parts []Part
	for i, field := range fields {
		sensitive := hidesAll || change.AnyOverlaps(secret, field.Path.List())
		parts = append(parts, Part{Ref: ref, Difference: field.Difference, Sensitive: sensitive, Status: statuses[i]})
	}
	return parts
}

func (c cluster) statuses(object change.Object, fields []change.Field, ref evidence.Ref, live *evidence.LiveObject) []Status {
	if live.Body == nil {
		return slices.Repeat([]Status{c.presence(ref, true)}, len(fields))
	}
	var drifts []drift.Drift
	var statuses []Status
	positions := object.Locate(fields, live.Body)
	if slices.ContainsFunc(positions, func(p change.Position) bool { return !p.After }) && c.unit.Newest().Objects[ref] != nil {
		drifts = drift.Live(c.unit, ref, c.partials)
	}
	inUnit := object.Locate(fields, c.unit.Newest().Objects.Body(ref))
	for i, d := range fields {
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
	case !c.release.Installed() || !c.release.Newest().Applied() || !releasediff.Matches(c.release, c.release.Newest()):
		return NotLive
	}
	return Applied
}
