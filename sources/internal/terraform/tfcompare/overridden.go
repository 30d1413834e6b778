package tfcompare

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// addHiddenByOverrides compares a second time, treating as unknown each variable that the real apply seems to have
// overridden. With the wrong value for such a variable, a count or a condition may have made rollcall skip code that
// the real apply runs.
func (c *comparison) addHiddenByOverrides(ctx context.Context, result *Result) error {
	var overridden []string
	for _, d := range result.All() {
		for _, m := range d.Mismatches {
			if m.InputSource != evidence.FromCommit && !m.Outdated && !m.Ignored {
				overridden = sortedUnion(overridden, m.Variables)
			}
		}
	}
	if len(overridden) == 0 || len(c.Input.Overridden) > 0 || c.NextApply || c.Plan != nil {
		return nil
	}
	without := c.withVarFiles(c.VarFiles...)
	without.Input.Overridden = overridden
	second, err := without.Compare(ctx, c.Request)
	if err != nil {
		return err
	}
	first := map[string][]*evidence.ConfiguredResource{}
	for _, d := range slices.Concat(result.All(), result.Others) {
		first[d.Address] = append(first[d.Address], d)
	}
	for _, d := range slices.Concat(second.All(), second.Others) {
		if hidden := withoutKnown(d, first[d.Address]); len(hidden.Mismatches)+len(hidden.Unevaluated)+len(hidden.Unsent) > 0 {
			result.Others = append(result.Others, hidden)
		}
	}
	for _, gap := range second.Gaps {
		if gap.Changed && !slices.ContainsFunc(result.Gaps, func(known evidence.Unevaluated) bool { return known.Address == gap.Address }) {
			result.Gaps = append(result.Gaps, gap)
		}
	}
	return nil
}

// withoutKnown returns a copy of d with only its evidence of a missing apply that is not already in known, which holds the
// earlier evidence about the same address.
func withoutKnown(d *evidence.ConfiguredResource, known []*evidence.ConfiguredResource) *evidence.ConfiguredResource {
	var differing, changed evidence.FieldSet
	hidden := &evidence.ConfiguredResource{Address: d.Address, Type: d.Type, Block: d.Block, IntroducedBy: d.IntroducedBy, Unsent: d.Unsent}
	for _, other := range known {
		if len(other.Unsent) > 0 {
			hidden.Unsent = nil
		}
		for _, m := range other.Mismatches {
			if m.InputSource == evidence.FromCommit || m.Outdated {
				differing.Add(m.Field)
			} else if m.Changed {
				changed.Add(m.Field)
			}
		}
		for _, change := range other.Changes {
			changed.Add(change.Field)
		}
		for _, each := range other.Unevaluated {
			if each.Changed {
				changed.Add(each.Field)
			}
		}
	}
	for _, m := range d.Mismatches {
		if (m.InputSource == evidence.FromCommit || m.Outdated) && !m.Ignored && !differing.Overlaps(m.Field) {
			hidden.Mismatches = append(hidden.Mismatches, m)
		}
	}
	for _, each := range d.Unevaluated {
		if each.Changed && !differing.Overlaps(each.Field) && !changed.Overlaps(each.Field) {
			hidden.Unevaluated = append(hidden.Unevaluated, each)
		}
	}
	return hidden
}
