package reporters

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

// Outline is a report arranged as the text and the comment arrange it, for a caller that has a format of its own. All of its
// strings are plain text, which the caller must escape.
type Outline struct {
	// Caveats limit what the report's headline claims.
	Caveats []string
	// Change is the sentences that sum up the commit's change, and Changed has each release or resource that it changed.
	Change  string
	Changed []ChangedSubject
	Chain   []ChainLink
	// Problems has the blocking problems first.
	Problems []Problem
	Notes    []string
}

// ChangedSubject is what the commit changed in one release or resource.
type ChangedSubject struct {
	Verdict verify.Verdict
	Title   string
	Lines   []string
}

// ChainLink is one row of the table of checks.
type ChainLink struct {
	Check   verify.Check
	Verdict verify.Verdict
	Summary string
	// IsFirstBroken marks the first broken link of the row's subjects.
	IsFirstBroken bool
}

// Problem is a finding that needs attention, with what follows from it and its remedy.
type Problem struct {
	Explanation
	// Subjects names what has the problem, and Locations says where the configuration declares that.
	Subjects, Locations string
	Consequences        []Explanation
	Remedy              []Step
}

// Explanation is a finding, together with the parts that have to be formatted.
type Explanation struct {
	verify.Finding
	// Diff has a line for each side of each change. The first character of a line is its sign.
	Diff []string
	// Others is a sentence that names the other subjects with the same finding. It may be empty.
	Others string
}

// Step is one part of a remedy: a sentence, or all the lines of one text to paste.
type Step struct {
	Text      string
	IsToPaste bool
}

// outlinedChanges is how many of a finding's changes an outline shows.
const outlinedChanges = 50

// OutlineOf arranges the report of a verification.
func OutlineOf(report verify.Report) Outline {
	l := arrange(report, false)
	outline := Outline{Caveats: l.caveats, Notes: l.notes}
	if report.Change != nil {
		outline.Change = strings.TrimSpace(report.Change.Summary + ". " + liveSinceSentence(report))
	}
	for _, a := range changeAccounts(report, false) {
		changed := ChangedSubject{Verdict: verdictOfStatus(a.status), Title: a.title}
		for _, row := range a.rows(forTerminal) {
			line := row.plain()
			if isMissing(row.status) {
				line = statusWords(row.status) + ": " + line
			}
			changed.Lines = append(changed.Lines, line)
		}
		outline.Changed = append(outline.Changed, changed)
	}
	for _, row := range l.chain {
		outline.Chain = append(outline.Chain, ChainLink{Check: row.check, Verdict: row.verdict, Summary: row.summary, IsFirstBroken: row.first})
	}
	for _, p := range l.problems {
		outline.Problems = append(outline.Problems, p.outline())
	}
	return outline
}

func (p problem) outline() Problem {
	outlined := Problem{Explanation: explain(p.Finding, findingsOf(p.similar)), Subjects: p.subjects(), Locations: p.locations()}
	for _, group := range p.consequenceGroups(false) {
		consequence := explain(group[0], group[1:])
		consequence.Summary = p.consequenceSummary(group[0])
		outlined.Consequences = append(outlined.Consequences, consequence)
	}
	for _, b := range p.remedy() {
		outlined.Remedy = append(outlined.Remedy, Step{Text: strings.Join(slices.Concat(b.lines, b.others), "\n"), IsToPaste: b.language != ""})
	}
	return outlined
}

func explain(f verify.Finding, similar verify.Findings) Explanation {
	return Explanation{Finding: f, Diff: diffOf(f, outlinedChanges), Others: similarSentence(f, similar, shownNames)}
}
