package typed

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Align takes the results of FromConfiguration and FromState, and removes the differences between them
// that are only spelling. asked also gains the provider's defaults, for the fields that held has.
func (t Type) Align(asked, held value.Value) (value.Value, value.Value) {
	return align(t.root(), asked, held)
}

// align works on one field. Null stands for an absent field, in the arguments and in the results.
func align(f field, asked, held value.Value) (value.Value, value.Value) {
	switch {
	case isBlock(f.goType):
		return alignObjects(f, asked, held)
	case isList(f.goType):
		return alignLists(f, asked, held)
	case f.goType.Kind() == reflect.Map && f.goType.Elem() == quantityType:
		return alignQuantities(asked, held), held
	case f.goType == quantityType:
		return alignQuantity(asked, held), held
	}
	return asked, held
}

func alignObjects(parent field, asked, held value.Value) (value.Value, value.Value) {
	s := structureOf(parent.goType)
	askedFields, heldFields := fieldsOf(asked), fieldsOf(held)
	var absences value.Provenance
	names := slices.Concat(asked.Keys(), held.Keys())
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		f, a, h := parent.child(s.byName[name]), askedFields[name], heldFields[name]
		if a.IsNull() && asked.IsMapping() && !f.byDefault().IsNull() {
			a = f.byDefault()
		}
		before := a
		a, h = align(f, a, h)
		// State may have the same zero, and cannot say so.
		hiddenZero := isZero(a) && h.IsNull() && hidesZero(f)
		switch {
		case hiddenZero && meaningfulZeros[f.id] && !a.IsNull():
			if held.IsMapping() {
				h = value.FromCty(a.Cty())
			}
		case hiddenZero, saysNothing(f, a):
			absences = absences.Union(before.Provenance().Influence())
			a = value.Null()
		}
		if saysNothing(f, h) {
			h = value.Null()
		}
		put(askedFields, name, a)
		put(heldFields, name, h)
	}
	if !asked.IsNull() {
		asked = withFields(asked, askedFields).With(absences)
	}
	if !held.IsNull() {
		held = withFields(held, heldFields)
	}
	if derive, ok := derivations[s.name]; ok {
		asked = derive(asked, held)
	}
	return asked, held
}

// hidesZero reports whether FromState leaves out a field that is false or 0.
func hidesZero(f field) bool {
	isString := numbersAsStrings[f.id] || octal[f.id] || f.goType == intOrStringType
	return !isBlock(f.goType) && !isString && f.byDefault().IsNull()
}

// saysNothing reports whether a value is the same as leaving its field out.
func saysNothing(f field, v value.Value) bool {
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

func alignLists(f field, asked, held value.Value) (value.Value, value.Value) {
	askedItems, heldItems := asked.Items(), held.Items()
	if schema.IsSet(f.id) && asked.Known() {
		askedItems = inOrderOf(f.element(), askedItems, heldItems)
	}
	paired := make([]bool, len(heldItems))
	for i, item := range askedItems {
		if j := partner(item, i, heldItems, paired); j >= 0 {
			askedItems[i], heldItems[j] = align(f.element(), item, heldItems[j])
			paired[j] = true
		} else {
			askedItems[i], _ = align(f.element(), item, value.Null())
		}
	}
	if asked.IsSequence() {
		asked = like(asked, value.Tuple(askedItems))
	}
	if held.IsSequence() {
		held = like(held, value.Tuple(heldItems))
	}
	return asked, held
}

// partner returns the position of the held item that an asked one stands for, or -1. An item that is
// added in the middle moves the rest, so a name counts for more than a position.
func partner(item value.Value, position int, held []value.Value, paired []bool) int {
	if name := nameOf(item); name != "" {
		for j, candidate := range held {
			if !paired[j] && nameOf(candidate) == name {
				return j
			}
		}
		if position < len(held) && nameOf(held[position]) != "" {
			return -1
		}
	}
	if position < len(held) && !paired[position] && item.ShapeKnown() {
		return position
	}
	return -1
}

func nameOf(item value.Value) string {
	name, _ := item.Field("name")
	text, _ := name.Text()
	return text
}

// inOrderOf returns the members of the asked set: first those that held has, in its order.
func inOrderOf(f field, asked, held []value.Value) []value.Value {
	var ordered []value.Value
	for _, member := range held {
		isMember := func(candidate value.Value) bool { return same(align(f, candidate, member)) }
		if i := slices.IndexFunc(asked, isMember); i >= 0 {
			ordered = append(ordered, asked[i])
			asked = slices.DeleteFunc(asked, isMember)
		}
	}
	return append(ordered, asked...)
}

func alignQuantities(asked, held value.Value) value.Value {
	if asked.Len() == 0 {
		return asked
	}
	quantities := fieldsOf(asked)
	for name, quantity := range quantities {
		other, _ := held.Field(name)
		quantities[name] = alignQuantity(quantity, other)
	}
	return withFields(asked, quantities)
}

// alignQuantity respells 1073741824 as 1Gi. The provider plans no change between the two.
func alignQuantity(asked, held value.Value) value.Value {
	askedText, _ := asked.Text()
	heldText, _ := held.Text()
	a, askedErr := resource.ParseQuantity(askedText)
	h, heldErr := resource.ParseQuantity(heldText)
	if askedErr != nil || heldErr != nil || a.Cmp(h) != 0 {
		return asked
	}
	return like(asked, value.String(heldText))
}
