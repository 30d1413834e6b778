package desired

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Rebase describes the current values that a commit's changes are applied to, in order to predict the values after the
// apply. Only what the commit changed is taken from the commit, because the rest may depend on inputs that the real
// apply has and rollcall lacks.
type Rebase struct {
	// Base is the Spec of the same resource without the commit, or nil if there is none. Current holds the real values
	// that correspond to Base.
	Base    *Spec
	Current map[string]any
	// InState is the Spec from state, and may be nil. If it is set, the commit's Spec and Base are first rewritten to
	// use the same notation as state.
	InState *Spec
	// Secret returns the placeholder for a sensitive scalar. Unknown returns the placeholder for an unknown scalar,
	// given its path, or its current value if that is a number.
	Secret, Unknown func(any) any
	// Public may be nil. If it has the same value at a path and does not mark it as sensitive, the value is not masked.
	// This covers harmless values that are marked only because they are next to a secret.
	Public *Spec
}

// Rebased holds the values that applying a commit would give.
type Rebased struct {
	Values map[string]any
	// Placeholders lists the changed values that are unknown and were replaced by a placeholder. Opaque lists the
	// changed values that are unknown and for which no placeholder can be used, because they may be maps, lists or
	// bools.
	Placeholders, Opaque []UnknownPath
}

// RebaseOnto applies the differences between r.Base and this Spec to the current values.
func (spec *Spec) RebaseOnto(r Rebase) Rebased {
	root := func(spec *Spec) *node {
		if spec == nil {
			return nil
		}
		if r.InState != nil {
			spec, _ = aligned(spec, r.InState)
		}
		return spec.root
	}
	b := rebaser{Rebase: r}
	values, _ := b.value(nil, root(spec), root(r.Base), r.Current, false)
	b.Values = nested.Map(values)
	if b.Values == nil {
		b.Values = map[string]any{}
	}
	return b.Rebased
}

// rebaser holds the input and the result of one rebase.
type rebaser struct {
	Rebase
	Rebased
}

func sameNode(a, b *node) bool {
	return a == b || a != nil && b != nil && a.digest().Fingerprint == b.digest().Fingerprint
}

// value returns the value at a path after the commit, and whether the value is present. want is the commit's node and
// base is the node without the commit. current is nil if the current value is absent. secret says whether a parent is
// sensitive as a whole.
func (b *rebaser) value(path fieldpath.Path, want, base *node, current any, secret bool) (result any, present bool) {
	if sameNode(want, base) {
		isNull := want != nil && want.known() && want.data() == nil
		return current, current != nil || isNull
	}
	if want == nil {
		return nil, false
	}
	if base == nil {
		base = &node{}
	}
	secret = secret || want.secret
	// If the commit changes the unknown entries of a map or list, there is no way to tell which entries it adds or
	// removes, so the collection is opaque. A withheld secret is an exception: it is assumed to be a single scalar that
	// adds no entries.
	unknown := combineUnknowns(want.open, base.open)
	unknownChanged := unknown != nil && (want.open == nil || base.open == nil || unknown != want.open)
	mayOverrideTopLevel := len(path) == 0 && want.overrides
	if unknownChanged && (mayOverrideTopLevel || !isWithheld(unknown)) {
		b.Opaque = append(b.Opaque, UnknownPath{Path: slices.Clone(path), Unknown: unknown, Open: true, Source: want.source})
	}
	switch {
	case want.unknown != nil:
		return b.placeholder(path, want, current)
	case want.fields != nil:
		return b.fields(path, want, base, nested.Map(current), secret), true
	case want.items != nil:
		return b.items(path, want, base, nested.List(current), secret), true
	}
	scalar := want.jsonData(nil, false)
	masked := b.Secret(scalar)
	switch {
	case isScalar(current) && (sameScalar(scalar, current) || sameScalar(masked, current)):
		return current, true
	case b.isOverridden(want, base, current):
		names := variableNames(want.source.Provenance.Overridable())
		reason := value.Reason{Cause: value.Unsupported, Name: "state shows that the apply has another value for variable " + names}
		return b.placeholder(path, unknownNode(value.NewUnknown(reason).Unknown(), want.source), current)
	case (secret || want.source.Provenance.Sensitive()) && !b.isPublic(path, want):
		return masked, true
	}
	return want.scalar, true
}

