package evidencetest

import (
	"encoding/json"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/rollcall/rollcall/internal/nested"
)

// merge returns base with a patch laid over it, and changes neither.
func merge(base, patch map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	for name, value := range patch {
		fields, isMap := value.(map[string]any)
		items := namedItems(value)
		switch {
		case value == nil:
			delete(merged, name)
		case isMap:
			merged[name] = merge(nested.Map(base, name), fields)
		case items != nil:
			merged[name] = mergeByName(nested.List(base, name), items)
		default:
			merged[name] = value
		}
	}
	return merged
}

func mergeByName(base []any, patch []map[string]any) []any {
	merged := slices.Clone(base)
	for _, item := range patch {
		at := slices.IndexFunc(merged, func(other any) bool { return nested.Value(other, "name") == item["name"] })
		if at < 0 {
			merged = append(merged, merge(nil, item))
		} else {
			merged[at] = merge(nested.Map(merged[at]), item)
		}
	}
	return merged
}

// namedItems returns the items of a list in which each has a name, or nil.
func namedItems(value any) []map[string]any {
	var items []map[string]any
	for _, item := range nested.List(value) {
		if nested.Value(item, "name") == nil {
			return nil
		}
		items = append(items, nested.Map(item))
	}
	return items
}

// fieldsOf returns the fields that a manager owns after writing body. Lists of named items are
// keyed by name, and other lists are atomic.
func fieldsOf(body map[string]any) *fieldpath.Set {
	set := fieldpath.NewSet()
	var add func(path fieldpath.Path, value any)
	add = func(path fieldpath.Path, value any) {
		fields, items := nested.Map(value), namedItems(value)
		for name, child := range fields {
			add(append(path.Copy(), fieldpath.FieldNameElement(name)), child)
		}
		for _, item := range items {
			itemPath := append(path.Copy(), fieldpath.KeyElementByFields("name", item["name"]))
			set.Insert(itemPath)
			add(itemPath, item)
		}
		if len(fields)+len(items) == 0 {
			set.Insert(path)
		}
	}
	add(nil, body)
	return set
}

func toJSON(value any) []byte {
	data, err := json.Marshal(value)
	must(err)
	return data
}

// convert reads a value as another type with the same JSON form.
func convert[T any](value any) T {
	var converted T
	must(json.Unmarshal(toJSON(value), &converted))
	return converted
}
