package reporters

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

// problem is a finding that needs attention, together with the findings that it caused. It is not an
// evidence.Problem, which says why something could not be read.
type problem struct {
	verify.Finding
	consequences verify.Findings
	// first means that the problem belongs to the first check that is broken for its subject.
	first bool
	// similar holds the same problem in other subjects or objects. They are shown as part of this problem.
	similar []problem
	// grants is set only on the problem that stands for all missing permissions. It holds the RBAC that would grant
	// them.
	grants []verify.Grant
}

func findingsOf(problems []problem) verify.Findings {
	var findings verify.Findings
	for _, p := range problems {
		findings = append(findings, p.Finding)
	}
	return findings
}

// shownFor returns the problem's own finding, followed by the findings of the similar problems.
func (p problem) shownFor() verify.Findings {
	return append(verify.Findings{p.Finding}, findingsOf(p.similar)...)
}

// subjects names the subjects of the problem and of the similar problems.
func (p problem) subjects() string { return nameSubjects(p.shownFor()) }

// shownLocations keeps a title to about one line.
const shownLocations = 3

// locations lists the files and lines that declare the subjects of the problem and of the similar problems.
func (p problem) locations() string {
	var locations []string
	for _, f := range p.shownFor() {
		if f.Location == nil {
			continue
		}
		location := fmt.Sprintf("%s:%d", f.Location.File, f.Location.Line)
		if !slices.Contains(locations, location) {
			locations = append(locations, location)
		}
	}
	return prose.ListUpTo(locations, shownLocations)
}

// problemsOf turns the findings that need attention into problems. A finding that was caused by another is listed under
// its root cause. Blocking problems come first, and warnings last.
func problemsOf(findings verify.Findings) []problem {
	open := findings.Where(needsAttention)
	causes := causesOf(open)
	consequences := map[int]verify.Findings{}
	var roots []int
	for i := range open {
		root := i
		// A chain of causes that is longer than the list of checks is a cycle, and has no root.
		for steps := len(verify.Checks()); steps > 0 && causes[root] >= 0; steps-- {
			root = causes[root]
		}
		if root == i || causes[root] >= 0 {
			roots = append(roots, i)
		} else {
			consequences[root] = append(consequences[root], open[i])
		}
	}
	var blocking, warnings []problem
	for _, root := range roots {
		p := problem{Finding: open[root], consequences: consequences[root]}
		if p.Verdict.Blocks() {
			blocking = append(blocking, p)
		} else {
			warnings = append(warnings, p)
		}
	}
	markFirstLinks(blocking)
	return append(blocking, warnings...)
}

// causesOf returns, for each finding, the index of the finding that caused it, or -1. A finding names its cause only by
// code. Of the findings with that code, the one about the same object is preferred, then one about the same subject,
// and then the first.
func causesOf(findings verify.Findings) []int {
	type key struct{ code, cluster, subject, object string }
	nearestFirst := func(code, subject string, f verify.Finding) []key {
		return []key{
			{code: code, cluster: f.Cluster, subject: subject, object: f.Object},
			{code: code, cluster: f.Cluster, subject: subject},
			{code: code, subject: subject},
			{code: code},
		}
	}
	positions := map[key]int{}
	for at, f := range slices.Backward(findings) {
		for _, k := range nearestFirst(f.Code, f.Subject, f) {
			positions[k] = at
		}
	}
	causes := make([]int, len(findings))
	for i, f := range findings {
		causes[i] = -1
		for _, k := range nearestFirst(f.CausedBy, cmp.Or(f.CausedBySubject, f.Subject), f) {
			if at, found := positions[k]; found && f.CausedBy != "" {
				causes[i] = at
				break
			}
		}
	}
	return causes
}

// markFirstLinks sorts the problems into the order of the chain, and marks the first broken link of each subject. Each
// subject has its own, since the faults of two subjects are unrelated.
func markFirstLinks(problems []problem) {
	failedChecks := map[verify.Check]bool{}
	for _, p := range problems {
		failedChecks[p.Check] = failedChecks[p.Check] || p.Verdict == verify.Fail
	}
	// A failure ends the wait. A problem of the same check that was still pending then is not known to be broken, so it
	// is sorted after the failure, and is not marked.
	isCutShort := func(p problem) bool { return p.Verdict == verify.Pending && failedChecks[p.Check] }
	position := func(p problem) int {
		at := 2 * slices.Index(verify.Checks(), p.Check)
		if isCutShort(p) {
			at++
		}
		return at
	}
	slices.SortStableFunc(problems, func(a, b problem) int { return position(a) - position(b) })
	firstCheck := map[subject]verify.Check{}
	var sharedBreak verify.Check
	for i := range problems {
		p := &problems[i]
		// Every release's chain starts with the same branch and the same run, so a problem there is the first broken
		// link of them all.
		if sharedBreak == "" && p.SubjectKind == "" && (p.Check == verify.CheckBranch || p.Check == verify.CheckRun) {
			sharedBreak = p.Check
		}
		of := subjectOf(p.Finding)
		firstCheck[of] = cmp.Or(firstCheck[of], sharedBreak, p.Check)
		p.first = firstCheck[of] == p.Check && !isCutShort(*p)
	}
}

// mergePermissionProblems replaces all the problems that come from missing permissions with a single problem, at the
// position of the first. Its remedy is the RBAC that grants them all.
func mergePermissionProblems(problems []problem, grants []verify.Grant) []problem {
	isDenied := func(p problem) bool { return p.Denied != nil }
	at := slices.IndexFunc(problems, isDenied)
	if at < 0 || len(grants) == 0 {
		return problems
	}
	denied := slices.DeleteFunc(slices.Clone(problems), func(p problem) bool { return !isDenied(p) })
	all := problem{Finding: problems[at].Finding, grants: grants}
	all.Remedy = ""
	for _, p := range denied {
		all.consequences = append(all.consequences, p.consequences...)
	}
	if len(denied) > 1 {
		all.Subject, all.Object, all.Location = nameSubjects(findingsOf(denied)), "", nil
	}
	// A problem without a subject concerns more than any list of subjects, so the merged problem then names none.
	if slices.ContainsFunc(denied, func(p problem) bool { return p.Subject == "" }) {
		all.Subject = ""
	}
	reasons := groupBy(denied, func(p problem) string { return p.Summary })
	if len(reasons) > 1 {
		var kinds []string
		for _, similar := range groupBy(denied, func(p problem) string { return p.Denied.Resource }) {
			kinds = append(kinds, similar[0].Denied.Resource)
		}
		all.Summary = fmt.Sprintf("rollcall lacks permission to read %s", prose.ListUpTo(kinds, maxNoteDetails))
		all.Details = nil
	}
	return slices.Insert(slices.DeleteFunc(slices.Clone(problems), isDenied), at, all)
}
