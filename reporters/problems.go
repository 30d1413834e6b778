package reporters

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

// problem is a finding that needs attention, with what follows from it.
type problem struct {
	verify.Finding
	effects verify.Findings
	// first means that it is in its subject's first broken link.
	first bool
	// alike are the same problem in other subjects or objects, which this one is shown for.
	alike []problem
	// grants is set on the one problem that stands for all missing rights.
	grants []verify.Grant
}

func findingsOf(problems []problem) verify.Findings {
	var findings verify.Findings
	for _, p := range problems {
		findings = append(findings, p.Finding)
	}
	return findings
}

// shownFor returns the problem's own finding, and those that are folded into it.
func (p problem) shownFor() verify.Findings {
	return append(verify.Findings{p.Finding}, findingsOf(p.alike)...)
}

// subjects names all that the problem is shown for.
func (p problem) subjects() string { return nameSubjects(p.shownFor()) }

// shownLocations keeps a title to about one line.
const shownLocations = 3

// locations lists where all that the problem is shown for is declared.
func (p problem) locations() string {
	var places []string
	for _, f := range p.shownFor() {
		if f.Location == nil {
			continue
		}
		if place := fmt.Sprintf("%s:%d", f.Location.File, f.Location.Line); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return prose.ListUpTo(places, shownLocations)
}

// problemsOf puts each consequence under the cause at the root of it. Warnings come last.
func problemsOf(findings verify.Findings) []problem {
	open := findings.Where(needsAttention)
	causes := causesOf(open)
	effects := map[int]verify.Findings{}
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
	markFirstLinks(blocking)
	return append(blocking, warnings...)
}

// causesOf returns the position of each finding's cause, or -1. Of the findings with the cause's code,
// that is the one about the same object, else the same subject, else the first.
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

// markFirstLinks marks each subject's first broken link, since faults in two are unrelated. The
// problems are in the order of the chain.
func markFirstLinks(problems []problem) {
	failedChecks := map[verify.Check]bool{}
	for _, p := range problems {
		failedChecks[p.Check] = failedChecks[p.Check] || p.Verdict == verify.Fail
	}
	// A failure ends the wait, so what is pending beside it is not broken, and comes after it.
	isOvertaken := func(p problem) bool { return p.Verdict == verify.Pending && failedChecks[p.Check] }
	place := func(p problem) int {
		at := 2 * slices.Index(verify.Checks(), p.Check)
		if isOvertaken(p) {
			at++
		}
		return at
	}
	slices.SortStableFunc(problems, func(a, b problem) int { return place(a) - place(b) })
	firstCheck := map[subject]verify.Check{}
	var sharedBreak verify.Check
	for i := range problems {
		p := &problems[i]
		// Every release's chain starts with the same branch and the same run.
		if sharedBreak == "" && p.SubjectKind == "" && (p.Check == verify.CheckBranch || p.Check == verify.CheckRun) {
			sharedBreak = p.Check
		}
		of := subjectOf(p.Finding)
		firstCheck[of] = cmp.Or(firstCheck[of], sharedBreak, p.Check)
		p.first = firstCheck[of] == p.Check && !isOvertaken(*p)
	}
}

// gatherRights makes one problem of all that more rights would cure, in the place of the first.
func gatherRights(problems []problem, grants []verify.Grant) []problem {
	isDenied := func(p problem) bool { return p.Denied != nil }
	at := slices.IndexFunc(problems, isDenied)
	if at < 0 || len(grants) == 0 {
		return problems
	}
	denied := slices.DeleteFunc(slices.Clone(problems), func(p problem) bool { return !isDenied(p) })
	all := problem{Finding: problems[at].Finding, grants: grants}
	all.Remedy = ""
	for _, p := range denied {
		all.effects = append(all.effects, p.effects...)
	}
	if len(denied) > 1 {
		all.Subject, all.Object, all.Location = nameSubjects(findingsOf(denied)), "", nil
	}
	// One that has no subject is about more than those that do.
	if slices.ContainsFunc(denied, func(p problem) bool { return p.Subject == "" }) {
		all.Subject = ""
	}
	if reasons := groupBy(denied, func(p problem) string { return p.Summary }); len(reasons) > 1 {
		var kinds []string
		for _, alike := range groupBy(denied, func(p problem) string { return p.Denied.Resource }) {
			kinds = append(kinds, alike[0].Denied.Resource)
		}
		all.Summary = fmt.Sprintf("Rights are missing to read %s", prose.ListUpTo(kinds, maxNoteDetails))
		all.Details = nil
	}
	return slices.Insert(slices.DeleteFunc(slices.Clone(problems), isDenied), at, all)
}
