package desired

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// node is a Helm value that may be partly unknown. A nil node is an absent one.
type node struct {
	// One of these four is set, or none for null.
	scalar  any
	fields  map[string]*node
	items   []*node
	unknown *value.Unknown

	// literals is the known text around the holes of an unknown that is sure to be one scalar.
	literals []string
	// clearLines holds the lines of a sensitive text in which nothing sensitive stands.
	clearLines []clearLine
	// open says why a map or a list may have more entries.
	open *value.Unknown
	// overrides means that those entries may replace the ones of earlier values.
	overrides bool

	source Source
	// secret marks everything in the node as sensitive, whatever its source says.
	secret bool
	// context is what could have added, removed or replaced anything at or below the node.
	context value.Provenance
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

// fromData wraps decoded YAML.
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

// data is the known part. An unknown field is left out, and an unknown item is nil.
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

// provenance is what the node and everything in it depend on.
func (n *node) provenance() value.Provenance {
	if n == nil {
		return value.Provenance{}
	}
	p := n.source.Provenance.Union(n.context)
	for _, field := range n.fields {
		p = p.Union(field.provenance())
	}
	for _, item := range n.items {
		p = p.Union(item.provenance())
	}
	return p
}

// blur makes the node unknown. What it held stays in the fingerprint, since it may well hold still.
func (n *node) blur(unknown *value.Unknown, p value.Provenance) {
	source := n.source
	source.Provenance = n.provenance().Union(p)
	*n = node{unknown: combine(unknown, n.digest()), source: source, clearLines: n.clearLines}
}

// merge lays over on base as the provider merges values: maps deeply, all else whole. It consumes both.
func merge(base, over *node) *node {
	switch {
	case base == nil:
		return over
	case over.unknown != nil && over.literals == nil:
		// The unknown may be a map, or absent, and leave some of base in force.
		over.blur(combine(over.unknown, base.digest()), base.provenance())
		return over
	case over.fields == nil:
		return over
	case base.unknown != nil:
		over.openMaps(base.unknown)
		over.context = over.context.Union(base.provenance().Influence())
		return over
	case base.fields == nil:
		over.context = over.context.Union(base.provenance().Influence())
		return over
	}
	for key, field := range base.fields {
		if over.overrides && over.fields[key] == nil {
			field.blur(over.open, over.context)
		}
	}
	for key, field := range over.fields {
		if base.open != nil && base.fields[key] == nil {
			field.openMaps(base.open)
		}
		base.fields[key] = merge(base.fields[key], field)
	}
	base.open = combine(base.open, over.open)
	base.context = base.context.Union(over.context)
	if len(over.fields) > 0 {
		base.source = over.source
	}
	return base
}

// openMaps marks maps that were merged onto something unknown, whose other keys show through.
func (n *node) openMaps(unknown *value.Unknown) {
	if n.fields != nil {
		n.open = combine(n.open, unknown)
	}
	for _, field := range n.fields {
		field.openMaps(unknown)
	}
}

// either returns what is sure when a document is one of two, and why decides which. It consumes both.
func either(a, b *node, why *value.Unknown) *node {
	switch {
	case a == nil || b == nil:
		only := cmp.Or(a, b)
		only.blur(why, value.Provenance{})
		return only
	case a.fields != nil && b.fields != nil:
		for key := range b.fields {
			if a.fields[key] == nil {
				a.fields[key] = nil
			}
		}
		for key, field := range a.fields {
			a.fields[key] = either(field, b.fields[key], why)
		}
	case a.items != nil && b.items != nil && len(a.items) == len(b.items):
		for i := range a.items {
			a.items[i] = either(a.items[i], b.items[i], why)
		}
	case a.digest().Fingerprint != b.digest().Fingerprint:
		a.blur(why, b.provenance())
		return a
	}
	a.open, a.overrides = combine(a.open, b.open), a.overrides || b.overrides
	a.context = a.context.Union(b.context)
	a.source.Provenance = a.source.Provenance.Union(b.source.Provenance)
	return a
}
