package reporters

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fatih/color"
	"github.com/mitchellh/go-wordwrap"

	"github.com/rollcall/rollcall/verify"
)

// Style is how a text report is shown.
type Style struct{ Color, Verbose bool }

const (
	textWidth    = 100
	shownChanges = 10
	// shownPassing is how many passing releases get a row each.
	shownPassing = 10
	// When similar problems are merged, up to shownNames of the others are named, and up to shownCommands of their
	// commands are shown.
	shownNames    = 30
	shownCommands = 4
)

var marks = map[verify.Verdict]struct {
	sign   string
	colour color.Attribute
}{
	verify.Pass:    {"✓", color.FgGreen},
	verify.Fail:    {"✗", color.FgRed},
	verify.Unknown: {"?", color.FgMagenta},
	verify.Pending: {"…", color.FgYellow},
	verify.Warn:    {"!", color.FgYellow},
	verify.Skipped: {"-", color.Faint},
}

var diffColours = map[byte]color.Attribute{'-': color.FgRed, '+': color.FgGreen, '!': color.FgYellow, '@': color.Faint}

type textWriter struct {
	Style
	strings.Builder
}

// Text writes the report for a terminal or a log.
func Text(w io.Writer, report verify.Report, style Style) error {
	if report.Targets != nil {
		return textOfTargets(w, report, style)
	}
	t := &textWriter{Style: style}
	if report.ChangesNothing() && !style.Verbose {
		t.line("%s  %s", t.title(report), noChangeLine(report))
		_, err := io.WriteString(w, escapeLogCommands(t.String()))
		return err
	}
	l := arrange(report, style.Verbose)
	t.heading(report)
	if report.Drift != nil || report.Origin != nil {
		headline := report.Headline()
		t.line("  %s\n", t.paint(strings.ToUpper(headline[:1])+headline[1:]+".", color.Bold))
	}
	for _, sentence := range l.lead {
		t.line("  %s\n", t.paint(sentence, color.Bold))
	}
	if l.subjectCounts != "" {
		t.line("  %s\n", t.paint(l.subjectCounts, color.Bold))
	}
	for _, caveat := range l.caveats {
		t.prose("  ", caveat)
	}
	if len(l.caveats) > 0 {
		t.line("")
	}
	t.commitChange(report)
	t.preview(report)
	t.chain(l.chain)
	for _, p := range l.problems {
		t.problem(p)
	}
	if slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return len(f.Changes) > 0 }) {
		legend := "In the diffs, - is what should be there and + is what is there."
		if report.Preview != nil {
			legend = "In the findings, - is what the configuration asks for and + is what the cluster has."
		}
		t.line("\n%s", t.paint(legend, color.Faint))
	}
	t.passing(report, l.passing)
	t.section(l.notes, func(note string) { t.prose("", "note: "+note) })
	if style.Verbose {
		t.exemptions(report.Findings)
	}
	_, err := io.WriteString(w, escapeLogCommands(t.String()))
	return err
}

// Problems writes only a report's heading and its problems, each with its whole remedy. It writes nothing if nothing needs
// attention.
func Problems(w io.Writer, report verify.Report) error {
	problems := arrange(report, false).problems
	if len(problems) == 0 {
		return nil
	}
	t := &textWriter{Style: Style{Verbose: true}}
	t.line("\n%s  %s", t.title(report), strings.Join(scopeParts(report), ", "))
	for _, p := range problems {
		t.problem(p)
	}
	_, err := io.WriteString(w, escapeLogCommands(t.String()))
	return err
}

func (t *textWriter) paint(text string, attributes ...color.Attribute) string {
	if !t.Color {
		return text
	}
	brush := color.New(attributes...)
	brush.EnableColor()
	return brush.Sprint(text)
}

func (t *textWriter) line(format string, args ...any) {
	t.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
}

// prose writes wrapped text. The later lines of a note or of a numbered item are indented to line up with its first
// word.
func (t *textWriter) prose(indent, text string) {
	isNote := strings.HasPrefix(text, "note: ")
	isNumbered := len(text) > 2 && text[1:3] == ". "
	for i, line := range strings.Split(wordwrap.WrapString(text, uint(textWidth-len(indent))), "\n") {
		if i == 1 && (isNote || isNumbered) {
			indent += strings.Repeat(" ", strings.Index(text, " ")+1)
		}
		t.line("%s%s", indent, line)
	}
}

// section writes a blank line and then each item, or nothing if there are no items.
func (t *textWriter) section(items []string, write func(string)) {
	if len(items) > 0 {
		t.line("")
	}
	for _, item := range items {
		write(item)
	}
}

