package desired

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// MaskWithheld returns a copy of values in which a string is replaced by a placeholder wherever the Spec has a withheld
// value. See tfeval.Withholding. secret returns the placeholder for a string.
func (spec *Spec) MaskWithheld(values map[string]any, secret func(any) any) map[string]any {
	var mask func(n *node, data any, hidden bool) any
	mask = func(n *node, data any, hidden bool) any {
		below := hidden || n != nil && isWithheld(combineUnknowns(n.unknown, n.open))
		child := func(step fieldpath.Step, data any) any {
			known := n.child(step)
			return mask(known, data, below && known == nil)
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
	return nested.Map(mask(spec.root, values, false))
}

func isWithheld(unknown *value.Unknown) bool {
	return unknown != nil && slices.ContainsFunc(unknown.Reasons, func(r value.Reason) bool { return r.Cause == value.Withheld })
}

// SecretVariables lists the root variables that go into a sensitive value, or into a Secret's data.
func (spec *Spec) SecretVariables() []value.Variable {
	var found []value.Variable
	spec.walk(func(path fieldpath.Path, n *node, _ Source) {
		inSecret := spec.Kind == "Secret" && len(path) > 1 && path[0].Name != "metadata"
		if n.fields == nil && n.items == nil && (inSecret || n.source.Provenance.Sensitive()) {
			found = append(found, n.source.Provenance.Variables()...)
		}
	})
	return found
}

// ChangedWriteOnly lists the names in set_wo that base lacks or sets differently. base may be nil.
func (spec *Spec) ChangedWriteOnly(base *Spec) []string {
	var earlier []value.Value
	if base != nil {
		earlier = itemsOf(base.Resource.Arguments["set_wo"])
	}
	var names []string
	for i, item := range itemsOf(spec.Resource.Arguments["set_wo"]) {
		if !slices.ContainsFunc(earlier, func(other value.Value) bool { return other.Fingerprint() == item.Fingerprint() }) {
			names = append(names, spec.WriteOnly[i])
		}
	}
	return names
}
