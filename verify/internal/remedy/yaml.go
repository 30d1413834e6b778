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
