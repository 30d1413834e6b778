package predict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// unapplied returns what the base branch asks of a resource and state does not have yet. The next apply delivers that too,
// whether or not the commit is merged. A difference that ignore_changes still covers is left out.
func unapplied(p tfcompare.Proposal) []evidence.Mismatch {
	if p.Comparison == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Comparison.Mismatches), func(m evidence.Mismatch) bool {
		noLongerIgnored := m.Ignored && slices.ContainsFunc(p.NoLongerIgnored, m.Overlaps)
		return !m.WillBeApplied() && !noLongerIgnored || m.IsWholeResource()
	})
}

// withUnapplied returns state's values as an apply of the base branch would leave them.
func withUnapplied(p tfcompare.Proposal, values map[string]any) map[string]any {
	isCopy := false
	for _, m := range unapplied(p) {
		if m.Argument == evidence.ValuesArgument && !isPartlyUnknown(p.Comparison, m) {
			if !isCopy {
				values, isCopy = nested.Clone(values), true
			}
			setValue(values, AfterCommit, m)
		}
	}
	return values
}

// proposed returns what the commit asks for: the plan's resource if there is a plan, or else the evaluated configuration.
func proposed(p tfcompare.Proposal) *desired.Spec { return cmp.Or(p.Planned, p.Commit) }

// rebase lays the commit's changes over current: the values after an apply of the base branch, or nil for a new resource.
func rebase(p tfcompare.Proposal, current map[string]any, with masks) desired.Rebased {
	onto := desired.Rebase{Current: current, Secret: with.secrets.Value, Unknown: with.unknowns.Value}
	switch {
	case p.Planned != nil:
		onto.Public = p.Commit
	case current != nil && !p.Touched():
		return desired.Rebased{Values: current}
	case current != nil:
		onto.Base = p.Base
	}
	if p.Resource != nil {
		onto.InState = p.InState
	}
	return proposed(p).RebaseOnto(onto)
}

// ignoredChanges returns the commit's changes that ignore_changes keeps from being applied.
func ignoredChanges(p tfcompare.Proposal) []desired.Difference {
	if p.InState == nil || p.Base == nil || p.Commit == nil || !p.Touched() {
		return nil
	}
	return slices.DeleteFunc(desired.Compare(p.Commit, p.Base).Differences, func(d desired.Difference) bool { return !d.Ignored })
}

// withoutIgnoredChanges returns values with what current has in each field that ignore_changes keeps the commit from changing.
func withoutIgnoredChanges(p tfcompare.Proposal, values, current map[string]any) map[string]any {
	for _, d := range ignoredChanges(p) {
		kept, has := d.Path.Get(current)
		if restored, fits := d.Path.Set(values, kept, !has); fits && d.Argument == evidence.ValuesArgument {
			values = nested.Map(restored)
		}
	}
	return values
}

// lostToIgnoreChanges returns a loss that names the ignored changes, or nothing if there are none.
func lostToIgnoreChanges(p tfcompare.Proposal) []evidence.Loss {
	var names []string
	for _, d := range ignoredChanges(p) {
		// Deleting an ignored argument of a typed resource is how its field is left to someone else, such as an autoscaler.
		if !d.WantAbsent || !p.Commit.Refreshed() {
			names = append(names, evidence.Field{Argument: d.Argument, Path: d.Path}.String())
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []evidence.Loss{{Obstacle: evidence.IgnoreChanges, Names: names}}
}

// addUnknowns tells a forecast which of its values could not be evaluated.
func addUnknowns(forecast *evidence.Forecast, rebased desired.Rebased) {
	name := func(unknown desired.UnknownPath) string {
		if len(unknown.Path) == 0 {
			return "What the commit sets"
		}
		return unknown.Path.String()
	}
	for _, unknown := range rebased.Opaque {
		addNotPreviewed(forecast, name(unknown), unknown.Unknown)
	}
	for _, unknown := range rebased.Placeholders {
		isError := func(reason value.Reason) bool { return reason.Cause == value.Limit || reason.Cause == value.Invalid }
		if slices.ContainsFunc(unknown.Unknown.Reasons, isError) {
			addNotPreviewed(forecast, name(unknown), unknown.Unknown)
		} else {
			forecast.Unknown = append(forecast.Unknown, fmt.Sprintf("%s (%s)", name(unknown), reasonsOf(unknown.Unknown)))
		}
	}
}

// isTrue reports whether a resource, which may be nil, sets an argument to true.
func isTrue(resource *desired.Spec, argument string) bool {
	text, _ := argumentOf(resource, argument).Text()
	return text == "true"
}
