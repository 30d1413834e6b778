// Package forecast works out what an apply would do to each object, from what it would write and what
// the cluster has.
package forecast

import (
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Replaced is the kind of change of an object that is deleted and made anew.
const Replaced drift.Kind = "replaced"

// Outcome is a forecast with its effects. It may still hold secrets.
type Outcome struct {
	*evidence.Forecast
	Objects []Object
	// KeptKeys lists, for each Secret, the keys that leave its stringData and stay in its data.
	KeptKeys map[evidence.Ref][]string
	// Base is the outcome of the forecast's Without, or nil.
	Base *Outcome
}

// Object is what happens to one object.
type Object struct {
	Ref    evidence.Ref
	Kind   drift.Kind
	Fields []Field
	// Immutable lists those of its changed fields that the API server does not let change.
	Immutable []Field
	Pods      Pods
	// Merged means that an apply would do this without the commit too.
	Merged bool
}

// Field is a change to one field. Want is its value after the apply, Got that before, and Kind what happens.
type Field struct {
	drift.Difference
	// Hidden means that a secret goes into a value, and Unknown that the new one is known only after the apply.
	Hidden, Unknown bool
	// FromLive means that Got is the cluster's value, and not a manifest's.
	FromLive bool
	// Overwrites is another manager's edit that the change undoes, or nil.
	Overwrites *drift.Drift
	Merged     bool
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
		if object, changes := o.objectAt(ref, partials); changes || o.deletesPodsOf(object) {
			o.markMerged(&object)
			object.Pods = o.podsOf(object)
			o.Objects = append(o.Objects, object)
		}
	}
	return o
}

// change returns an object across the apply.
func (o *Outcome) change(ref evidence.Ref) change.Object {
	return change.Of(o.Renders, ref, o.LiveObject(ref))
}

func (o *Outcome) objectAt(ref evidence.Ref, partials []evidence.PartialResource) (object Object, changes bool) {
	object = Object{Ref: ref, Kind: drift.Changed}
	deployed, before, after, live := o.Deployed()[ref], o.Before[ref], o.After[ref], o.LiveObject(ref)
	exists := live.Body != nil
	switch {
	case deployed != nil && before == nil && after == nil && !o.leavesByItself(ref):
		// No render of ours makes it: it is a subchart's, or a post-renderer's.
		return object, false
	case deployed == nil && before != nil && o.UpgradeWithoutChanges[ref] == nil:
		// Likewise the other way round, or its name has a secret in it.
		return object, false
	case after != nil && after.Partial || deployed != nil && deployed.Partial:
		// Such a resource only ever changes an object.
	case after == nil:
		object.Kind = drift.Removed
		return object, exists && !o.Unit.Tool.Keeps(deployed.Body) && !o.Unit.Tool.Keeps(live.Body)
	case !exists, deployed == nil && !o.adopts(live):
		object.Kind = drift.Added
		return object, true
	case deployed == nil:
		// Nothing says which values of somebody else's object are secrets.
		object.Fields = hidden(slices.DeleteFunc(o.pending(ref, o.After), func(d drift.Difference) bool { return d.Kind == drift.Added }))
		object.Immutable = slices.DeleteFunc(slices.Clone(object.Fields), func(f Field) bool { return !immutable(ref, live, f) })
		// Helm labels what it takes over.
		return object, len(object.Fields) > 0 || !o.Unit.Direct()
	case o.Action == evidence.Replace && !o.Unit.Tool.Keeps(deployed.Body):
		object.Kind = Replaced
		return object, true
	}
	if !exists {
		return object, false
	}
	object.Fields = o.withResets(ref, o.withoutKeptKeys(ref, o.withRepeated(ref, o.planned(ref))), partials)
	object.Immutable = slices.DeleteFunc(slices.Clone(object.Fields), func(f Field) bool { return !immutable(ref, live, f) })
	if o.Recreates && len(object.Immutable) > 0 {
		object.Kind, object.Immutable = Replaced, nil
	}
	return object, len(object.Fields) > 0
}

// adopts reports whether an object that is new to the resource is taken over as it exists.
func (o *Outcome) adopts(live *evidence.LiveObject) bool {
	isReleases := nested.Value(live.Body, "metadata", "annotations", "meta.helm.sh/release-name") != nil
	takenFromARelease := o.Unit.Direct() && isReleases
	return o.Adopts && !takenFromARelease
}

// pending returns how the cluster's object departs from the one in a manifest.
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

// planned returns the changes between the two sides of the apply that the cluster does not have yet.
func (o *Outcome) planned(ref evidence.Ref) []Field {
	object := o.change(ref)
	changes := object.Fields()
	if len(changes) == 0 {
		return nil
	}
	// Where the deployed object was rendered again with placeholders, what that changed was made from a secret.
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

// markMerged finds what the base would do by itself.
func (o *Outcome) markMerged(object *Object) {
	var inBase *Object
	if o.Base != nil {
		if at := slices.IndexFunc(o.Base.Objects, func(other Object) bool { return other.Ref == object.Ref }); at >= 0 {
			inBase = &o.Base.Objects[at]
		}
	}
	object.Merged = !o.ChangedByCommit || inBase != nil && inBase.Kind == object.Kind
	if o.ChangedByCommit && object.Merged && object.Kind == drift.Added {
		object.Merged = len(o.Differences(object.Ref, o.After, o.Base.After)) == 0
	}
	for i := range object.Fields {
		field := &object.Fields[i]
		field.Merged = !o.ChangedByCommit || inBase != nil && slices.ContainsFunc(inBase.Fields, func(other Field) bool {
			sameValue := field.Unknown && other.Unknown || reflect.DeepEqual(field.Want, other.Want)
			return sameValue && field.Path.String() == other.Path.String()
		})
		object.Merged = object.Merged && field.Merged
	}
}

// Differences compares an object in two renders, leaving out what varies by itself and what is a default.
func (o *Outcome) Differences(ref evidence.Ref, want, got evidence.Objects) []drift.Difference {
	renders := o.Renders
	if renders.After == nil {
		renders.After = want // the repeats are of what the commit asks for
	}
	object := change.Of(renders, ref, o.LiveObject(ref))
	random := object.Random()
	return slices.DeleteFunc(object.Between(want, got), func(d drift.Difference) bool { return d.OnlyDefaults() || drift.Volatile(d, random) })
}

// Changes reports whether the commit itself makes the apply do anything to the resource, or may.
func (o *Outcome) Changes() bool {
	isOwn := func(object Object) bool { return !object.Merged }
	return o.ChangedByCommit && (slices.ContainsFunc(o.Objects, isOwn) || len(o.Hooks)+len(o.NotPreviewed) > 0)
}
