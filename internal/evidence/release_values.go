package evidence

import (
	"slices"

	"github.com/rollcall/rollcall/internal/helmvalues"
	"github.com/rollcall/rollcall/internal/nested"
)

// Reuses reports whether each upgrade starts from the previous revision's values and chart defaults.
func (i *ReleaseInState) Reuses() bool { return i.ValuesRule() == helmvalues.Reuse }

// ValuesRule returns what Helm does with the previous revision's values when Terraform upgrades the release.
func (i *ReleaseInState) ValuesRule() helmvalues.Rule {
	return helmvalues.RuleFor(i.ResetValues, i.ReuseValues, i.Values)
}

// WriteOnlyUnnamed reports whether set_wo may set values whose names are not known. A revision with
// no names suggests that they come from a variable that was set elsewhere.
func (r *Release) WriteOnlyUnnamed() bool {
	names := r.WriteOnly.Value
	return r.InState.WriteOnly && (len(names) == 0 || slices.Contains(names, ""))
}

// MayHoldMore reports whether Helm may rightly hold values that Terraform is not known to set.
func (r *Release) MayHoldMore() bool { return r.InState.Reuses() || r.WriteOnlyUnnamed() }

// WriteOnlyPaths returns where each known name in set_wo puts its value, among a revision's values.
func (r *Release) WriteOnlyPaths(revision *Revision) [][]string {
	var paths [][]string
	for _, name := range r.WriteOnly.Value {
		// With the type "literal", the whole name is one key.
		if _, literal := revision.Values[name]; literal {
			paths = append(paths, []string{name})
		} else if name != "" {
			paths = append(paths, helmvalues.KeysOf(name))
		}
	}
	return paths
}

// WantedValues returns Terraform's values, with those that state cannot show taken from a revision.
func (r *Release) WantedValues(revision *Revision) map[string]any {
	wanted := r.InState.Values
	if r.MayHoldMore() {
		wanted = nested.Merge(revision.Values, wanted)
	}
	return nested.Merge(wanted, helmvalues.Pick(revision.Values, r.WriteOnlyPaths(revision)))
}

// writeOnlyValues returns the values that came, or may have come, from set_wo, which are secrets.
func (r *Release) writeOnlyValues() map[string]any {
	found := map[string]any{}
	for _, revision := range r.Revisions {
		found = nested.Merge(found, helmvalues.Pick(revision.Values, r.WriteOnlyPaths(revision)))
	}
	if !r.InState.WriteOnly || len(r.Revisions) == 0 {
		return found
	}
	// A name may be unknown, or have left the configuration since Terraform's last revision.
	last := slices.IndexFunc(r.Revisions, func(revision *Revision) bool { return !revision.OutsideTerraform() })
	return nested.Merge(found, helmvalues.NotIn(r.Revisions[max(last, 0)].Values, r.InState.Values))
}
