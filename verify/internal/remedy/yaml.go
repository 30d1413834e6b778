package remedy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	plainYAML = regexp.MustCompile(`^[A-Za-z][\w ./-]*\w$`)
	// yamlKeywords would be read as a boolean or as null.
	yamlKeywords = []string{"null", "true", "false", "yes", "no", "on", "off"}
)

// YAMLString writes text as a scalar that reads back exactly, from any log or page that shows it.
func YAMLString(text string) string {
	// Reports break up ##[, which a GitHub Actions runner would obey.
	needsEscapes := strings.Contains(text, "##[") || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	switch {
	case plainYAML.MatchString(text) && !slices.Contains(yamlKeywords, strings.ToLower(text)):
		return text
	case text == "" || needsEscapes:
		return strings.ReplaceAll(strconv.Quote(text), "##[", `#\u0023[`)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
