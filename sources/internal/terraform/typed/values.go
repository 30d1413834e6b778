package typed

import (
	"maps"
	"reflect"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// isZero reports whether v is known to be null, false, 0, "" or an empty collection.
func isZero(v value.Value) bool {
	if v.IsSequence() || v.IsMapping() {
		return v.Len() == 0
	}
	text, known := v.Text()
	if v.Type() == cty.String {
		return known && text == ""
	}
	return v.IsNull() || text == "0" || text == "false"
}

// like gives made, a value that was derived from original, the provenance and location of original itself.
func like(original, made value.Value) value.Value {
	return made.With(original.Own()).At(original.Location())
}

func fieldsOf(object value.Value) map[string]value.Value {
	fields := make(map[string]value.Value, object.Len())
	for _, key := range object.Keys() {
		fields[key], _ = object.Field(key)
	}
	return fields
}

// withFields returns object with its fields replaced. If object may have further unknown keys, so may the result.
func withFields(object value.Value, fields map[string]value.Value) value.Value {
	switch {
	case object.ShapeKnown():
		return like(object, value.Object(fields))
	case len(fields) == 0 && object.Len() == 0:
		return object
	}
	return like(object, value.Open(object, fields))
}

// merge joins two objects, of which the first may be null. If both have a field, the second one wins.
func merge(first, second value.Value) value.Value {
	if first.IsNull() {
		return second
	}
	fields := fieldsOf(first)
	maps.Copy(fields, fieldsOf(second))
	if first.ShapeKnown() && !second.ShapeKnown() {
		first, second = second, first
	}
	return withFields(first, fields).With(second.Own().Influence())
}

// withField sets a field of an object whose keys are known. If v is null, it returns the object unchanged.
func withField(object value.Value, name string, v value.Value) value.Value {
	if !object.IsMapping() || v.IsNull() {
		return object
	}
	fields := fieldsOf(object)
	fields[name] = v
	return withFields(object, fields)
}

// dig returns a nested field. It is null if there is none, and unknown if it lies within an unknown.
func dig(v value.Value, names ...string) value.Value {
	for _, name := range names {
		if inner, found := v.Field(name); found || v.ShapeKnown() {
			v = inner
		}
	}
	return v
}

// same reports whether two values are known to be equal, and not null.
func same(a, b value.Value) bool {
	return a.Known() && b.Known() && !a.IsNull() && reflect.DeepEqual(a.Go(), b.Go())
}
