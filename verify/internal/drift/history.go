package drift

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// pastValues holds, by path, the values in which other versions of an object depart from the declared one.
type pastValues map[string][]any

func (in *inspection) readHistory(declared map[string]any) {
	in.earlier, in.held = pastValues{}, pastValues{}
	remember := func(values pastValues, other map[string]any) {
		for _, d := range Objects(Comparable(in.ref, declared), Comparable(in.ref, other), in.live.Schema) {
			values.add(d)
		}
	}
	seen := []*evidence.Object{nil, in.object}
	for _, version := range in.unit.History {
		if object := version.Objects[in.ref]; !slices.Contains(seen, object) {
			seen = append(seen, object)
			remember(in.earlier, object.Body)
		}
	}
	if refreshed := in.object.Refreshed; refreshed != nil {
		remember(in.held, refreshed.Held)
	}
}

func (p pastValues) add(d Difference) {
	path := d.Path.String()
	p[path] = append(p[path], d.Got)
	for _, child := range d.children() {
		p.add(child)
	}
}

// has reports whether the live value is one of them.
func (p pastValues) has(d Difference) bool {
	if len(p) == 0 {
		return false
	}
	return slices.ContainsFunc(p[d.Path.String()], func(value any) bool {
		trial := differ{}
		trial.compare(Difference{Path: slices.Clip(d.Path), Want: value, Got: d.Got, schema: d.schema})
		return !slices.ContainsFunc(trial.found, func(d Difference) bool { return d.Kind != Added })
	})
}

// within reports whether one of them may be at a field, or inside it. Asking this first spares a
// healthy object the parsing of its managedFields.
func (p pastValues) within(d Difference) bool {
	if len(p) == 0 {
		return false
	}
	prefix := d.Path.String()
	for path := range p {
		if strings.HasPrefix(path, prefix) {
			return true
		}
	}
	return false
}
