package desired

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
)

// compareResources is Compare for resources that are not Helm releases.
func compareResources(want, got *Spec) Comparison {
	againstState := got.Resource == nil
	if againstState {
		want, got = aligned(want, got)
	}
	c := &comparer{want: want, got: got, ignored: want.IgnoredPaths(), refreshed: againstState && want.Refreshed()}
	for _, name := range slices.Sorted(maps.Keys(want.nonRelease.arguments)) {
		configured := want.nonRelease.arguments[name]
		// The provider fills in an argument that the configuration does not set, so such an argument is not compared
		// with state.
		if other, found := got.nonRelease.arguments[name]; found && (configured.Set || !againstState) {
			compareField(c, name, configured, other)
		}
	}
	if againstState && want.nonRelease.unconfigured && len(got.root.fields) > 0 {
		c.Differences = append(c.Differences, Difference{
			Argument: AddonConfiguration, WantAbsent: true, Provenance: want.root.provenance(),
			Location: want.Resource.Location, Ignored: c.ignores(AddonConfiguration),
		})
		return c.Comparison
	}
	c.compareNodes(nil, want.root, got.root)
	return c.Comparison
}

// aligned returns copies of a configured Spec and a Spec from state in which equivalent values are written the same way,
// so that they can be compared. It returns the Specs unchanged unless their state is refreshed from the cluster.
func aligned(want, inState *Spec) (*Spec, *Spec) {
	if !want.Refreshed() || !inState.Refreshed() {
		return want, inState
	}
	a, b := want.nonRelease.mapping.Align(want.nonRelease.object, inState.nonRelease.object)
	configured, alignedState := *want, *inState
	configured.root, alignedState.root = fromValue(a), fromValue(b)

	metadata := configured.root.child(fieldpath.Step{Name: "metadata"})
	if inState.Namespace.Value != "" && metadata != nil && metadata.fields != nil && metadata.fields["namespace"] == nil {
		// The state of a partial resource, such as kubernetes_labels, has a namespace only if the applied configuration
		// had one.
		metadata.fields["namespace"] = &node{scalar: "default", source: metadata.source}
	}
	return &configured, &alignedState
}

// ignoresInResource reports whether ignore_changes covers a path of the values.
func (c *comparer) ignoresInResource(path fieldpath.Path) bool {
	switch c.want.Type {
	case provider.Kubectl:
		return c.ignores("yaml_body")
	case provider.Addon:
		return c.ignores(AddonConfiguration)
	case provider.Manifest:
		return slices.ContainsFunc(c.want.Resource.IgnoreChanges, func(ignored []string) bool {
			return len(ignored) == 0 || ignored[0] == "manifest" && overlaps(ignored[1:], path.Keys())
		})
	}
	return slices.ContainsFunc(c.ignored, func(ignored fieldpath.Path) bool { return ignored.Covers(path) })
}

// overlaps reports whether one path is a prefix of the other.
func overlaps(a, b []string) bool {
	shared := min(len(a), len(b))
	return slices.Equal(a[:shared], b[:shared])
}

// KnownArguments counts the arguments, other than the values, that are set and could be evaluated. It returns 0 for a
// helm_release.
func (spec *Spec) KnownArguments() (count int) {
	if spec.nonRelease == nil {
		return 0
	}
	for _, argument := range spec.nonRelease.arguments {
		if argument.Set && argument.Unknown == nil {
			count++
		}
	}
	return count
}

// HasPath reports whether the values have something at a path.
func (spec *Spec) HasPath(path fieldpath.Path) bool { return spec.root.find(path) != nil }

// IsLiteral reports whether everything under the given top-level keys is decided by the commit alone, without any root
// variable, state or unpinned module.
func (spec *Spec) IsLiteral(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		path := fieldpath.Path{{Name: key}}
		p := spec.Source(path).Provenance
		return !spec.root.find(path).known() || spec.root.unknown != nil || !p.Certain() || len(p.Variables()) > 0
	})
}

// known reports whether nothing in a node is unknown. An absent node is known.
func (n *node) known() bool {
	if n == nil {
		return true
	}
	partial := func(child *node) bool { return !child.known() }
	return n.unknown == nil && n.open == nil &&
		!slices.ContainsFunc(n.items, partial) && !slices.ContainsFunc(slices.Collect(maps.Values(n.fields)), partial)
}
