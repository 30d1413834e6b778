package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// rearrangeElements evaluates a function that only moves elements around, such as merge or concat, a second time on
// value.Values, so that each element keeps its own provenance and holes. raw is the result that cty computed, and it
// decides the types. rearrangeElements reports false for any other function, or if it cannot tell where the elements go.
func (c invocation) rearrangeElements(raw cty.Value) (value.Value, bool) {
	var decidedBy value.Provenance
	var uncertainty value.TypeUncertainty
	for _, arg := range c.args {
		decidedBy = decidedBy.Union(arg.Own())
		uncertainty |= arg.TypeUncertainty()
	}
	if c.name == "merge" {
		return c.merge(raw).With(decidedBy).WithUncertainType(uncertainty & value.MaybeOtherCollection), true
	}
	if len(c.args) == 0 || slices.ContainsFunc(c.args, func(arg value.Value) bool { return !arg.ShapeKnown() }) {
		return c.tostringOfString()
	}
	v, ok := c.moveElements()
	switch {
	case !ok:
		return v, false
	case raw.IsKnown():
		v = v.Retype(raw)
	default:
		uncertainty |= value.MaybeOtherCollection
	}
	if strings.HasPrefix(c.name, "to") && !v.Known() && c.args[0].Type().HasDynamicTypes() {
		c.possibleFailures++
		uncertainty |= value.MaybeString
	}
	return v.With(decidedBy).WithUncertainType(uncertainty), true
}

// tostringOfString handles tostring of a value that is already a string, so that the string keeps its holes.
func (c invocation) tostringOfString() (value.Value, bool) {
	if c.name == "tostring" && c.args[0].Type() == cty.String {
		return c.args[0], true
	}
	return value.Value{}, false
}

// moveElements computes the function's result from arguments whose keys or lengths are known. It reports false if it
// cannot.
func (c invocation) moveElements() (value.Value, bool) {
	first := c.args[0]
	var items []value.Value
	switch c.name {
	case "tolist", "tomap", "tostring":
		return first, true
	case "element":
		i, ok := integer(c.args[1])
		if !ok || first.Len() == 0 {
			return first, false
		}
		return first.Item((i%first.Len() + first.Len()) % first.Len()), true
	case "one":
		if first.Len() != 1 {
			return first, false
		}
		return first.Item(0), true
	case "coalescelist":
		i := slices.IndexFunc(c.args, func(arg value.Value) bool { return arg.Len() > 0 })
		return c.args[max(i, 0)], i >= 0
	case "zipmap":
		return zip(first, c.args[1])
	case "compact":
		return compact(first)
	case "flatten":
		return flatten(first)
	case "distinct":
		return first, first.Len() == 1 || allDifferent(first)
	case "concat":
		for _, arg := range c.args {
			items = append(items, arg.Items()...)
		}
	case "keys", "values":
		for _, element := range Elements(first) {
			if c.name == "keys" {
				element.Value = element.Key
			}
			items = append(items, element.Value)
		}
	case "reverse":
		items = first.Items()
		slices.Reverse(items)
	case "slice":
		from, _ := integer(c.args[1])
		to, _ := integer(c.args[2])
		if from < 0 || to < from || to > first.Len() {
			return first, false
		}
		items = first.Items()[from:to]
	default:
		return first, false
	}
	return value.Tuple(items), true
}

func integer(v value.Value) (int, bool) {
	text, _ := v.Text()
	n, err := strconv.Atoi(text)
	return n, err == nil
}

func (c invocation) merge(raw cty.Value) value.Value {
	fields := map[string]value.Value{}
	open := false
	for _, arg := range c.args {
		// An unknown map may replace any field before it.
		if !arg.ShapeKnown() {
			open = true
			clear(fields)
		}
		for _, key := range arg.Keys() {
			fields[key], _ = arg.Field(key)
		}
	}
	switch {
	case open:
		return value.Open(c.unknown(), fields)
	case !raw.IsKnown():
		return value.Object(fields).WithUncertainType(value.MaybeOtherCollection)
	case raw.Type().IsObjectType() && !raw.IsNull():
		return value.Object(fields)
	}
	return value.Object(fields).Retype(raw)
}

// zip evaluates zipmap. It reports false unless all the keys are known and there is one value for each.
func zip(keys, values value.Value) (value.Value, bool) {
	if !keys.Known() || keys.Len() != values.Len() {
		return keys, false
	}
	fields := map[string]value.Value{}
	for i, key := range keys.Items() {
		name, _ := key.Text()
		fields[name] = values.Item(i)
	}
	return value.Object(fields).With(keys.Provenance()), true
}

