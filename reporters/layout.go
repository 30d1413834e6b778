// Package reporters renders a report in each output format. It gives no verdicts.
package reporters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// link is one row of the chain.
type link struct {
	check   string
	verdict verify.Verdict
	summary string
	// first marks the first broken link, and follows one that only shows an earlier cause.
	first, follows bool
}

// problem is a finding that needs attention, with what follows from it.
type problem struct {
	verify.Finding
	effects verify.Findings
}

// layout is a report arranged for people.
type layout struct {
	// caveats limit what the headline claims, and so stand beside it.
	caveats  []string
	chain    []link
	problems []problem
	// passing holds one line for each release that has no problem.
	passing verify.Findings
	notes   []string
}

// maxNoteDetails is how many of a finding's details a note lists.
const maxNoteDetails = 10

func needsAttention(f verify.Finding) bool { return f.Verdict.Worse(verify.Pass) }

func isGate(report verify.Report) bool {
	return len(report.Findings) > 0 && report.Findings[0].Check == "gate"
}

func arrange(report verify.Report) layout {
	l := layout{problems: problemsOf(report.Findings)}
	if unproven := report.Unproven(); unproven != "" && !report.Verdict.Blocks() && !isGate(report) {
		l.caveats = append(l.caveats, "Not proven: "+unproven+".")
	}
	for _, f := range report.Findings {
		if len(l.chain) == 0 || l.chain[len(l.chain)-1].check != f.Check {
			l.chain = append(l.chain, linkOf(f.Check, report.Findings))
		}
		sameRelease := func(other verify.Finding) bool {
			return other.Subject == f.Subject && other.Cluster == f.Cluster && other.Verdict.Blocks()
		}
		switch {
		case needsAttention(f):
			continue
		case f.Check == "run":
			l.caveats = append(l.caveats, f.Notes...)
			continue
		case f.Code == "rolled-out" && !slices.ContainsFunc(report.Findings, sameRelease):
			l.passing = append(l.passing, f)
		case f.Code == "not-verified":
			shown := f.Details[:min(len(f.Details), maxNoteDetails)]
			l.notes = append(l.notes, f.Summary+": "+strings.Join(shown, ", ")+".")
		case f.Code == "tags-not-resolved" && !report.Verdict.Blocks():
			l.notes = append(l.notes, f.Summary+".")
		}
		for _, note := range f.Notes {
			l.notes = append(l.notes, strings.TrimPrefix(f.Subject+": "+note, ": "))
		}
	}
	if report.Ignored > 0 {
		l.notes = append(l.notes, fmt.Sprintf("Ignored by rule: %d. --verbose lists them.", report.Ignored))
	}
	if at := slices.IndexFunc(l.chain, func(k link) bool { return k.verdict.Blocks() && !k.follows }); at >= 0 {
		l.chain[at].first = true
	}
	return l
}

func linkOf(check string, all verify.Findings) link {
	findings := all.Where(func(f verify.Finding) bool { return f.Check == check })
	k := link{check: check, verdict: findings.Verdict()}
	deciding := findings.Where(func(f verify.Finding) bool {
		return f.Verdict == k.verdict && f.Code != "tags-not-resolved" && f.Code != "ignored"
	})
	causes := deciding.Where(func(f verify.Finding) bool { return f.CausedBy == "" })
	var subjects []string
	for _, f := range causes {
		subjects = append(subjects, f.Cluster+" "+f.Subject)
	}
	subjects = slices.Compact(subjects)
	switch {
	case len(deciding) == 0:
		k.summary = findings[0].Summary
	case len(causes) == 0:
		k.follows, k.summary = true, "follows from "+deciding[0].CausedBy
	case k.verdict == verify.Pass && len(subjects) > 1:
		noun := "releases"
		if check == "nodes" {
			noun = "node groups"
		}
		k.summary = fmt.Sprintf("%d %s", len(subjects), noun)
	case k.verdict == verify.Skipped:
		k.summary = "skipped: " + causes[0].Summary
	case !needsAttention(causes[0]):
		k.summary = causes[0].Summary
	default:
		k.summary = strings.TrimPrefix(causes[0].Subject+": "+causes[0].Code, ": ")
		if len(causes) > 1 {
			k.summary += fmt.Sprintf(", and %d more", len(causes)-1)
		}
	}
	return k
}

// problemsOf puts each consequence under the cause at the root of it. Warnings come last.
func problemsOf(findings verify.Findings) []problem {
	open := findings.Where(needsAttention)
	causeOf := func(at int) int {
		effect := open[at]
		isCause := func(f verify.Finding) bool { return f.Code == effect.CausedBy }
		if near := slices.IndexFunc(open, func(f verify.Finding) bool {
			return isCause(f) && f.Subject == effect.Subject && f.Cluster == effect.Cluster
		}); near >= 0 {
			return near
		}
		return slices.IndexFunc(open, isCause)
	}
	hasCause := func(at int) bool { return open[at].CausedBy != "" && causeOf(at) >= 0 }
	effects := map[int]verify.Findings{}
	var roots []int
	for i := range open {
		root := i
		// A chain of causes that is longer than the list of checks is a cycle, and has no root.
		for steps := 0; steps < len(verify.Checks()) && hasCause(root); steps++ {
			root = causeOf(root)
		}
		if root == i || hasCause(root) {
			roots = append(roots, i)
		} else {
			effects[root] = append(effects[root], open[i])
		}
	}
	var blocking, warnings []problem
	for _, root := range roots {
		p := problem{Finding: open[root], effects: effects[root]}
		if p.Verdict.Blocks() {
			blocking = append(blocking, p)
		} else {
			warnings = append(warnings, p)
		}
	}
	return append(blocking, warnings...)
}

// scope says what was verified and where.
func scope(report verify.Report) []string {
	var parts []string
	if report.Commit != "" {
		parts = append(parts, strings.TrimSuffix(evidence.Short(report.Commit)+" for "+report.Branch, " for "))
	}
	if report.Workspace != "" {
		parts = append(parts, "workspace "+report.Workspace)
	}
	for _, cluster := range report.Clusters {
		parts = append(parts, "cluster "+cluster.Name)
	}
	return parts
}

func isCommand(line string) bool { return strings.HasPrefix(line, "  ") }

// inert breaks what a GitHub Actions runner would take for a command in its log: ##[ anywhere,
// and :: at the start of a line.
func inert(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "##[", "## ["), "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			lines[i] = strings.Replace(line, "::", ": :", 1)
		}
	}
	return strings.Join(lines, "\n")
}
