package evidence

import (
	"fmt"
	"iter"
	"regexp"
)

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

// MergeMarks joins two maps that mark parts of some values. A mark on a whole map outlasts marks within it.
func MergeMarks(a, b map[string]any) map[string]any {
	merged := Merge(a, nil)
	for name, mark := range b {
		known, knownIsMap := merged[name].(map[string]any)
		inner, isMap := mark.(map[string]any)
		switch {
		case knownIsMap && isMap:
			merged[name] = MergeMarks(known, inner)
		case knownIsMap || merged[name] == nil:
			merged[name] = mark
		}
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

var checksum = regexp.MustCompile(`^[0-9a-f]{7,128}$`)

// IsChecksum reports whether a text looks like what a chart's sha256sum and its kin return, whole or cut short.
func IsChecksum(text string) bool { return checksum.MatchString(text) }
