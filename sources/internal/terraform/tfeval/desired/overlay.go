package desired

import (
	"maps"
	"math"
	"slices"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Body is an object with nothing unknown in it.
type Body struct {
	Object map[string]any
	// Masked is Object with other text for whatever is sensitive. It is nil if nothing is.
	Masked map[string]any
}

// Trust says which of a configuration's values are taken over state's.
type Trust int

// The degrees of trust.
const (
	// TrustNone takes only the configuration's marks of what is sensitive.
	TrustNone Trust = iota
	// TrustCertain takes what no other input to the apply could have changed.
	TrustCertain
	// TrustKnown takes all that could be evaluated.
	TrustKnown
)

// Body returns the known part of the object.
func (in *Spec) Body() Body { return bodyOf(in.root) }

// Over lays a declaration over what state holds, which supplies the rest.
func (in *Spec) Over(held *Spec, trust Trust) Body {
	want, got := aligned(in, held)
	return bodyOf(trust.overlay(want.root, got.root, value.Provenance{}))
}

func (t Trust) takes(p value.Provenance) bool {
	overridable := slices.ContainsFunc(p.Variables(), func(v value.Variable) bool { return v.Origin != value.Flag })
	return t == TrustKnown || t == TrustCertain && p.Certain() && !overridable
}

// overlay returns nil for a field that is to be absent. context is what could have changed want's parents.
func (t Trust) overlay(want, got *node, context value.Provenance) *node {
	if want == nil {
		if t.takes(context) {
			return nil
		}
		return got
	}
	context = context.Union(want.context)
	switch {
	case want.fields != nil && got != nil && got.fields != nil:
		return t.overlayMaps(want, got, context)
	case want.items != nil && got != nil && got.items != nil && len(want.items) == len(got.items) && want.open == nil:
		return t.overlayLists(want, got, context)
	}
	usable := want.known() || t == TrustKnown && want.unknown == nil && want.open == nil
	if usable && t.takes(want.provenance().Union(context)) {
		return markedLike(want, got)
	}
	return markedLike(got, want)
}

func (t Trust) overlayMaps(want, got *node, context value.Provenance) *node {
	laid := emptyMap(want.source)
	for _, key := range slices.Concat(want.keys(), got.keys()) {
		field := got.fields[key]
		switch {
		case laid.fields[key] != nil:
			continue
		case want.fields[key] != nil || want.open == nil:
			field = t.overlay(want.fields[key], field, context)
		case want.provenance().Sensitive():
			field = sensitiveCopy(field)
		}
		if field != nil {
			laid.fields[key] = field
		}
	}
	return laid
}

func (t Trust) overlayLists(want, got *node, context value.Provenance) *node {
	laid := &node{items: []*node{}, source: want.source}
	for i, item := range want.items {
		// A refresh may have put named items in another order.
		held, name := got.items[i], item.text("name")
		if name != "" && held.text("name") != name {
			if at := slices.IndexFunc(got.items, func(other *node) bool { return other.text("name") == name }); at >= 0 {
				held = got.items[at]
			}
		}
		laid.items = append(laid.items, t.overlay(item, held, context))
	}
	return laid
}

// markedLike returns a node, marked as sensitive if the one that it replaces holds anything that is.
func markedLike(n, replaced *node) *node {
	if n == nil || !replaced.provenance().Sensitive() {
		return n
	}
	return sensitiveCopy(n)
}

func sensitiveCopy(n *node) *node {
	marked := *n
	marked.secret = true
	return &marked
}

func bodyOf(root *node) Body {
	var body Body
	body.Object = nested.Map(root.plain(nil, false))
	if root.holdsSecret() {
		body.Masked = nested.Map(root.plain(secrecy.NewMask(), false))
	}
	return body
}

func (n *node) holdsSecret() bool {
	return n != nil && (n.secret || n.source.Provenance.Sensitive() ||
		slices.ContainsFunc(n.items, (*node).holdsSecret) ||
		slices.ContainsFunc(slices.Collect(maps.Values(n.fields)), (*node).holdsSecret))
}

// plain returns the node's data, with whole numbers typed as in the API server's JSON. Unless mask is nil, it puts a
// placeholder in place of each secret. secret says whether a parent of the node is sensitive as a whole.
func (n *node) plain(mask *secrecy.Mask, secret bool) any {
	if n == nil {
		return nil
	}
	secret = secret || n.secret
	switch {
	case n.fields != nil:
		fields := make(map[string]any, len(n.fields))
		for key, field := range n.fields {
			// A secret that cannot be evaluated is only in the masked copy, which marks its place all the same.
			if field.unknown == nil || mask != nil && field.holdsSecret() {
				fields[key] = field.plain(mask, secret)
			}
		}
		return fields
	case n.items != nil:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.plain(mask, secret)
		}
		return items
	case mask != nil && (secret || n.source.Provenance.Sensitive()):
		return mask.Text(n.scalar)
	}
	if number, ok := n.scalar.(float64); ok && number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
		return int64(number)
	}
	return n.scalar
}
