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

var diffColours = map[byte]color.Attribute{'-': color.FgRed, '+': color.FgGreen, '!': color.FgYellow}

type textWriter struct {
	Style
	strings.Builder
}

// Text writes the report for a terminal or a log.
func Text(w io.Writer, report verify.Report, style Style) error {
	t := &textWriter{Style: style}
	l := arrange(report)
	t.heading(report)
	for _, caveat := range l.caveats {
		t.prose("  ", caveat)
	}
	if len(l.caveats) > 0 {
		t.line("")
	}
	t.commitChange(report)
	t.chain(l.chain)
	for _, p := range l.problems {
		t.problem(p)
	}
	if slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return len(f.Changes) > 0 }) {
		t.line("\n%s", t.paint("In the diffs, - is what should be there and + is what is there.", color.Faint))
	}
	t.passing(l.passing, len(report.Clusters) > 1)
	t.section(l.notes, func(note string) { t.prose("", "note: "+note) })
	if style.Verbose {
		t.exemptions(report.Findings)
	}
	_, err := io.WriteString(w, inert(t.String()))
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

func (t *textWriter) prose(indent, text string) {
	for i, line := range strings.Split(wordwrap.WrapString(text, uint(textWidth-len(indent))), "\n") {
		if i == 1 && (strings.HasPrefix(text, "note: ") || len(text) > 2 && text[1:3] == ". ") {
			indent += strings.Repeat(" ", strings.Index(text, " ")+1)
		}
		t.line("%s%s", indent, line)
	}
}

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
	title := t.paint(strings.ToUpper(report.Verdict.String()), marks[report.Verdict].colour, color.Bold)
	if report.Name != "" {
		title += " " + report.Name
	}
	if report.ReportOnly {
		title += " (report only)"
	}
	t.line("%s  %s\n", title, strings.Join(scope(report), ", "))
}

func (t *textWriter) chain(links []link) {
	for _, k := range links {
		mark, summary := t.mark(k.verdict), k.summary
		switch {
		case k.first:
			summary += t.paint("  ← first broken link", marks[k.verdict].colour, color.Bold)
		case k.follows:
			mark = t.paint("↳", marks[k.verdict].colour)
		case k.verdict == verify.Skipped:
			summary = t.paint(summary, color.Faint)
		}
		t.line("  %s %-8s  %s", mark, k.check, summary)
	}
}

func (t *textWriter) problem(p problem) {
	where := ""
	if p.Location != nil {
		where = fmt.Sprintf("  (%s:%d)", p.Location.File, p.Location.Line)
	}
	title := t.paint(strings.TrimSpace(p.Check+" "+p.Subject), color.Bold)
	t.line("\n%s %s%s", t.mark(p.Verdict), title, t.paint("  "+p.Code+where, color.Faint))
	t.finding(p.Finding, "")
	for i, effect := range p.effects {
		if !t.Verbose && i == shownChanges {
			t.line("\n  ↳ and %d more; --verbose lists them", len(p.effects)-i)
			break
		}
		t.line("")
		t.finding(effect, "↳ ")
	}
	if p.Remedy != "" {
		t.line("")
		for line := range strings.SplitSeq(p.Remedy, "\n") {
			if isCommand(line) {
				t.line("    %s", t.paint(line, color.FgCyan))
			} else {
				t.prose("  ", line)
			}
		}
	}
	if p.URL != "" {
		t.line("  %s", p.URL)
	}
}

func (t *textWriter) finding(f verify.Finding, lead string) {
	t.prose("  ", lead+f.Summary+".")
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
}

func (t *textWriter) table(indent string, rows [][]string) {
	columns := tabwriter.NewWriter(t, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(columns, indent+strings.Join(row, "\t")) // a strings.Builder cannot fail
	}
	_ = columns.Flush()
}

func (t *textWriter) passing(findings verify.Findings, manyClusters bool) {
	var rows [][]string
	for _, f := range findings {
		row := []string{t.mark(verify.Pass) + " " + f.Subject, f.Summary}
		if manyClusters {
			row = []string{row[0], f.Cluster, f.Summary}
		}
		rows = append(rows, row)
	}
	if len(rows) > 0 {
		t.line("")
	}
	t.table("", rows)
}

func (t *textWriter) exemptions(findings verify.Findings) {
	var lines []string
	for _, f := range findings {
		for _, e := range f.Exemptions {
			where := strings.Fields(f.Check + " " + f.Subject + " " + e.Object + " " + e.Path)
			lines = append(lines, strings.Join(where, " ")+": "+e.Reason)
		}
	}
	t.section(lines, func(line string) { t.line("exempt: %s", line) })
}
