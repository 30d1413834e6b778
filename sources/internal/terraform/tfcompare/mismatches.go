package tfcompare

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// mismatch turns a difference into evidence. cause is the commit that introduced the difference, or nil.
func (o outcome) mismatch(d desired.Difference, s subject, cause *historyStep) evidence.Mismatch {
	m := mismatchOf(fieldOf(d), d.Provenance)
	m.Want, m.Got, m.WantAbsent, m.GotAbsent = d.Want, d.Got, d.WantAbsent, d.GotAbsent
	m.PartlyUnknown = d.WantIsPartial || d.GotIsPartial
	m.Ignored, m.Location = d.Ignored, o.locate(d, s, cause)
	return m
}

// mismatchOf returns a mismatch that records what a field's value depends on, but not the value itself.
func mismatchOf(field evidence.Field, p value.Provenance) evidence.Mismatch {
	m := evidence.Mismatch{
		Field: field, Sensitive: p.Sensitive(), InputSource: inputSourceOf(p),
		Files: p.Files(), FromState: p.State(), Modules: p.Unpinned(),
	}
	for _, variable := range variablesWithValues(p) {
		m.Variables = append(m.Variables, variable.Name)
	}
	return m
}

// countCompared counts the values and arguments that an outcome was able to compare.
func countCompared(o outcome) int {
	if o.spec == nil {
		return 0
	}
	count := len(o.spec.Leaves()) + o.spec.KnownArguments()
	fields := []desired.Field[string]{o.spec.Name, o.spec.Namespace, o.spec.Chart, o.spec.Repository, o.spec.Version}
	for _, field := range fields {
		if field.Set && field.Unknown == nil {
			count++
		}
	}
	return count
}

// addInputs gives redaction the values that an outcome's differences quote.
func addInputs(inputs *evidence.Inputs, o outcome) {
	if len(o.Differences) == 0 || o.spec == nil {
		return
	}
	addValues(inputs, o.spec)
	var sensitive []fieldpath.Path
	for _, d := range o.Differences {
		if d.Provenance.Sensitive() {
			sensitive = append(sensitive, d.Path)
		}
		// A new value that is in git may be shown. Whether the value that it replaces may be shown is decided
		// separately, by where the chart put that value.
		if text, isText := d.Want.(string); isText && !d.GotAbsent && o.version.isInGit(d.Provenance) {
			inputs.Public = append(inputs.Public, text)
		}
	}
	markPaths(inputs, sensitive)
}

func addValues(inputs *evidence.Inputs, spec *desired.Spec) {
	if spec == nil {
		return
	}
	inputs.Values = append(inputs.Values, spec.Values)
	markSecrets(inputs, spec)
}

// markPaths marks the values at some paths as sensitive. A path into a list marks the whole list.
func markPaths(inputs *evidence.Inputs, paths []fieldpath.Path) {
	if len(paths) == 0 {
		return
	}
	marks := map[string]any{}
	for _, path := range paths {
		mark(marks, path)
	}
	inputs.Sensitive = secrecy.MergeMarks(inputs.Sensitive, marks)
}

// mark sets a path to true in nested maps, unless a map around it is marked as a whole.
func mark(marks map[string]any, path fieldpath.Path) {
	if len(path) == 0 {
		return
	}
	name := path[0].Name
	if len(path) == 1 || path[1].Kind != fieldpath.Field {
		marks[name] = true
		return
	}
	if marks[name] == nil {
		marks[name] = map[string]any{}
	}
	if inner, isPartly := marks[name].(map[string]any); isPartly {
		mark(inner, path[1:])
	}
}
