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

// Retype returns raw, which is v after a conversion, with the provenance and holes of v's parts.
func (v Value) Retype(raw cty.Value) Value {
	t := raw.Type()
	switch {
	case !raw.IsKnown() && v.partial && !v.ShapeKnown() && (t.Equals(v.Type()) || t == cty.DynamicPseudoType):
		return v
	case !raw.IsKnown() && v.unknown != nil && v.fields == nil:
		return v.Typed(t)
	case !raw.IsKnown(), t.IsSetType() && !raw.IsWhollyKnown():
		// Unknown members of a set may be equal, so even its length is unknown.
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
		return Value{raw: raw, size: 1, at: v.at, doubt: v.doubt}.With(v.all)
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
	out := Value{raw: raw, size: 1, at: v.at, doubt: v.doubt}.With(v.own)
	keyed := t.IsMapType() || t.IsObjectType()
	if keyed {
		out.fields = make(map[string]Value, raw.LengthInt())
	}
	// Converting to a set reorders the elements, so they can no longer be told apart.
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
		if element.IsKnown() && !child.ShapeKnown() && child.Type() == cty.Number {
			return child
		}
		out.include(child)
	}
	return out
}

// Convert converts v to a type constraint. It reports false if Terraform would refuse.
func (v Value) Convert(t cty.Type) (Value, bool) {
	if t == cty.DynamicPseudoType || v.doubt == 0 && v.Type().Equals(t) {
		return v, true
	}
	if t.IsObjectType() && v.fields != nil && !v.ShapeKnown() {
		v = v.closed(t)
	}
	raw, err := convert.Convert(v.Cty(), t)
	if err != nil {
		return v, false
	}
	out := v.Retype(raw)
	switch {
	case !t.HasDynamicTypes():
		return out.withoutDoubt(), true
	case v.partial && v.Type().HasDynamicTypes():
		out.doubt |= MaybeString
	}
	return out, true
}

// closed returns the attributes of an open object that a type keeps.
func (v Value) closed(t cty.Type) Value {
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

// withoutDoubt clears doubts in place, so v must come straight from Retype.
func (v Value) withoutDoubt() Value {
	v.doubt = 0
	for i, item := range v.items {
		v.items[i] = item.withoutDoubt()
	}
	if v.ShapeKnown() {
		for key, field := range v.fields {
			v.fields[key] = field.withoutDoubt()
		}
	}
	return v
}

// AnyDoubt returns the doubts about the type of any part of v.
func (v Value) AnyDoubt() TypeDoubt {
	doubt := v.doubt
	for _, item := range v.items {
		doubt |= item.AnyDoubt()
	}
	for _, field := range v.fields {
		doubt |= field.AnyDoubt()
	}
	return doubt
}

// FromJSON wraps what encoding/json decoded with UseNumber. sensitive holds the paths to mark.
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
			items[i] = FromJSON(item, below(sensitive, strconv.Itoa(i)))
		}
		v = Tuple(items)
	case map[string]any:
		fields := make(map[string]Value, len(data))
		for key, field := range data {
			fields[key] = FromJSON(field, below(sensitive, key))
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

// endsPath reports whether a path ends at v. One that cannot be followed, as into a set, ends too.
func (v Value) endsPath(path []string) bool {
	if len(path) == 0 || v.fields == nil && !v.IsSequence() {
		return true
	}
	_, err := strconv.Atoi(path[0])
	return v.IsSequence() && err != nil
}

func below(paths [][]string, step string) [][]string {
	var rest [][]string
	for _, path := range paths {
		if len(path) > 0 && path[0] == step {
			rest = append(rest, path[1:])
		}
	}
	return rest
}

// Go returns v as maps, slices, strings, bools and json.Numbers. What is unknown is nil.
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
