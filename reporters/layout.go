// Package reporters renders a verify.Report in each output format: Text, Markdown, JSON, JUnit, and the annotations and
// summary of a GitHub Actions job (Job). It decides no verdicts.
//
// Start with arrange in layout.go, which groups the findings for both the text and the Markdown format. Summarize
// renders the comment for a pull request, and package publish posts it.
package reporters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// layout is a report's findings, grouped and ordered for people to read. The text and Markdown formats share it.
type layout struct {
	// lead is set for a preview that could not cover the commit's own change. It says so, after the first failure if there
	// is one.
	lead []string
	// subjectCounts says how many releases and resources pass and how many do not. It is empty unless there are several
	// and at least one does not pass.
	subjectCounts string
	// caveats limit what the headline claims, so they are shown right after it.
	caveats  []string
	chain    []chainRow
	problems []problem
	// passing holds the rolled-out finding of each release or resource that has no problem.
	passing verify.Findings
	notes   []string
}

// maxNoteDetails is how many of a finding's details a note lists.
const maxNoteDetails = 10

func needsAttention(f verify.Finding) bool { return f.Verdict.Worse(verify.Pass) }

// arrange lays out a report. With verbose, no rows, notes or findings are merged.
func arrange(report verify.Report, verbose bool) layout {
	roots := problemsOf(report.Findings)
	l := layout{
		chain:    chainOf(report.Findings, roots, verbose),
		problems: mergePermissionProblems(roots, report.Grants),
		notes:    notesOf(report, verbose),
	}
	// A preview has no chain of checks, because nothing has been applied yet.
	if report.Preview != nil {
		l.chain = nil
		previewOrder(*report.Preview, l.problems)
	}
	if sentence := notPreviewedSentence(report); sentence != "" {
		if len(l.problems) > 0 && l.problems[0].Verdict == verify.Fail {
			l.lead = append(l.lead, withLabel(l.problems[0].Subject, l.problems[0].Summary)+".")
		}
		l.lead = append(l.lead, sentence)
	}
	if !verbose {
		l.problems = mergeSimilar(l.problems)
	}
	unproven := report.Unproven()
	if unproven != "" && !report.Verdict.Blocks() && !report.IsGateDecision() {
		l.caveats = append(l.caveats, "Not proven: "+unproven+".")
	}
	broken := brokenSubjects(report.Findings)
	for _, f := range report.Findings {
		switch {
		case needsAttention(f):
		case f.Check == verify.CheckRun:
			l.caveats = append(l.caveats, f.Notes...)
		case f.Is(verify.CodeRolledOut) && !broken[subjectOf(f)]:
			l.passing = append(l.passing, f)
		}
	}
	units := bySubject(report.Findings.Where(func(f verify.Finding) bool { return f.Verdict.Blocks() && f.SubjectKind != "" }))
	if len(units) > 0 && len(units)+len(l.passing) > 1 {
		l.subjectCounts = "Not passing: " + countSubjects(units) + "."
		if len(l.passing) > 0 {
			l.subjectCounts += " Passing: " + countSubjects(l.passing) + "."
		}
	}
	return l
}

// notesOf collects the notes of the findings that need no attention. Each note appears once, labelled with all the
// subjects that have it.
func notesOf(report verify.Report, verbose bool) []string {
	var order []string
	holders := map[string]verify.Findings{}
	add := func(note string, f verify.Finding) {
		if verbose {
			note, f = withLabel(f.Subject, note), verify.Finding{}
		}
		if holders[note] == nil {
			order = append(order, note)
		}
		holders[note] = append(holders[note], f)
	}
	for _, f := range report.Findings {
		switch {
		case needsAttention(f), f.Check == verify.CheckRun:
			continue
		case f.Is(verify.CodeNotVerified):
			add(f.Summary+": "+prose.ListUpTo(f.Details, maxNoteDetails)+".", verify.Finding{})
		case f.Is(verify.CodeTagsNotResolved) && verbose:
			// This finding is true of nearly every run, so only --verbose shows it.
			add(f.Summary+".", verify.Finding{})
		}
		for _, note := range f.Notes {
			add(note, f)
		}
	}
	var notes []string
	for _, note := range order {
		notes = append(notes, withLabel(nameSubjects(holders[note]), note))
	}
	if report.Ignored > 0 {
		notes = append(notes, report.Advise(fmt.Sprintf("Ignored by rule: %d. --verbose lists them.", report.Ignored)))
	}
	return notes
}

// passingRow is a line for one subject that passes, or for a number of them.
type passingRow struct{ name, cluster, summary string }

func passingRowOf(f verify.Finding) passingRow {
	return passingRow{name: f.Subject, cluster: f.Cluster, summary: f.Summary}
}

// passingRows returns the rows for the subjects that pass. If there are at most limit releases, each gets a row.
// Otherwise only the releases that the commit changed do, up to the limit, and the rest share one row. All other
// resources share one row too. With verbose, every subject gets a row.
func passingRows(passing verify.Findings, change *verify.CommitChange, limit int, verbose bool) []passingRow {
	listed := passing.Where(func(f verify.Finding) bool { return verbose || kindOf(f) == releaseKind })
	resources := passing.Where(func(f verify.Finding) bool { return !verbose && kindOf(f) != releaseKind })
	var others verify.Findings
	if len(listed) > limit && !verbose {
		all := listed
		listed = nil
		for _, f := range all {
			isIt := func(r verify.ChangedRelease) bool { return r.Subject == f.Subject }
			if len(listed) < limit && change != nil && slices.ContainsFunc(change.Releases, isIt) {
				listed = append(listed, f)
			} else {
				others = append(others, f)
			}
		}
	}
	var rows []passingRow
	for _, f := range listed {
		rows = append(rows, passingRowOf(f))
	}
	for _, group := range []verify.Findings{others, resources} {
		if len(group) == 1 {
			rows = append(rows, passingRowOf(group[0]))
		} else if len(group) > 1 {
			name := countSubjects(group)
			if len(listed) > 0 && kindOf(group[0]) == releaseKind {
				name = strings.Replace(name, " ", " other ", 1)
			}
			rows = append(rows, passingRow{name: name, summary: "rolled out"})
		}
	}
	return rows
}

// scopeParts returns the phrases that say what was verified and where: the commit, the workspace and the clusters.
func scopeParts(report verify.Report) []string {
	var parts []string
	if report.Commit != "" {
		parts = append(parts, strings.TrimSuffix(evidence.Short(report.Commit)+" for "+report.Branch, " for "))
		if report.Preview != nil {
			parts[0] = "preview of " + parts[0]
		}
	} else if report.Preview != nil {
		parts = append(parts, "preview")
	}
	if report.Workspace != "" {
		parts = append(parts, "workspace "+report.Workspace)
	}
	for _, cluster := range report.Clusters {
		parts = append(parts, "cluster "+cluster.Name)
	}
	return parts
}
