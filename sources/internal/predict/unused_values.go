package predict

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// maxEditsTried bounds the values of one release that are tested for an effect. Each takes a few renders.
const maxEditsTried = 12

// valueEdit is a value that a commit set.
type valueEdit struct {
	path     fieldpath.Path
	from, to any
	// added means that there was no value before.
	added bool
}

// newValues returns the edit that adds all of a new release's values.
func newValues(values map[string]any) []valueEdit { return []valueEdit{{to: values, added: true}} }

// unusedValues returns the edits that make no difference to any text that the chart renders, hooks and notes included.
// before holds the values without the edits. It is nil for a new release, of which only the keys that look mistyped are tried.
func (r *Release) unusedValues(o *outline, before map[string]any, edits []valueEdit) []evidence.UnusedValue {
	defaults := o.defaults(r.requestFor(o.apply).Chart)
	edits = slices.DeleteFunc(o.split(edits), func(e valueEdit) bool {
		mistyped := o.keys.Unread(e.path) && o.keys.Nearest(e.path) != nil
		return !o.covers(e.path) || !mistyped && (before == nil || restatesDefault(e, defaults))
	})
	if len(edits) == 0 {
		return nil
	}
	withEdits, err := r.rendersOf(o.apply).text()
	if err != nil {
		return nil
	}
	// Keys that the chart does not list are the likeliest to do nothing, so they are tried first.
	isListed := func(e valueEdit) bool { return !o.keys.Unlisted(e.path) }
	edits = slices.Concat(
		slices.DeleteFunc(slices.Clone(edits), isListed),
		slices.DeleteFunc(slices.Clone(edits), func(e valueEdit) bool { return !isListed(e) }))
	// A value may still be used in a line that is random, or when a lookup finds something else.
	conclusive := !withEdits.varies() && !helmchart.Mentions(o.chart, "lookup")
	var unused []evidence.UnusedValue
	for _, e := range edits[:min(len(edits), maxEditsTried)] {
		if !withEdits.staysTheSameWith(e.path, e.from, e.added) {
			continue
		}
		value := evidence.UnusedValue{Path: e.path, NotInChart: o.keys.Unread(e.path), Nearest: o.keys.Nearest(e.path)}
		if value.NotInChart && value.Nearest != nil {
			unused = append(unused, value)
			continue
		}
		value.Switch = switchAbove(e.path, nested.Merge(defaults, o.apply.values))
		if (value.NotInChart || value.Switch != nil || conclusive) && r.isUnusedAlone(apply{chart: o.apply.chart, values: before}, e) {
			unused = append(unused, value)
		}
	}
	return unused
}

// isUnusedAlone tries an edit without the commit's other edits. Two edits that have the same effect would otherwise
// both look unused, since taking back either one changes nothing.
func (r *Release) isUnusedAlone(before apply, e valueEdit) bool {
	withoutEdits, err := r.rendersOf(before).text()
	return err == nil && withoutEdits.staysTheSameWith(e.path, e.to, false)
}

// defaults returns the values that the chart and its subcharts have when they are given none.
func (o *outline) defaults(load chartLoader) map[string]any {
	loaded, err := load()
	if err != nil || chartutil.ProcessDependenciesWithMerge(loaded, map[string]any{}) != nil {
		return o.chart.Values
	}
	values, err := chartutil.CoalesceValues(loaded, nil)
	if err != nil {
		return o.chart.Values
	}
	return values
}

// split turns an edit that adds a map into one edit for each entry, as far down as the chart lists keys.
func (o *outline) split(edits []valueEdit) []valueEdit {
	var all []valueEdit
	for _, e := range edits {
		fields := nested.Map(e.to)
		if !e.added || len(fields) == 0 || !o.keys.ListsKeysAt(e.path) {
			all = append(all, e)
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			all = append(all, o.split([]valueEdit{{path: e.path.Child(name), to: fields[name], added: true}})...)
		}
	}
	return all
}

// restatesDefault reports whether an edit asks for what the chart has anyway, or for nothing.
func restatesDefault(e valueEdit, defaults map[string]any) bool {
	if fields := nested.Map(e.to); len(fields) > 0 {
		for name, field := range fields {
			if !restatesDefault(valueEdit{path: e.path.Child(name), to: field}, defaults) {
				return false
			}
		}
		return true
	}
	defaultValue, _ := e.path.Get(defaults)
	text := spelling(e.to)
	isEmpty := slices.Contains([]string{"null", "false", "", "0", "[]", "{}"}, text)
	return e.to == nil || text == spelling(defaultValue) || defaultValue == nil && isEmpty || !e.added && text == spelling(e.from)
}

// spelling returns the same text for 2, 2.0 and "2". The arguments set and values give those for one number.
func spelling(value any) string {
	text, _ := json.Marshal(value) // it came from JSON or YAML
	return strings.Trim(string(text), `"`)
}

// switchAbove looks in the maps that contain a path for a key such as "enabled" that is false, and returns the outermost.
func switchAbove(path fieldpath.Path, values map[string]any) fieldpath.Path {
	for depth := 1; depth < len(path); depth++ {
		for _, name := range []string{"enabled", "enable", "create"} {
			at := path[:depth].Child(name)
			value, _ := at.Get(values)
			if value == false && !at.Covers(path) {
				return at
			}
		}
	}
	return nil
}

// renderedText is the text of each template, from two renders of one request. Lines in which the two differ vary by themselves.
type renderedText struct {
	release       *Release
	request       render.Request
	first, second map[string]string
}

func (p *repeatable) text() (renderedText, error) {
	first, err := p.first()
	if err != nil {
		return renderedText{}, err
	}
	second, err := p.second()
	return renderedText{release: p.release, request: p.request, first: first.Files, second: second.Files}, err
}

func (t renderedText) varies() bool { return !maps.Equal(t.first, t.second) }

// staysTheSameWith reports whether the text is the same with another value at a path, or with none.
func (t renderedText) staysTheSameWith(path fieldpath.Path, value any, absent bool) bool {
	values, fits := path.Set(t.request.Values, value, absent)
	if !fits {
		return false
	}
	request := t.request
	request.Values = nested.Map(values)
	other, err := t.release.files(request)
	if err != nil || len(other) != len(t.first) {
		return false
	}
	for name, text := range t.first {
		if other[name] != text && !sameStableLines(text, t.second[name], other[name]) {
			return false
		}
	}
	return true
}

// sameStableLines reports whether other has each line on which first and second agree.
func sameStableLines(first, second, other string) bool {
	firstLines, secondLines, otherLines := strings.Split(first, "\n"), strings.Split(second, "\n"), strings.Split(other, "\n")
	if len(firstLines) != len(secondLines) || len(firstLines) != len(otherLines) {
		return false
	}
	for i, line := range firstLines {
		if line != otherLines[i] && line == secondLines[i] {
			return false
		}
	}
	return true
}
