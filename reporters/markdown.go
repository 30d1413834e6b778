package reporters

import (
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

var emoji = map[verify.Verdict]string{
	verify.Pass: "✅", verify.Fail: "❌", verify.Unknown: "❓",
	verify.Pending: "⏳", verify.Warn: "⚠️", verify.Skipped: "➖",
}

// detail is how much of a report is shown. 0 changes means all of them, and 0 of the others none.
type detail struct{ problems, changes, lines int }

// details is tried in order until the text fits. The verdict and the chain are in all of them.
var details = []detail{
	{problems: 1000, changes: 50, lines: 1000},
	{problems: 20, changes: 10, lines: 100},
	{problems: 5, changes: 5, lines: 20},
	{problems: 1, changes: 3},
	{changes: 1},
}

// The most characters that are shown of one piece of text.
const (
	maxChainSummary = 300
	maxScope        = 500
	maxURL          = 1000
	// maxCommandPerChange lets a remedy's command grow with the changes that are shown, which it patches.
	maxCommandPerChange = 2000
)

// MarkdownWithLinks writes the report as GitHub would show it.
func MarkdownWithLinks(w io.Writer, report verify.Report, links Links) error {
	_, err := io.WriteString(w, inert(markdown(report, links, maxSummary)))
	return err
}

// markdown drops detail until the text is at most limit bytes.
func markdown(report verify.Report, links Links, limit int) string {
	l := arrange(report)
	var text string
	for _, level := range details {
		m := &markdownWriter{detail: level, links: links}
		m.write(report, l)
		text = m.String()
		if len(text) <= limit {
			return text
		}
	}
	heading, _, _ := strings.Cut(text, "\n")
	return heading + "\n"
}

type markdownWriter struct {
	detail
	links Links
	strings.Builder
}

func (m *markdownWriter) printf(format string, args ...any) { fmt.Fprintf(&m.Builder, format, args...) }

func (m *markdownWriter) write(report verify.Report, l layout) {
	m.heading(report)
	for _, caveat := range l.caveats {
		m.printf("%s\n\n", escape(cut(caveat, maxScope)))
	}
	m.commitChange(report)
	m.printf("| | Link | Result |\n|---|---|---|\n")
	for _, k := range l.chain {
		mark, check := emoji[k.verdict], k.check
		if k.first {
			check = "**" + check + "**"
		} else if k.follows {
			mark = "↳"
		}
		m.printf("| %s | %s | %s |\n", mark, check, escape(cut(k.summary, maxChainSummary)))
	}
	for i, p := range l.problems[:min(len(l.problems), m.problems)] {
		title := fmt.Sprintf("%s %s %s", emoji[p.Verdict], p.Check, escape(p.Subject))
		if i == 0 {
			m.printf("\n#### %s\n", title)
			m.problem(p)
			continue
		}
		title = fmt.Sprintf("%s %s %s: %s", emoji[p.Verdict], p.Check, escapeHTML(p.Subject), p.Code)
		m.fold(title, func() { m.problem(p) })
	}
	if left := len(l.problems) - m.problems; left > 0 {
		m.printf("\n%d more findings did not fit; the job's log has them all.\n", left)
	}
	var passing []string
	for _, f := range l.passing {
		passing = append(passing, f.Subject+": "+f.Summary)
	}
	m.foldedList(fmt.Sprintf("✅ Passing releases: %d", len(passing)), passing)
	m.foldedList(fmt.Sprintf("Notes: %d", len(l.notes)), l.notes)
}

func (m *markdownWriter) heading(report verify.Report) {
	title := strings.TrimSpace("rollcall " + escape(report.Name))
	headline := ", " + report.Headline()
	if isGate(report) {
		headline = ""
	}
	m.printf("### %s %s: %s%s\n\n", emoji[report.Verdict], title, report.Verdict, headline)
	parts := []string{escape(cut(strings.Join(scope(report), ", "), maxScope))}
	if report.ReportOnly {
		parts = append(parts, "report only")
	}
	for _, link := range []string{
		hyperlink("commit", m.links.commit(report.Commit)),
		hyperlink("Terraform run", report.RunURL),
		hyperlink("workflow run", m.links.WorkflowRun()),
	} {
		if link != "" {
			parts = append(parts, link)
		}
	}
	m.printf("%s\n\n", strings.Join(parts, " · "))
}

func (m *markdownWriter) fold(title string, body func()) {
	m.printf("\n<details><summary>%s</summary>\n", title)
	body()
	m.printf("\n</details>\n")
}

func (m *markdownWriter) foldedList(title string, items []string) {
	if len(items) == 0 {
		return
	}
	m.fold(title, func() {
		m.printf("\n")
		for _, item := range items[:min(len(items), m.lines)] {
			m.printf("- %s\n", escape(item))
		}
		if left := len(items) - m.lines; left > 0 {
			m.printf("- %d more did not fit.\n", left)
		}
	})
}

func (m *markdownWriter) problem(p problem) {
	m.finding(p.Finding, "**"+escape(p.Summary)+".**")
	for _, effect := range p.effects[:min(len(p.effects), m.changes)] {
		m.finding(effect, "↳ "+escape(effect.Summary)+".")
	}
	var commands []string
	for line := range strings.SplitSeq(p.Remedy+"\n", "\n") {
		if isCommand(line) {
			commands = append(commands, cut(strings.TrimSpace(line), maxCommandPerChange*m.changes))
			continue
		}
		m.code("sh", commands)
		commands = nil
		if numbered.MatchString(line) {
			m.printf("\n%s%s\n", line[:3], escape(line[3:]))
		} else if line != "" {
			m.printf("\n%s\n", escape(line))
		}
	}
	footer := "`" + p.Code + "`"
	if len(p.Changes) > 0 {
		footer += " · `-` should be there, `+` is there"
	}
	if p.Location != nil {
		footer += fmt.Sprintf(" · %s:%d", escape(p.Location.File), p.Location.Line)
	}
	m.printf("\n%s\n", strings.TrimSuffix(footer+" · "+hyperlink("details", p.URL), " · "))
}

func (m *markdownWriter) finding(f verify.Finding, summary string) {
	m.printf("\n%s\n", summary)
	m.code("text", f.Details[:min(len(f.Details), m.changes)])
	m.code("diff", diffOf(f, m.changes))
	for i, row := range f.Table {
		cells := make([]string, len(row))
		for j, cell := range row {
			cells[j] = escape(cell)
		}
		if i == 0 {
			m.printf("\n| %s |\n%s|\n", strings.Join(cells, " | "), strings.Repeat("|---", len(row)))
		} else {
			m.printf("| %s |\n", strings.Join(cells, " | "))
		}
	}
	for _, note := range f.Notes {
		m.printf("\nNote: %s\n", escape(note))
	}
}

var (
	numbered  = regexp.MustCompile(`^\d\. `)
	backticks = regexp.MustCompile("`{3,}")
	// An underscore inside a word is not emphasis, and reset_values should stay searchable.
	looseUnderscore = regexp.MustCompile(`(^|[^\pL\pN])_+|_+($|[^\pL\pN])`)
	blockStart      = regexp.MustCompile(`^(\s*\d*)([-+=.)#\[])`)
)

// code uses a fence that nothing inside can close.
func (m *markdownWriter) code(language string, lines []string) {
	if len(lines) == 0 {
		return
	}
	body, fence := strings.Join(lines, "\n"), "```"
	for _, run := range backticks.FindAllString(body, -1) {
		fence = max(fence, run+"`")
	}
	m.printf("\n%s%s\n%s\n%s\n", fence, language, body, fence)
}

// A zero-width space stops GitHub from making a mention or a link of plain text.
const zeroWidth = "&#8203;"

var (
	htmlEscapes = strings.NewReplacer(
		"&", "&amp;", "<", "&lt;", ">", "&gt;",
		"@", "@"+zeroWidth, "://", ":"+zeroWidth+"//", "www.", "www"+zeroWidth+".",
	)
	markdownEscapes = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "|", `\|`, "~", `\~`, "$", `\$`, "](", `]\(`, "![", `!\[`,
	)
	urlEscapes = strings.NewReplacer("(", "%28", ")", "%29", " ", "%20", "<", "%3C", ">", "%3E")
)

func escapeHTML(text string) string { return htmlEscapes.Replace(text) }

// escape makes text mean nothing to Markdown, to HTML or to GitHub.
func escape(text string) string {
	text = looseUnderscore.ReplaceAllStringFunc(markdownEscapes.Replace(text), func(run string) string {
		return strings.ReplaceAll(run, "_", `\_`)
	})
	return escapeHTML(blockStart.ReplaceAllString(text, `$1\$2`))
}

// hyperlink is empty unless target is a web address.
func hyperlink(label, target string) string {
	parsed, err := url.Parse(target)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || len(target) > maxURL {
		return ""
	}
	return "[" + label + "](" + urlEscapes.Replace(parsed.String()) + ")"
}
