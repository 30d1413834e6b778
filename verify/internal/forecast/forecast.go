// Package forecast works out what an apply would do to each object and its pods. It computes the patch that Helm or the
// provider would send, and applies it to the live object in memory (patches.go). From the result it finds the fields that
// change (fields.go), and what goes wrong (faults.go). The preview is built from that. Start with Of.
package forecast

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Replaced is the kind of change for an object that is deleted and created again.
const Replaced drift.Kind = "replaced"

// Outcome is a forecast together with what it would do to each object. It may still hold secrets.
type Outcome struct {
	*evidence.Forecast
	Objects []Object
	// Faults has an entry for each object or hook whose write will fail, or will not have the result that the commit asks for.
	Faults []Faults
	// Orphans lists the objects that the commit removes and Helm will not delete, because only a failed upgrade had them.
	Orphans []evidence.Ref
	// Base is the outcome of Forecast.WithoutCommit, or nil.
	Base *Outcome

	partials []evidence.PartialResource
}

// Object is what happens to one object.
type Object struct {
	Ref    evidence.Ref
	Kind   drift.Kind
	Fields []Field
	// Immutable lists the changed fields that the API server would refuse to update.
	Immutable []Field
	Pods      Pods
	// FromBase means that an apply would make this change even without the commit.
	FromBase bool

	// result is an updated object as the API server would store it.
	result map[string]any
}

// Field is a change to one field. Got is its value before the apply, Want is its value after, and Kind says what the apply
// does.
type Field struct {
	drift.Difference
	// Hidden means that the old or new value may be made from a secret. Unknown means that the new value is known only
	// after the apply.
	Hidden, Unknown bool
	// FromLive means that Got is the cluster's value, and not a manifest's.
	FromLive bool
	// Overwrites is another manager's edit that the change undoes, or nil.
	Overwrites *drift.Drift
	// FromBase means that an apply would make this change even without the commit.
	FromBase bool
}

// Of returns the outcome of a forecast.
func Of(f *evidence.Forecast, partials []evidence.PartialResource) *Outcome {
	o := &Outcome{Forecast: f, partials: partials}
	if f.WithoutCommit != nil {
		o.Base = Of(f.WithoutCommit, partials)
	}
	if f.After == nil || f.Refusal != nil {
		return o
	}
	known := evidence.Objects{}
	maps.Copy(known, f.Deployed())
	if f.Action == evidence.Update {
		maps.Copy(known, f.LastApplied())
	}
	for _, ref := range change.Refs(known, f.After) {
		object, changes := o.objectAt(ref)
		if changes || o.deletesPodsOf(object) {
			o.markFromBase(&object)
			object.Pods = o.podsOf(object)
			o.Objects = append(o.Objects, object)
		}
	}
	for _, ref := range f.HookRenders.After.Refs() {
		o.reviewHook(ref)
	}
	return o
}

// change returns the comparison of an object before and after the apply.
func (o *Outcome) change(ref evidence.Ref) change.Object {
	return change.Of(o.Renders, ref, o.LiveObject(ref))
}

// objectAt works out what the apply does to one object, and reports whether that changes anything.
func (o *Outcome) objectAt(ref evidence.Ref) (object Object, changes bool) {
	object = Object{Ref: ref, Kind: drift.Changed}
	deployed, before, after, live := o.Deployed()[ref], o.Before[ref], o.After[ref], o.LiveObject(ref)
	exists, managed := live.Body != nil, cmp.Or(deployed, o.LastApplied()[ref])
	switch {
	case deployed != nil && before == nil && after == nil && !o.removedByAnyUpgrade(ref):
		// The object is deployed but is in neither of rollcall's renders, so a subchart or a post-renderer made it.
		return object, false
	case deployed == nil && before != nil && o.UpgradeWithoutChanges[ref] == nil:
		// rollcall renders the object from the deployed inputs, but it is not deployed. A post-renderer may remove it, or
		// its name may be made from a secret.
		return object, false
	case after != nil && after.Partial || deployed != nil && deployed.Partial:
		// A partial resource, such as kubernetes_labels, changes fields of an object and never creates or deletes it.
	case after == nil:
		object.Kind = drift.Removed
		isDue := exists && !o.Unit.Tool.Keeps(managed.Body) && !o.Unit.Tool.Keeps(live.Body)
		if isDue && o.Action == evidence.Update && o.LastApplied()[ref] == nil {
			o.Orphans = append(o.Orphans, ref)
			return object, false
		}
		return object, isDue
	case !exists, managed == nil && !o.adopts(live):
		object.Kind = drift.Added
		o.reviewCreation(ref)
		return object, true
	case managed == nil:
		// The resource adopts an existing object. Nothing says which of that object's values are secrets, so all are
		// hidden.
		object.Fields = hidden(slices.DeleteFunc(o.pending(ref, o.After).Differences, func(d drift.Difference) bool { return d.Kind == drift.Added }))
		object.Immutable = slices.DeleteFunc(slices.Clone(object.Fields), func(f Field) bool { return !o.immutable(ref, f) })
		o.addFaults(ref, o.update(ref))
		// Helm adds its labels to an object that lacks them.
		return object, len(object.Fields) > 0 || !o.Unit.WrittenDirectly() && live.Release() != o.Unit.ID
	case o.Action == evidence.Replace && !o.Unit.Tool.Keeps(managed.Body):
		object.Kind = Replaced
		o.reviewCreation(ref)
		return object, true
	}
	if !exists || o.isUnchangedDefinition(ref) {
		return object, false
	}
	update := o.update(ref)
	fields, isSent := o.changedFields(ref, update)
	object.Fields, object.result = fields, update.Stored
	object.Immutable = slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return !o.immutable(ref, f) })
	switch {
	case o.Recreates && len(object.Immutable) > 0:
		object.Kind, object.Immutable = Replaced, nil
		o.reviewCreation(ref)
	case isSent:
		o.addFaults(ref, update)
	}
	return object, len(object.Fields) > 0
}

