package tfcompare

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// mismatch turns a difference into evidence. cause is the commit that brought it about, or nil.
func (o outcome) mismatch(d desired.Difference, s subject, cause *step) evidence.Mismatch {
	m := mismatchOf(fieldOf(d), d.Provenance)
	m.Want, m.Got, m.WantAbsent, m.GotAbsent = d.Want, d.Got, d.WantAbsent, d.GotAbsent
	m.PartlyUnknown = d.WantIsPartial || d.GotIsPartial
	m.Ignored, m.Location = d.Ignored, o.locate(d, s, cause)
	return m
}

// mismatchOf returns a mismatch that says what its value depends on, and has no values.
func mismatchOf(field evidence.Field, p value.Provenance) evidence.Mismatch {
	m := evidence.Mismatch{
		Field: field, Sensitive: p.Sensitive(), InputSource: doubtOf(p), Files: p.Files(), FromState: p.State(), Modules: p.Unpinned(),
	}
	for _, variable := range withValues(p) {
		m.Variables = append(m.Variables, variable.Name)
	}
	return m
}

// compared counts what an outcome could compare: the values, the name, the namespace and the chart.
func compared(o outcome) int {
	if o.intent == nil {
		return 0
	}
	count := len(o.intent.Leaves()) + o.intent.KnownArguments()
	for _, field := range []desired.Field[string]{o.intent.Name, o.intent.Namespace, o.intent.Chart, o.intent.Repository, o.intent.Version} {
		if field.Set && field.Unknown == nil {
			count++
		}
	}
	return count
}

// addInputs tells redaction of the values that an outcome's differences quote.
func addInputs(inputs *evidence.Inputs, o outcome) {
	if len(o.Differences) == 0 || o.intent == nil {
		return
	}
	addValues(inputs, o.intent)
	for _, d := range o.Differences {
		if d.Provenance.Sensitive() {
			inputs.Sensitive = secrecy.MergeMarks(inputs.Sensitive, marked(d.Path))
		}
		// A value that git holds is no more secret than the one that it replaces, which is judged by
		// where the chart put it.
		if text, isText := d.Want.(string); isText && !d.GotAbsent && o.version.committed(d.Provenance) {
			inputs.Public = append(inputs.Public, text)
		}
	}
}

func addValues(inputs *evidence.Inputs, intent *desired.Spec) {
	if intent == nil {
		return
	}
	inputs.Values = append(inputs.Values, intent.Values)
	markSecrets(inputs, intent)
}

// marked returns a map in which only a path is set. A list is marked as a whole.
func marked(path fieldpath.Path) map[string]any {
	if len(path) == 0 {
		return nil
	}
	var inner any = true
	if len(path) > 1 && path[1].Kind == fieldpath.Field {
		inner = marked(path[1:])
	}
	return map[string]any{path[0].Name: inner}
}
