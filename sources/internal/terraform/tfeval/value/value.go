// Package value represents a Terraform value that may be partly unknown, and records where each part of it came from.
// The evaluator in tfeval computes with these values.
//
// Start with Value. Three ideas go with it:
//   - An Unknown (unknown.go) says why a value could not be evaluated. Its fingerprint shows whether the code behind
//     the value differs between two commits.
//   - A string is a list of Spans (text.go). An unknown part of a string is a Hole, and the text around it stays
//     known.
//   - A Provenance (provenance.go) says what a value depends on, and whether it is sensitive.
package value

import (
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// Value is a Terraform value that may be partly or wholly unknown. It is immutable, and its zero value is null.
type Value struct {
	// raw is the value in Terraform's type system, without any cty marks. A string with holes and an object with unknown
	// keys are both wholly unknown here.
	raw cty.Value
	// own is the provenance that applies to the whole value and to everything in it. all also includes the provenance
	// that applies only to some part.
	own, all Provenance
	// unknown is set if the value itself is unknown. It is nil for a collection or a string that only has unknown parts.
	unknown *Unknown
	// spans holds the parts of a string that was built with Concat.
	spans []Span
	// findSpans computes the spans of a known string on demand. See LazyString.
	findSpans func() []Span
	items     []Value
	fields    map[string]Value
	at        Location
	size      int

	// partial means that some part of the value is unknown. For failed, see Failed.
	partial, failed bool
	uncertainty     TypeUncertainty
}

// TypeUncertainty is a set of flags that say how a value's type may differ from the type that Terraform would give it.
// The type matters to operations such as ==, for_each and yamlencode.
type TypeUncertainty uint8

// The ways in which a type may be uncertain. A flag on a collection applies to everything in the collection.
const (
	// MaybeOtherCollection means that a tuple may really be a list or a set, and an object may really be a map. State is
	// JSON, which does not tell these apart.
	MaybeOtherCollection TypeUncertainty = 1 << iota
	// MaybeString means that Terraform may have converted a number or bool to a string. For example, `true ? 1 : var.x`
	// is "1" if the unknown var.x turns out to be a string.
	MaybeString
)

// String returns a known string.
func String(text string) Value { return Value{raw: cty.StringVal(text), size: 1 + len(text)} }

// Bool returns a known bool.
func Bool(b bool) Value { return Value{raw: cty.BoolVal(b), size: 1} }

// Int returns a known number.
func Int(n int) Value { return Value{raw: cty.NumberIntVal(int64(n)), size: 1} }

// Null returns a null of no particular type.
func Null() Value { return Value{raw: cty.NullVal(cty.DynamicPseudoType), size: 1} }

// Tuple returns a sequence. It keeps the slice, so the caller must not modify items afterwards.
func Tuple(items []Value) Value {
	v := Value{items: items, size: 1}
	raws := make([]cty.Value, len(items))
	for i, item := range items {
		raws[i] = item.Cty()
		v.addChild(item)
	}
	v.raw = cty.TupleVal(raws)
	return v
}

// Object returns an object. It keeps the map, so the caller must not modify fields afterwards.
func Object(fields map[string]Value) Value {
	if fields == nil {
		fields = map[string]Value{}
	}
	v := Value{fields: fields, size: 1}
	raws := make(map[string]cty.Value, len(fields))
	for key, field := range fields {
		raws[key] = field.Cty()
		v.addChild(field)
		v.size += len(key)
	}
	v.raw = cty.ObjectVal(raws)
	return v
}

// Open returns an open object: the given fields can be read, but the object may have other fields too. rest is an
// unknown value that says why the other fields are not known.
func Open(rest Value, fields map[string]Value) Value {
	v := Value{raw: cty.DynamicVal, unknown: rest.Unknown(), fields: fields, at: rest.at, size: 1, partial: true}
	for _, field := range fields {
		v.addChild(field)
	}
	v.all = v.all.Union(rest.all)
	return v
}

// nodeSize is what each element adds to Size, in addition to the length of its text.
const nodeSize = 16

// addChild updates a collection's provenance, size and partial flag for one of its elements.
func (v *Value) addChild(child Value) {
	v.all = v.all.Union(child.all)
	v.partial = v.partial || child.partial
	v.size += nodeSize + child.size
}

// Cty returns v as a cty value, without provenance. A string with holes becomes an unknown string.
func (v Value) Cty() cty.Value {
	if v.raw.Type() == cty.NilType {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return v.raw
}

// Type returns v's type.
func (v Value) Type() cty.Type { return v.Cty().Type() }

// Known reports whether every part of v is known.
func (v Value) Known() bool { return !v.partial }

// ShapeKnown reports whether v is a known primitive, or a collection whose keys or length are known.
func (v Value) ShapeKnown() bool { return v.raw.IsKnown() }

// IsNull reports whether v is known to be null.
func (v Value) IsNull() bool { return v.raw.IsNull() }

// NotNull reports whether v is known not to be null.
func (v Value) NotNull() bool {
	if v.ShapeKnown() {
		return !v.IsNull()
	}
	return v.fields != nil || v.raw.Range().DefinitelyNotNull()
}

// IsSequence reports whether v is a list, set or tuple of known length.
func (v Value) IsSequence() bool {
	t := v.Type()
	return v.ShapeKnown() && !v.IsNull() && (t.IsTupleType() || t.IsListType() || t.IsSetType())
}

// IsMapping reports whether v is a map or object with known keys.
func (v Value) IsMapping() bool { return v.ShapeKnown() && v.fields != nil }

// Len returns the number of items or readable fields.
func (v Value) Len() int { return len(v.items) + len(v.fields) }

// Size estimates the bytes that v would take if nothing in it were shared.
func (v Value) Size() int { return v.size }

// Items returns a sequence's elements.
func (v Value) Items() []Value {
	items := make([]Value, len(v.items))
	for i := range items {
		items[i] = v.Item(i)
	}
	return items
}

// Item returns one element of a sequence.
func (v Value) Item(i int) Value { return v.passDown(v.items[i]) }

// Keys returns the names of the readable fields, sorted.
func (v Value) Keys() []string { return slices.Sorted(maps.Keys(v.fields)) }

// Field returns one field, and reports whether it was found. An absent field is returned as null. Unless IsMapping is
// true, a field that was not found may still exist in the real value.
func (v Value) Field(key string) (Value, bool) {
	field, ok := v.fields[key]
	return v.passDown(field), ok
}

// passDown returns an element of v with what it inherits from v: type uncertainty, provenance and location.
func (v Value) passDown(c Value) Value {
	c.uncertainty |= v.uncertainty
	return c.With(v.own).At(v.at)
}

// Text converts a known string, number or bool to a string, as Terraform does. It reports false for any other value.
func (v Value) Text() (string, bool) {
	switch {
	case v.partial || v.IsNull():
		return "", false
	case v.Type() == cty.String:
		return v.raw.AsString(), true
	case v.Type() == cty.Bool:
		return strconv.FormatBool(v.raw.True()), true
	case v.Type() == cty.Number:
		number := v.raw.AsBigFloat()
		// Formatting a 512-bit float is slow.
		if n, accuracy := number.Int64(); accuracy == 0 && n != 0 {
			return strconv.FormatInt(n, 10), true
		}
		return number.Text('f', -1), true
	}
	return "", false
}

// Provenance returns everything that any part of v depends on.
func (v Value) Provenance() Provenance { return v.all }

// Own returns what v depends on as a whole, such as the condition that chose it or whatever decided its set of keys.
// Unlike Provenance, it leaves out what only individual elements depend on.
func (v Value) Own() Provenance { return v.own }

// Location returns where v was written, if it was written in one place.
func (v Value) Location() Location { return v.at }

// TypeUncertainty returns how v's type may differ from the type that Terraform would give it.
func (v Value) TypeUncertainty() TypeUncertainty { return v.uncertainty }

// With returns v with p added to its provenance.
func (v Value) With(p Provenance) Value {
	v.own, v.all = v.own.Union(p), v.all.Union(p)
	return v
}

// At returns v with the given location, unless v already has a location.
func (v Value) At(at Location) Value {
	if v.at.File == "" {
		v.at = at
	}
	return v
}

// WithUncertainType returns v with more flags added to its TypeUncertainty.
func (v Value) WithUncertainType(uncertainty TypeUncertainty) Value {
	v.uncertainty |= uncertainty
	return v
}

// Typed returns v with the type t if v is wholly unknown. It returns any other value unchanged.
func (v Value) Typed(t cty.Type) Value {
	if v.unknown != nil && v.fields == nil {
		v.raw = cty.UnknownVal(t.WithoutOptionalAttributesDeep())
	}
	return v
}

// Nonsensitive implements Terraform's nonsensitive function. It removes the sensitive mark from v as a whole, but the
// elements of a collection keep their own marks.
func (v Value) Nonsensitive() Value {
	if v.Type() == cty.String && !v.IsNull() && v.unknown == nil {
		spans := v.Spans()
		for i := range spans {
			spans[i].Provenance = spans[i].Provenance.nonsensitive()
		}
		return Concat(spans).With(v.own.nonsensitive()).At(v.at)
	}
	v.own = v.own.nonsensitive()
	v.all = v.all.nonsensitive()
	for _, child := range slices.Concat(v.items, slices.Collect(maps.Values(v.fields))) {
		v.all = v.all.Union(child.all)
	}
	return v
}
