package helmvalues

import (
	"reflect"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/nested"
)

// KeysOf splits a name in Helm's --set syntax into map keys. It stops at the first list index, because set_wo replaces
// a list as a whole. For example, a.b[0].c gives a and b.
func KeysOf(name string) []string {
	var keys []string
	var key strings.Builder
	escaped := false
	for _, char := range name {
		switch {
		case escaped:
			escaped = false
			key.WriteRune(char)
		case char == '\\':
			escaped = true
		case char == '[':
			return append(keys, key.String())
		case char == '.':
			keys = append(keys, key.String())
			key.Reset()
		default:
			key.WriteRune(char)
		}
	}
	return append(keys, key.String())
}

// Pick returns only the values at the given paths, nested as they were.
func Pick(values map[string]any, paths [][]string) map[string]any {
	picked := map[string]any{}
	for _, path := range paths {
		value, found := nested.Lookup(values, path)
		if !found {
			continue
		}
		for _, key := range slices.Backward(path[1:]) {
			value = map[string]any{key: value}
		}
		picked = nested.Merge(picked, map[string]any{path[0]: value})
	}
	return picked
}

// NotIn returns the values that known lacks or has with a different value, nested as they were.
func NotIn(values, known map[string]any) map[string]any {
	rest := map[string]any{}
	for name, value := range values {
		if inner, isMap := value.(map[string]any); isMap {
			if more := NotIn(inner, nested.Map(known, name)); len(more) > 0 {
				rest[name] = more
			}
		} else if !reflect.DeepEqual(value, known[name]) {
			rest[name] = value
		}
	}
	return rest
}
