package desired

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// node is a Helm value, or a part of a Kubernetes object, that may be partly unknown. A nil node is an absent value.
type node struct {
	// At most one of these four fields is set. If none is set, the value is null.
	scalar  any
	fields  map[string]*node
	items   []*node
	unknown *value.Unknown

	// literals is the known text around the holes. It is set only for an unknown node that is certain to be a single
	// scalar.
	literals []string
	// nonSensitiveLines holds the lines of a sensitive string that have nothing sensitive in them.
	nonSensitiveLines []nonSensitiveLine
	// open is set if a map or list may have more entries than those that are known, and says why.
	open *value.Unknown
	// overrides means that the unknown entries of an open map may replace entries that were merged earlier.
	overrides bool

	source Source
	// secret marks everything in the node as sensitive, whatever its source says.
	secret bool
	// influence is what could have added, removed or replaced anything at or below the node.
	influence value.Provenance
}

// Source says where a value came from.
type Source struct {
	// Argument is values, set, set_list or set_sensitive.
	Argument   string
	Location   value.Location
	Provenance value.Provenance
}

func unknownNode(unknown *value.Unknown, source Source) *node {
	return &node{unknown: unknown, source: source}
}

func emptyMap(source Source) *node { return &node{fields: map[string]*node{}, source: source} }

// fromData converts decoded YAML to a node.
func fromData(data any, source Source) *node {
	n := &node{source: source}
	switch data := data.(type) {
	case map[string]any:
		n.fields = make(map[string]*node, len(data))
		for key, field := range data {
			n.fields[key] = fromData(field, source)
		}
	case []any:
		n.items = make([]*node, len(data))
		for i, item := range data {
			n.items[i] = fromData(item, source)
		}
	default:
		n.scalar = data
	}
	return n
}

// data returns the known part of the node. An unknown field is left out, and an unknown list item is nil.
func (n *node) data() any {
	switch {
	case n == nil:
		return nil
	case n.fields != nil:
		fields := make(map[string]any, len(n.fields))
		for key, field := range n.fields {
			if field.unknown == nil {
				fields[key] = field.data()
			}
		}
		return fields
	case n.items != nil:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.data()
		}
		return items
	}
	return n.scalar
}

func (n *node) keys() []string { return slices.Sorted(maps.Keys(n.fields)) }

// provenance returns what the node and everything in it depend on.
func (n *node) provenance() value.Provenance {
	if n == nil {
		return value.Provenance{}
	}
	p := n.source.Provenance.Union(n.influence)
	for _, field := range n.fields {
		p = p.Union(field.provenance())
	}
	for _, item := range n.items {
		p = p.Union(item.provenance())
	}
	return p
}

// makeUnknown makes the node unknown, because something unknown may replace it. The node's old content goes into the
// fingerprint, because that content may still be the real value.
func (n *node) makeUnknown(unknown *value.Unknown, p value.Provenance) {
	source := n.source
	source.Provenance = n.provenance().Union(p)
	*n = node{unknown: combineUnknowns(unknown, n.digest()), source: source, nonSensitiveLines: n.nonSensitiveLines}
}

// merge merges over into base as the provider merges values: maps are merged key by key, and any other value is replaced
// whole. It modifies both nodes, so the caller must use only the result.
func merge(base, over *node) *node {
	switch {
	case base == nil:
		return over
	case over.unknown != nil && over.literals == nil:
		// The unknown value may be a map or may be absent. In both cases some of base would remain.
		over.makeUnknown(combineUnknowns(over.unknown, base.digest()), base.provenance())
		return over
	case over.fields == nil:
		return over
	case base.unknown != nil:
		over.openMaps(base.unknown)
		over.influence = over.influence.Union(base.provenance().Influence())
		return over
	case base.fields == nil:
		over.influence = over.influence.Union(base.provenance().Influence())
		return over
	}
	for key, field := range base.fields {
		if over.overrides && over.fields[key] == nil {
			field.makeUnknown(over.open, over.influence)
		}
	}
	for key, field := range over.fields {
		if base.open != nil && base.fields[key] == nil {
			field.openMaps(base.open)
		}
		base.fields[key] = merge(base.fields[key], field)
	}
	base.open = combineUnknowns(base.open, over.open)
	base.influence = base.influence.Union(over.influence)
	if len(over.fields) > 0 {
		base.source = over.source
	}
	return base
}

// openMaps marks every map in the node as open. It is for a node that was merged into an unknown value, whose keys may
// remain.
func (n *node) openMaps(unknown *value.Unknown) {
	if n.fields != nil {
		n.open = combineUnknowns(n.open, unknown)
	}
	for _, field := range n.fields {
		field.openMaps(unknown)
	}
}

// commonPart returns what is certain about a document that is either a or b: the parts in which they differ become
// unknown. why is the unknown condition that decides between them. It modifies both nodes, so the caller must use only
// the result.
func commonPart(a, b *node, why *value.Unknown) *node {
	switch {
	case a == nil || b == nil:
		only := cmp.Or(a, b)
		only.makeUnknown(why, value.Provenance{})
		return only
	case a.fields != nil && b.fields != nil:
		for key := range b.fields {
			if a.fields[key] == nil {
				a.fields[key] = nil
			}
		}
		for key, field := range a.fields {
			a.fields[key] = commonPart(field, b.fields[key], why)
		}
	case a.items != nil && b.items != nil && len(a.items) == len(b.items):
		for i := range a.items {
			a.items[i] = commonPart(a.items[i], b.items[i], why)
		}
	case a.digest().Fingerprint != b.digest().Fingerprint:
		a.makeUnknown(why, b.provenance())
		return a
	}
	a.open, a.overrides = combineUnknowns(a.open, b.open), a.overrides || b.overrides
	a.influence = a.influence.Union(b.influence)
	a.source.Provenance = a.source.Provenance.Union(b.source.Provenance)
	return a
}

// child returns a field or item of the node, or nil if it is absent.
func (n *node) child(step fieldpath.Step) *node {
	switch {
	case n == nil:
		return nil
	case step.Kind != fieldpath.Index:
		return n.fields[step.Name]
	case step.Index >= 0 && step.Index < len(n.items):
		return n.items[step.Index]
	}
	return nil
}

// find returns the node at a path, or nil if it is absent.
func (n *node) find(path fieldpath.Path) *node {
	for _, step := range path {
		n = n.child(step)
	}
	return n
}
