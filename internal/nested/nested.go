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

// String is Value for a string.
func String(value any, keys ...string) string {
	text, _ := Value(value, keys...).(string)
	return text
}

// List is Value for a list.
func List(value any, keys ...string) []any {
	list, _ := Value(value, keys...).([]any)
	return list
}

// Map is Value for a map.
func Map(value any, keys ...string) map[string]any {
	fields, _ := Value(value, keys...).(map[string]any)
	return fields
}

// Lookup returns the value under a chain of keys, which may be null, and whether there is one.
func Lookup(values map[string]any, keys []string) (value any, found bool) {
	last := len(keys) - 1
	value, found = Map(values, keys[:last]...)[keys[last]]
	return value, found
}

// MaxDepth bounds the nesting of values and manifests. The deepest real CRDs reach about 50.
const MaxDepth = 200

// CheckDepth refuses a value that is nested more than MaxDepth deep.
func CheckDepth(value any) error {
	if tooDeep(value, MaxDepth) {
		return fmt.Errorf("it is nested more than %d levels deep", MaxDepth)
	}
	return nil
}

func tooDeep(value any, room int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if room == 0 || tooDeep(child, room-1) {
				return true
			}
		}
	case []any:
		for _, child := range value {
			if room == 0 || tooDeep(child, room-1) {
				return true
			}
		}
	}
	return false
}

// Merge lays over on top of base as Helm merges values files: maps deeply, all else whole.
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

// MapStrings returns a deep copy of a value in which each string is what edit makes of it.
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
