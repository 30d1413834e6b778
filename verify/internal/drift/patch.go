package drift

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
)

// operation is one operation of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// Patch returns the JSON patch that undoes the differences in a live object.
func Patch(live map[string]any, drifts []Drift) string {
	var operations []operation
	created := map[string]bool{}
	positional := false
	isIndex := func(step fieldpath.Step) bool { return step.Kind == fieldpath.Index }
	for _, d := range slices.SortedStableFunc(slices.Values(drifts), patchOrder) {
		positional = positional || slices.ContainsFunc(d.indexPath, isIndex)
		switch d.Kind {
		case Added:
			operations = append(operations, operation{Op: "remove", Path: pointer(d.indexPath)})
			// The API server would restore serviceAccountName from the deprecated field serviceAccount, so that is removed
			// too.
			podSpec, ok := strings.CutSuffix(pointer(d.indexPath), "/serviceAccountName")
			if ok && d.gotParent["serviceAccount"] != nil {
				operations = append(operations, operation{Op: "remove", Path: podSpec + "/serviceAccount"})
			}
		case Changed:
			operations = append(operations, operation{Op: "replace", Path: pointer(d.indexPath), Value: d.Want})
		case Removed:
			for depth := existingDepth(live, d.indexPath) + 1; depth < len(d.indexPath); depth++ {
				parent := pointer(d.indexPath[:depth])
				if !created[parent] {
					created[parent] = true
					operations = append(operations, operation{Op: "add", Path: parent, Value: map[string]any{}})
				}
			}
			operations = append(operations, operation{Op: "add", Path: pointer(d.indexPath), Value: d.Want})
		}
	}
	// List indexes may be wrong once the object changes, so the patch starts with a test that makes it fail in that case.
	if positional {
		guard := "generation"
		if nested.Value(live, "metadata", guard) == nil {
			guard = "resourceVersion"
		}
		test := operation{Op: "test", Path: "/metadata/" + guard, Value: nested.Value(live, "metadata", guard)}
		operations = slices.Insert(operations, 0, test)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(operations) // the values came from JSON
	return escapeFragile(strings.TrimSpace(text.String()))
}

// escapeFragile uses JSON escapes for the characters that a log, a web page or a clipboard may alter. It leaves characters
// above U+FFFF as they are, because kubectl reads a patch as YAML, which refuses surrogate pairs.
func escapeFragile(patch string) string {
	var b strings.Builder
	for _, r := range patch {
		if r <= '~' || r > '\uffff' || unicode.IsLetter(r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return strings.ReplaceAll(b.String(), "##[", `#\u0023[`)
}

// patchOrder sorts operations so that none shifts an index that a later one uses. Deeper paths come first. Within a list,
// replacements come first, then removals from the end, then insertions from the start.
func patchOrder(a, b Drift) int {
	rank := map[Kind]int{Changed: 0, Added: 1, Removed: 2}
	byIndex := cmp.Compare(a.indexPath.Last().Index, b.indexPath.Last().Index)
	if a.Kind == Added {
		byIndex = -byIndex
	}
	return cmp.Or(cmp.Compare(len(b.indexPath), len(a.indexPath)), cmp.Compare(rank[a.Kind], rank[b.Kind]), byIndex)
}

// existingDepth returns how many leading steps of a path exist in a value.
func existingDepth(value any, at fieldpath.Path) int {
	for depth, step := range at {
		items, _ := value.([]any)
		if step.Kind == fieldpath.Index && step.Index < len(items) {
			value = items[step.Index]
			continue
		}
		value = nested.Value(value, step.Name)
		if value == nil {
			return depth
		}
	}
	return len(at)
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// pointer returns a path as a JSON pointer. The path must give list items by index.
func pointer(at fieldpath.Path) string {
	var b strings.Builder
	for _, step := range at {
		if step.Kind == fieldpath.Index {
			b.WriteString("/" + strconv.Itoa(step.Index))
		} else {
			b.WriteString("/" + pointerEscapes.Replace(step.Name))
		}
	}
	return b.String()
}
