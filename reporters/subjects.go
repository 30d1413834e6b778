package reporters

import (
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

// subject identifies what a finding is about. It includes the cluster, since two clusters may have releases of the same
// name.
type subject struct{ cluster, name string }

func subjectOf(f verify.Finding) subject { return subject{cluster: f.Cluster, name: f.Subject} }

// brokenSubjects returns the subjects that have a blocking finding. It also includes subjects that rollcall lacked
// permission to read, even if that was only a warning.
func brokenSubjects(findings verify.Findings) map[subject]bool {
	broken := map[subject]bool{}
	for _, f := range findings {
		if f.Verdict.Blocks() || f.Denied != nil {
			broken[subjectOf(f)] = true
		}
	}
	return broken
}

const releaseKind = "release"

// kindOf returns the noun for a finding's subject, such as "release". If the finding has no SubjectKind, the noun
// follows from its check.
func kindOf(f verify.Finding) string {
	switch {
	case f.SubjectKind != "":
		return f.SubjectKind
	case f.Check == verify.CheckNodes:
		return "node group"
	case f.Check == verify.CheckBranch, f.Check == verify.CheckRun, f.Check == verify.CheckRancher, f.Check == verify.CheckGate:
		return "subject"
	}
	return releaseKind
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

// countSubjects counts the distinct subjects by kind, as in "12 releases and 500 resources".
func countSubjects(findings verify.Findings) string {
	var counts []string
	for _, group := range groupBy(bySubject(findings), kindOf) {
		counts = append(counts, prose.Count(len(group), kindOf(group[0])))
	}
	last := len(counts) - 1
	if last > 1 {
		return strings.Join(counts[:last], ", ") + " and " + counts[last]
	}
	return strings.Join(counts, " and ")
}

// nameSubjects names the findings' subjects if there are one or two, and counts them if there are more.
func nameSubjects(findings verify.Findings) string {
	distinct := bySubject(findings)
	switch len(distinct) {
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

// withLabel puts a label, if there is one, before a text.
func withLabel(label, text string) string { return strings.TrimPrefix(label+": "+text, ": ") }

// groupBy groups items by a key. The groups are in the order of their first items, and each group keeps the order of
// its items.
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
