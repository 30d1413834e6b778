package helmchart

import (
	"bytes"
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/nested"
)

// Copy copies every part of a chart that rendering modifies. The content of the files is shared with the original.
func Copy(original *chart.Chart) *chart.Chart {
	metadata := *original.Metadata
	metadata.Dependencies = copyEach(metadata.Dependencies)
	// A template's sortAlpha sorts these in place.
	metadata.Keywords, metadata.Sources = slices.Clone(metadata.Keywords), slices.Clone(metadata.Sources)
	copied := &chart.Chart{
		Metadata: &metadata, Lock: original.Lock, Schema: original.Schema,
		Templates: copyEach(original.Templates), Files: copyEach(original.Files),
	}
	if original.Values != nil {
		copied.Values = nested.Clone(original.Values)
	}
	for _, dependency := range original.Dependencies() {
		copied.AddDependency(Copy(dependency))
	}
	return copied
}

func copyEach[T any](items []*T) []*T {
	copies := slices.Clone(items)
	for i, item := range items {
		if item != nil {
			copies[i] = new(*item)
		}
	}
	return copies
}

// FilesByName returns the content of each file.
func FilesByName(files []*chart.File) map[string][]byte {
	contents := make(map[string][]byte, len(files))
	for _, file := range files {
		if file != nil {
			contents[file.Name] = file.Data
		}
	}
	return contents
}

// AnyData reports whether test is true for any text that a chart might pass to tpl: a value, a default, or a file that
// contains a template action.
func AnyData(root *chart.Chart, values map[string]any, test func(string) bool) bool {
	found := anyText(values, test)
	Each(root, func(c *chart.Chart) {
		found = found || anyText(c.Values, test) || slices.ContainsFunc(c.Files, func(file *chart.File) bool {
			return bytes.Contains(file.Data, []byte("{{")) && test(string(file.Data))
		})
	})
	return found
}

func anyText(values map[string]any, test func(string) bool) bool {
	for text := range nested.Strings(values) {
		if test(text) {
			return true
		}
	}
	return false
}

// Each visits a chart, which may be nil, and all of its subcharts.
func Each(c *chart.Chart, visit func(*chart.Chart)) {
	if c == nil {
		return
	}
	visit(c)
	for _, sub := range c.Dependencies() {
		Each(sub, visit)
	}
}

// Mentions reports whether any template of a chart has one of the words.
func Mentions(root *chart.Chart, words ...string) bool {
	found := false
	Each(root, func(c *chart.Chart) {
		for _, template := range c.Templates {
			found = found || slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(template.Data, []byte(word)) })
		}
	})
	return found
}
