// Package forecast works out what an apply would do to each object, from what it would write and what
// the cluster has.
package forecast

import (
	"maps"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/schema"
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
	if f.Without != nil {
		o.Base = Of(f.Without, partials)
	}
	if f.After == nil || f.Refusal != nil {
		return o
	}
	all := evidence.Objects{}
	maps.Copy(all, f.Before())
	maps.Copy(all, f.After)
	for _, ref := range all.Refs() {
		if object, changes := o.objectAt(ref, partials); changes || o.deletesPodsOf(object) {
			o.markMerged(&object)
			object.Pods = o.podsOf(object)
			o.Objects = append(o.Objects, object)
		}
	}
	return o
}

// baseline returns an object that is deployed, in the form to compare After with. It is nil if there is none.
func (o *Outcome) baseline(ref evidence.Ref) *evidence.Object {
	if o.Baseline != nil && o.Before()[ref] != nil {
		return o.Baseline[ref]
	}
	return o.Before()[ref]
}

func (o *Outcome) objectAt(ref evidence.Ref, partials []evidence.PartialResource) (object Object, changes bool) {
	object = Object{Ref: ref, Kind: drift.Changed}
	deployed, before, after, live := o.Before()[ref], o.baseline(ref), o.After[ref], o.LiveObject(ref)
	exists := live.Body != nil
	switch {
	case deployed != nil && before == nil && after == nil && !o.leavesByItself(ref):
		// No render of ours makes it: it is a subchart's, or a post-renderer's.
		return object, false
	case deployed == nil && o.Baseline[ref] != nil && o.Repeated[ref] == nil:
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
		object.Fields = hidden(slices.DeleteFunc(o.pending(ref, after), func(d drift.Difference) bool { return d.Kind == drift.Added }))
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
	object.Fields = o.withResets(ref, o.withoutKeptKeys(ref, o.withRepeated(ref, o.planned(ref, before, after))), partials)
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

// pending returns how the cluster's object departs from a version of it.
func (o *Outcome) pending(ref evidence.Ref, object *evidence.Object) []drift.Difference {
	live := o.LiveObject(ref)
	return drift.Objects(form(ref, object), drift.Comparable(ref, live.Body), live.Schema)
}

func hidden(differences []drift.Difference) []Field {
	fields := make([]Field, len(differences))
	for i, d := range differences {
		fields[i] = Field{Difference: d, Hidden: true}
		fields[i].Kind = whatHappens[d.Kind]
	}
	return fields
}

func form(ref evidence.Ref, object *evidence.Object) map[string]any {
	if object == nil {
		return drift.Comparable(ref, map[string]any{})
	}
	return drift.Comparable(ref, object.Body)
}

// whatHappens turns how the earlier side departs from the later into what the apply does.
var whatHappens = map[drift.Kind]drift.Kind{drift.Added: drift.Removed, drift.Removed: drift.Added, drift.Changed: drift.Changed}

// planned returns the differences between two versions of an object that the cluster does not have yet.
func (o *Outcome) planned(ref evidence.Ref, before, after *evidence.Object) []Field {
	if before == after {
		return nil
	}
	wanted, node := form(ref, after), o.LiveObject(ref).Schema
	against := func(other evidence.Objects) []drift.Difference {
		if other[ref] == nil {
			return nil
		}
		return drift.Objects(wanted, form(ref, other[ref]), node)
	}
	secret, unknown, random := against(o.OtherSecrets), against(o.OtherUnknowns), o.randomIn(ref, wanted, node)
	if o.Baseline != nil {
		secret = append(secret, drift.Objects(form(ref, before), form(ref, o.Before()[ref]), node)...)
	}
	pending := o.pending(ref, after)
	var fields []Field
	for _, d := range drift.Objects(wanted, form(ref, before), node) {
		if !d.StillTo(pending) {
			continue
		}
		field := Field{Difference: d, Hidden: overlapsAny(d, secret), Unknown: overlapsAny(d, unknown) || drift.Volatile(d, random)}
		field.Kind = whatHappens[d.Kind]
		fields = append(fields, field)
	}
	return fields
}

// randomIn returns the differences between an object and its twins.
func (o *Outcome) randomIn(ref evidence.Ref, object map[string]any, node *schema.Node) []drift.Difference {
	var random []drift.Difference
	for _, twin := range o.Twins {
		if twin[ref] != nil {
			random = append(random, drift.Objects(object, form(ref, twin[ref]), node)...)
		}
	}
	return random
}

func overlapsAny(d drift.Difference, others []drift.Difference) bool {
	return slices.ContainsFunc(others, func(other drift.Difference) bool { return d.Overlaps(other.Path) })
}

// markMerged finds what the base would do by itself.
func (o *Outcome) markMerged(object *Object) {
	var inBase *Object
	if o.Base != nil {
		if at := slices.IndexFunc(o.Base.Objects, func(other Object) bool { return other.Ref == object.Ref }); at >= 0 {
			inBase = &o.Base.Objects[at]
		}
	}
	object.Merged = !o.Own || inBase != nil && inBase.Kind == object.Kind
	if o.Own && object.Merged && object.Kind == drift.Added {
		object.Merged = len(o.Differences(object.Ref, o.After, o.Base.After)) == 0
	}
	for i := range object.Fields {
		field := &object.Fields[i]
		field.Merged = !o.Own || inBase != nil && slices.ContainsFunc(inBase.Fields, func(other Field) bool {
			sameValue := field.Unknown && other.Unknown || reflect.DeepEqual(field.Want, other.Want)
			return sameValue && field.Path.String() == other.Path.String()
		})
		object.Merged = object.Merged && field.Merged
	}
}

// Differences compares an object in two renders, leaving out what varies by itself and what is a default.
func (o *Outcome) Differences(ref evidence.Ref, want, got evidence.Objects) []drift.Difference {
	if want[ref] == got[ref] {
		return nil
	}
	node := o.LiveObject(ref).Schema
	random := o.randomIn(ref, form(ref, want[ref]), node)
	if o.After != nil {
		random = o.randomIn(ref, form(ref, o.After[ref]), node)
	}
	return slices.DeleteFunc(drift.Objects(form(ref, want[ref]), form(ref, got[ref]), node), func(d drift.Difference) bool {
		return d.OnlyDefaults() || drift.Volatile(d, random)
	})
}

// Changes reports whether the commit itself makes the apply do anything to the resource, or may.
func (o *Outcome) Changes() bool {
	isOwn := func(object Object) bool { return !object.Merged }
	return o.Own && (slices.ContainsFunc(o.Objects, isOwn) || len(o.Hooks)+len(o.NotPreviewed) > 0)
}
