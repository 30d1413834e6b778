package expr

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/tfeval/value"
)

// MarkSensitive returns a value as a sensitive one, and keeps its strings for Secrets.
func (e *Evaluator) MarkSensitive(v value.Value) value.Value {
	if e.Handle(v) {
		e.keepStrings(v)
	}
	return v.With(value.Sensitive)
}

func (e *Evaluator) keepStrings(v value.Value) {
	if v.IsMapping() || v.IsSequence() {
		for _, element := range Elements(v) {
			e.keepStrings(element.Value)
		}
	} else if text, ok := v.Text(); ok && v.Type() == cty.String {
		if e.secrets == nil {
			e.secrets = map[string]bool{}
		}
		e.secrets[text] = true
	}
}

// Secrets returns the strings that have been marked as sensitive. A mark does not follow one into the key of a map.
func (e *Evaluator) Secrets() []string { return slices.Sorted(maps.Keys(e.secrets)) }
