package desired

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Rebase says what a commit's values are laid over. Only what the commit changed is taken from it,
// since the rest may depend on inputs that the real apply has and we lack.
type Rebase struct {
	// Base is the same resource without the commit, or nil. Current is what its values come to.
	Base    *Spec
	Current map[string]any
	// InState, if set, is what state has. The other two are spelled as it is.
	InState *Spec
	// Secret and Unknown make what stands in for a sensitive scalar, and for the unknown one at a path.
	Secret, Unknown func(any) any
	// Public, if set, knows some values to be harmless that the commit has marked along with a secret.
	Public *Spec
}

// Rebased is the values that applying a commit gives.
type Rebased struct {
	Values map[string]any
	// Placeholders lists the changed values that are unknown and were given a stand-in, and Opaque those
	// that may be maps or lists, for which nothing can stand.
	Placeholders, Opaque []UnknownPath
}

// Onto lays what the intent changes over the current values.
func (in *Spec) Onto(r Rebase) Rebased {
	root := func(intent *Spec) *node {
		if intent == nil {
			return nil
		}
		if r.InState != nil {
			intent, _ = aligned(intent, r.InState)
		}
		return intent.root
	}
	b := rebaser{Rebase: r}
	values, _ := b.value(nil, root(in), root(r.Base), r.Current, false)
	if b.Values = nested.Map(values); b.Values == nil {
		b.Values = map[string]any{}
	}
	return b.Rebased
}

type rebaser struct {
	Rebase
	Rebased
}

func sameNode(a, b *node) bool {
	return a == b || a != nil && b != nil && a.digest().Fingerprint == b.digest().Fingerprint
}

// value takes nil for a current value that is absent. secret says whether a parent is sensitive as a whole.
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
	// What the unknown part of the base held, or what that of the commit adds, cannot be told apart.
	// A secret is taken to be one scalar.
	unknown := combine(want.open, base.open)
	isOther := want.open == nil || base.open == nil || unknown != want.open
	if unknown != nil && isOther && (len(path) == 0 && want.overrides || !isWithheld(unknown)) {
		b.Opaque = append(b.Opaque, UnknownPath{Path: slices.Clone(path), Unknown: unknown, Open: true, Source: want.source})
	}
	switch {
	case want.unknown != nil:
		return b.standIn(path, want, current)
	case want.fields != nil:
		return b.fields(path, want, base, nested.Map(current), secret), true
	case want.items != nil:
		return b.items(path, want, base, nested.List(current), secret), true
	}
	scalar := want.plain(nil, false)
	disguised := b.Secret(scalar)
	switch {
	case isScalar(current) && (sameScalar(scalar, current) || sameScalar(disguised, current)):
		return current, true
	case b.overridden(want, base, current):
		names := variableNames(want.source.Provenance.Overridable())
		reason := value.Reason{Cause: value.Unsupported, Name: "state shows that the apply has another value for variable " + names}
		return b.standIn(path, unknownNode(value.NewUnknown(reason).Unknown(), want.source), current)
	case (secret || want.source.Provenance.Sensitive()) && !b.isPublic(path, want):
		return disguised, true
	}
	return want.scalar, true
}

