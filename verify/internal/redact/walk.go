package redact

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// secretText returns a scalar as text, and reports whether that text could identify a secret. Booleans, empty strings and
// small numbers are too common to do so.
func secretText(leaf any) (string, bool) {
	switch leaf := leaf.(type) {
	case nil, bool:
		return "", false
	case string:
		return leaf, leaf != "" && leaf != "true" && leaf != "false"
	}
	text := drift.Text(leaf)
	return text, len(text) >= minSecretLength
}

// walk calls visit for every scalar in a value. The path step of a list item holds the name that itemName gives it.
func walk(path fieldpath.Path, value any, visit func(fieldpath.Path, any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			walk(append(path, fieldpath.Step{Name: name}), value[name], visit)
		}
	case []any:
		for i, item := range value {
			keys := []fieldpath.Key{{Name: "name", Value: itemName(value, i)}}
			walk(append(path, fieldpath.Step{Kind: fieldpath.Item, Keys: keys}), item, visit)
		}
	default:
		visit(path, value)
	}
}

var loneFlag = regexp.MustCompile(`^--?[\w.-]+$`)

// itemName returns the name of a list item. That is the flag before it, as in ["--password", "x"], or else its field
// `name`.
func itemName(items []any, i int) string {
	if i > 0 {
		flag, _ := items[i-1].(string)
		if loneFlag.MatchString(flag) && !strings.HasPrefix(drift.Text(items[i]), "-") {
			return flag
		}
	}
	return nested.String(items[i], "name")
}

// unbase64 decodes a text that is the base64 of valid UTF-8, and returns any other text as it is.
func unbase64(text string) string {
	if plain, err := base64.StdEncoding.DecodeString(text); err == nil && utf8.Valid(plain) {
		return string(plain)
	}
	return text
}
