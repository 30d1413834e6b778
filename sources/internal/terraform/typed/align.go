package typed

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Align takes the results of FromConfiguration and FromState, and removes the differences between them that are only in
// how a value is written, such as 1Gi and 1073741824. It also adds the provider's defaults to configured, for the
// fields that inState has.
func (t Type) Align(configured, inState value.Value) (value.Value, value.Value) {
	return align(t.root(), configured, inState)
}

// align aligns one field. A null value stands for an absent field, both in the arguments and in the results.
func align(f field, configured, inState value.Value) (value.Value, value.Value) {
	switch {
	case isBlock(f.goType):
		return alignObjects(f, configured, inState)
	case isList(f.goType):
		return alignLists(f, configured, inState)
	case f.goType.Kind() == reflect.Map && f.goType.Elem() == quantityType:
		return alignQuantities(configured, inState), inState
	case f.goType == quantityType:
		return alignQuantity(configured, inState), inState
	}
	return configured, inState
}

func alignObjects(parent field, configured, inState value.Value) (value.Value, value.Value) {
	s := structureOf(parent.goType)
	configuredFields, stateFields := fieldsOf(configured), fieldsOf(inState)
	var absences value.Provenance
	names := slices.Concat(configured.Keys(), inState.Keys())
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		f, want, got := parent.child(s.byName[name]), configuredFields[name], stateFields[name]
		if want.IsNull() && configured.IsMapping() && !f.byDefault().IsNull() {
			want = f.byDefault()
		}
		before := want
		want, got = align(f, want, got)
		// FromState drops the zero of some fields, so state may have this same zero even though the field is absent
		// there.
		hiddenZero := isZero(want) && got.IsNull() && hidesZero(f)
		switch {
		case hiddenZero && meaningfulZeros[f.id] && !want.IsNull():
			if inState.IsMapping() {
				got = value.FromCty(want.Cty())
			}
		case hiddenZero, isSameAsUnset(f, want):
			absences = absences.Union(before.Provenance().Influence())
			want = value.Null()
		}
		if isSameAsUnset(f, got) {
			got = value.Null()
		}
		put(configuredFields, name, want)
		put(stateFields, name, got)
	}
	if !configured.IsNull() {
		configured = withFields(configured, configuredFields).With(absences)
	}
	if !inState.IsNull() {
		inState = withFields(inState, stateFields)
	}
	if derive, ok := derivations[s.name]; ok {
		configured = derive(configured, inState)
	}
	return configured, inState
}

// hidesZero reports whether FromState leaves out a field that is false or 0.
func hidesZero(f field) bool {
	isString := numbersAsStrings[f.id] || octal[f.id] || f.goType == intOrStringType
	return !isBlock(f.goType) && !isString && f.byDefault().IsNull()
}

// isSameAsUnset reports whether setting a field to a value is the same as leaving the field out.
func isSameAsUnset(f field, v value.Value) bool {
	if isBlock(f.goType) {
		emptyCounts := f.pointer && meaningfulWhenEmpty[f.goType.Name()]
		return isZero(v) && !emptyCounts
	}
	return isZero(v) && !f.pointer
}

func put(fields map[string]value.Value, name string, v value.Value) {
	if v.IsNull() {
		delete(fields, name)
	} else {
		fields[name] = v
	}
}

func alignLists(f field, configured, inState value.Value) (value.Value, value.Value) {
	configuredItems, stateItems := configured.Items(), inState.Items()
	if schema.IsSet(f.id) && configured.Known() {
		configuredItems = inOrderOf(f.element(), configuredItems, stateItems)
	}
	paired := make([]bool, len(stateItems))
	for i, item := range configuredItems {
		if j := matchingIndex(item, i, stateItems, paired); j >= 0 {
			configuredItems[i], stateItems[j] = align(f.element(), item, stateItems[j])
			paired[j] = true
		} else {
			configuredItems[i], _ = align(f.element(), item, value.Null())
		}
	}
	if configured.IsSequence() {
		configured = like(configured, value.Tuple(configuredItems))
	}
	if inState.IsSequence() {
		inState = like(inState, value.Tuple(stateItems))
	}
	return configured, inState
}

// matchingIndex returns the index of the item in state that corresponds to a configured item, or -1. It matches by name
// before position, because an item that is inserted in the middle shifts the rest.
func matchingIndex(item value.Value, position int, inState []value.Value, paired []bool) int {
	if name := nameOf(item); name != "" {
		for j, candidate := range inState {
			if !paired[j] && nameOf(candidate) == name {
				return j
			}
		}
		if position < len(inState) && nameOf(inState[position]) != "" {
			return -1
		}
	}
	if position < len(inState) && !paired[position] && item.ShapeKnown() {
		return position
	}
	return -1
}

func nameOf(item value.Value) string {
	name, _ := item.Field("name")
	text, _ := name.Text()
	return text
}

// inOrderOf reorders the members of a configured set. Those that state has come first, in the order that they have in
// state.
func inOrderOf(f field, configured, inState []value.Value) []value.Value {
	var ordered []value.Value
	for _, member := range inState {
		isMember := func(candidate value.Value) bool { return same(align(f, candidate, member)) }
		if i := slices.IndexFunc(configured, isMember); i >= 0 {
			ordered = append(ordered, configured[i])
			configured = slices.DeleteFunc(configured, isMember)
		}
	}
	return append(ordered, configured...)
}

func alignQuantities(configured, inState value.Value) value.Value {
	if configured.Len() == 0 {
		return configured
	}
	quantities := fieldsOf(configured)
	for name, quantity := range quantities {
		other, _ := inState.Field(name)
		quantities[name] = alignQuantity(quantity, other)
	}
	return withFields(configured, quantities)
}

// alignQuantity returns the configured quantity as state writes it, if the two are equal. For example, 1073741824
// becomes 1Gi. The provider plans no change between the two.
func alignQuantity(configured, inState value.Value) value.Value {
	configuredText, _ := configured.Text()
	stateText, _ := inState.Text()
	want, configuredErr := resource.ParseQuantity(configuredText)
	got, stateErr := resource.ParseQuantity(stateText)
	if configuredErr != nil || stateErr != nil || want.Cmp(got) != 0 {
		return configured
	}
	return like(configured, value.String(stateText))
}
