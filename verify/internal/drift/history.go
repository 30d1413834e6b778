package drift

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

// pastValues holds, by path, the values in which other versions of an object depart from the declared one.
type pastValues struct {
	byPath map[string][]any
	root   *schema.Node
}

// keyOf leaves out the positions in sets, which state, the configuration and the cluster each order in their own way.
func (p pastValues) keyOf(d Difference) string {
	path, node := slices.Clone(d.Path), p.root
	for i, step := range path {
		if step.Kind == fieldpath.Field {
			node = node.Field(step.Name)
			continue
		}
		if node != nil && node.Unordered {
			path[i].Index = 0
		}
		node = node.Item()
	}
	return path.String()
}

func (in *inspection) readHistory(declared map[string]any) {
	in.earlier = pastValues{byPath: map[string][]any{}, root: in.live.Schema}
	in.held = pastValues{byPath: map[string][]any{}, root: in.live.Schema}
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
		remember(in.held, refreshed.InState)
	}
}

func (p pastValues) add(d Difference) {
	path := p.keyOf(d)
	p.byPath[path] = append(p.byPath[path], d.Got)
	for _, child := range d.children() {
		p.add(child)
	}
}

// has reports whether the live value is one of them.
func (p pastValues) has(d Difference) bool {
	if len(p.byPath) == 0 {
		return false
	}
	return slices.ContainsFunc(p.byPath[p.keyOf(d)], func(value any) bool {
		trial := differ{}
		trial.compare(Difference{Path: slices.Clip(d.Path), Want: value, Got: d.Got, schema: d.schema})
		return !slices.ContainsFunc(trial.found, func(d Difference) bool { return d.Kind != Added })
	})
}

// within reports whether one of them may be at a field, or inside it. Asking this first spares a
// healthy object the parsing of its managedFields.
func (p pastValues) within(d Difference) bool {
	if len(p.byPath) == 0 {
		return false
	}
	prefix := p.keyOf(d)
	for path := range p.byPath {
		if strings.HasPrefix(path, prefix) {
			return true
		}
	}
	return false
}
