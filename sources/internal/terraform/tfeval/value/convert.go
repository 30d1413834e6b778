package value

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// maxExponent bounds a number's binary exponent. Printing 1e999999999 would take hours.
const maxExponent = 4096

// FromCty wraps a wholly known value.
func FromCty(raw cty.Value) Value { return Value{}.Retype(raw) }

// Retype wraps raw, which is the result of converting v to another type. cty does the conversion and knows nothing of
// provenance or holes, so Retype copies those from the matching parts of v.
func (v Value) Retype(raw cty.Value) Value {
	t := raw.Type()
	switch {
	case !raw.IsKnown() && v.partial && !v.ShapeKnown() && (t.Equals(v.Type()) || t == cty.DynamicPseudoType):
		return v
	case !raw.IsKnown() && v.unknown != nil && v.fields == nil:
		return v.Typed(t)
	case !raw.IsKnown(), t.IsSetType() && !raw.IsWhollyKnown():
		// Two unknown members of a set may turn out to be equal, so even the set's length is unknown.
		return Derive("conversion", v).Typed(t)
	case raw.IsNull():
		return Value{raw: raw, size: 1, at: v.at}.With(v.all)
	case t == cty.String && v.Type() == cty.String:
		return v
	case t == cty.String:
		return String(raw.AsString()).With(v.all).At(v.at)
	case t == cty.Number && tooLarge(raw):
		return NewUnknown(Reason{Cause: Limit, Name: "a number is out of range", At: v.at}, v).Typed(t)
	case t.IsPrimitiveType():
		return Value{raw: raw, size: 1, at: v.at, uncertainty: v.uncertainty}.With(v.all)
	}
	return v.retypeCollection(raw)
}

func tooLarge(number cty.Value) bool {
	float := number.AsBigFloat()
	exponent := float.MantExp(nil)
	return float.IsInf() || exponent > maxExponent || exponent < -maxExponent
}

func (v Value) retypeCollection(raw cty.Value) Value {
	t := raw.Type()
	out := Value{raw: raw, size: 1, at: v.at, uncertainty: v.uncertainty}.With(v.own)
	keyed := t.IsMapType() || t.IsObjectType()
	if keyed {
		out.fields = make(map[string]Value, raw.LengthInt())
	}
	// Converting to a set reorders the elements, so they cannot be matched with v's items by position.
	aligned := !t.IsSetType() && len(v.items) == raw.LengthInt()
	if !keyed && !aligned {
		out = out.With(v.all)
	}
	for key, element := range raw.Elements() {
		var child Value
		switch {
		case keyed:
			child = v.fields[key.AsString()].Retype(element)
			out.fields[key.AsString()] = child
		case aligned:
			child = v.items[len(out.items)].Retype(element)
			out.items = append(out.items, child)
		default:
			child = FromCty(element)
			out.items = append(out.items, child)
		}
		// A number that is out of range makes the whole collection unknown.
		if element.IsKnown() && !child.ShapeKnown() && child.Type() == cty.Number {
			return child
		}
		out.addChild(child)
	}
	return out
}

// Convert converts v to a type constraint. It reports false if Terraform would reject the conversion.
func (v Value) Convert(t cty.Type) (Value, bool) {
	if t == cty.DynamicPseudoType || v.uncertainty == 0 && v.Type().Equals(t) {
		return v, true
	}
	if t.IsObjectType() && v.fields != nil && !v.ShapeKnown() {
		v = v.withAttributesOf(t)
	}
	raw, err := convert.Convert(v.Cty(), t)
	if err != nil {
		return v, false
	}
	out := v.Retype(raw)
	switch {
	case !t.HasDynamicTypes():
		return out.withCertainType(), true
	case v.partial && v.Type().HasDynamicTypes():
		out.uncertainty |= MaybeString
	}
	return out, true
}

// withAttributesOf turns an open object into an ordinary object that has exactly the attributes of the type t. An
// attribute that cannot be read from v is unknown.
func (v Value) withAttributesOf(t cty.Type) Value {
	fields := map[string]Value{}
	for name := range t.AttributeTypes() {
		field, ok := v.Field(name)
		if !ok {
			field = Derive("index", v, String(name))
		}
		fields[name] = field
	}
	return Object(fields)
}

// withCertainType clears the type uncertainty of v and of its elements. It modifies the elements in place, so v must be
// a new value that Retype has just returned.
func (v Value) withCertainType() Value {
	v.uncertainty = 0
	for i, item := range v.items {
		v.items[i] = item.withCertainType()
	}
	if v.ShapeKnown() {
		for key, field := range v.fields {
			v.fields[key] = field.withCertainType()
		}
	}
	return v
}

// AnyTypeUncertainty returns the type uncertainty of v together with that of everything in it.
func (v Value) AnyTypeUncertainty() TypeUncertainty {
	uncertainty := v.uncertainty
	for _, item := range v.items {
		uncertainty |= item.AnyTypeUncertainty()
	}
	for _, field := range v.fields {
		uncertainty |= field.AnyTypeUncertainty()
	}
	return uncertainty
}

// FromJSON wraps data that encoding/json decoded with UseNumber. It marks the parts at the given paths as sensitive.
func FromJSON(data any, sensitive [][]string) Value {
	var v Value
	switch data := data.(type) {
	case string:
		v = String(data)
	case bool:
		v = Bool(data)
	case json.Number:
		number, err := cty.ParseNumberVal(data.String())
		if err != nil {
			return NewUnknown(Reason{Cause: Limit, Name: "a number is out of range"})
		}
		v = FromCty(number)
	case []any:
		items := make([]Value, len(data))
		for i, item := range data {
			items[i] = FromJSON(item, pathsBelow(sensitive, strconv.Itoa(i)))
		}
		v = Tuple(items)
	case map[string]any:
		fields := make(map[string]Value, len(data))
		for key, field := range data {
			fields[key] = FromJSON(field, pathsBelow(sensitive, key))
		}
		v = Object(fields)
	default:
		v = Null()
	}
	if slices.ContainsFunc(sensitive, v.endsPath) {
		return v.With(Sensitive)
	}
	return v
}

// endsPath reports whether a sensitive path ends at v. A path that cannot be followed any further, such as a path into a
// set, also ends at v, so that the whole of v is marked.
func (v Value) endsPath(path []string) bool {
	if len(path) == 0 || v.fields == nil && !v.IsSequence() {
		return true
	}
	_, err := strconv.Atoi(path[0])
	return v.IsSequence() && err != nil
}

// pathsBelow returns the paths that start with step, with that first step removed.
func pathsBelow(paths [][]string, step string) [][]string {
	var rest [][]string
	for _, path := range paths {
		if len(path) > 0 && path[0] == step {
			rest = append(rest, path[1:])
		}
	}
	return rest
}

// Go returns v as Go maps, slices, strings, bools and json.Numbers. An unknown part becomes nil.
func (v Value) Go() any {
	switch {
	case !v.ShapeKnown() || v.IsNull():
		return nil
	case v.IsMapping():
		fields := make(map[string]any, len(v.fields))
		for key, field := range v.fields {
			fields[key] = field.Go()
		}
		return fields
	case v.IsSequence():
		items := make([]any, len(v.items))
		for i, item := range v.items {
			items[i] = item.Go()
		}
		return items
	case v.Type() == cty.Bool:
		return v.raw.True()
	}
	text, _ := v.Text()
	if v.Type() == cty.Number {
		return json.Number(text)
	}
	return text
}