// isOverridden reports whether a scalar comes from a variable that the real apply overrides with a value that rollcall
// was not given. The sign of this is that the base uses the same variable, and does not evaluate to the current value.
func (b *rebaser) isOverridden(want, base *node, current any) bool {
	if base.scalar == nil || current == nil || !isScalar(current) {
		return false
	}
	baseValue := base.jsonData(nil, false)
	if sameScalar(baseValue, current) || sameScalar(b.Secret(baseValue), current) {
		return false
	}
	return slices.ContainsFunc(want.source.Provenance.Overridable(), func(v value.Variable) bool {
		return slices.Contains(base.source.Provenance.Overridable(), v)
	})
}

func variableNames(variables []value.Variable) string {
	names := make([]string, len(variables))
	for i, variable := range variables {
		names[i] = variable.Name
	}
	return strings.Join(names, " or ")
}

func isScalar(data any) bool { return nested.Map(data) == nil && nested.List(data) == nil }

// isPublic reports whether Rebase.Public has the same scalar at a path, without a sensitive mark.
func (b *rebaser) isPublic(path fieldpath.Path, leaf *node) bool {
	if b.Public == nil {
		return false
	}
	known := b.Public.root.find(path)
	return known != nil && known.known() && !known.holdsSecret() && sameScalar(known.scalar, leaf.scalar)
}

// placeholder returns the placeholder for a changed value that is unknown, and records the path. If no placeholder can
// be used, it records the path as opaque and keeps the current value.
func (b *rebaser) placeholder(path fieldpath.Path, want *node, current any) (any, bool) {
	found := UnknownPath{Path: slices.Clone(path), Unknown: want.unknown, Source: want.source}
	_, isBool := current.(bool)
	if len(path) == 0 || want.literals == nil && (!isScalar(current) || isBool) {
		b.Opaque = append(b.Opaque, found)
		return current, current != nil
	}
	b.Placeholders = append(b.Placeholders, found)
	switch current.(type) {
	case int64, float64:
		return b.Unknown(current), true
	}
	return b.Unknown(path.String()), true
}

func (b *rebaser) fields(path fieldpath.Path, want, base *node, current map[string]any, secret bool) map[string]any {
	fields := map[string]any{}
	// The current keys are kept only if the base is a known map. A wholly unknown base may have set any of them.
	if base.fields != nil {
		maps.Copy(fields, current)
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(want.keys(), base.keys())))) {
		field, present := b.value(path.Child(key), want.fields[key], base.fields[key], current[key], secret)
		if present {
			fields[key] = field
		} else {
			delete(fields, key)
		}
	}
	return fields
}

func (b *rebaser) items(path fieldpath.Path, want, base *node, current []any, secret bool) []any {
	items := make([]any, len(want.items))
	matches := matchItems(want.items, base.items)
	for i, item := range want.items {
		var earlier *node
		var currentItem any
		at := matches[i]
		if at >= 0 && len(current) == len(base.items) {
			earlier, currentItem = base.items[at], current[at]
		} else if base.items == nil && i < len(current) {
			currentItem = current[i]
		}
		itemPath := append(slices.Clip(path), fieldpath.Step{Kind: fieldpath.Index, Index: i})
		items[i], _ = b.value(itemPath, item, earlier, currentItem, secret)
	}
	return items
}

// matchItems returns, for each item of want, the position of the corresponding item of base, or -1 if there is none. It
// looks for an identical item first, then for an item with the same name. An item that has no name matches by position
// if the lists have the same length.
func matchItems(want, base []*node) []int {
	byContent, byName := map[string]int{}, map[string]int{}
	for at, item := range slices.Backward(base) { // so that the first of several is kept
		byContent[item.digest().Fingerprint], byName[item.text("name")] = at, at
	}
	matches := make([]int, len(want))
	for i, item := range want {
		name := item.text("name")
		identical, hasIdentical := byContent[item.digest().Fingerprint]
		namesake, hasNamesake := byName[name]
		switch {
		case hasIdentical:
			matches[i] = identical
		case name != "" && hasNamesake:
			matches[i] = namesake
		case name == "" && len(want) == len(base):
			matches[i] = i
		default:
			matches[i] = -1
		}
	}
	return matches
}
