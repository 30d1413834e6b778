package reporters

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/fatih/color"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// How much of a preview's minor changes a terminal shows.
const (
	shownPredictions = 20
	shownObjects     = 20
)

var objectSigns = map[string]string{"added": "+", "removed": "-", "changed": "!", "replaced": "!"}

// podWords returns the clause that says what a change to an object does to its pods, or "".
func podWords(object verify.PredictedObject) string {
	pods := prose.Count(object.PodCount, "pod")
	words := map[string]string{
		"started": ", which starts pods", "stopped": ", which stops " + pods, "replaced": ", which replaces " + pods,
		"may-be-replaced": ", which may replace " + pods, "not-replaced": ", which does not replace its " + pods,
	}[object.Pods]
	if object.PodsForVersionLabels {
		words += onlyForVersionLabels
	}
	return words
}

// diffLimits says how much of a prediction its diff shows. Major changes are always shown.
type diffLimits struct {
	// objects limits the objects that have only minor changes, and fields limits the minor fields of each object.
	objects, fields int
	// width limits a value, unless it is 0.
	width int
	// versionLabels lists the version labels like any other minor field.
	versionLabels bool
}

// predictionLines returns the diff of what an apply will do to one resource. Unlike in a finding, the signs have their
// usual meaning: - is removed, and + is added.
func predictionLines(p verify.Prediction, limits diffLimits) []string {
	var lines []string
	minor, relabelled := 0, 0
	for _, object := range p.Objects {
		if object.Impact == verify.ImpactVersionLabel && !limits.versionLabels {
			relabelled++
			continue
		}
		if !object.Impact.Major() {
			minor++
		}
		if object.Impact.Major() || minor <= limits.objects {
			lines = append(lines, objectLines(object, limits)...)
		}
	}
	if minor > limits.objects {
		lines = append(lines, "  … and "+prose.Count(minor-limits.objects, "more object"))
	}
	if relabelled > 0 {
		lines = append(lines, "  "+relabelledSentence(relabelled))
	}
	return lines
}

func objectLines(object verify.PredictedObject, limits diffLimits) []string {
	lines := []string{fmt.Sprintf("%s %s %s%s", objectSigns[object.Kind], object.Object, object.Kind, podWords(object))}
	minor := 0
	for _, field := range object.Fields {
		if field.Impact == verify.ImpactVersionLabel && !limits.versionLabels {
			continue
		}
		if !field.Impact.Major() {
			minor++
		}
		if field.Impact.Major() || minor <= limits.fields {
			for _, line := range fieldLines(field, limits.width) {
				if !strings.HasPrefix(line, "@@") {
					line = line[:1] + "  " + line[1:]
				}
				lines = append(lines, line)
			}
		}
	}
	if left := max(minor-limits.fields, 0) + object.Omitted; left > 0 {
		lines = append(lines, "    … and "+prose.Count(left, "more field"))
	}
	return lines
}

// partOf returns a predicted field in the form that an account has.
func partOf(object string, field verify.PredictedField) part {
	return part{unknown: field.Unknown, ChangedPart: verify.ChangedPart{
		Object: object, Path: field.Path, Kind: field.Kind, Before: field.Before, After: field.After,
		Redacted: field.Redacted, Impact: field.Impact,
	}}
}

// predictionAccounts returns an account of each prediction.
func predictionAccounts(report verify.Report, predictions []verify.Prediction, verbose bool) []account {
	var accounts []account
	for _, p := range predictions {
		a := account{subject: subjectIn(report, p.Subject, p.Cluster), title: predictionTitle(report, p), chart: p.Chart, notes: notesOn(p)}
		for _, object := range p.Objects {
			if object.Kind != "changed" {
				a.parts = append(a.parts, part{ChangedPart: verify.ChangedPart{Object: object.Object, Kind: object.Kind, Impact: object.Impact}})
			}
			for _, field := range object.Fields {
				a.parts = append(a.parts, partOf(object.Object, field))
			}
			if podVerbs[object.Pods] != "" {
				a.workloads = append(a.workloads, workload{object: object.Object, fate: object.Pods, forVersionLabels: object.PodsForVersionLabels})
			}
			a.omitted += object.Omitted
		}
		a.details = func(fields int) (string, []string) {
			limits := diffLimits{objects: noLimit, fields: fields, width: valueWidth, versionLabels: verbose}
			if fields == 0 {
				limits.objects = 0
			}
			return "diff", predictionLines(p, limits)
		}
		accounts = append(accounts, a)
	}
	return accounts
}

func fieldLines(field verify.PredictedField, width int) []string {
	sign, path := objectSigns[field.Kind]+" ", prose.Truncate(field.Path, maxPartName)
	switch {
	case field.Unknown:
		return []string{sign + path + ": (known only after the apply)"}
	case field.Redacted:
		return []string{sign + path + ": (" + field.Kind + "; the value is not shown)"}
	case partOf("", field).isChecksum() && width > 0:
		return []string{sign + path + ": (a new checksum)"}
	}
	// diffLines shows Want with a -, so the value from before the apply is passed as Want.
	return diffLines(verify.Change{Path: path, Kind: field.Kind, Want: field.Before, Got: field.After}, width)
}