// isUnchangedDefinition reports whether an object is a CRD that Helm has nothing to write to. Its patch would be empty, and is
// not worth computing: a chart's CRDs are often many times the size of all its other objects.
func (o *Outcome) isUnchangedDefinition(ref evidence.Ref) bool {
	after := o.After[ref]
	isSame := after == o.Before[ref] && after == o.Deployed()[ref] && after == o.LastApplied()[ref] &&
		(o.UpgradeWithoutChanges == nil || after == o.UpgradeWithoutChanges[ref])
	return ref.Is("apiextensions.k8s.io", "CustomResourceDefinition") && isSame && !o.Unit.WrittenDirectly() && !o.ReplacesObjects &&
		o.Unit.Live[ref] != nil && len(drift.Live(o.Unit, ref, o.partials)) == 0
}

// adopts reports whether the resource takes over an object that already exists, instead of trying to create it. Helm always
// does so with an object that the release once had.
func (o *Outcome) adopts(live *evidence.LiveObject) bool {
	if o.Unit.WrittenDirectly() {
		return o.Adopts && live.Release() == ""
	}
	return o.Adopts || live.Release() == o.Unit.ID
}

// pending returns how the live object differs from the object in a manifest.
func (o *Outcome) pending(ref evidence.Ref, manifest evidence.Objects) change.Pending {
	return o.change(ref).Pending(manifest, o.LiveObject(ref).Body)
}

// markFromBase sets FromBase on the object and on each of its fields that an apply of the base would change in the same
// way.
func (o *Outcome) markFromBase(object *Object) {
	var inBase *Object
	if o.Base != nil {
		at := slices.IndexFunc(o.Base.Objects, func(other Object) bool { return other.Ref == object.Ref })
		if at >= 0 {
			inBase = &o.Base.Objects[at]
		}
	}
	object.FromBase = !o.ChangedByCommit || inBase != nil && inBase.Kind == object.Kind
	if o.ChangedByCommit && object.FromBase && object.Kind == drift.Added {
		object.FromBase = len(o.Differences(object.Ref, o.After, o.Base.After)) == 0
	}
	for i := range object.Fields {
		field := &object.Fields[i]
		field.FromBase = !o.ChangedByCommit || inBase != nil && slices.ContainsFunc(inBase.Fields, func(other Field) bool {
			sameValue := field.Unknown && other.Unknown || reflect.DeepEqual(field.Want, other.Want)
			return sameValue && field.Path.String() == other.Path.String()
		})
		object.FromBase = object.FromBase && field.FromBase
	}
}

// Differences compares an object in two renders. It leaves out values that change in every render, and the API server's
// defaults.
func (o *Outcome) Differences(ref evidence.Ref, want, got evidence.Objects) []drift.Difference {
	object := o.changeTo(ref, want)
	random := object.Random()
	return slices.DeleteFunc(object.Between(want, got), func(d drift.Difference) bool {
		return d.OnlyDefaults() || drift.Volatile(d, random)
	})
}

// Placeholders returns the fields in which the renders that Differences compares have a placeholder for a secret.
func (o *Outcome) Placeholders(ref evidence.Ref, want evidence.Objects) []drift.Difference {
	return o.changeTo(ref, want).Against(o.OtherSecrets)
}

func (o *Outcome) changeTo(ref evidence.Ref, want evidence.Objects) change.Object {
	renders := o.Renders
	if renders.After == nil {
		renders.After = want // The repeat renders were made from the commit's inputs, so they must be compared with want.
	}
	return change.Of(renders, ref, o.LiveObject(ref))
}

// Changes reports whether the commit itself makes the apply do something to the resource, or may do so.
func (o *Outcome) Changes() bool {
	isFromCommit := func(object Object) bool { return !object.FromBase }
	return o.ChangedByCommit && (slices.ContainsFunc(o.Objects, isFromCommit) || len(o.Hooks)+len(o.NotPreviewed)+len(o.Caveats) > 0)
}
