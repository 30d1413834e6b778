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

// secretText leaves out what is too common to be a secret by its value: booleans and small numbers.
func secretText(leaf any) (string, bool) {
	switch leaf := leaf.(type) {
	case nil, bool:
		return "", false
	case string:
		return leaf, leaf != "" && leaf != "true" && leaf != "false"
	}
	text := drift.Text(leaf)
	return text, len(text) >= shortestPart
}

// walk visits every scalar. A list item's step carries its name, or the flag before it.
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

func itemName(items []any, i int) string {
	if i > 0 {
		flag, _ := items[i-1].(string)
		if loneFlag.MatchString(flag) && !strings.HasPrefix(drift.Text(items[i]), "-") {
			return flag
		}
	}
	return nested.String(items[i], "name")
}

func unbase64(text string) string {
	if plain, err := base64.StdEncoding.DecodeString(text); err == nil && utf8.Valid(plain) {
		return string(plain)
	}
	return text
}
