package reporters

import (
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// This file prints the report of several targets. It is made of the reports of those that have something to say.

// eachTarget returns the reports of a report's targets, or else the report itself.
func eachTarget(report verify.Report) []verify.Report {
	if report.Targets != nil {
		return report.Targets
	}
	return []verify.Report{report}
}

// shownTargets returns the reports to print, worst first.
func shownTargets(report verify.Report, verbose bool) []verify.Report {
	shown := slices.DeleteFunc(slices.Clone(report.Targets), func(target verify.Report) bool { return !verbose && !target.IsWorthShowing() })
	slices.SortStableFunc(shown, func(a, b verify.Report) int { return CompareVerdicts(a.Verdict, b.Verdict) })
	return shown
}

// CompareVerdicts sorts the worst verdict first.
func CompareVerdicts(a, b verify.Verdict) int {
	switch {
	case a.Worse(b):
		return -1
	case b.Worse(a):
		return 1
	}
	return 0
}

// targetCounts says in one line how the targets fared, as in "3 targets: fail for prod; pass for staging, dev".
func targetCounts(report verify.Report) string {
	var parts []string
	shown := shownTargets(report, false)
	for _, verdict := range []verify.Verdict{verify.Fail, verify.Unknown, verify.Pending, verify.Warn, verify.Pass} {
		var names []string
		for _, target := range shown {
			if target.Verdict == verdict {
				names = append(names, target.Name)
			}
		}
		if len(names) > 0 {
			parts = append(parts, fmt.Sprintf("%s for %s", verdict, prose.List(names)))
		}
	}
	rest := "passing, and not touched by the commit"
	if len(report.Targets) > 0 && report.Targets[0].Preview != nil {
		rest = "not changed by the commit"
	}
	if others := len(report.Targets) - len(shown); others > 0 {
		parts = append(parts, fmt.Sprintf("%d %s", others, rest))
	}
	return strings.TrimSuffix(prose.Count(len(report.Targets), "target")+": "+strings.Join(parts, "; "), ": ")
}

func textOfTargets(w io.Writer, report verify.Report, style Style) error {
	for _, target := range shownTargets(report, style.Verbose) {
		if err := Text(w, target, style); err != nil {
			return err
		}
		if _, err := io.WriteString(w, "\n"); err != nil {
			return err
		}
	}
	t := &textWriter{Style: style}
	t.line("%s  %s", t.title(report), targetCounts(report))
	_, err := io.WriteString(w, t.String())
	return err
}

// minSection is the least room that a target's report is rendered for.
const minSection = 4000

func markdownOfTargets(report verify.Report, links Links, verbose bool, limit int) string {
	shown := shownTargets(report, verbose)
	if len(shown) == 0 {
		return fmt.Sprintf("### %s rollcall: %s\n\n%s.\n", emoji[report.Verdict], report.Verdict, targetCounts(report))
	}
	sections := make([]Section, len(shown))
	for i, target := range shown {
		text := fitMarkdown(target, links, verbose, max(limit/len(shown)-len(cutShort), minSection))
		sections[i] = Section{Name: target.Name, Verdict: target.Verdict, Markdown: text}
	}
	return JoinSections(sections, limit)
}

// Section is the Markdown of one target's report, whose first line is its heading.
type Section struct {
	Name     string
	Verdict  verify.Verdict
	Markdown string
	// Before and After are lines that stand around the Markdown, and are never cut.
	Before, After string
}

const cutShort = "\n\nThere is no room for the rest. It is in the summary of the job that this target's status links to.\n"

// JoinSections returns the Markdown of several targets, which are given worst first. If there is more than one, those that pass are
// collapsed. Where the text would be over limit bytes, the last sections are cut down to their headings.
func JoinSections(sections []Section, limit int) string {
	sections = slices.Clone(sections)
	text := joinTargets(sections)
	for i := len(sections) - 1; i >= 0 && len(text) > limit; i-- {
		heading, _, _ := strings.Cut(sections[i].Markdown, "\n")
		sections[i].Markdown = heading + cutShort
		text = joinTargets(sections)
	}
	return text
}

func joinTargets(sections []Section) string {
	var open, collapsed strings.Builder
	var passing []string
	for _, section := range sections {
		into := &open
		if section.Verdict == verify.Pass && len(sections) > 1 {
			into, passing = &collapsed, append(passing, html.EscapeString(section.Name))
		}
		into.WriteString("\n" + section.Before + strings.TrimRight(section.Markdown, "\n") + "\n\n" + section.After)
	}
	if len(passing) > 0 {
		fmt.Fprintf(&open, "\n<details><summary>%s rollcall: pass for %s</summary>\n%s\n</details>\n",
			emoji[verify.Pass], prose.ListUpTo(passing, shownPassing), &collapsed)
	}
	return strings.TrimLeft(open.String(), "\n")
}
