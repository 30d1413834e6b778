// Package spelling suggests the name that a user probably meant when they mistyped one.
package spelling

import (
	"strings"

	"github.com/agext/levenshtein"
)

// Separators are ignored, because a flag, a key and a variable write the same name with different ones.
var separators = strings.NewReplacer("-", "", "_", "")

// Nearest returns the name that is most similar to typed, or "" if none is similar. On a tie it returns the first.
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
