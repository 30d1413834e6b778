package helm

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/nested"
)

// copyChart copies all that a render changes in a chart. The content of its files is shared.
func copyChart(original *chart.Chart) *chart.Chart {
	metadata := *original.Metadata
	metadata.Dependencies = copyEach(metadata.Dependencies)
	// A template's sortAlpha sorts these in place.
	metadata.Keywords, metadata.Sources = slices.Clone(metadata.Keywords), slices.Clone(metadata.Sources)
	copied := &chart.Chart{
		Metadata: &metadata, Lock: original.Lock, Schema: original.Schema,
		Templates: copyEach(original.Templates), Files: copyEach(original.Files),
	}
	if original.Values != nil {
		copied.Values = cloneValues(original.Values)
	}
	for _, dependency := range original.Dependencies() {
		copied.AddDependency(copyChart(dependency))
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

func cloneValues(values map[string]any) map[string]any {
	return nested.Map(clone(values, func(text string) string { return text }))
}

// hasStoredInputs reports whether a chart and Terraform's values are those in Helm's record. That
// holds no subcharts, so it says nothing of a chart that has some.
func (r *Renderer) hasStoredInputs(source *Chart) bool {
	current, err := source.shared()
	if err != nil || len(current.Dependencies()) > 0 || !r.valuesAgree() {
		return false
	}
	stored, err := r.release.storedChart()
	return err == nil && sameChart(current, stored)
}

// sameChart reports whether two charts, leaving out their subcharts, give a render the same inputs.
func sameChart(a, b *chart.Chart) bool {
	sameValues := len(a.Values)+len(b.Values) == 0 || reflect.DeepEqual(a.Values, b.Values)
	return sameValues && reflect.DeepEqual(a.Metadata, b.Metadata) && sameFiles(a.Templates, b.Templates) && sameFiles(a.Files, b.Files)
}

func sameFiles(a, b []*chart.File) bool { return maps.EqualFunc(byName(a), byName(b), bytes.Equal) }

func byName(files []*chart.File) map[string][]byte {
	contents := make(map[string][]byte, len(files))
	for _, file := range files {
		if file != nil {
			contents[file.Name] = file.Data
		}
	}
	return contents
}

// anyData reports whether a test holds for any text that a chart might pass to tpl.
func anyData(root *chart.Chart, values map[string]any, test func(string) bool) bool {
	found := anyText(values, test)
	eachChart(root, func(c *chart.Chart) {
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
