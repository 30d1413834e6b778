package reporters

import (
	"fmt"
	"math"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/fatih/color"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// How much of a preview a terminal shows.
const (
	shownPredictions = 20
	shownObjects     = 20
)

var objectSigns = map[string]string{"added": "+", "removed": "-", "changed": "!", "replaced": "!"}

// podWords returns the clause that says what a change to an object does to its pods, or "".
func podWords(object verify.PredictedObject) string {
	pods := prose.Count(object.PodCount, "pod")
	return map[string]string{
		"started": ", which starts pods", "stopped": ", which stops " + pods, "replaced": ", which replaces " + pods,
		"may-be-replaced": ", which may replace " + pods, "not-replaced": ", which does not replace its " + pods,
	}[object.Pods]
}

// predictionLines returns the diff of what an apply will do to one resource. Unlike in a finding, the signs have their
// usual meaning: - is removed, and + is added. objects, fields and width limit its size.
func predictionLines(p verify.Prediction, objects, fields, width int) []string {
	var lines []string
	if len(p.Hooks) > 0 {
		lines = append(lines, "  runs the hooks "+prose.Truncate(strings.Join(p.Hooks, ", "), maxScope))
	}
	for i, object := range p.Objects {
		if i == objects {
			return append(lines, "  … and "+prose.Count(len(p.Objects)-i, "more object"))
		}
		lines = append(lines, fmt.Sprintf("%s %s %s%s", objectSigns[object.Kind], object.Object, object.Kind, podWords(object)))
		shown := object.Fields[:min(len(object.Fields), fields)]
		for _, field := range shown {
			for _, line := range fieldLines(field, width) {
				lines = append(lines, line[:1]+"  "+line[1:])
			}
		}
		left := len(object.Fields) - len(shown) + object.Omitted
		if left > 0 {
			lines = append(lines, "    … and "+prose.Count(left, "more field"))
		}
	}
	return lines
}

func fieldLines(field verify.PredictedField, width int) []string {
	sign, path := objectSigns[field.Kind]+" ", prose.Truncate(field.Path, maxPartName)
	switch {
	case field.Unknown:
		return []string{sign + path + ": (known only after the apply)"}
	case field.Redacted:
		return []string{sign + path + ": (" + field.Kind + "; the value is not shown)"}
	}
	// diffLines shows Want with a -, so the value from before the apply is passed as Want.
	return diffLines(verify.Change{Path: path, Kind: field.Kind, Want: field.Before, Got: field.After}, width)
}

// predictionTitle says in a line what happens to a resource.
func predictionTitle(report verify.Report, p verify.Prediction) string {
	title := p.Subject
	if len(report.Clusters) > 1 {
		title += " in " + p.Cluster
	}
	title += ": " + p.Action + ", " + prose.Count(len(p.Objects), "object")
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

func unknownNote(p verify.Prediction) string {
	return "Known only after the apply: " + strings.Join(p.Unknown, ", ") + "."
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

func (t *textWriter) predictions(report verify.Report, all []verify.Prediction) {
	limit, objects, fields, width := shownPredictions, shownObjects, shownChanges, valueWidth
	if t.Verbose {
		limit, objects, fields, width = math.MaxInt, math.MaxInt, math.MaxInt, 0
	}
	for _, p := range all[:min(len(all), limit)] {
		t.line("\n  %s", t.paint(predictionTitle(report, p), color.Bold))
		for _, line := range predictionLines(p, objects, fields, width) {
			t.line("    %s", t.paint(line, diffColours[line[0]]))
		}
		if len(p.Unknown) > 0 {
			t.prose("    ", unknownNote(p))
		}
	}
	if len(all) > limit {
		t.line("\n  … and %d more; --verbose lists them", len(all)-limit)
	}
}

func (m *markdownWriter) preview(report verify.Report) {
	if report.Preview == nil || report.Preview.Summary == "" {
		return
	}
	m.printf("\n**%s.**\n", escapeMarkdown(report.Preview.Summary))
	m.predictions(report, report.Preview.Changes)
	if len(report.Preview.Unapplied) > 0 {
		m.printf("\n%s.\n", escapeMarkdown(unappliedTitle(report)))
		m.predictions(report, report.Preview.Unapplied)
	}
}

func (m *markdownWriter) predictions(report verify.Report, all []verify.Prediction) {
	for _, p := range all[:min(len(all), m.problems)] {
		m.fold(escapeHTML(prose.Truncate(predictionTitle(report, p), maxScope)), func() {
			m.code("diff", predictionLines(p, max(m.lines, 1), m.changes, valueWidth))
		})
		// This note is outside the collapsed section, so that the reader cannot miss it.
		if len(p.Unknown) > 0 {
			m.printf("\n%s\n", escapeMarkdown(prose.Truncate(unknownNote(p), maxScope)))
		}
	}
	left := len(all) - m.problems
	if left > 0 {
		m.printf("\n%d more did not fit; the job's log has them all.\n", left)
	}
}
