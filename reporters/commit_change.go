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

// How much of the commit's change comes before the chain.
const (
	shownReleases = 5
	shownParts    = 6
	maxSide       = 60
	maxPartName   = 200
)

// statusMarks borrows the signs of the verdicts.
var statusMarks = map[string]verify.Verdict{
	"live": verify.Pass, "applied": verify.Pass, "not-live": verify.Fail,
	"superseded": verify.Skipped, "no-effect": verify.Skipped,
}

// changeRow is a line of the commit's change: a release, or something beneath one.
type changeRow struct {
	// status is empty for a remark.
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

// changeRows lists up to a number of releases, and of parts in each.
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
			// Its objects are listed only as far as they depart from that.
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
		if left := total - len(shown); left > 0 {
			rows = append(rows, changeRow{nested: true, text: fmt.Sprintf("… and %d more", left)})
		}
		for _, note := range release.Notes {
			rows = append(rows, changeRow{nested: true, text: note})
		}
	}
	if left := len(all) - releases; left > 0 {
		rows = append(rows, changeRow{text: fmt.Sprintf("… and %d more; the JSON report lists them", left)})
	}
	return rows
}

func partRow(part verify.ChangedPart, releaseStatus string) changeRow {
	row := changeRow{status: part.Status, nested: true, text: cmp.Or(part.Object, part.Argument)}
	if part.Status != releaseStatus {
		row.text = "(" + statusWords(part.Status) + ") " + row.text
	}
	if row.edit = edit(part); part.Path != "" {
		row.edit = prose.Truncate(part.Path, maxPartName) + ": " + row.edit
	}
	return row
}

func edit(part verify.ChangedPart) string {
	before, after := compact(part.Before), compact(part.After)
	switch {
	case part.Redacted:
		return part.Kind + "; the value is not shown"
	case part.Before == nil && part.After == nil:
		return part.Kind
	case part.Kind == "added":
		return "added " + prose.Truncate(after, maxSide)
	case part.Kind == "removed":
		return "removed " + prose.Truncate(before, maxSide)
	}
	before, after = fromFirstDifference(before, after)
	return prose.Truncate(before, maxSide) + " → " + prose.Truncate(after, maxSide)
}

// fromFirstDifference drops the start that two long texts share, so that cutting them keeps what differs.
func fromFirstDifference(before, after string) (string, string) {
	const context = 20
	a, b := []rune(before), []rune(after)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if max(len(a), len(b)) <= maxSide || same <= context {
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
	m.printf("**%s.**\n\n", escape(prose.Truncate(report.Change.Summary, maxScope)))
	rows := changeRows(report, min(shownReleases, m.problems), min(shownParts, m.changes))
	for _, row := range rows {
		line := escape(prose.Truncate(row.text, maxScope))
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

// codeSpan delimits one line with more backticks than it has in a row.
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
