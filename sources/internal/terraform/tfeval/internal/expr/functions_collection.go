package expr

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// whenKnown returns a function whose result is unknown unless all its arguments are wholly known.
func whenKnown(result cty.Type, impl func(args []cty.Value) (cty.Value, error), types ...cty.Type) function.Function {
	parameters := make([]function.Parameter, len(types))
	for i, t := range types {
		parameters[i].Type = t
	}
	return function.New(&function.Spec{
		Params: parameters,
		Type:   function.StaticReturnType(result),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !cty.TupleVal(args).IsWhollyKnown() {
				return cty.UnknownVal(result), nil
			}
			if slices.ContainsFunc(args, cty.Value.IsNull) {
				return cty.NilVal, errArgument
			}
			return impl(args)
		},
	})
}

func isSequence(v cty.Value) bool {
	return v.Type().IsListType() || v.Type().IsTupleType() || v.Type().IsSetType()
}

// lengthFunc returns the length of a string. specialFunction handles collections of known length before this is reached.
var lengthFunc = whenKnown(cty.Number, func(args []cty.Value) (cty.Value, error) {
	return stdlib.Strlen(args[0])
}, cty.DynamicPseudoType)

var sumFunc = whenKnown(cty.Number, func(args []cty.Value) (cty.Value, error) {
	if !isSequence(args[0]) || args[0].LengthInt() == 0 {
		return cty.NilVal, errArgument
	}
	total := cty.Zero
	for _, item := range args[0].AsValueSlice() {
		number, err := convert.Convert(item, cty.Number)
		if err != nil || number.IsNull() {
			return cty.NilVal, errArgument
		}
		total = total.Add(number)
	}
	return total, nil
}, cty.DynamicPseudoType)

// quantifier returns anytrue if deciding is true, and alltrue if it is false. The function's result is deciding if any
// element equals deciding, and the opposite otherwise.
func quantifier(deciding bool) function.Function {
	return whenKnown(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		found := slices.ContainsFunc(args[0].AsValueSlice(), func(item cty.Value) bool {
			return (!item.IsNull() && item.True()) == deciding
		})
		return cty.BoolVal(found == deciding), nil
	}, cty.List(cty.Bool))
}

func equalTo(a cty.Value) func(cty.Value) bool {
	return func(b cty.Value) bool { return a.Equals(b).True() }
}

var indexFunc = whenKnown(cty.Number, func(args []cty.Value) (cty.Value, error) {
	if isSequence(args[0]) && !args[0].Type().IsSetType() {
		if i := slices.IndexFunc(args[0].AsValueSlice(), equalTo(args[1])); i >= 0 {
			return cty.NumberIntVal(int64(i)), nil
		}
	}
	return cty.NilVal, errArgument
}, cty.DynamicPseudoType, cty.DynamicPseudoType)

var oneFunc = whenKnown(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
	list := args[0]
	switch {
	case !isSequence(list) || list.LengthInt() > 1:
		return cty.NilVal, errArgument
	case list.LengthInt() == 1:
		return list.AsValueSlice()[0], nil
	case list.Type().IsTupleType():
		return cty.NullVal(cty.DynamicPseudoType), nil
	default:
		return cty.NullVal(list.Type().ElementType()), nil
	}
}, cty.DynamicPseudoType)

var anyList = cty.List(cty.DynamicPseudoType)

var matchKeysFunc = whenKnown(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
	t, _ := convert.UnifyUnsafe([]cty.Type{args[1].Type(), args[2].Type()})
	if t == cty.NilType || args[0].LengthInt() != args[1].LengthInt() {
		return cty.NilVal, errArgument
	}
	keys, keysErr := convert.Convert(args[1], t)
	search, searchErr := convert.Convert(args[2], t)
	if keysErr != nil || searchErr != nil {
		return cty.NilVal, errArgument
	}
	values, wanted := args[0].AsValueSlice(), search.AsValueSlice()
	var matched []cty.Value
	for i, key := range keys.AsValueSlice() {
		if slices.ContainsFunc(wanted, equalTo(key)) {
			matched = append(matched, values[i])
		}
	}
	if len(matched) == 0 {
		return cty.ListValEmpty(args[0].Type().ElementType()), nil
	}
	return cty.ListVal(matched), nil
}, anyList, anyList, anyList)

var stringLists = cty.Map(cty.List(cty.String))

var transposeFunc = whenKnown(stringLists, func(args []cty.Value) (cty.Value, error) {
	groups := map[string][]cty.Value{}
	for key, list := range args[0].Elements() {
		if list.IsNull() || slices.ContainsFunc(list.AsValueSlice(), cty.Value.IsNull) {
			return cty.NilVal, errArgument
		}
		for _, item := range list.AsValueSlice() {
			groups[item.AsString()] = append(groups[item.AsString()], key)
		}
	}
	lists := map[string]cty.Value{}
	for key, group := range groups {
		lists[key] = cty.ListVal(group)
	}
	return convert.Convert(cty.ObjectVal(lists), stringLists)
}, stringLists)
