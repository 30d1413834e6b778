package remedy

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/verify/internal/drift"
)

var (
	plainYAML = regexp.MustCompile(`^[A-Za-z][\w ./-]*\w$`)
	// yamlKeywords would be read as a boolean or as null.
	yamlKeywords = []string{"null", "true", "false", "yes", "no", "on", "off"}
)

// YAMLString writes text as a YAML scalar that keeps its exact value when it is copied from a log or a web page.
func YAMLString(text string) string {
	// A GitHub Actions runner treats ##[ as a command, so reporters alter it. An escape keeps the value intact.
	needsEscapes := strings.Contains(text, "##[") || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	switch {
	case plainYAML.MatchString(text) && !slices.Contains(yamlKeywords, strings.ToLower(text)):
		return text
	case text == "" || needsEscapes:
		return strings.ReplaceAll(strconv.Quote(text), "##[", `#\u0023[`)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// YAMLValue writes the value of a field as one line of YAML, in which every string stays a string.
func YAMLValue(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return YAMLString(value)
	case []any:
		for _, item := range value {
			parts = append(parts, YAMLValue(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, YAMLString(key)+": "+YAMLValue(value[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return drift.Text(value)
}

// maxPinned is the length of the longest value that an ignore rule quotes. It fits a container, and keeps a whole configuration file
// out of the rule.
const maxPinned = 1000

// CanPin reports whether an ignore rule may quote both values of a drift.
func CanPin(d drift.Drift) bool {
	return d.Disclosed && len(YAMLValue(d.Got)) <= maxPinned && len(YAMLValue(d.Want)) <= maxPinned
}

var globSyntax = regexp.MustCompile(`[*?\[\]{}\\]`)

// LiteralGlob escapes a name so that, as a glob, it matches only itself.
func LiteralGlob(name string) string { return globSyntax.ReplaceAllString(name, `\$0`) }
