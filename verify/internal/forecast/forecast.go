// Package forecast works out what an apply would do to each object and its pods. It compares what the apply would write
// with what is deployed and with the live objects. The preview is built from the result. Start with Of.
package forecast

import (
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Replaced is the kind of change for an object that is deleted and created again.
const Replaced drift.Kind = "replaced"

// Outcome is a forecast together with what it would do to each object. It may still hold secrets.
type Outcome struct {
	*evidence.Forecast
	Objects []Object
	// KeptKeys lists, for each Secret, the keys that leave its stringData and stay in its data.
	KeptKeys map[evidence.Ref][]string
	// Base is the outcome of Forecast.WithoutCommit, or nil.
	Base *Outcome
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
	o := &Outcome{Forecast: f, KeptKeys: map[evidence.Ref][]string{}}
	if f.WithoutCommit != nil {
		o.Base = Of(f.WithoutCommit, partials)
	}
	if f.After == nil || f.Refusal != nil {
		return o
	}
	for _, ref := range change.Refs(f.Deployed(), f.After) {
		object, changes := o.objectAt(ref, partials)
		if changes || o.deletesPodsOf(object) {
			o.markFromBase(&object)
			object.Pods = o.podsOf(object)
			o.Objects = append(o.Objects, object)
		}
	}
	return o
}

// change returns the comparison of an object before and after the apply.
func (o *Outcome) change(ref evidence.Ref) change.Object {
	return change.Of(o.Renders, ref, o.LiveObject(ref))
}

// objectAt works out what the apply does to one object, and reports whether that changes anything.
func (o *Outcome) objectAt(ref evidence.Ref, partials []evidence.PartialResource) (object Object, changes bool) {
	object = Object{Ref: ref, Kind: drift.Changed}
	deployed, before, after, live := o.Deployed()[ref], o.Before[ref], o.After[ref], o.LiveObject(ref)
	exists := live.Body != nil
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
		return object, exists && !o.Unit.Tool.Keeps(deployed.Body) && !o.Unit.Tool.Keeps(live.Body)
	case !exists, deployed == nil && !o.adopts(live):
		object.Kind = drift.Added
		return object, true
	case deployed == nil:
		// The resource adopts an existing object. Nothing says which of that object's values are secrets, so all are
		// hidden.
		object.Fields = hidden(slices.DeleteFunc(o.pending(ref, o.After), func(d drift.Difference) bool { return d.Kind == drift.Added }))
		object.Immutable = slices.DeleteFunc(slices.Clone(object.Fields), func(f Field) bool { return !immutable(ref, live, f) })
		// Helm adds its labels to an object that it adopts, so that object always changes.
		return object, len(object.Fields) > 0 || !o.Unit.WrittenDirectly()
	case o.Action == evidence.Replace && !o.Unit.Tool.Keeps(deployed.Body):
		object.Kind = Replaced
		return object, true
	}
	if !exists {
		return object, false
	}
	fields := o.withChangesOfAnyUpgrade(ref, o.planned(ref))
	fields = o.withoutKeptKeys(ref, fields)
	object.Fields = o.withResets(ref, fields, partials)
	object.Immutable = slices.DeleteFunc(slices.Clone(object.Fields), func(f Field) bool { return !immutable(ref, live, f) })
	if o.Recreates && len(object.Immutable) > 0 {
		object.Kind, object.Immutable = Replaced, nil
	}
	return object, len(object.Fields) > 0
}

// adopts reports whether the resource takes over an object that already exists, instead of trying to create it.
func (o *Outcome) adopts(live *evidence.LiveObject) bool {
	belongsToRelease := nested.Value(live.Body, "metadata", "annotations", "meta.helm.sh/release-name") != nil
	takenFromARelease := o.Unit.WrittenDirectly() && belongsToRelease
	return o.Adopts && !takenFromARelease
}

// pending returns how the live object differs from the object in a manifest.
func (o *Outcome) pending(ref evidence.Ref, manifest evidence.Objects) change.Pending {
	return o.change(ref).Pending(manifest, o.LiveObject(ref).Body)
}

// hidden returns the changes that undo some differences, with their values hidden.
func hidden(differences []drift.Difference) []Field {
	fields := make([]Field, len(differences))
	for i, d := range differences {
		fields[i] = Field{Difference: change.Undo(d), Hidden: true}
	}
	return fields
}

// planned returns the differences between the renders before and after the apply that the live object does not have yet.
func (o *Outcome) planned(ref evidence.Ref) []Field {
	object := o.change(ref)
	changes := object.Fields()
	if len(changes) == 0 {
		return nil
	}
	// Before may be the deployed object rendered again with placeholders. A field that differs between the two was made
	// from a secret.
	deployedSecrets := object.Between(o.Before, o.Deployed())
	pending := o.pending(ref, o.After)
	var fields []Field
	for _, f := range changes {
		if pending.Includes(f.Difference) {
			hidden := f.FromSecret || change.AnyOverlaps(deployedSecrets, f.Path)
			fields = append(fields, Field{Difference: f.Difference, Hidden: hidden, Unknown: f.FromUnknown || f.Random})
		}
	}
	return fields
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
	renders := o.Renders
	if renders.After == nil {
		renders.After = want // The repeat renders were made from the commit's inputs, so they must be compared with want.
	}
	object := change.Of(renders, ref, o.LiveObject(ref))
	random := object.Random()
	return slices.DeleteFunc(object.Between(want, got), func(d drift.Difference) bool {
		return d.OnlyDefaults() || drift.Volatile(d, random)
	})
}

// Changes reports whether the commit itself makes the apply do something to the resource, or may do so.
func (o *Outcome) Changes() bool {
	isFromCommit := func(object Object) bool { return !object.FromBase }
	return o.ChangedByCommit && (slices.ContainsFunc(o.Objects, isFromCommit) || len(o.Hooks)+len(o.NotPreviewed) > 0)
}
