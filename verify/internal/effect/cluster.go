package effect

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/impact"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
)

// cluster decides which parts of the change to one unit are live.
type cluster struct {
	configured *evidence.ConfiguredResource
	// unit is nil if the unit could not be read, or is not in state. release is also set if the unit is a Helm release.
	unit    *evidence.Unit
	release *evidence.Release
	// branchMoved means that the branch has commits after the one being verified.
	branchMoved bool
	partials    []evidence.PartialResource
}

// compare returns a part for each object or field that differs between the renders before and after the commit.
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

// live returns an object as the cluster has it, and whether that is known. rollcall reads only the objects of recent
// revisions, so any other object counts as absent.
func (c cluster) live(ref evidence.Ref) (object *evidence.LiveObject, known bool) {
	if c.unit == nil || len(c.unit.History) == 0 {
		return nil, false
	}
	object = c.unit.Live[ref]
	if object == nil {
		return &evidence.LiveObject{}, true
	}
	return object, object.Problem == nil
}

// laterApplied reports whether the deployed unit may come from a later commit than the one being verified.
func (c cluster) laterApplied() bool {
	unapplied := slices.ContainsFunc(c.configured.Changes, func(change evidence.Change) bool { return !change.InState })
	chartIsLater := c.release != nil && c.release.Render.Origin == evidence.FromGit && c.release.Render.After == nil
	chartChanged := c.configured.Effect != nil && len(c.configured.Effect.Files) > 0
	return c.configured.Later != "" || c.branchMoved && !unapplied && (!chartChanged || chartIsLater)
}

// presence returns the status of an object that the commit adds, if wanted is set, or otherwise removes.
func (c cluster) presence(ref evidence.Ref, wanted bool) Status {
	live, known := c.live(ref)
	if !known {
		return Unknown
	}
	exists, deployed := live.Body != nil, c.unit.Newest().Objects.Body(ref)
	switch {
	case exists == wanted:
		return Live
	case wanted && nested.Value(deployed, "spec", "ttlSecondsAfterFinished") != nil:
		return Applied // The object is a Job that deleted itself after it finished.
	case exists == (deployed != nil) && c.laterApplied():
		return Superseded
	}
	return NotLive
}

// fields returns a part for each field that the commit changes in one object. It leaves out fields that change in every
// render.
func (c cluster) fields(renders evidence.Renders, ref evidence.Ref) []Part {
	live, known := c.live(ref)
	object := change.Of(renders, ref, live)
	fields := slices.DeleteFunc(object.Fields(), func(f change.Field) bool { return f.Random })
	statuses := slices.Repeat([]Status{Unknown}, len(fields))
	if known {
		statuses = c.statuses(object, fields, ref, live)
	}
	// If a secret changed and there is no render with other secrets, any field may have been made from that secret.
	changesSecret := slices.ContainsFunc(c.configured.Changes, func(c evidence.Change) bool { return c.Sensitive })
	hidesAll := changesSecret && renders.OtherSecrets[ref] == nil
	// These renders hold the real secrets, and list items may have moved between them. One secret item therefore hides its
	// whole list.
	secret := change.ByPath(object.Against(renders.OtherSecrets))
	var parts []Part
	for i, field := range fields {
		sensitive := hidesAll || secret.Overlaps(field.Path.OutermostList())
		parts = append(parts, Part{
			Ref: ref, Difference: field.Difference, Sensitive: sensitive, Status: statuses[i],
			ReplacesPods: impact.ReplacesPods(ref, field.Difference, renders.After.Body(ref)),
		})
	}
	return parts
}

// statuses returns the status of each changed field of an object that was read, in the same order as fields.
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
	driftsByPath, laterApplied := drift.ByPath(drifts), c.laterApplied()
	allInState := !slices.ContainsFunc(c.configured.Changes, func(c evidence.Change) bool { return !c.InState })
	for i, d := range fields {
		drifted := driftsByPath.Overlapping(d.Path)
		// The unit deployed the new value, but a controller or an autoscaler has since changed it, as it is entitled to.
		changedByController := len(drifted) > 0 && inUnit[i].After &&
			(drifted[0].Cause == drift.Exempt || drifted[0].Rescaled() && live.Autoscaler.Value != nil)
		status := NotLive
		switch {
		case positions[i].After:
			status = Live
		case changedByController:
			status = Superseded
		case len(drifted) > 0:
			// The field has drifted, so the change is not live.
		case d.Kind == drift.Removed && d.Path.String() == "spec.replicas" && live.Autoscaler.Value != nil:
			// The number is now the autoscaler's, which may have had no reason to change it yet.
			status = Superseded
		case laterApplied:
			status = Superseded
		case !inUnit[i].Before && allInState:
			// Helm's manifest matches neither of rollcall's renders, so Helm had an input that rollcall lacks.
			status = Unknown
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// inputFacts holds what the statuses of a unit's changed arguments and values are worked out from.
type inputFacts struct {
	cluster
	unknown, differing evidence.FieldSet
	// helmHasState means that the release's newest revision was applied, and has the chart and values that state has.
	helmHasState bool
}

func (c cluster) inputFacts() *inputFacts {
	facts := &inputFacts{cluster: c}
	for _, each := range c.configured.Unevaluated {
		facts.unknown.Add(each.Field)
	}
	for _, m := range c.configured.Mismatches {
		facts.differing.Add(m.Field)
	}
	if r := c.release; r != nil && r.InState != nil && r.Installed() {
		facts.helmHasState = r.Newest().Applied() && releasediff.Matches(r, r.Newest())
	}
	return facts
}

// status returns the status of a changed argument or value, for a unit whose objects are not known. The best that
// such a change can be is Applied.
func (c *inputFacts) status(change evidence.Change) Status {
	unknown, differs := c.unknown.Overlaps(change.Field), c.differing.Overlaps(change.Field)
	switch {
	case !change.InState && differs:
		return NotLive
	case !change.InState && c.configured.Later != "":
		return Superseded
	case !change.InState && !unknown:
		return NotLive
	case change.InState && c.configured.Type != "":
	case !change.InState || c.release == nil:
		return Unknown
	case !c.helmHasState:
		return NotLive
	}
	return Applied
}
