// Package spelling finds the name that a mistyped one was meant to be.
package spelling

import (
	"strings"

	"github.com/agext/levenshtein"
)

// Flags, keys and variables write the same words with different separators.
var separators = strings.NewReplacer("-", "", "_", "")

// Nearest returns the first of the names that are closest to typed, or "" if none is close.
func Nearest(typed string, names []string) string {
	typed = fold(typed)
	// Two edits would turn one short word into almost any other.
	allowed := 2
	if len(typed) < 5 {
		allowed = 1
	}
	nearest := ""
	for _, name := range names {
		if distance := levenshtein.Distance(typed, fold(name), nil); distance <= allowed {
			nearest = name
			allowed = distance - 1
		}
	}
	return nearest
}

func fold(name string) string { return strings.ToLower(separators.Replace(name)) }
