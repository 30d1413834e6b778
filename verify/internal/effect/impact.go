package effect

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/impact"
)

// Weight returns the impact by which the part is ranked. That is at least Pods if the part replaces pods.
func (p Part) Weight() impact.Impact {
	if p.ReplacesPods {
		return impact.Greatest(p.Impact, impact.Pods)
	}
	return p.Impact
}

// Weight returns the greatest impact among the release's parts.
func (r Release) Weight() impact.Impact {
	weight := impact.VersionLabel
	if r.Kind != drift.Changed {
		weight = impact.OfObject(evidence.Ref{}, r.Kind)
	}
	for _, part := range r.Parts {
		weight = impact.Greatest(weight, part.Weight())
	}
	return weight
}

// Chart returns how the commit changes the version of the release's chart, or nil.
func (r Release) Chart() *evidence.ChartChange {
	if r.Configured.Effect == nil {
		return nil
	}
	return r.Configured.Effect.Chart
}

// rank sets the impact of each part.
func (r *Release) rank() {
	for i := range r.Parts {
		switch part := &r.Parts[i]; {
		case part.Input != "":
			part.Impact = impact.OfArgument(part.Input, part.Path)
		case len(part.Path) == 0:
			part.Impact = impact.OfObject(part.Ref, part.Kind)
		default:
			part.Impact = impact.OfField(part.Ref, part.Difference, r.Chart())
		}
	}
}

// Sort puts the releases, and the parts of each, in the order in which a reader needs them. What is not known to be in the
// cluster comes first. Otherwise the greatest impact comes first.
func Sort(releases []Release) {
	missingFirst := func(a, b Status) int { return cmp.Compare(max(b, Applied), max(a, Applied)) }
	for _, r := range releases {
		slices.SortStableFunc(r.Parts, func(a, b Part) int {
			return cmp.Or(missingFirst(a.Status, b.Status), a.Weight().Compare(b.Weight()), a.Impact.Compare(b.Impact))
		})
	}
	slices.SortStableFunc(releases, func(a, b Release) int {
		return cmp.Or(missingFirst(a.Status, b.Status), a.Weight().Compare(b.Weight()), cmp.Compare(b.Status, a.Status))
	})
}
