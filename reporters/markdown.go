package reporters

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

var emoji = map[verify.Verdict]string{
	verify.Pass: "✅", verify.Fail: "❌", verify.Unknown: "❓",
	verify.Pending: "⏳", verify.Warn: "⚠️", verify.Skipped: "➖",
}

// detailLevel limits how much of a report is shown: the number of problems, of changes in each problem, and of lines in
// a list. pasted is the most bytes in one block of commands or YAML.
type detailLevel struct{ problems, changes, lines, pasted int }

// detailLevels are tried in order until the text fits. Every level includes the verdict and the chain.
var detailLevels = []detailLevel{
	{problems: 1000, changes: 50, lines: 1000, pasted: 100_000},
	{problems: 100, changes: 10, lines: 30, pasted: 20_000},
	{problems: 20, changes: 10, lines: 30, pasted: 20_000},
	{problems: 5, changes: 5, lines: 20, pasted: 10_000},
	{problems: 1, changes: 3, pasted: 10_000},
	{changes: 1},
}

// The most characters that are shown of one piece of text.
const (
	maxChainSummary = 300
	maxScope        = 500
	maxURL          = 1000
)

// Markdown writes the report in the Markdown that rollcall posts to GitHub. If the style is verbose, it keeps every
// row, note and finding.
func Markdown(w io.Writer, report verify.Report, links Links, style Style) error {
	links.JobSummary = false // The job's summary has no more room than this.
	_, err := io.WriteString(w, escapeLogCommands(fitMarkdown(report, links, style.Verbose, maxSummary)))
	return err
}

func markdown(report verify.Report, links Links, limit int) string {
	return fitMarkdown(report, links, false, limit)
}

// fitMarkdown drops detail until the text is at most limit bytes. The findings and the account of the change share the room.
// Up to half of it is reserved for the major changes. The findings take what they need of the rest, and the change's details
// get what is then left.
func fitMarkdown(report verify.Report, links Links, verbose bool, limit int) string {
	if report.Targets != nil {
		return markdownOfTargets(report, links, verbose, limit)
	}
	links.isOfService = report.IsOfService()
	l := arrange(report, verbose)
	reserved := len(fitChange(report, links, verbose, lastUncounted, limit/2))
	var head string
	for i, level := range detailLevels {
		before := &markdownWriter{detailLevel: level, links: links, verbose: verbose}
		after := &markdownWriter{detailLevel: level, links: links, verbose: verbose}
		before.writeBeforeChange(report, l)
		after.writeAfterChange(report, l)
		head = before.String()
		room := limit - before.Len() - after.Len() - len("\n\n")
		if room < reserved && i < len(detailLevels)-1 {
			continue
		}
		if change := fitChange(report, links, verbose, 0, room); len(change) <= room {
			return joinSections(head, change, after.String())
		}
	}
	heading, _, _ := strings.Cut(head, "\n")
	return heading + "\n"
}

// joinSections joins the sections that are not empty, with a blank line between them.
func joinSections(sections ...string) string {
	var trimmed []string
	for _, section := range sections {
		if section = strings.Trim(section, "\n"); section != "" {
			trimmed = append(trimmed, section)
		}
	}
	return strings.Join(trimmed, "\n\n") + "\n"
}

type markdownWriter struct {
	detailLevel
	links   Links
	verbose bool
	// room is the most bytes that the account of the change may take.
	room int
	strings.Builder
}

func (m *markdownWriter) printf(format string, args ...any) { fmt.Fprintf(&m.Builder, format, args...) }

// elsewhere tells the reader where to find what did not fit.
func (m *markdownWriter) elsewhere() string {
	if m.links.isOfService {
		return "the service's JSON report has it all"
	}
	if !m.links.JobSummary {
		return "run rollcall with `--verbose` to see more"
	}
	return "see " + cmp.Or(hyperlink("the job's summary", m.links.RunURL), "the job's summary")
}

// problemsBeforeChange returns how many of the problems come before the account of the change. In a preview those are the
// ones that block it. In a verification the chain comes between the change and the problems.
func problemsBeforeChange(report verify.Report, l layout) int {
	if report.Preview == nil {
		return 0
	}
	before := 0
	for i, p := range l.problems {
		if p.Verdict.Blocks() || p.Is(verify.CodeNotPreviewed) && slices.Contains(report.Preview.NotPreviewed, p.Subject) {
			before = i + 1
		}
	}
	return before
}

