package desired

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// Override is a Helm value in the argument values, and the set that takes its place.
type Override struct {
	Path fieldpath.Path
	By   Source
}

// OverriddenChanges returns what a commit changes in a release's values argument in vain, because a set that it
// leaves alone has the last word.
func OverriddenChanges(now, before *Spec) []Override {
	valuesOf := func(in *Spec) string { return in.Resource.Arguments["values"].Value.Fingerprint() }
	if now.other != nil || valuesOf(now) == valuesOf(before) {
		return nil
	}
	effective := Compare(now, before).Differences
	var overrides []Override
	for _, d := range Compare(withoutSets(now.Resource), withoutSets(before.Resource)).Differences {
		if d.Argument != "values" || d.WantAbsent {
			continue
		}
		changed := &Spec{root: fromData(d.Want, Source{})}
		for _, leaf := range changed.Leaves() {
			path := slices.Concat(d.Path, leaf.Path)
			takesEffect := slices.ContainsFunc(effective, func(other Difference) bool { return other.Argument == "values" && other.Path.Covers(path) })
			// Moving a set's own value into values is a step towards removing the set.
			if n := now.root.find(path); n != nil && !takesEffect && !sameScalar(n.scalar, leaf.Value) && slices.Contains(valueArguments[1:], n.source.Argument) {
				overrides = append(overrides, Override{Path: path, By: n.source})
			}
		}
	}
	return overrides
}

func withoutSets(release *tfeval.Resource) *Spec {
	copied := *release
	copied.Arguments = maps.Clone(release.Arguments)
	for _, name := range valueArguments[1:] {
		delete(copied.Arguments, name)
	}
	return New(&copied)
}
