package forecast

import (
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/impact"
)

// changedFields returns the fields of a live object that an update changes. isSent is false if the tool sees no reason to
// send the update.
//
// The update's result decides which fields change, but the values that are shown come from the manifests and the drifts. The
// result has placeholders where the live object has secrets, and lacks whatever admission will add again.
func (o *Outcome) changedFields(ref evidence.Ref, update write) (fields []Field, isSent bool) {
	happens := o.pending(ref, evidence.Objects{ref: {Body: update.Stored}})
	fields = o.withChangesOfAnyUpgrade(ref, o.planned(ref, happens))
	var drifts []drift.Drift
	if o.Deployed()[ref] != nil && o.After[ref] != nil && o.Unit.Live[ref] != nil {
		drifts = drift.Live(o.Unit, ref, o.partials)
	}
	isReset := func(d drift.Drift) bool {
		return o.resets(ref, d, update) && happens.Includes(change.Undo(d.Difference))
	}
	isSent = o.sends(ref, fields) || slices.ContainsFunc(drifts, func(d drift.Drift) bool { return isReset(d) && o.planSees(ref, d) })
	positions := positionsByPath(fields)
	for _, d := range drifts {
		var edit *drift.Drift
		if d.Cause != drift.Exempt && d.Manager != "" {
			edit = &d
		}
		switch overlapping := positions.Overlapping(d.Path); {
		case len(overlapping) > 0:
			at := overlapping[0]
			fields[at].Overwrites = edit
			if !fields[at].Hidden && fields[at].Kind != drift.Added && d.Kind == drift.Changed && len(d.Path) == len(fields[at].Path) {
				fields[at].Got, fields[at].FromLive = d.Got, true
			}
		case isSent && isReset(d):
			positions.Add(d.Path, len(fields))
			fields = append(fields, Field{Difference: change.Undo(d.Difference), FromLive: true, Overwrites: edit})
		}
	}
	if isSent && update.isPatch {
		fields = o.withSideEffects(ref, fields, happens, drifts)
	}
	for i, f := range fields {
		if value := f.DefaultValue(); f.Kind == drift.Removed && value != nil {
			fields[i].Kind, fields[i].Want = drift.Changed, value
		}
	}
	return fields, isSent
}

// positionsByPath returns the position of each field in its slice.
func positionsByPath(fields []Field) *fieldpath.Lookup[int] {
	positions := &fieldpath.Lookup[int]{}
	for i, f := range fields {
		positions.Add(f.Path, i)
	}
	return positions
}

// planned returns the differences between the renders before and after the apply, as far as they happen to the live object.
func (o *Outcome) planned(ref evidence.Ref, happens change.Pending) []Field {
	object := o.change(ref)
	changes := object.Fields()
	if len(changes) == 0 {
		return nil
	}
	// Before may be the deployed object rendered again with placeholders. A field that differs between the two was made
	// from a secret.
	deployedSecrets := change.ByPath(object.Between(o.Before, o.Deployed()))
	var fields []Field
	for _, f := range changes {
		if happens.Includes(f.Difference) {
			hidden := f.FromSecret || deployedSecrets.Overlaps(f.Path)
			fields = append(fields, Field{Difference: f.Difference, Hidden: hidden, Unknown: f.FromUnknown || f.Random})
		}
	}
	return fields
}

// withSideEffects adds what a patch does to the items of a keyed list beyond what the two manifests show. If two items have the
// same key, the patch for one of them may change or remove the other.
func (o *Outcome) withSideEffects(ref evidence.Ref, fields []Field, happens change.Pending, drifts []drift.Drift) []Field {
	isItem := func(step fieldpath.Step) bool { return step.Kind == fieldpath.Item }
	listed, drifted := positionsByPath(fields), drift.ByPath(drifts)
	unexplained := slices.DeleteFunc(slices.Clone(happens.Differences), func(d drift.Difference) bool {
		return !slices.ContainsFunc(d.Path, isItem) || d.OnlyDefaults() || listed.Overlaps(d.Path) || drifted.Overlaps(d.Path)
	})
	if len(unexplained) == 0 {
		return fields
	}
	object := o.change(ref)
	deployedSecrets, undeclared := change.ByPath(object.Between(o.Before, o.Deployed())), o.pending(ref, o.After)
	placeholders := change.ByPath(object.Against(o.OtherSecrets, o.OtherUnknowns))
	for _, d := range unexplained {
		wasFilledIn := d.Kind == drift.Added && undeclared.Includes(change.Undo(d))
		if !wasFilledIn && !deployedSecrets.Overlaps(d.Path) {
			fields = append(fields, Field{Difference: change.Undo(d), FromLive: true, Hidden: placeholders.Overlaps(d.Path)})
		}
	}
	return fields
}

// hidden returns the changes that undo some differences, with their values hidden.
func hidden(differences []drift.Difference) []Field {
	fields := make([]Field, len(differences))
	for i, d := range differences {
		fields[i] = Field{Difference: change.Undo(d), Hidden: true}
	}
	return fields
}

// sends reports whether the tool updates an object even if nothing has drifted. planned is what the manifest's change does to
// the live object. Helm updates every object of a release, and a provider updates one whose state differs from its configuration.
func (o *Outcome) sends(ref evidence.Ref, planned []Field) bool {
	deployed := o.Deployed()[ref]
	stateIsLive := deployed != nil && deployed.Refreshed != nil
	return !o.Unit.WrittenDirectly() || len(planned) > 0 || !stateIsLive && !reflect.DeepEqual(o.Before.Body(ref), o.After.Body(ref))
}

// planSees reports whether Terraform's plan shows a drift, so that the drift alone makes the provider write the object.
func (o *Outcome) planSees(ref evidence.Ref, d drift.Drift) bool {
	switch {
	case d.Cause == drift.Exempt:
		return false
	case o.Deployed()[ref].Refreshed != nil:
		return true
	case o.isType("kubernetes_manifest"):
		return d.Path[0].Name != "metadata"
	}
	// State also stores an update that the API server refused, so the plan does not see that the object is outdated.
	return !d.Outdated && d.Kind != drift.Added
}

// resets reports whether a drift stays undone once an update has written over it. What admission or a controller filled in
// comes straight back, but by then the replicas or the pod template have changed.
func (o *Outcome) resets(ref evidence.Ref, d drift.Drift, update write) bool {
	switch {
	case !update.isPatch:
		return o.providerResets(ref, d)
	case d.Cause == drift.Exempt:
		return d.Rescaled() || d.Manager != "" && impact.InTemplate(d.Difference)
	}
	return d.Cause != drift.Dropped
}
