package reporters

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/fatih/color"

	"github.com/rollcall/rollcall/verify"
)

// These limit the section before the chain, which lists what the commit changes and whether each change is live.
const (
	shownReleases  = 5
	shownParts     = 6
	maxValueLength = 60
	maxPartName    = 200
)

// statusMarks says which verdict's sign is shown for each status of a change.
var statusMarks = map[string]verify.Verdict{
	"live": verify.Pass, "applied": verify.Pass, "not-live": verify.Fail,
	"superseded": verify.Skipped, "no-effect": verify.Skipped,
}

// changeRow is one line in the section on what the commit changes: a release, or something listed beneath a release.
type changeRow struct {
	// status is empty for a line that has no sign, such as a note.
	status string
	nested bool
	text   string
	// edit holds values, and so is shown as code.
	edit string
}

func (r changeRow) verdict() verify.Verdict { return cmp.Or(statusMarks[r.status], verify.Unknown) }

func statusWords(status string) string {
	if status == "no-effect" {
		return "no object changes"
	}
	return strings.ReplaceAll(status, "-", " ")
}

// changeRows returns the rows for at most the given number of releases, each with at most the given number of changed
// parts.
func changeRows(report verify.Report, releases, parts int) []changeRow {
	all := report.Change.Releases
	var rows []changeRow
	for _, release := range all[:min(len(all), releases)] {
		title := release.Subject
		if len(report.Clusters) > 1 && release.Cluster != "" {
			title += " in " + release.Cluster
		}
		shown, total := release.Parts, len(release.Parts)+release.Omitted
		if release.Kind != "changed" {
			title += " " + release.Kind
			// The title says that the whole release was added or removed. So list only the objects of an added release
			// that are not live.
			shown = nil
			for _, part := range release.Parts {
				if part.Status != "live" && release.Kind == "added" {
					shown = append(shown, part)
				}
			}
			if total > 0 {
				title += fmt.Sprintf(" (objects: %d)", total)
			}
			total = len(shown)
		}
		rows = append(rows, changeRow{status: release.Status, text: title + ": " + statusWords(release.Status)})
		shown = shown[:min(len(shown), parts)]
		for _, part := range shown {
			rows = append(rows, partRow(part, release.Status))
		}
		left := total - len(shown)
		if left > 0 {
			rows = append(rows, changeRow{nested: true, text: fmt.Sprintf("… and %d more", left)})
		}
		for _, note := range release.Notes {
			rows = append(rows, changeRow{nested: true, text: note})
		}
	}
	left := len(all) - releases
	if left > 0 {
		rows = append(rows, changeRow{text: fmt.Sprintf("… and %d more; the JSON report lists them", left)})
	}
	return rows
}

func partRow(part verify.ChangedPart, releaseStatus string) changeRow {
	row := changeRow{status: part.Status, nested: true, text: cmp.Or(part.Object, part.Argument)}
	if part.Status != releaseStatus {
		row.text = "(" + statusWords(part.Status) + ") " + row.text
	}
	row.edit = describeEdit(part)
	if part.Path != "" {
		row.edit = prose.Truncate(part.Path, maxPartName) + ": " + row.edit
	}
	return row
}

// describeEdit says how a value changed, for example `1 → 2` or `added "x"`.
func describeEdit(part verify.ChangedPart) string {
	before, after := compactJSON(part.Before), compactJSON(part.After)
	switch {
	case part.Redacted:
		return part.Kind + "; the value is not shown"
	case part.Before == nil && part.After == nil:
		return part.Kind
	case part.Kind == "added":
		return "added " + prose.Truncate(after, maxValueLength)
	case part.Kind == "removed":
		return "removed " + prose.Truncate(before, maxValueLength)
	}
	before, after = fromFirstDifference(before, after)
	return prose.Truncate(before, maxValueLength) + " → " + prose.Truncate(after, maxValueLength)
}

// fromFirstDifference drops most of the beginning that two long texts share, so that the difference is still visible
// after they are truncated.
func fromFirstDifference(before, after string) (string, string) {
	const context = 20
	a, b := []rune(before), []rune(after)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if max(len(a), len(b)) <= maxValueLength || same <= context {
		return before, after
	}
	return "…" + string(a[same-context:]), "…" + string(b[same-context:])
}

func (t *textWriter) commitChange(report verify.Report) {
	if report.Change == nil {
		return
	}
	releases, parts := shownReleases, shownParts
	if t.Verbose {
		releases, parts = len(report.Change.Releases), math.MaxInt
	}
	t.prose("  ", report.Change.Summary+".")
	for _, row := range changeRows(report, releases, parts) {
		indent := "    "
		if row.nested {
			indent += "  "
		}
		if row.status == "" {
			t.line("%s%s", indent, t.paint(row.text, color.Faint))
		} else {
			t.line("%s%s %s  %s", indent, t.mark(row.verdict()), row.text, row.edit)
		}
	}
	t.line("")
}

func (m *markdownWriter) commitChange(report verify.Report) {
	if report.Change == nil {
		return
	}
	m.printf("**%s.**\n\n", escapeMarkdown(prose.Truncate(report.Change.Summary, maxScope)))
	rows := changeRows(report, min(shownReleases, m.problems), min(shownParts, m.changes))
	for _, row := range rows {
		line := escapeMarkdown(prose.Truncate(row.text, maxScope))
		if row.status != "" {
			line = emoji[row.verdict()] + " " + line
		}
		if row.edit != "" {
			line += " " + codeSpan(row.edit)
		}
		if row.nested {
			m.printf("  ")
		}
		m.printf("- %s\n", line)
	}
	if len(rows) > 0 {
		m.printf("\n")
	}
}

// codeSpan returns one line of text as Markdown code. The delimiter is longer than any run of backticks in the text.
func codeSpan(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
