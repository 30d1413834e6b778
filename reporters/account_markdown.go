package reporters

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// accountLevel says how much of a change the Markdown shows.
type accountLevel struct {
	brevity
	// details adds each account's full listing in a collapsed section, with up to detailFields minor fields of an object.
	details      bool
	detailFields int
	// onlyMajor leaves out the later accounts that have no major change.
	onlyMajor bool
	// gistOfEach replaces an account's rows by one line that counts its major changes. gistOfAll does so for all accounts
	// together.
	gistOfEach, gistOfAll bool
}

// accountLevels are tried in order until the text fits. The levels up to lastUncounted name every object that has a major
// change. The later ones count them.
var accountLevels = []accountLevel{
	{brevity: forComment, details: true, detailFields: noLimit},
	{brevity: forComment, details: true, detailFields: 10},
	{brevity: forComment, details: true, onlyMajor: true},
	{brevity: forComment, onlyMajor: true},
	{brevity: countedByKind, onlyMajor: true},
	{gistOfEach: true, onlyMajor: true},
	{gistOfAll: true},
}

const lastUncounted = 3

// fitChange returns the section on the report's change at the first level, from a given one on, that takes at most limit
// bytes. If none does, it returns the shortest.
func fitChange(report verify.Report, links Links, verbose bool, from, limit int) string {
	var text string
	for i, level := range accountLevels[from:] {
		m := &markdownWriter{links: links, verbose: verbose, room: limit}
		m.commitChange(report, level)
		m.preview(report, level)
		if from+i > 0 && m.Len() > 0 {
			m.printf("\nSome of the change's details did not fit here; %s.\n", m.elsewhere())
		}
		if text = m.String(); len(text) <= limit {
			break
		}
	}
	return text
}

// accounts writes some accounts. Those after the first few are collapsed, under a title that counts their major changes.
func (m *markdownWriter) accounts(all []account, level accountLevel) {
	if level.gistOfAll {
		if text := gist(all); text != "" {
			m.printf("\n%s.\n", escapeMarkdown(prose.Truncate(prose.Capitalize(text), 2*maxScope)))
		}
		return
	}
	first, later := all[:min(len(all), shownReleases)], all[min(len(all), shownReleases):]
	m.accountList(first, level)
	if len(later) == 0 {
		return
	}
	title := strings.TrimSuffix(fmt.Sprintf("… and %d more: %s", len(later), gist(later)), ": ")
	if level.onlyMajor {
		later = slices.DeleteFunc(slices.Clone(later), func(a account) bool { return !a.isMajor() })
	}
	if len(later) == 0 {
		m.printf("\n%s\n", escapeMarkdown(title))
		return
	}
	m.fold(escapeHTML(title), func() { m.accountList(later, level) })
}

func (m *markdownWriter) accountList(all []account, level accountLevel) {
	startsList := true
	for _, a := range all {
		if m.Len() > m.room {
			return // The text cannot fit any more, so fitChange will discard it.
		}
		if startsList {
			m.printf("\n")
		}
		m.printf("- %s\n", markdownRow(changeRow{status: a.status, text: a.title, isBold: true}))
		rows := []changeRow{{text: cmp.Or(gist([]account{a}), prose.Count(len(a.parts)+a.omitted, "minor change"))}}
		if !level.gistOfEach {
			rows = a.rows(level.brevity)
		}
		for _, row := range rows {
			m.printf("  - %s\n", markdownRow(row))
		}
		startsList = level.details && m.accountDetails(a, level.detailFields)
	}
}

// accountDetails writes an account's full listing in a collapsed section, and reports whether it has one.
func (m *markdownWriter) accountDetails(a account, minorFields int) bool {
	language, lines := a.details(minorFields)
	if len(lines) > 0 {
		m.fold("Details of "+escapeHTML(prose.Truncate(a.subject, maxScope)), func() { m.code(language, lines) })
	}
	return len(lines) > 0
}

func markdownRow(row changeRow) string {
	line := escapeMarkdown(prose.Truncate(row.text, maxScope))
	if row.isBold {
		line = "**" + line + "**"
	}
	if row.status != "" {
		line = emoji[verdictOfStatus(row.status)] + " " + line
	}
	if row.edit != "" {
		line += " " + codeSpan(row.edit)
	}
	if row.names != "" {
		line += " (" + escapeMarkdown(row.names) + ")"
	}
	return line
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
