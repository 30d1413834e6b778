package managed

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	smdvalue "sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
)

// Claim says how much of a field a field manager owns.
type Claim int

// The claims, weakest first.
const (
	None      Claim = iota
	Inside          // The manager owns something within the field.
	Enclosing       // The manager owns an atomic list or map that contains the field.
	Whole           // The manager owns the field itself.
)

// parse reads a FieldsV1. It ignores errors: the API server drops malformed entries, and an error would only make the
// manager seem to own less.
func parse(data []byte) *smd.Set {
	set := smd.NewSet()
	_ = set.FromJSON(bytes.NewReader(data))
	return set
}

// ClaimOn returns the manager's claim on a field of the live object. The path must give list items by their index.
func (m Manager) ClaimOn(live any, at fieldpath.Path) Claim { return m.claim(live, at, nil) }

// ClaimOnMissing returns the manager's claim on an item that is missing from a live list. It takes the item itself,
// because a different item may now be at that index.
func (m Manager) ClaimOnMissing(live any, at fieldpath.Path, item any) Claim {
	return m.claim(live, at, item)
}

func (m Manager) claim(live any, at fieldpath.Path, missing any) Claim {
	set := m.fields()
	for depth, step := range at {
		live = descend(live, step)
		if missing != nil && depth == len(at)-1 {
			live = missing
		}
		element, found := elementFor(set, step, live)
		if !found {
			return None
		}
		children, hasChildren := set.Children.Get(element)
		isMember, rest := set.Members.Has(element), at[depth+1:]
		switch {
		case len(rest) == 0 && isMember:
			return Whole
		case hasChildren:
			set = children
		// In managedFields, a structure whose last field was removed looks the same as an atomic structure. A field that
		// does not exist therefore counts as not owned.
		case !isMember, rest[0].Kind == fieldpath.Field && descend(live, rest...) == nil:
			return None
		default:
			return Enclosing
		}
	}
	return Inside
}

// descend returns the value at a position, or nil.
func descend(value any, steps ...fieldpath.Step) any {
	for _, step := range steps {
		items := nested.List(value)
		if step.Kind == fieldpath.Index && step.Index < len(items) {
			value = items[step.Index]
		} else {
			value = nested.Value(value, step.Name)
		}
	}
	return value
}

// elementFor finds the element of a field set that corresponds to one step of a path. Only the set knows which keys
// identify a list's items, so elementFor tries each of the set's elements against the item.
func elementFor(set *smd.Set, step fieldpath.Step, item any) (element smd.PathElement, found bool) {
	if step.Kind == fieldpath.Field {
		return smd.FieldNameElement(step.Name), true
	}
	try := func(candidate smd.PathElement) {
		if !found && selects(candidate, item) {
			element, found = candidate, true
		}
	}
	set.Members.Iterate(try)
	set.Children.Iterate(try)
	return element, found
}

// selects reports whether an element of a field set identifies a list item, either by its value or by its keys.
func selects(element smd.PathElement, item any) bool {
	switch {
	case element.Value != nil:
		return smdvalue.Equals(*element.Value, smdvalue.NewValueInterface(item))
	case element.Key != nil:
		return !slices.ContainsFunc(*element.Key, func(key smdvalue.Field) bool {
			return !smdvalue.Equals(key.Value, smdvalue.NewValueInterface(nested.Value(item, key.Name)))
		})
	}
	return false
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *smd.Set {
	if entry.FieldsV1 == nil {
		return smd.NewSet()
	}
	return parse(entry.FieldsV1.GetRawBytes())
}

// OwnsImage reports whether a manager of a Pod owns a container's image.
func OwnsImage(entry metav1.ManagedFieldsEntry, container string) bool {
	return fieldsOf(entry).Has(smd.MakePathOrDie("spec", "containers", smd.KeyByFields("name", container), "image"))
}

var dataSections = []string{"data", "binaryData", "stringData"}

// DataKeys returns the keys of a ConfigMap or Secret that a manager owns.
func DataKeys(entry metav1.ManagedFieldsEntry) []string {
	var keys []string
	set := fieldsOf(entry)
	for _, name := range dataSections {
		set.WithPrefix(smd.FieldNameElement(name)).Members.Iterate(func(element smd.PathElement) {
			if element.FieldName != nil {
				keys = append(keys, *element.FieldName)
			}
		})
	}
	return keys
}

// OwnsData reports whether a manager of a ConfigMap or Secret owns one of the given keys or, if
// none is given, any of its data.
func OwnsData(entry metav1.ManagedFieldsEntry, keys []string) bool {
	owned := DataKeys(entry)
	if len(keys) > 0 {
		return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(owned, key) })
	}
	sections := fieldsOf(entry).Members
	return len(owned) > 0 ||
		slices.ContainsFunc(dataSections, func(name string) bool { return sections.Has(smd.FieldNameElement(name)) })
}
