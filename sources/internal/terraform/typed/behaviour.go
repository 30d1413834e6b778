package typed

import (
	_ "embed" // for the table
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// behaviour is what the real provider was seen to do. TestTheTableIsWhatTheProviderDoes generates it.
//
// A field is named by its kind and the fields that lead to it, as in Job.spec.template.spec.restartPolicy. A key is the
// shortest end of such a name for which every field behaves alike.
type behaviour struct {
	// Defaults holds what is sent for an argument that is left out, unless that is a zero.
	Defaults map[string]string
	// Kept holds the arguments and blocks that keep their value in the plan once they are deleted.
	Kept map[string]bool
	// ForcesReplacement holds the arguments of which any change, and the blocks of which adding or deleting one, does that.
	ForcesReplacement map[string]bool
	// NeverUpdated holds whole names. A change within one is planned and applied without an error, and never sent.
	NeverUpdated map[string]bool
}

//go:embed behaviour.json
var behaviourJSON []byte

var provider = sync.OnceValue(func() (b behaviour) {
	_ = json.Unmarshal(behaviourJSON, &b) // a test reads it too
	return b
})

// lookUp finds the entry for a field.
func lookUp[V any](table map[string]V, name string) (entry V, found bool) {
	for more := true; more && !found; _, name, more = strings.Cut(name, ".") {
		entry, found = table[name]
	}
	return entry, found
}

func isIn(table map[string]bool, f field) bool {
	_, found := lookUp(table, f.at)
	return found
}

// byDefault returns what the provider sends for a field that is left out, or null.
func (f field) byDefault() value.Value {
	if text, found := lookUp(provider().Defaults, f.at); found {
		parsed, _ := parse(f, text)
		return parsed
	}
	return value.Null()
}

// leadsInto reports whether a path leads to a field in a table, or into one.
func (t Type) leadsInto(table map[string]bool, path fieldpath.Path) bool {
	f := t.root()
	return slices.ContainsFunc(path, func(step fieldpath.Step) bool {
		if step.Kind == fieldpath.Field {
			f = f.child(field{name: step.Name})
		}
		return isIn(table, f)
	})
}

// Keeps reports whether a field keeps its value once its argument is deleted.
func (t Type) Keeps(path fieldpath.Path) bool { return t.leadsInto(provider().Kept, path) }

// NeverUpdates reports whether the provider leaves an argument as it is, whatever the configuration asks for. That is not
// so for one that forces a replacement, or for a whole block, which may hold one.
func (t Type) NeverUpdates(path fieldpath.Path) bool {
	f := t.root()
	if len(path) > 0 && len(path.Last().Keys) > 0 {
		// An item that comes or goes under its key may be one whose key has changed.
		path = slices.Clip(path).Child(path.Last().Keys[0].Name)
	}
	for _, step := range path {
		if isList(f.goType) {
			f = f.element()
		} else if inner, known := f.inner(step.Name); known {
			f = inner
		}
	}
	isArgument := !isBlock(f.goType) && (!isList(f.goType) || !isBlock(f.goType.Elem()))
	return isArgument && !isIn(provider().ForcesReplacement, f) && t.leadsInto(provider().NeverUpdated, path)
}

// inner finds a field of a block by its name in the object.
func (f field) inner(name string) (field, bool) {
	if !isBlock(f.goType) {
		return f, false
	}
	inner, known := structureOf(f.goType).byName[name]
	return f.child(inner), known
}

// WithKept returns the object that is asked for, with the fields of the current one that the provider would keep.
func (t Type) WithKept(asked, current map[string]any) map[string]any {
	return withCurrent(t.root(), asked, current, func(f field, isAsked bool) bool { return !isAsked && isIn(provider().Kept, f) })
}

// WithoutUpdates returns the object that is asked for, with the current one's fields where no update would be sent.
func (t Type) WithoutUpdates(asked, current map[string]any) map[string]any {
	if current == nil {
		return asked
	}
	return withCurrent(t.root(), asked, current, func(f field, _ bool) bool { return isIn(provider().NeverUpdated, f) })
}

func withCurrent(parent field, asked, current map[string]any, stays func(f field, isAsked bool) bool) map[string]any {
	fields := maps.Clone(asked)
	for _, name := range keysOfBoth(asked, current) {
		f := parent.child(field{name: name})
		own, isAsked := asked[name]
		if stays(f, isAsked) {
			if fields[name] = current[name]; current[name] == nil {
				delete(fields, name)
			}
			continue
		}
		switch own := own.(type) {
		case map[string]any:
			other, _ := current[name].(map[string]any)
			fields[name] = withCurrent(f, own, other, stays)
		case []any:
			others, _ := current[name].([]any)
			items := slices.Clone(own)
			for i, item := range own {
				if item, isObject := item.(map[string]any); isObject {
					items[i] = withCurrent(f, item, counterpart(item, i, others), stays)
				}
			}
			fields[name] = items
		}
	}
	return fields
}

func keysOfBoth(a, b map[string]any) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// counterpart returns the current item that has an item's name, or else the one at its position if neither has a name.
func counterpart(item map[string]any, i int, current []any) map[string]any {
	for j := range current {
		if other := objectAt(current, j); reflect.DeepEqual(other["name"], item["name"]) && (item["name"] != nil || i == j) {
			return other
		}
	}
	return nil
}

// objectAt returns an item of a list of objects, or nil. Terraform pairs the blocks of a list by their positions.
func objectAt(items []any, i int) map[string]any {
	if i >= len(items) {
		return nil
	}
	object, _ := items[i].(map[string]any)
	return object
}

// Replaces reports whether the provider would delete the current object to make the one that is asked for.
func (t Type) Replaces(asked, current map[string]any) bool { return replaces(t.root(), asked, current) }

func replaces(f field, asked, current any) bool {
	forces := isIn(provider().ForcesReplacement, f)
	switch {
	case isBlock(f.goType):
		a, _ := asked.(map[string]any)
		b, _ := current.(map[string]any)
		return forces && (len(a) == 0) != (len(b) == 0) || slices.ContainsFunc(keysOfBoth(a, b), func(name string) bool {
			inner, known := f.inner(name)
			return known && replaces(inner, a[name], b[name])
		})
	case isList(f.goType) && isBlock(f.goType.Elem()):
		a, _ := asked.([]any)
		b, _ := current.([]any)
		for i := range max(len(a), len(b)) {
			if replaces(f.element(), objectAt(a, i), objectAt(b, i)) {
				return true
			}
		}
		return false
	}
	return forces && fmt.Sprint(asked) != fmt.Sprint(current)
}
