// Package reporters renders a report in each output format. It gives no verdicts.
package reporters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// layout is a report arranged for people.
type layout struct {
	// extent says how many releases and resources are broken, if there are several to choose from.
	extent string
	// caveats limit what the headline claims, and so stand beside it.
	caveats  []string
	chain    []link
	problems []problem
	// passing holds the rolled-out finding of each release or resource that has no problem.
	passing verify.Findings
	notes   []string
}

// maxNoteDetails is how many of a finding's details a note lists.
const maxNoteDetails = 10

func needsAttention(f verify.Finding) bool { return f.Verdict.Worse(verify.Pass) }

// arrange lays out a report. Verbose keeps every row, note and finding apart.
func arrange(report verify.Report, verbose bool) layout {
	roots := problemsOf(report.Findings)
	l := layout{
		chain:    chainOf(report.Findings, roots, verbose),
		problems: gatherRights(roots, report.Grants),
		notes:    notesOf(report, verbose),
	}
	// A preview follows no chain: nothing has happened yet.
	if report.Preview != nil {
		l.chain = nil
	}
	if !verbose {
		l.problems = foldAlike(l.problems)
	}
	if unproven := report.Unproven(); unproven != "" && !report.Verdict.Blocks() && !report.IsOfGate() {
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
		l.extent = "Not passing: " + countSubjects(units) + "."
		if len(l.passing) > 0 {
			l.extent += " Passing: " + countSubjects(l.passing) + "."
		}
	}
	return l
}

// notesOf says each note of the findings that pass once, with all the subjects that have it.
func notesOf(report verify.Report, verbose bool) []string {
	var order []string
	holders := map[string]verify.Findings{}
	add := func(note string, f verify.Finding) {
		if verbose {
			note, f = prefix(f.Subject, note), verify.Finding{}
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
			// It is true of nearly every run, so it tells nothing about this one.
			add(f.Summary+".", verify.Finding{})
		}
		for _, note := range f.Notes {
			add(note, f)
		}
	}
	var notes []string
	for _, note := range order {
		notes = append(notes, prefix(nameSubjects(holders[note]), note))
	}
	if report.Ignored > 0 {
		notes = append(notes, fmt.Sprintf("Ignored by rule: %d. --verbose lists them.", report.Ignored))
	}
	return notes
}

// passingRow is a line for one subject that passes, or for a number of them.
type passingRow struct{ name, cluster, summary string }

func passingRowOf(f verify.Finding) passingRow {
	return passingRow{name: f.Subject, cluster: f.Cluster, summary: f.Summary}
}

// passingRows returns a row for each of up to limit releases, starting with
// those that the commit changed. The other releases share a row, and so do all the resources.
func passingRows(passing verify.Findings, change *verify.CommitChange, limit int, verbose bool) []passingRow {
	listed := passing.Where(func(f verify.Finding) bool { return verbose || kindOf(f) == release })
	resources := passing.Where(func(f verify.Finding) bool { return !verbose && kindOf(f) != release })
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
			if len(listed) > 0 && kindOf(group[0]) == release {
				name = strings.Replace(name, " ", " other ", 1)
			}
			rows = append(rows, passingRow{name: name, summary: "rolled out"})
		}
	}
	return rows
}

// scope says what was verified and where.
func scope(report verify.Report) []string {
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