// writeBeforeChange writes the sections that come before the account of the change.
func (m *markdownWriter) writeBeforeChange(report verify.Report, l layout) {
	m.heading(report)
	m.lead(l)
	for _, caveat := range l.caveats {
		m.printf("%s\n\n", escapeMarkdown(prose.Truncate(caveat, maxScope)))
	}
	m.problemRange(l, 0, problemsBeforeChange(report, l))
}

// problemRange writes the problems from one index up to another, as far as the level of detail allows.
func (m *markdownWriter) problemRange(l layout, from, to int) {
	for i := from; i < min(to, m.problems); i++ {
		p := l.problems[i]
		// The first problem is shown expanded, and the others are collapsed. If there are many, a problem of one
		// release or resource is collapsed too, so that it does not push the list off the screen.
		if i == 0 && (len(l.problems) <= fewProblems || p.SubjectKind == "") {
			m.printf("\n#### %s %s %s\n", emoji[p.Verdict], p.Check, escapeMarkdown(p.subjects()))
			m.problem(p, "**"+escapeMarkdown(p.Summary)+".**")
		} else {
			m.fold(foldTitle(p), func() { m.problem(p, "") })
		}
	}
}

// writeAfterChange writes the sections that follow the account of the change.
func (m *markdownWriter) writeAfterChange(report verify.Report, l layout) {
	m.chain(l.chain)
	m.problemRange(l, problemsBeforeChange(report, l), len(l.problems))
	left := len(l.problems) - m.problems
	if left > 0 {
		m.printf("\n%d more findings did not fit; %s.\n", left, m.elsewhere())
	}
	// If there is only one release and it passes, the chain has already said so.
	if len(l.passing) > 1 || len(l.problems) > 0 {
		var passing []string
		for _, row := range passingRows(l.passing, report.Change, m.lines, m.verbose) {
			passing = append(passing, row.name+": "+row.summary)
		}
		m.foldedList("✅ Passing: "+countSubjects(l.passing), passing)
	}
	m.foldedList(fmt.Sprintf("Notes: %d", len(l.notes)), l.notes)
}

const fewProblems = 3

// foldTitle returns the title of a collapsed problem. It includes the summary, so that the titles read as a list of
// what is wrong.
func foldTitle(p problem) string {
	separator := ": "
	if len(p.similar) > 0 {
		separator = ", for example: "
	}
	return emoji[p.Verdict] + " <b>" + escapeHTML(cmp.Or(p.subjects(), string(p.Check))) + "</b>" + separator + escapeHTML(p.Summary)
}

// lead writes the opening sentence, which says what is wrong. It comes first because a notification shows only the
// first lines.
func (m *markdownWriter) lead(l layout) {
	for _, sentence := range l.lead {
		m.printf("**%s**\n\n", escapeMarkdown(prose.Truncate(sentence, maxScope)))
	}
	if len(l.lead) > 0 {
		return
	}
	sentence := l.subjectCounts
	blocking := slices.DeleteFunc(slices.Clone(l.problems), func(p problem) bool { return !p.Verdict.Blocks() })
	if len(blocking) == 1 && len(blocking[0].similar) == 0 && blocking[0].Check != verify.CheckGate {
		sentence = withLabel(blocking[0].Subject, blocking[0].Summary) + "."
	}
	if sentence != "" {
		m.printf("**%s**\n\n", escapeMarkdown(prose.Truncate(sentence, maxScope)))
	}
}

func (m *markdownWriter) chain(rows []chainRow) {
	if len(rows) > 0 {
		m.printf("| | Link | Result |\n|---|---|---|\n")
	}
	for _, row := range rows {
		mark, check, summary := emoji[row.verdict], row.check, escapeMarkdown(prose.Truncate(row.summary, maxChainSummary))
		if row.first {
			check, summary = "**"+check+"**", summary+" ← **first broken link**"
		} else if row.follows {
			mark = "↳"
		}
		m.printf("| %s | %s | %s |\n", mark, check, summary)
	}
}

