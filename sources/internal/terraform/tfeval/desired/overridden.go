package desired

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// Override is a Helm value in a release's values argument that a set, set_list or set_sensitive overrides. By is the
// source of that setting.
type Override struct {
	Path fieldpath.Path
	By   Source
}

// OverriddenChanges returns the changes to a release's values argument that have no effect, because an unchanged set
// overrides them. For example, a commit edits image.tag in values.yaml while the release also has a set for image.tag.
func OverriddenChanges(now, before *Spec) []Override {
	valuesOf := func(spec *Spec) string { return spec.Resource.Arguments["values"].Value.Fingerprint() }
	isGiven := func(name string) bool { return len(itemsOf(now.Resource.Arguments[name])) > 0 }
	if now.nonRelease != nil || !slices.ContainsFunc(valueArguments[1:], isGiven) || valuesOf(now) == valuesOf(before) {
		return nil
	}
	var effective fieldpath.Set
	for _, d := range Compare(now, before).Differences {
		if d.Argument == "values" {
			effective.Add(d.Path)
		}
	}
	var overrides []Override
	for _, d := range Compare(withoutSets(now.Resource), withoutSets(before.Resource)).Differences {
		if d.Argument != "values" || d.WantAbsent {
			continue
		}
		changed := &Spec{root: fromData(d.Want, Source{})}
		for _, leaf := range changed.Leaves() {
			path := slices.Concat(d.Path, leaf.Path)
			n := now.root.find(path)
			comesFromSet := n != nil && slices.Contains(valueArguments[1:], n.source.Argument)
			// Copying a set's value into the values argument is not reported, because it is the first step in removing
			// the set.
			if comesFromSet && !effective.Covers(path) && !sameScalar(n.scalar, leaf.Value) {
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
