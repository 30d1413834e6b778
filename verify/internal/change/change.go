// Package change compares an object before an apply, after it, and as the cluster has it. The manifest check, the
// report of what a commit changed and the preview all use this one comparison.
package change

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Refs returns every object that is in either of two manifests, in a fixed order.
func Refs(before, after evidence.Objects) []evidence.Ref {
	all := evidence.Objects{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	return all.Refs()
}

// RandomlyNamed reports whether an object that exists on only one side of the apply comes from a template that generates a
// new name in every render, such as a Job with a random suffix.
func RandomlyNamed(renders evidence.Renders, ref evidence.Ref) bool {
	object := cmp.Or(renders.After[ref], renders.Before[ref])
	for other, made := range renders.After {
		isRenamed := slices.ContainsFunc(renders.Repeats, func(repeat evidence.Objects) bool { return repeat[other] == nil })
		if isRenamed && other.Kind == ref.Kind && strings.EqualFold(made.Template, object.Template) {
			return true
		}
	}
	return false
}

// Object compares the versions of one object before and after an apply.
type Object struct {
	// ComparesAPIVersion makes a change of apiVersion count as a difference. By default it does not count, because the API
	// server serves the same object at several versions.
	ComparesAPIVersion bool

	ref     evidence.Ref
	renders evidence.Renders
	schema  *schema.Node
}

// Of returns the comparison for one object of some renders. live supplies the cluster's schema for its kind, and may be
// nil.
func Of(renders evidence.Renders, ref evidence.Ref, live *evidence.LiveObject) Object {
	o := Object{ref: ref, renders: renders}
	object := cmp.Or(renders.After[ref], renders.Before[ref])
	switch {
	case live != nil && live.Schema != nil:
		o.schema = live.Schema
	case object != nil:
		o.schema = schema.Builtin(object.APIVersion, ref.Kind)
	}
	return o
}

// Field is a field that the apply changes. Got is its value before the apply, and Want its value after.
// Kind says what the apply does to it.
type Field struct {
	drift.Difference
	// Random means that the new value is different in every render.
	Random bool
	// FromSecret means that the new value is made from a secret. FromUnknown means that it is made from a value which is
	// known only after the apply.
	FromSecret, FromUnknown bool
}

// Fields returns the fields of the object that the apply changes.
func (o Object) Fields() []Field {
	if o.renders.Before[o.ref] == o.renders.After[o.ref] {
		return nil
	}
	random, secret, unknown := o.Random(), ByPath(o.Against(o.renders.OtherSecrets)), ByPath(o.Against(o.renders.OtherUnknowns))
	var fields []Field
	for _, d := range o.Between(o.renders.After, o.renders.Before) {
		fields = append(fields, Field{
			Difference:  Undo(d),
			Random:      drift.Volatile(d, random),
			FromSecret:  secret.Overlaps(d.Path),
			FromUnknown: unknown.Overlaps(d.Path),
		})
	}
	return fields
}

// Undo turns a difference from a manifest into the change that writing the manifest makes. For example, a field that was
// added to the object becomes a field that is removed.
func Undo(d drift.Difference) drift.Difference {
	d.Kind = d.Kind.Reversed()
	return d
}

// Between returns how the object in got differs from the object in want. If either side lacks the object, that side counts
// as an empty object.
func (o Object) Between(want, got evidence.Objects) []drift.Difference {
	if want[o.ref] == got[o.ref] {
		return nil
	}
	return drift.Objects(o.comparable(want), o.comparable(got), o.schema)
}

// Against returns how the object in each of the other renders differs from the object after the apply. It skips a render
// that lacks the object.
func (o Object) Against(others ...evidence.Objects) []drift.Difference {
	var found []drift.Difference
	for _, other := range others {
		if other[o.ref] != nil {
			found = append(found, o.Between(o.renders.After, other)...)
		}
	}
	return found
}

// Random returns the differences between repeated renders of the same inputs, such as generated passwords and timestamps.
func (o Object) Random() []drift.Difference { return o.Against(o.renders.Repeats...) }

// Keyed rewrites a path in a body of the object so that it gives list items by key, as the paths of differences do.
func (o Object) Keyed(path fieldpath.Path, body map[string]any) fieldpath.Path {
	return drift.Keyed(path, body, o.schema)
}

func (o Object) comparable(objects evidence.Objects) map[string]any {
	object := objects[o.ref]
	if object == nil {
		return drift.Comparable(o.ref, map[string]any{})
	}
	body := drift.Comparable(o.ref, object.Body)
	if o.ComparesAPIVersion {
		body["apiVersion"] = object.APIVersion
	}
	return body
}

// ByPath returns differences in a form that finds those which are at a path, contain it or lie within it.
func ByPath(differences []drift.Difference) *fieldpath.Lookup[drift.Difference] {
	return fieldpath.LookupOf(differences, func(d drift.Difference) fieldpath.Path { return d.Path })
}
