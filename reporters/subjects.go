package reporters

import (
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

// subject tells apart two releases of one name in different clusters.
type subject struct{ cluster, name string }

func subjectOf(f verify.Finding) subject { return subject{cluster: f.Cluster, name: f.Subject} }

// brokenSubjects includes those that were not read for lack of a right, which may only be a warning.
func brokenSubjects(findings verify.Findings) map[subject]bool {
	broken := map[subject]bool{}
	for _, f := range findings {
		if f.Verdict.Blocks() || f.Denied != nil {
			broken[subjectOf(f)] = true
		}
	}
	return broken
}

const release = "release"

// kindOf also serves reports that were saved before findings had a subjectKind.
func kindOf(f verify.Finding) string {
	switch {
	case f.SubjectKind != "":
		return f.SubjectKind
	case f.Check == verify.CheckNodes:
		return "node group"
	case f.Check == verify.CheckBranch, f.Check == verify.CheckRun, f.Check == verify.CheckRancher, f.Check == verify.CheckGate:
		return "subject"
	}
	return release
}

// bySubject keeps the first finding of each subject.
func bySubject(findings verify.Findings) verify.Findings {
	seen := map[subject]bool{}
	return findings.Where(func(f verify.Finding) bool {
		isNew := f.Subject != "" && !seen[subjectOf(f)]
		seen[subjectOf(f)] = true
		return isNew
	})
}

// countSubjects returns "12 releases and 500 resources".
func countSubjects(findings verify.Findings) string {
	var counts []string
	for _, group := range groupBy(bySubject(findings), kindOf) {
		counts = append(counts, prose.Count(len(group), kindOf(group[0])))
	}
	if last := len(counts) - 1; last > 1 {
		return strings.Join(counts[:last], ", ") + " and " + counts[last]
	}
	return strings.Join(counts, " and ")
}

// nameSubjects names one or two subjects, and counts more.
func nameSubjects(findings verify.Findings) string {
	switch distinct := bySubject(findings); len(distinct) {
	case 0:
		return ""
	case 1:
		return distinct[0].Subject
	case 2:
		if distinct[0].Subject != distinct[1].Subject {
			return distinct[0].Subject + " and " + distinct[1].Subject
		}
	}
	return countSubjects(findings)
}

// prefix puts a label, if there is one, before a text.
func prefix(label, text string) string { return strings.TrimPrefix(label+": "+text, ": ") }

// groupBy keeps the order of the items, within each group and among the groups' first.
func groupBy[Items ~[]Item, Item any, Key comparable](items Items, keyOf func(Item) Key) []Items {
	var groups []Items
	position := map[Key]int{}
	for _, item := range items {
		key := keyOf(item)
		at, known := position[key]
		if !known {
			at, position[key] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}
