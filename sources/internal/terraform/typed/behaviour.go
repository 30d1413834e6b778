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

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// behaviour records what the real provider was observed to do. TestTheTableIsWhatTheProviderDoes generates it as
// behaviour.json.
//
// A field's full name is its kind followed by its path, as in Job.spec.template.spec.restartPolicy. A key in these
// tables is the shortest suffix of such a name for which all matching fields behave alike.
type behaviour struct {
	// Defaults holds the value that the provider sends for an argument that is left out. Zero values are not listed.
	Defaults map[string]string
	// Kept lists the arguments and blocks that keep their value in the plan after they are deleted from the
	// configuration.
	Kept map[string]bool
	// ForcesReplacement lists the arguments that force a replacement when they change, and the blocks that force one
	// when they are added or deleted.
	ForcesReplacement map[string]bool
	// NeverUpdated lists, by full name, the fields whose changes are planned and applied without an error but never
	// sent to the cluster.
	NeverUpdated map[string]bool
}

//go:embed behaviour.json
var behaviourJSON []byte

var provider = sync.OnceValue(func() (b behaviour) {
	_ = json.Unmarshal(behaviourJSON, &b) // the tests fail if the embedded file is invalid
	return b
})

// lookUp finds a table's entry for a field, trying its full name and then each shorter suffix.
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

// leadsInto reports whether a path leads to a field that a table lists, or to something inside such a field.
func (t Type) leadsInto(table map[string]bool, path fieldpath.Path) bool {
	f := t.root()
	return slices.ContainsFunc(path, func(step fieldpath.Step) bool {
		if step.Kind == fieldpath.Field {
			f = f.child(field{name: step.Name})
		}
		return isIn(table, f)
	})
}

// Keeps reports whether a field keeps its value after its argument is deleted from the configuration.
func (t Type) Keeps(path fieldpath.Path) bool { return t.leadsInto(provider().Kept, path) }

// NeverUpdates reports whether the provider never sends a change to an argument. It returns false for an argument that
// forces a replacement, and for a whole block, which may contain such an argument.
func (t Type) NeverUpdates(path fieldpath.Path) bool {
	f := t.root()
	if len(path) > 0 && len(path.Last().Keys) > 0 {
		// A list item that seems to be added or removed may be an item whose key has changed, so check the key's field.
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

// WithKept returns the configured object, plus those fields of the current object that the provider would keep.
func (t Type) WithKept(configured, current map[string]any) map[string]any {
	return withCurrent(t.root(), configured, current, func(f field, isConfigured bool) bool {
		return !isConfigured && isIn(provider().Kept, f)
	})
}

// WithoutUpdates returns the configured object, but with the current value in each field that the provider never
// updates.
func (t Type) WithoutUpdates(configured, current map[string]any) map[string]any {
	if current == nil {
		return configured
	}
	return withCurrent(t.root(), configured, current, func(f field, _ bool) bool { return isIn(provider().NeverUpdated, f) })
}

// withCurrent returns a copy of configured in which each field that stays selects has its value from current.
func withCurrent(parent field, configured, current map[string]any, stays func(f field, isConfigured bool) bool) map[string]any {
	fields := maps.Clone(configured)
	for _, name := range keysOfBoth(configured, current) {
		f := parent.child(field{name: name})
		own, isConfigured := configured[name]
		if stays(f, isConfigured) {
			fields[name] = current[name]
			if current[name] == nil {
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

// counterpart returns the current item that has the same name as item. If item has no name, it returns the unnamed item
// at the same position.
func counterpart(item map[string]any, i int, current []any) map[string]any {
	for j := range current {
		if other := objectAt(current, j); reflect.DeepEqual(other["name"], item["name"]) && (item["name"] != nil || i == j) {
			return other
		}
	}
	return nil
}

// objectAt returns item i of a list of objects, or nil if there is none.
func objectAt(items []any, i int) map[string]any {
	if i >= len(items) {
		return nil
	}
	object, _ := items[i].(map[string]any)
	return object
}

// Replaces reports whether the provider would delete the current object in order to create the configured one.
func (t Type) Replaces(configured, current map[string]any) bool {
	return replaces(t.root(), configured, current)
}

// isVolumeSourceScalar reports whether a field is a single value in the source of a PersistentVolume. The provider
// replaces the volume when any of those changes. The table lacks the ones that the provider fills in if they are left out.
func isVolumeSourceScalar(f field) bool {
	rest, inVolume := strings.CutPrefix(f.at, "PersistentVolume.spec.")
	source, _, _ := strings.Cut(rest, ".")
	_, isSource := structureOf(reflect.TypeFor[corev1.PersistentVolumeSource]()).byName[source]
	return inVolume && isSource && !isBlock(f.goType) && !isList(f.goType) && f.goType.Kind() != reflect.Map
}

func replaces(f field, configured, current any) bool {
	forces := isIn(provider().ForcesReplacement, f) || isVolumeSourceScalar(f)
	switch {
	case isBlock(f.goType):
		a, _ := configured.(map[string]any)
		b, _ := current.(map[string]any)
		return forces && (len(a) == 0) != (len(b) == 0) || slices.ContainsFunc(keysOfBoth(a, b), func(name string) bool {
			inner, known := f.inner(name)
			return known && replaces(inner, a[name], b[name])
		})
	case isList(f.goType) && isBlock(f.goType.Elem()):
		a, _ := configured.([]any)
		b, _ := current.([]any)
		// Terraform pairs the blocks of a list by their positions.
		for i := range max(len(a), len(b)) {
			if replaces(f.element(), objectAt(a, i), objectAt(b, i)) {
				return true
			}
		}
		return false
	}
	return forces && fmt.Sprint(configured) != fmt.Sprint(current)
}
