// Package value is a Terraform value that may be partly unknown, and that knows where each of its
// parts came from.
package value

import (
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// Value is immutable. Its zero value is null.
type Value struct {
	// raw has no marks. A string with holes, and an object with unknown keys, are unknown in it.
	raw cty.Value
	// own holds for the value and everything in it; all adds what holds only for some part.
	own, all Provenance
	unknown  *Unknown
	spans    []Span
	// split finds a known string's spans on demand.
	split  func() []Span
	items  []Value
	fields map[string]Value
	at     Location
	size   int

	partial, failed bool
	doubt           TypeDoubt
}

// TypeDoubt says how a value's type may differ from the one that Terraform would give it.
type TypeDoubt uint8

// The doubts about a type. They hold for everything in the value.
const (
	// CollectionKind means that a tuple may be a list or a set, and an object a map. State does not say.
	CollectionKind TypeDoubt = 1 << iota
	// MaybeString means that a number or bool may have been converted to match an unknown string.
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

// Tuple returns a sequence. It keeps items.
func Tuple(items []Value) Value {
	v := Value{items: items, size: 1}
	raws := make([]cty.Value, len(items))
	for i, item := range items {
		raws[i] = item.Cty()
		v.include(item)
	}
	v.raw = cty.TupleVal(raws)
	return v
}

// Object returns an object. It keeps fields.
func Object(fields map[string]Value) Value {
	if fields == nil {
		fields = map[string]Value{}
	}
	v := Value{fields: fields, size: 1}
	raws := make(map[string]cty.Value, len(fields))
	for key, field := range fields {
		raws[key] = field.Cty()
		v.include(field)
		v.size += len(key)
	}
	v.raw = cty.ObjectVal(raws)
	return v
}

// Open returns the unknown value rest, of which only some fields can be read.
func Open(rest Value, fields map[string]Value) Value {
	v := Value{raw: cty.DynamicVal, unknown: rest.Unknown(), fields: fields, at: rest.at, size: 1, partial: true}
	for _, field := range fields {
		v.include(field)
	}
	v.all = v.all.Union(rest.all)
	return v
}

// nodeSize is what an element adds to Size, beside its text.
const nodeSize = 16

func (v *Value) include(child Value) {
	v.all = v.all.Union(child.all)
	v.partial = v.partial || child.partial
	v.size += nodeSize + child.size
}

// Cty returns v without provenance. A string with holes is an unknown string there.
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
func (v Value) Item(i int) Value { return v.child(v.items[i]) }

// Keys returns the names of the readable fields, sorted.
func (v Value) Keys() []string { return slices.Sorted(maps.Keys(v.fields)) }

// Field returns one field. An absent one is null, which is not conclusive unless IsMapping.
func (v Value) Field(key string) (Value, bool) {
	field, ok := v.fields[key]
	return v.child(field), ok
}

func (v Value) child(c Value) Value {
	c.doubt |= v.doubt
	return c.With(v.own).At(v.at)
}

// Text returns a known string, number or bool as Terraform converts it to a string.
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

// Provenance returns what any part of v depends on.
func (v Value) Provenance() Provenance { return v.all }

// Own returns what v as a whole depends on, such as the condition that chose it or its set of keys.
func (v Value) Own() Provenance { return v.own }

// Location returns where v was written, if it was written in one place.
func (v Value) Location() Location { return v.at }

// TypeDoubt returns how v's type may be wrong.
func (v Value) TypeDoubt() TypeDoubt { return v.doubt }

// With returns v, depending on p as well.
func (v Value) With(p Provenance) Value {
	v.own, v.all = v.own.Union(p), v.all.Union(p)
	return v
}

// At gives v a location, unless it has one.
func (v Value) At(at Location) Value {
	if v.at.File == "" {
		v.at = at
	}
	return v
}

// Doubting returns v with a doubt about its type.
func (v Value) Doubting(doubt TypeDoubt) Value {
	v.doubt |= doubt
	return v
}

// Typed gives an unknown value a type.
func (v Value) Typed(t cty.Type) Value {
	if v.unknown != nil && v.fields == nil {
		v.raw = cty.UnknownVal(t.WithoutOptionalAttributesDeep())
	}
	return v
}

// Nonsensitive returns v without the sensitivity of the whole. A collection's elements keep their own.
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
