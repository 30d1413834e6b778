package helm

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
)

// maxTrials bounds the values of one release that are tried, each with one or two renders.
const maxTrials = 12

// Edit is a value that a commit set.
type Edit struct {
	Path     fieldpath.Path
	Old, New any
	// Added means that there was no Old.
	Added bool
}

// IdleValues returns the edits that make no difference to any text that the chart renders, hooks and
// notes included. before holds the values without the edits. It is nil for a new release, of which
// only the keys that look mistyped are tried.
func (r *Renderer) IdleValues(o *Outline, before map[string]any, edits []Edit) []evidence.IdleValue {
	after := r.jobFor(o.side)
	defaults := o.defaults(after)
	edits = slices.DeleteFunc(o.split(edits), func(e Edit) bool {
		mistyped := o.keys.unread(e.Path) && o.keys.nearest(e.Path) != nil
		return !o.Covers(e.Path) || !mistyped && (before == nil || restates(e, defaults))
	})
	if len(edits) == 0 {
		return nil
	}
	baseline, err := newBaseline(after)
	if err != nil {
		return nil
	}
	// Keys that the chart does not name are the likeliest to do nothing, so the bound spares them.
	named := func(e Edit) bool { return !o.keys.unnamed(e.Path) }
	edits = slices.Concat(
		slices.DeleteFunc(slices.Clone(edits), named),
		slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return !named(e) }))
	// What a lookup or a random line would do with a value, one render does not show.
	conclusive := !baseline.varies() && !mentions(o.chart, "lookup")
	var idle []evidence.IdleValue
	for _, e := range edits[:min(len(edits), maxTrials)] {
		if !baseline.sameWith(e.Path, e.Old, e.Added) {
			continue
		}
		value := evidence.IdleValue{Path: e.Path, Unread: o.keys.unread(e.Path), Nearest: o.keys.nearest(e.Path)}
		if value.Unread && value.Nearest != nil {
			idle = append(idle, value)
			continue
		}
		value.Switch = switchAbove(e.Path, nested.Merge(defaults, o.side.Values))
		if (value.Unread || value.Switch != nil || conclusive) && idleAlone(after, before, e) {
			idle = append(idle, value)
		}
	}
	return idle
}

// idleAlone tries an edit without the commit's others, any of which may stand in for it.
func idleAlone(j job, before map[string]any, e Edit) bool {
	j.values = before
	baseline, err := newBaseline(j)
	return err == nil && baseline.sameWith(e.Path, e.New, false)
}

// defaults returns the values that the chart and its subcharts have when given none.
func (o *Outline) defaults(j job) map[string]any {
	loaded, err := j.load()
	if err != nil || chartutil.ProcessDependenciesWithMerge(loaded, map[string]any{}) != nil {
		return o.chart.Values
	}
	values, err := chartutil.CoalesceValues(loaded, nil)
	if err != nil {
		return o.chart.Values
	}
	return values
}

// split turns each new map into its entries, as far down as the chart lists keys.
func (o *Outline) split(edits []Edit) []Edit {
	var all []Edit
	for _, e := range edits {
		fields := nested.Map(e.New)
		known, siblings := o.keys.follow(e.Path)
		if !e.Added || len(fields) == 0 || known < len(e.Path) || len(siblings) == 0 {
			all = append(all, e)
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			all = append(all, o.split([]Edit{{Path: e.Path.Child(name), New: fields[name], Added: true}})...)
		}
	}
	return all
}

// restates reports whether an edit asks for what the chart has anyway, or for nothing.
func restates(e Edit, defaults map[string]any) bool {
	standard, _ := e.Path.Get(defaults)
	if fields := nested.Map(e.New); len(fields) > 0 {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(name string) bool {
			return !restates(Edit{Path: e.Path.Child(name), New: fields[name]}, defaults)
		})
	}
	text := spelling(e.New)
	empty := slices.Contains([]string{"null", "false", "", "0", "[]", "{}"}, text)
	return e.New == nil || text == spelling(standard) || standard == nil && empty || !e.Added && text == spelling(e.Old)
}

// spelling is the same for 2, 2.0 and "2", which set and values give for one number.
func spelling(value any) string {
	text, _ := json.Marshal(value) // it came from JSON or YAML
	return strings.Trim(string(text), `"`)
}

// switchAbove returns the outermost switch that is off in a map that holds the path.
func switchAbove(path fieldpath.Path, values map[string]any) fieldpath.Path {
	for depth := 1; depth < len(path); depth++ {
		for _, name := range []string{"enabled", "enable", "create"} {
			at := path[:depth].Child(name)
			if value, _ := at.Get(values); value == false && !at.Covers(path) {
				return at
			}
		}
	}
	return nil
}

// baseline is a render's text, with a twin that shows which lines vary by themselves.
type baseline struct {
	job        job
	text, twin map[string]string
}

func (j job) files() (map[string]string, error) {
	loaded, err := j.load()
	if err != nil {
		return nil, err
	}
	return j.execute(loaded)
}

func newBaseline(j job) (b baseline, err error) {
	b.job = j
	if b.text, err = j.files(); err == nil {
		b.twin, err = j.later().files()
	}
	return b, err
}

func (b baseline) varies() bool { return !maps.Equal(b.text, b.twin) }

// sameWith reports whether the text stays the same with another value at a path.
func (b baseline) sameWith(path fieldpath.Path, value any, absent bool) bool {
	values, ok := path.Set(b.job.values, value, absent)
	if !ok {
		return false
	}
	trial := b.job
	trial.values = nested.Map(values)
	text, err := trial.files()
	if err != nil || len(text) != len(b.text) {
		return false
	}
	for name, want := range b.text {
		if text[name] != want && !sameSteadyLines(want, b.twin[name], text[name]) {
			return false
		}
	}
	return true
}

func sameSteadyLines(text, twin, other string) bool {
	lines, twins, others := strings.Split(text, "\n"), strings.Split(twin, "\n"), strings.Split(other, "\n")
	if len(lines) != len(twins) || len(lines) != len(others) {
		return false
	}
	for i, line := range lines {
		if line != others[i] && line == twins[i] {
			return false
		}
	}
	return true
}
