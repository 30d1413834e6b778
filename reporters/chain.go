package reporters

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

// chainRow is one row of the chain, which is the table of checks (branch, run, release and so on) near the top of a
// report. A check has a row for each kind of problem that it found.
type chainRow struct {
	check   verify.Check
	verdict verify.Verdict
	summary string
	// first marks the first broken link of the row's subjects. follows marks a row whose findings are only consequences
	// of an earlier problem.
	first, follows bool
}

// passSummaries holds the words that follow the count in a check's row when several subjects pass, as in "3 releases
// deployed".
var passSummaries = map[verify.Check]string{
	verify.CheckRelease: "deployed", verify.CheckManifest: "rendered the same as in Helm",
	verify.CheckLive: "in sync", verify.CheckRollout: "rolled out", verify.CheckNodes: "as configured",
}

// chainOf builds the rows of the chain from the findings. roots are the problems that are not caused by another
// problem.
func chainOf(findings verify.Findings, roots []problem, verbose bool) []chainRow {
	var chain []chainRow
	broken := brokenSubjects(findings)
	unread := brokenSubjects(findings.Where(func(f verify.Finding) bool { return f.Denied != nil }))
	for _, ofCheck := range groupBy(findings, func(f verify.Finding) verify.Check { return f.Check }) {
		check := ofCheck[0].Check
		// Two kinds of finding tell the reader nothing: that a later check skipped a release which is already broken,
		// and that a resource which could not be read had no pods to wait for. They are left out if the check has
		// anything else to show.
		rest := ofCheck.Where(func(f verify.Finding) bool {
			skippedAsBroken := f.Verdict == verify.Skipped && broken[subjectOf(f)]
			passedUnread := f.Is(verify.CodeRolledOut) && unread[subjectOf(f)]
			return !skippedAsBroken && !passedUnread
		})
		if len(rest) > 0 && !verbose {
			ofCheck = rest
		}
		rows := problemRows(check, roots)
		follows, exists := consequenceRow(ofCheck, roots)
		if exists && !slices.ContainsFunc(rows, rowBlocks) {
			rows = slices.Insert(rows, 0, follows)
		}
		if len(rows) == 0 && (verbose || hadSomethingToCheck(ofCheck)) {
			rows = passingAndSkippedRows(ofCheck)
		}
		chain = append(chain, rows...)
	}
	return chain
}

func rowBlocks(row chainRow) bool { return row.verdict.Blocks() }

// hadSomethingToCheck is false for a check that had nothing to look at, which gets no row. A check that skipped a
// subject does get a row, to say why.
func hadSomethingToCheck(findings verify.Findings) bool {
	return slices.ContainsFunc(findings, func(f verify.Finding) bool { return f.Verdict != verify.Skipped || f.Subject != "" })
}

// problemRows returns a row for each kind of problem that a check found.
func problemRows(check verify.Check, roots []problem) []chainRow {
	type kind struct {
		code    string
		verdict verify.Verdict
		first   bool
	}
	own := slices.DeleteFunc(slices.Clone(roots), func(p problem) bool { return p.Check != check })
	var rows []chainRow
	for _, similar := range groupBy(own, func(p problem) kind { return kind{code: p.Code, verdict: p.Verdict, first: p.first} }) {
		p := similar[0]
		rows = append(rows, chainRow{
			check: check, verdict: p.Verdict, first: p.first, summary: withLabel(nameSubjects(findingsOf(similar)), p.Code),
		})
	}
	return rows
}

// consequenceRow returns the "follows from" row of a check whose findings are shown under the problems that caused
// them.
func consequenceRow(findings verify.Findings, roots []problem) (row chainRow, exists bool) {
	row = chainRow{check: findings[0].Check, verdict: findings.Verdict(), follows: true}
	var causes []string
	for _, root := range roots {
		at := slices.IndexFunc(root.consequences, func(f verify.Finding) bool { return f.Check == row.check })
		if at >= 0 && !slices.Contains(causes, root.consequences[at].CausedBy) {
			causes = append(causes, root.consequences[at].CausedBy)
		}
	}
	row.summary = "follows from " + prose.ListUpTo(causes, 2)
	return row, len(causes) > 0
}

// maxSkippedRows bounds the reasons for skipping that one check shows.
const maxSkippedRows = 3

// passingAndSkippedRows returns the rows of a check in which nothing needs attention. Skipped subjects get rows of
// their own, so that they never appear to have passed.
func passingAndSkippedRows(findings verify.Findings) []chainRow {
	passed := findings.Where(func(f verify.Finding) bool {
		return f.Verdict == verify.Pass && !f.Is(verify.CodeTagsNotResolved) && !f.Is(verify.CodeIgnored)
	})
	ignored := findings.Where(func(f verify.Finding) bool { return f.Is(verify.CodeIgnored) })
	skipped := findings.Where(func(f verify.Finding) bool { return f.Verdict == verify.Skipped && f.Subject != "" })
	check := findings[0].Check
	var rows []chainRow
	add := func(verdict verify.Verdict, summary string) {
		rows = append(rows, chainRow{check: check, verdict: verdict, summary: summary})
	}
	switch {
	case len(bySubject(passed)) > 1:
		add(verify.Pass, countSubjects(passed)+" "+cmp.Or(passSummaries[check], "pass"))
	case len(passed) > 0 && len(skipped) > 0:
		add(verify.Pass, withLabel(passed[0].Subject, passed[0].Summary))
	case len(passed) > 0:
		add(verify.Pass, passed[0].Summary)
	case len(ignored) > 0:
		add(verify.Pass, ignored[0].Summary)
	case len(skipped) == 0:
		add(verify.Skipped, "skipped: "+findings[0].Summary)
	}
	reasons := groupBy(skipped, func(f verify.Finding) string { return f.Summary })
	if len(rows) == 0 && len(reasons) == 1 {
		add(verify.Skipped, "skipped: "+skipped[0].Summary)
		return rows
	}
	for i, similar := range reasons {
		if i == maxSkippedRows {
			add(verify.Skipped, "skipped for "+nameSubjects(slices.Concat(reasons[i:]...))+" too; the JSON report says why")
			break
		}
		add(verify.Skipped, "skipped for "+nameSubjects(similar)+": "+similar[0].Summary)
	}
	return rows
}
