package evidence

import (
	"regexp"

	"github.com/rollcall/rollcall/internal/nested"
)

// MergeMarks joins two maps that mark parts of some values. A mark on a whole map outlasts marks within it.
func MergeMarks(a, b map[string]any) map[string]any {
	merged := nested.Merge(a, nil)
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

var checksum = regexp.MustCompile(`^[0-9a-f]{7,128}$`)

// IsChecksum reports whether a text looks like what a chart's sha256sum and its kin return, whole or cut short.
func IsChecksum(text string) bool { return checksum.MatchString(text) }
