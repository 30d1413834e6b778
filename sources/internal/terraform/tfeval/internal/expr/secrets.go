package expr

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// MarkSensitive returns a value as a sensitive one, and keeps its strings for Secrets.
func (e *Evaluator) MarkSensitive(v value.Value) value.Value {
	v = v.With(value.Sensitive)
	if e.Handle(v) {
		e.keepStrings(v)
	}
	return e.keepKeys(v)
}

func (e *Evaluator) keepStrings(v value.Value) {
	if v.IsMapping() || v.IsSequence() {
		for _, element := range Elements(v) {
			e.keepStrings(element.Value)
		}
	} else if text, ok := v.Text(); ok && v.Type() == cty.String {
		e.secrets[text] = true
	}
}

// keepKeys keeps the keys of each map in a value that is sensitive as a whole, and returns the value. A mark does not
// follow a secret into a key.
func (e *Evaluator) keepKeys(v value.Value) value.Value {
	if v.Own().Sensitive() && (v.IsMapping() || v.IsSequence()) {
		for _, element := range Elements(v) {
			if key, ok := element.Key.Text(); ok && v.IsMapping() {
				e.secretKeys[key] = true
			}
			e.keepKeys(element.Value.With(value.Sensitive))
		}
	}
	return v
}

// Secrets returns the strings that have been marked as sensitive, and the keys of sensitive maps that are not public.
func (e *Evaluator) Secrets(isPublic func(key string) bool) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(e.secretKeys)), isPublic)
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(keys, maps.Keys(e.secrets)))))
}
