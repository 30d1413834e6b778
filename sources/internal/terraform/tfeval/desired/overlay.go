package desired

import (
	"maps"
	"math"
	"slices"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Body is a Kubernetes object that has no unknown parts.
type Body struct {
	Object map[string]any
	// Masked is a copy of Object with a placeholder for each sensitive value. It is nil if nothing is sensitive.
	Masked map[string]any
}

// Trust says which configured values are used when a configured object is overlaid on the object in state.
type Trust int

// The values of Trust, from the fewest configured values to the most.
const (
	// TrustNone uses no configured values. The configuration only marks which values are sensitive.
	TrustNone Trust = iota
	// TrustCertain uses the configured values that no other input to the apply could have changed.
	TrustCertain
	// TrustKnown uses every configured value that could be evaluated.
	TrustKnown
)

// Body returns the known part of the object.
func (spec *Spec) Body() Body { return bodyOf(spec.root) }

// OverlayOn overlays the configured object on the object in state. trust selects the configured values to use, and state
// supplies the rest.
func (spec *Spec) OverlayOn(inState *Spec, trust Trust) Body {
	want, got := aligned(spec, inState)
	return bodyOf(trust.overlay(want.root, got.root, value.Provenance{}))
}

// accepts reports whether a configured value with this provenance is used in place of the value in state.
func (t Trust) accepts(p value.Provenance) bool {
	overridable := slices.ContainsFunc(p.Variables(), func(v value.Variable) bool { return v.Origin != value.Flag })
	return t == TrustKnown || t == TrustCertain && p.Certain() && !overridable
}

// overlay combines a configured node, want, with the node in state, got. It returns nil if the field should be absent.
// influence is what could have changed want's parents.
func (t Trust) overlay(want, got *node, influence value.Provenance) *node {
	if want == nil {
		if t.accepts(influence) {
			return nil
		}
		return got
	}
	influence = influence.Union(want.influence)
	switch {
	case want.fields != nil && got != nil && got.fields != nil:
		return t.overlayMaps(want, got, influence)
	case want.items != nil && got != nil && got.items != nil && len(want.items) == len(got.items) && want.open == nil:
		return t.overlayLists(want, got, influence)
	}
	usable := want.known() || t == TrustKnown && want.unknown == nil && want.open == nil
	if usable && t.accepts(want.provenance().Union(influence)) {
		return keepSensitive(want, got)
	}
	return keepSensitive(got, want)
}

func (t Trust) overlayMaps(want, got *node, influence value.Provenance) *node {
	combined := emptyMap(want.source)
	for _, key := range slices.Concat(want.keys(), got.keys()) {
		field := got.fields[key]
		switch {
		case combined.fields[key] != nil:
			continue
		case want.fields[key] != nil || want.open == nil:
			field = t.overlay(want.fields[key], field, influence)
		case want.provenance().Sensitive():
			field = sensitiveCopy(field)
		}
		if field != nil {
			combined.fields[key] = field
		}
	}
	return combined
}

func (t Trust) overlayLists(want, got *node, influence value.Provenance) *node {
	combined := &node{items: []*node{}, source: want.source}
	for i, item := range want.items {
		// A refresh may have put named items in another order.
		inState, name := got.items[i], item.text("name")
		if name != "" && inState.text("name") != name {
			if at := slices.IndexFunc(got.items, func(other *node) bool { return other.text("name") == name }); at >= 0 {
				inState = got.items[at]
			}
		}
		combined.items = append(combined.items, t.overlay(item, inState, influence))
	}
	return combined
}

// keepSensitive returns n, marked as sensitive if the node that it replaces has anything sensitive in it.
func keepSensitive(n, replaced *node) *node {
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
	body.Object = nested.Map(root.jsonData(nil, false))
	if root.holdsSecret() {
		body.Masked = nested.Map(root.jsonData(secrecy.NewMask(), false))
	}
	return body
}

func (n *node) holdsSecret() bool {
	return n != nil && (n.secret || n.source.Provenance.Sensitive() ||
		slices.ContainsFunc(n.items, (*node).holdsSecret) ||
		slices.ContainsFunc(slices.Collect(maps.Values(n.fields)), (*node).holdsSecret))
}

// jsonData returns the node's data, with whole numbers as int64, as they are in objects from the API server. If mask is
// not nil, each secret is replaced by a placeholder. secret says whether a parent of the node is sensitive as a whole.
func (n *node) jsonData(mask *secrecy.Mask, secret bool) any {
	if n == nil {
		return nil
	}
	secret = secret || n.secret
	switch {
	case n.fields != nil:
		fields := make(map[string]any, len(n.fields))
		for key, field := range n.fields {
			// An unknown field is left out. The masked copy still gets a placeholder for an unknown secret, to show
			// where it is.
			if field.unknown == nil || mask != nil && field.holdsSecret() {
				fields[key] = field.jsonData(mask, secret)
			}
		}
		return fields
	case n.items != nil:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.jsonData(mask, secret)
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
