package expr

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// MarkSensitive returns v marked as sensitive, and records the strings in it for Secrets.
func (e *Evaluator) MarkSensitive(v value.Value) value.Value {
	v = v.With(value.Sensitive)
	if e.SpendOn(v) {
		e.recordSecretStrings(v)
	}
	return e.recordSecretKeys(v)
}

func (e *Evaluator) recordSecretStrings(v value.Value) {
	if v.IsMapping() || v.IsSequence() {
		for _, element := range Elements(v) {
			e.recordSecretStrings(element.Value)
		}
	} else if text, ok := v.Text(); ok && v.Type() == cty.String {
		e.secrets[text] = true
	}
}

// recordSecretKeys records the keys of every map in v for Secrets, if v is sensitive as a whole, and returns v
// unchanged. A key is a plain string, so a secret that is used as a key loses its sensitive mark.
func (e *Evaluator) recordSecretKeys(v value.Value) value.Value {
	if v.Own().Sensitive() && (v.IsMapping() || v.IsSequence()) {
		for _, element := range Elements(v) {
			if key, ok := element.Key.Text(); ok && v.IsMapping() {
				e.secretKeys[key] = true
			}
			e.recordSecretKeys(element.Value.With(value.Sensitive))
		}
	}
	return v
}

// Secrets returns the strings that have been marked as sensitive, and the keys of sensitive maps. It leaves out the keys
// for which isPublic reports true.
func (e *Evaluator) Secrets(isPublic func(key string) bool) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(e.secretKeys)), isPublic)
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(keys, maps.Keys(e.secrets)))))
}