func (t *textWriter) mark(verdict verify.Verdict) string {
	return t.paint(marks[verdict].sign, marks[verdict].colour)
}

func (t *textWriter) heading(report verify.Report) {
	t.line("%s  %s\n", t.title(report), strings.Join(scopeParts(report), ", "))
}

func (t *textWriter) title(report verify.Report) string {
	title := t.paint(strings.ToUpper(report.Verdict.String()), marks[report.Verdict].colour, color.Bold)
	if report.Name != "" {
		title += " " + report.Name
	}
	if report.ReportOnly {
		title += " (report only)"
	}
	return title
}

func (t *textWriter) chain(rows []chainRow) {
	for _, row := range rows {
		mark, summary := t.mark(row.verdict), row.summary
		switch {
		case row.first:
			summary += t.paint("  ← first broken link", marks[row.verdict].colour, color.Bold)
		case row.follows:
			mark = t.paint("↳", marks[row.verdict].colour)
		case row.verdict == verify.Skipped:
			summary = t.paint(summary, color.Faint)
		}
		t.line("  %s %-8s  %s", mark, row.check, summary)
	}
}

func (t *textWriter) problem(p problem) {
	where := p.locations()
	if where != "" {
		where = "  (" + where + ")"
	}
	title := t.paint(strings.TrimSpace(string(p.Check)+" "+p.subjects()), color.Bold)
	t.line("\n%s %s%s", t.mark(p.Verdict), title, t.paint("  "+p.Code+where, color.Faint))
	t.finding(p.Finding, p.Summary, findingsOf(p.similar))
	groups := p.consequenceGroups(t.Verbose)
	for i, consequences := range groups {
		if !t.Verbose && i == shownChanges {
			t.line("\n  ↳ and %d more; --verbose lists them", len(groups)-i)
			break
		}
		t.line("")
		t.finding(consequences[0], "↳ "+p.consequenceSummary(consequences[0]), consequences[1:])
	}
	for i, b := range p.remedy() {
		if i == 0 {
			t.line("")
		}
		t.block(b)
	}
	if p.URL != "" {
		t.line("  %s", p.URL)
	}
}

func (t *textWriter) block(b block) {
	if b.language == "" {
		t.prose("  ", b.lines[0])
		return
	}
	shown := b.others
	if !t.Verbose {
		shown = shown[:min(len(shown), shownCommands)]
	}
	for _, line := range slices.Concat(b.lines, shown) {
		t.line("      %s", t.paint(line, color.FgCyan))
	}
	left := len(b.others) - len(shown)
	if left > 0 {
		t.line("      %s", t.paint(fmt.Sprintf("# and %d more; --verbose prints them", left), color.Faint))
	}
}

func (t *textWriter) finding(f verify.Finding, summary string, similar verify.Findings) {
	t.prose("  ", summary+".")
	for _, detail := range f.Details {
		t.prose("    ", detail)
	}
	limit := shownChanges
	if t.Verbose {
		limit = 0
	}
	for _, line := range diffOf(f, limit) {
		t.line("    %s", t.paint(line, diffColours[line[0]]))
	}
	t.table("    ", f.Table)
	for _, note := range f.Notes {
		t.prose("    ", "note: "+note)
	}
	others := similarSentence(f, similar, shownNames)
	if others != "" {
		t.prose("    ", others)
	}
}

func (t *textWriter) table(indent string, rows [][]string) {
	columns := tabwriter.NewWriter(t, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(columns, indent+strings.Join(row, "\t")) // a strings.Builder cannot fail
	}
	_ = columns.Flush()
}

func (t *textWriter) passing(report verify.Report, findings verify.Findings) {
	var rows [][]string
	for _, each := range passingRows(findings, report.Change, shownPassing, t.Verbose) {
		row := []string{t.mark(verify.Pass) + " " + each.name, each.summary}
		if len(report.Clusters) > 1 {
			row = slices.Insert(row, 1, each.cluster)
		}
		rows = append(rows, row)
	}
	if len(rows) > 0 {
		t.line("")
	}
	t.table("", rows)
}

// exemptions lists the differences that the checks accepted, each with its reason.
func (t *textWriter) exemptions(findings verify.Findings) {
	var lines []string
	for _, f := range findings {
		for _, e := range f.Exemptions {
			where := strings.Fields(string(f.Check) + " " + f.Subject + " " + e.Object + " " + e.Path)
			lines = append(lines, strings.Join(where, " ")+": "+e.Reason)
		}
	}
	t.section(lines, func(line string) { t.line("exempt: %s", line) })
}