func (m *markdownWriter) heading(report verify.Report) {
	title := "rollcall "
	if report.Preview != nil {
		title += "preview "
	}
	title = strings.TrimSpace(title + escapeMarkdown(report.Name))
	headline := ", " + report.Headline()
	if report.Drift != nil {
		headline = escapeMarkdown(headline) // it quotes names from the cluster
	}
	if report.IsGateDecision() {
		headline = ""
	}
	m.printf("### %s %s: %s%s\n\n", emoji[report.Verdict], title, report.Verdict, headline)
	parts := []string{escapeMarkdown(prose.Truncate(strings.Join(scopeParts(report), ", "), maxScope))}
	if report.ReportOnly {
		parts = append(parts, "report only")
	}
	for _, link := range []string{
		hyperlink("commit", m.links.Commit(report.Commit)),
		hyperlink("Terraform run", report.RunURL),
		hyperlink("workflow run", m.links.RunURL),
	} {
		if link != "" {
			parts = append(parts, link)
		}
	}
	m.printf("%s\n\n", strings.Join(parts, " · "))
}

// fold writes a collapsed section, using HTML's <details>.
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
			m.printf("- %s\n", escapeMarkdown(item))
		}
		left := len(items) - m.lines
		if left > 0 {
			m.printf("- %d more did not fit.\n", left)
		}
	})
}

// problem writes one problem with its consequences and its remedy. summary is empty if the title of the collapsed
// section already has it.
func (m *markdownWriter) problem(p problem, summary string) {
	m.finding(p.Finding, summary, findingsOf(p.similar))
	groups := p.consequenceGroups(m.verbose)
	for _, consequences := range groups[:min(len(groups), m.changes)] {
		m.finding(consequences[0], "↳ "+escapeMarkdown(p.consequenceSummary(consequences[0]))+".", consequences[1:])
	}
	left := len(groups) - m.changes
	if left > 0 {
		m.printf("\n↳ and %d more.\n", left)
	}
	for _, b := range p.remedy() {
		m.block(b)
	}
	footer := "`" + p.Code + "`"
	if len(p.Changes) > 0 {
		footer += " · `-` should be there, `+` is there"
	}
	where := p.locations()
	if where != "" {
		footer += " · " + escapeMarkdown(where)
	}
	m.printf("\n%s\n", strings.TrimSuffix(footer+" · "+hyperlink("details", p.URL), " · "))
}

// block writes one block of a remedy. Lines to paste are left out instead of being cut when they do not fit, since part
// of a command could do something different from the whole.
func (m *markdownWriter) block(b block) {
	const elsewhere = "; the JSON report has the whole remedy."
	line := b.lines[0]
	switch {
	case b.language == "" && numbered.MatchString(line):
		m.printf("\n%s%s\n", line[:3], escapeMarkdown(line[3:]))
	case b.language == "":
		m.printf("\n%s\n", escapeMarkdown(line))
	case byteCount(b.lines) > m.pasted:
		m.printf("\nThe text to paste did not fit%s\n", elsewhere)
	case byteCount(b.others) > m.pasted:
		m.code(b.language, b.lines)
		m.printf("\nThe same fix for the others did not fit%s\n", elsewhere)
	case len(b.others) > shownCommands:
		m.code(b.language, b.lines)
		m.fold("The same fix for the others", func() { m.code(b.language, b.others) })
	default:
		m.code(b.language, slices.Concat(b.lines, b.others))
	}
}

func (m *markdownWriter) finding(f verify.Finding, summary string, similar verify.Findings) {
	if summary != "" {
		m.printf("\n%s\n", summary)
	}
	m.code("text", f.Details[:min(len(f.Details), m.changes)])
	m.code("diff", diffOf(f, m.changes))
	for i, row := range f.Table {
		cells := make([]string, len(row))
		for j, cell := range row {
			cells[j] = escapeMarkdown(cell)
		}
		if i == 0 {
			m.printf("\n| %s |\n%s|\n", strings.Join(cells, " | "), strings.Repeat("|---", len(row)))
		} else {
			m.printf("| %s |\n", strings.Join(cells, " | "))
		}
	}
	for _, note := range f.Notes {
		m.printf("\nNote: %s\n", escapeMarkdown(note))
	}
	others := similarSentence(f, similar, max(min(m.lines, shownNames), 1))
	if others != "" {
		m.printf("\n%s\n", escapeMarkdown(others))
	}
}

var (
	numbered  = regexp.MustCompile(`^\d\. `)
	backticks = regexp.MustCompile("`{3,}")
)

// code writes a fenced code block. The fence is longer than any run of backticks inside, so the content cannot close
// it.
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
