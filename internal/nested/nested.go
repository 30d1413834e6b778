// Package nested reads and merges data that has no schema, such as Helm values and unstructured Kubernetes objects.
package nested

import (
	"fmt"
	"iter"
)

// Value returns the value under a chain of map keys, or nil.
func Value(value any, keys ...string) any {
	for _, key := range keys {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// String returns the string under a chain of map keys, or "" if there is no string there.
func String(value any, keys ...string) string {
	text, _ := Value(value, keys...).(string)
	return text
}

// List returns the list under a chain of map keys, or nil if there is no list there.
func List(value any, keys ...string) []any {
	list, _ := Value(value, keys...).([]any)
	return list
}

// Map returns the map under a chain of map keys, or nil if there is no map there.
func Map(value any, keys ...string) map[string]any {
	fields, _ := Value(value, keys...).(map[string]any)
	return fields
}

// Lookup returns the value under a chain of map keys, and whether the last key exists. Unlike Value, it distinguishes a
// null from a missing key. keys must not be empty.
func Lookup(values map[string]any, keys []string) (value any, found bool) {
	last := len(keys) - 1
	value, found = Map(values, keys[:last]...)[keys[last]]
	return value, found
}

// MaxDepth is the deepest nesting that rollcall accepts in values and manifests. The deepest real CRDs have about 50
// levels.
const MaxDepth = 200

// CheckDepth returns an error if a value is nested more than MaxDepth levels deep.
func CheckDepth(value any) error {
	if tooDeep(value, MaxDepth) {
		return fmt.Errorf("it is nested more than %d levels deep", MaxDepth)
	}
	return nil
}

func tooDeep(value any, levelsLeft int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if levelsLeft == 0 || tooDeep(child, levelsLeft-1) {
				return true
			}
		}
	case []any:
		for _, child := range value {
			if levelsLeft == 0 || tooDeep(child, levelsLeft-1) {
				return true
			}
		}
	}
	return false
}

// Merge merges two maps as Helm merges values files. Nested maps are merged key by key, and any other value in over
// replaces the one in base. Neither argument is modified.
func Merge(base, over map[string]any) map[string]any {
	merged := make(map[string]any, len(base)+len(over))
	for name, value := range base {
		merged[name] = value
	}
	for name, value := range over {
		below, baseIsMap := merged[name].(map[string]any)
		if above, ok := value.(map[string]any); ok && baseIsMap {
			value = Merge(below, above)
		}
		merged[name] = value
	}
	return merged
}

// Strings yields every string in a value, at any depth and in no order.
func Strings(value any) iter.Seq[string] {
	return func(yield func(string) bool) { yieldStrings(value, yield) }
}

func yieldStrings(value any, yield func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return yield(value)
	case map[string]any:
		for _, child := range value {
			if !yieldStrings(child, yield) {
				return false
			}
		}
	case []any:
		for _, child := range value {
			if !yieldStrings(child, yield) {
				return false
			}
		}
	}
	return true
}

// MapStrings returns a deep copy of a value in which each string is replaced by the result of edit. Map keys are not
// edited.
func MapStrings(value any, edit func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for name, child := range value {
			copied[name] = MapStrings(child, edit)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, child := range value {
			copied[i] = MapStrings(child, edit)
		}
		return copied
	case string:
		return edit(value)
	}
	return value
}

// Clone returns a deep copy of a map. The copy of nil is an empty map.
func Clone(fields map[string]any) map[string]any {
	return Map(MapStrings(fields, func(text string) string { return text }))
}
