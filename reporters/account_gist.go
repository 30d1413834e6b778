package reporters

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// gistKinds is how many kinds of object a clause of a gist names.
const gistKinds = 2

// gist counts the major changes of some accounts in one line, such as "chart 9.7.0 → 10.1.1, adds 6 NetworkPolicies,
// replaces the pods of 7 workloads". It quotes no values. It is empty if there are no such changes.
func gist(accounts []account) string {
	return strings.Join(slices.Concat(chartClauses(accounts), changeClauses(accounts)), ", ")
}

func chartClauses(accounts []account) []string {
	var clauses []string
	bumped := slices.DeleteFunc(slices.Clone(accounts), func(a account) bool { return a.chart == nil || a.chart.From == a.chart.To })
	for _, same := range groupBy(bumped, func(a account) bool { return a.chart.Unpinned }) {
		chart, noun := same[0].chart, "chart"
		if chart.Unpinned {
			noun = "unpinned chart"
		}
		isOther := func(a account) bool { return a.chart.From != chart.From || a.chart.To != chart.To }
		if slices.ContainsFunc(same, isOther) {
			clauses = append(clauses, "changes the versions of "+prose.Count(len(same), noun))
		} else {
			clauses = append(clauses, noun+" "+chart.From+" → "+chart.To)
		}
	}
	return clauses
}

func changeClauses(accounts []account) []string {
	var clauses []string
	// add counts the objects in which some part passes a test. Two clusters may have objects of the same name.
	add := func(verb string, test func(part) bool) {
		var parts []part
		for _, a := range accounts {
			seen := map[string]bool{}
			for _, p := range a.parts {
				if p.Object != "" && test(p) && !seen[p.Object] {
					parts, seen[p.Object] = append(parts, p), true
				}
			}
		}
		slices.SortStableFunc(parts, func(a, b part) int { return a.Impact.Compare(b.Impact) })
		var objects []string
		for _, p := range parts {
			objects = append(objects, p.Object)
		}
		switch {
		case len(objects) == 0:
		case parts[0].Impact == verify.ImpactImage:
			// The kind of a workload tells nothing of what is at stake.
			count, _ := describeObjects(objects, "workload")
			clauses = append(clauses, verb+" "+count)
		default:
			clauses = append(clauses, verb+" "+countKinds(objects, gistKinds))
		}
	}
	whole := func(kind string) func(part) bool {
		return func(p part) bool { return p.isWholeObject() && p.Kind == kind }
	}
	field := func(impact verify.Impact) func(part) bool {
		return func(p part) bool { return !p.isWholeObject() && p.Impact == impact }
	}
	add("deletes", whole("removed"))
	add("deletes and recreates", whole("replaced"))
	add("changes storage in", field(verify.ImpactData))
	add("adds", whole("added"))
	add("changes network access in", field(verify.ImpactNetwork))
	isSecret := func(p part) bool { return kindOfObject(p.Object) == "Secret" }
	add("changes permissions in", func(p part) bool { return field(verify.ImpactPermissions)(p) && !isSecret(p) })
	add("changes", func(p part) bool { return field(verify.ImpactPermissions)(p) && isSecret(p) })
	add("changes images in", field(verify.ImpactImage))
	add("scales", field(verify.ImpactPods))

	fates := map[string]int{}
	for _, a := range accounts {
		for _, w := range a.workloads {
			fates[w.fate]++
		}
	}
	for _, fate := range []string{"replaced", "may-be-replaced"} {
		if fates[fate] > 0 {
			clauses = append(clauses, podVerbs[fate]+prose.Count(fates[fate], "workload"))
		}
	}
	return clauses
}

// countKinds counts objects by kind, as in "6 NetworkPolicies and 1 Role". Beyond limit kinds, it counts the rest together.
func countKinds(objects []string, limit int) string {
	kinds := groupBy(objects, kindOfObject)
	if len(kinds) > limit {
		kinds = kinds[:limit-1]
	}
	var counts []string
	left := len(objects)
	for _, same := range kinds {
		counts, left = append(counts, countKind(len(same), kindOfObject(same[0]))), left-len(same)
	}
	if left > 0 {
		counts = append(counts, prose.Count(left, "other object"))
	}
	last := len(counts) - 1
	return strings.TrimPrefix(strings.Join(counts[:last], ", ")+" and "+counts[last], " and ")
}