// predictionTitle says in a line what happens to a resource.
func predictionTitle(report verify.Report, p verify.Prediction) string {
	title := subjectIn(report, p.Subject, p.Cluster) + ": " + p.Action + ", " + prose.Count(len(p.Objects), "object")
	if len(p.Hooks) > 0 {
		title += ", " + prose.Count(len(p.Hooks), "hook")
	}
	for _, object := range p.Objects {
		if object.Pods == "replaced" {
			return title + ", new pods"
		}
	}
	return title
}

func unappliedTitle(report verify.Report) string {
	return "The same apply will also make the changes that are already on " + report.Branch + " but not yet in the cluster"
}

// notesOn names a prediction's hooks, and the values that it does not know.
func notesOn(p verify.Prediction) []string {
	var notes []string
	if len(p.Hooks) > 0 {
		notes = append(notes, "runs the hooks "+prose.Truncate(strings.Join(p.Hooks, ", "), maxScope))
	}
	if len(p.Unknown) > 0 {
		notes = append(notes, "Known only after the apply: "+strings.Join(p.Unknown, ", ")+".")
	}
	return notes
}

// notPreviewedSentence says which of the commit's own changes could not be previewed. It is empty if there are none.
func notPreviewedSentence(report verify.Report) string {
	if report.Preview == nil || len(report.Preview.NotPreviewed) == 0 {
		return ""
	}
	all := report.Preview.NotPreviewed
	isPartlyKnown := func(p verify.Prediction) bool { return slices.Contains(all, p.Subject) }
	if slices.ContainsFunc(report.Preview.Changes, isPartlyKnown) {
		return "Part of the commit's change to " + prose.List(all) + " could not be previewed."
	}
	return "The commit's change to " + prose.List(all) + " could not be previewed."
}

// previewOrder sorts the problems of a preview: failures, then what could not be previewed of the commit's own change, then
// the rest as they were.
func previewOrder(preview verify.Preview, problems []problem) {
	isOwnUnknown := func(p problem) bool {
		return slices.Contains(preview.NotPreviewed, p.Subject) && (p.Is(verify.CodeNotPreviewed) || p.Verdict == verify.Unknown)
	}
	slices.SortStableFunc(problems, func(a, b problem) int {
		return cmp.Or(trueFirst(a.Verdict == verify.Fail, b.Verdict == verify.Fail), trueFirst(isOwnUnknown(a), isOwnUnknown(b)))
	})
}

// noChangeLine returns the one line that is printed for a commit that changes nothing.
func noChangeLine(report verify.Report) string {
	line := evidence.Short(report.Commit) + " changes nothing in the cluster"
	waiting := len(report.Preview.Unapplied)
	if waiting > 0 {
		line += " (merged and still unapplied: " + prose.Count(waiting, "other change") + ")"
	}
	return line
}

func (t *textWriter) preview(report verify.Report) {
	if report.Preview == nil || report.Preview.Summary == "" {
		return
	}
	t.prose("  ", report.Preview.Summary+".")
	t.predictions(report, report.Preview.Changes)
	if len(report.Preview.Unapplied) > 0 {
		t.line("")
		t.prose("  ", unappliedTitle(report)+".")
		t.predictions(report, report.Preview.Unapplied)
	}
}

// longDiff is the number of lines from which a diff in a terminal gets a sentence that counts its major changes.
const longDiff = 20

func (t *textWriter) predictions(report verify.Report, all []verify.Prediction) {
	limit, limits := shownPredictions, diffLimits{objects: shownObjects, fields: shownChanges, width: valueWidth}
	if t.Verbose {
		limit, limits = noLimit, diffLimits{objects: noLimit, fields: noLimit, versionLabels: true}
	}
	left := 0
	for i, a := range predictionAccounts(report, all, t.Verbose) {
		if i >= limit && !a.isMajor() {
			left++
			continue
		}
		t.line("\n  %s", t.paint(a.title, color.Bold))
		sentences, lines := chartSentences(a.chart), predictionLines(all[i], limits)
		if clauses := changeClauses([]account{a}); len(lines) >= longDiff && len(clauses) > 0 {
			sentences = append(sentences, strings.Join(clauses, ", "))
		}
		for _, sentence := range sentences {
			t.prose("    ", sentence)
		}
		for _, line := range lines {
			t.line("    %s", t.paint(line, diffColours[line[0]]))
		}
		for _, note := range slices.Concat(subchartSentences(a.chart), a.notes) {
			t.prose("    ", note)
		}
	}
	if left > 0 {
		t.line("\n  … and %d more; --verbose lists them", left)
	}
}

func (m *markdownWriter) preview(report verify.Report, level accountLevel) {
	if report.Preview == nil || report.Preview.Summary == "" {
		return
	}
	m.printf("**%s.**\n", escapeMarkdown(report.Preview.Summary))
	m.accounts(predictionAccounts(report, report.Preview.Changes, m.verbose), level)
	if len(report.Preview.Unapplied) > 0 {
		m.printf("\n%s.\n", escapeMarkdown(unappliedTitle(report)))
		m.accounts(predictionAccounts(report, report.Preview.Unapplied, m.verbose), level)
	}
}
