package drift

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

// pastValues holds the values in which other versions of an object differ from the declared version, by path.
type pastValues struct {
	byPath map[string][]any
	root   *schema.Node
}

// keyOf returns the key of a difference in byPath. It ignores indexes in unordered lists, because state, the configuration
// and the cluster each order those differently.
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

// readHistory fills in.earlier from the unit's earlier versions, and in.inState from a state that a refresh has updated.
func (in *inspection) readHistory(declared map[string]any) {
	in.earlier = pastValues{byPath: map[string][]any{}, root: in.live.Schema}
	in.inState = pastValues{byPath: map[string][]any{}, root: in.live.Schema}
	remember := func(values pastValues, other map[string]any) {
		for _, d := range Objects(Comparable(in.ref, declared), Comparable(in.ref, other), in.live.Schema) {
			values.add(d)
		}
	}
	seen := []*evidence.Object{nil, in.object}
	for _, version := range in.unit.History {
		object := version.Objects[in.ref]
		if !slices.Contains(seen, object) {
			seen = append(seen, object)
			remember(in.earlier, object.Body)
		}
	}
	refreshed := in.object.Refreshed
	if refreshed != nil {
		remember(in.inState, refreshed.InState)
	}
}

func (p pastValues) add(d Difference) {
	path := p.keyOf(d)
	p.byPath[path] = append(p.byPath[path], d.Got)
	for _, child := range d.children() {
		p.add(child)
	}
}

// has reports whether the live value of a differing field is one of the past values.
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

// within reports whether there may be a past value at a field or inside it. This test is cheap, and for a healthy object
// it avoids parsing managedFields.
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
