package evidence

import (
	"slices"

	"github.com/rollcall/rollcall/internal/helmvalues"
	"github.com/rollcall/rollcall/internal/nested"
)

// Reuses reports whether each upgrade starts from the previous revision's values and chart defaults.
func (r *ReleaseInState) Reuses() bool { return r.ValuesRule() == helmvalues.Reuse }

// ValuesRule returns what Helm does with the previous revision's values when Terraform upgrades the release.
func (r *ReleaseInState) ValuesRule() helmvalues.Rule {
	return helmvalues.RuleFor(r.ResetValues, r.ReuseValues, r.Values)
}

// WriteOnlyUnnamed reports whether set_wo may set values whose names rollcall does not know. That includes the case in
// which state has a set_wo_revision and the configuration shows no names: they probably come from a variable that
// rollcall was not given.
func (r *Release) WriteOnlyUnnamed() bool {
	names := r.WriteOnly.Value
	return r.InState.WriteOnly && (len(names) == 0 || slices.Contains(names, ""))
}

// MayHaveExtraValues reports whether it is normal for Helm to have values that Terraform is not known to set.
func (r *Release) MayHaveExtraValues() bool { return r.InState.Reuses() || r.WriteOnlyUnnamed() }

// WriteOnlyPaths returns, for each known name in set_wo, the keys that lead to its value in a revision's values.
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

// WantedValues returns the values that Helm should have. These are the values in state, plus those that state cannot
// show because of set_wo or reuse_values, which are taken from the given revision.
func (r *Release) WantedValues(revision *Revision) map[string]any {
	wanted := r.InState.Values
	if r.MayHaveExtraValues() {
		wanted = nested.Merge(revision.Values, wanted)
	}
	return nested.Merge(wanted, helmvalues.Pick(revision.Values, r.WriteOnlyPaths(revision)))
}

// writeOnlyValues returns the values that came from set_wo, or may have. They are treated as secrets.
func (r *Release) writeOnlyValues() map[string]any {
	found := map[string]any{}
	for _, revision := range r.Revisions {
		found = nested.Merge(found, helmvalues.Pick(revision.Values, r.WriteOnlyPaths(revision)))
	}
	if !r.InState.WriteOnly || len(r.Revisions) == 0 {
		return found
	}
	// A name in set_wo may be unknown, or may have been deleted from the configuration. So any value of Terraform's
	// last revision that state lacks is included too.
	last := slices.IndexFunc(r.Revisions, func(revision *Revision) bool { return !revision.OutsideTerraform() })
	return nested.Merge(found, helmvalues.NotIn(r.Revisions[max(last, 0)].Values, r.InState.Values))
}