// checkBlank reports whether v is null or the empty string. decided is false if the answer depends on an unknown part of
// v.
func checkBlank(v value.Value) (isBlank, decided bool) {
	if v.Known() {
		text, ok := v.Text()
		return v.IsNull() || ok && text == "", true
	}
	if v.ShapeKnown() {
		return false, true
	}
	return false, v.Type() == cty.String && !value.Matches(value.Literals(v.Spans()), "")
}

func compact(list value.Value) (value.Value, bool) {
	var kept []value.Value
	var dropped value.Provenance
	for _, item := range list.Items() {
		isBlank, decided := checkBlank(item)
		switch {
		case !decided:
			return list, false
		case isBlank:
			dropped = dropped.Union(item.Provenance().Influence())
		default:
			kept = append(kept, item)
		}
	}
	return value.Tuple(kept).With(dropped), true
}

func flatten(list value.Value) (value.Value, bool) {
	var items []value.Value
	decidedBy := list.Own()
	for _, item := range list.Items() {
		switch {
		case item.IsSequence():
			inner, ok := flatten(item)
			if !ok {
				return list, false
			}
			items = append(items, inner.Items()...)
			decidedBy = decidedBy.Union(inner.Own().Influence())
		case !item.ShapeKnown() && !item.Type().IsPrimitiveType():
			return list, false
		default:
			items = append(items, item)
		}
	}
	return value.Tuple(items).With(decidedBy), true
}

// allDifferent reports whether the items of a list are certain to differ from each other.
func allDifferent(list value.Value) bool {
	items := list.Items()
	for i, a := range items {
		for _, b := range items[:i] {
			if equal, decided := equals(a, b); equal || !decided {
				return false
			}
		}
	}
	return true
}

func (c invocation) lookup() value.Value {
	if len(c.args) != 2 && len(c.args) != 3 {
		return c.fail()
	}
	mapping, key := c.args[0], convertOperand(c.args[1], cty.String, c.at)
	var fallback value.Value
	if len(c.args) == 3 {
		fallback = c.args[2]
	}
	// The default must fit a map's elements, even when it is not needed.
	if t := mapping.Type(); t.IsMapType() {
		if !fallback.Known() {
			c.possibleFailures++
		}
		var ok bool
		fallback, ok = fallback.Convert(t.ElementType())
		if !ok {
			return c.fail()
		}
	}
	name, named := key.Text()
	if field, ok := mapping.Field(name); ok && named {
		return field.With(key.Provenance())
	}
	switch {
	case key.Failed():
		return c.fail()
	case !named || !mapping.ShapeKnown():
		return c.unknown()
	case !mapping.IsMapping() || len(c.args) == 2:
		return c.fail()
	}
	// If the object is really a map, Terraform converts the default to the type of the map's elements.
	if mapping.TypeUncertainty() != 0 {
		fallback = fallback.WithUncertainType(value.MaybeOtherCollection | value.MaybeString)
	}
	return fallback.With(mapping.Own()).With(key.Provenance())
}

func (c invocation) coalesce() value.Value {
	var types []cty.Type
	var uncertainty value.TypeUncertainty
	for _, arg := range c.args {
		uncertainty |= arg.TypeUncertainty()
		if !arg.Known() && arg.Type().HasDynamicTypes() {
			uncertainty |= value.MaybeOtherCollection | value.MaybeString
			c.possibleFailures++
			continue
		}
		types = append(types, arg.Type())
	}
	if len(types) == 0 || !c.SpendOn(c.args...) {
		return c.unknown()
	}
	t, _ := convert.UnifyUnsafe(types)
	if t == cty.NilType {
		return c.fail()
	}
	var skipped value.Provenance
	for _, arg := range c.args {
		isBlank, decided := checkBlank(arg)
		if !decided {
			return c.unknown()
		}
		// Terraform skips an empty string only when the result's type is string.
		if arg.IsNull() || isBlank && t == cty.String {
			skipped = skipped.Union(arg.Provenance())
			continue
		}
		if len(types) < len(c.args) {
			return arg.With(skipped).WithUncertainType(uncertainty)
		}
		converted, ok := arg.Convert(t)
		if !ok {
			return c.unknown()
		}
		return converted.With(skipped).WithUncertainType(uncertainty)
	}
	return c.fail()
}