// overridden reports whether a scalar comes from a variable to which the real apply gives a value that
// we were not told of. What gives that away is that the base does not come to what state holds.
func (b *rebaser) overridden(want, base *node, current any) bool {
	if base.scalar == nil || current == nil || !isScalar(current) {
		return false
	}
	if held := base.plain(nil, false); sameScalar(held, current) || sameScalar(b.Secret(held), current) {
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

func (b *rebaser) isPublic(path fieldpath.Path, leaf *node) bool {
	if b.Public == nil {
		return false
	}
	known := b.Public.root.find(path)
	return known != nil && known.known() && !known.holdsSecret() && sameScalar(known.scalar, leaf.scalar)
}

func (b *rebaser) standIn(path fieldpath.Path, want *node, current any) (any, bool) {
	found := UnknownPath{Path: slices.Clone(path), Unknown: want.unknown, Source: want.source}
	_, isSwitch := current.(bool)
	if len(path) == 0 || want.literals == nil && (!isScalar(current) || isSwitch) {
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
	// A base that is wholly unknown may have held any of the current keys.
	if base.fields != nil {
		maps.Copy(fields, current)
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(want.keys(), base.keys())))) {
		field, present := b.value(path.Child(key), want.fields[key], base.fields[key], current[key], secret)
		if fields[key] = field; !present {
			delete(fields, key)
		}
	}
	return fields
}

func (b *rebaser) items(path fieldpath.Path, want, base *node, current []any, secret bool) []any {
	items := make([]any, len(want.items))
	for i, item := range want.items {
		var earlier *node
		var held any
		if at := counterpart(i, want, base); at >= 0 && len(current) == len(base.items) {
			earlier, held = base.items[at], current[at]
		} else if base.items == nil && i < len(current) {
			held = current[i]
		}
		items[i], _ = b.value(append(slices.Clip(path), fieldpath.Step{Kind: fieldpath.Index, Index: i}), item, earlier, held, secret)
	}
	return items
}

// counterpart returns the position in base of the item that is the same as one of want's, has its
// name, or else has its place in a list of the same length. It is -1 if there is none.
func counterpart(i int, want, base *node) int {
	item := want.items[i]
	if at := slices.IndexFunc(base.items, func(other *node) bool { return sameNode(item, other) }); at >= 0 {
		return at
	}
	if name := item.text("name"); name != "" {
		return slices.IndexFunc(base.items, func(other *node) bool { return other.text("name") == name })
	}
	if len(want.items) == len(base.items) {
		return i
	}
	return -1
}

// MaskWithheld returns some values with a stand-in for each text that the intent was not allowed to know.
func (in *Spec) MaskWithheld(values map[string]any, secret func(any) any) map[string]any {
	var conceal func(n *node, data any, hidden bool) any
	conceal = func(n *node, data any, hidden bool) any {
		below := hidden || n != nil && isWithheld(combine(n.unknown, n.open))
		child := func(step fieldpath.Step, data any) any {
			known := n.child(step)
			return conceal(known, data, below && known == nil)
		}
		switch data := data.(type) {
		case map[string]any:
			fields := make(map[string]any, len(data))
			for key, field := range data {
				fields[key] = child(fieldpath.Step{Name: key}, field)
			}
			return fields
		case []any:
			items := make([]any, len(data))
			for i, item := range data {
				items[i] = child(fieldpath.Step{Kind: fieldpath.Index, Index: i}, item)
			}
			return items
		case string:
			if below {
				return secret(data)
			}
		}
		return data
	}
	return nested.Map(conceal(in.root, values, false))
}

func isWithheld(unknown *value.Unknown) bool {
	return unknown != nil && slices.ContainsFunc(unknown.Reasons, func(r value.Reason) bool { return r.Cause == value.Withheld })
}

// SecretVariables lists the root variables that go into a sensitive value, or into a Secret's data.
func (in *Spec) SecretVariables() []value.Variable {
	var found []value.Variable
	in.walk(func(path fieldpath.Path, n *node, _ Source) {
		inSecret := in.Kind == "Secret" && len(path) > 1 && path[0].Name != "metadata"
		if n.fields == nil && n.items == nil && (inSecret || n.source.Provenance.Sensitive()) {
			found = append(found, n.source.Provenance.Variables()...)
		}
	})
	return found
}

// ChangedWriteOnly lists the names in set_wo that another intent, which may be nil, lacks or sets otherwise.
func (in *Spec) ChangedWriteOnly(base *Spec) []string {
	var earlier []value.Value
	if base != nil {
		earlier = itemsOf(base.Resource.Arguments["set_wo"])
	}
	var names []string
	for i, item := range itemsOf(in.Resource.Arguments["set_wo"]) {
		if !slices.ContainsFunc(earlier, func(other value.Value) bool { return other.Fingerprint() == item.Fingerprint() }) {
			names = append(names, in.WriteOnly[i])
		}
	}
	return names
}
