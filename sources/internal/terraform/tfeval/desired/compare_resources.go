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
	for _, name := range slices.Sorted(maps.Keys(want.other.arguments)) {
		asked := want.other.arguments[name]
		// What the configuration leaves out, the provider fills in.
		if held, found := got.other.arguments[name]; found && (asked.Set || !againstState) {
			compareField(c, name, asked, held)
		}
	}
	if againstState && want.other.unconfigured && len(got.root.fields) > 0 {
		c.Differences = append(c.Differences, Difference{
			Argument: AddonConfiguration, WantAbsent: true, Provenance: want.root.provenance(),
			Location: want.Resource.Location, Ignored: c.ignores(AddonConfiguration),
		})
		return c.Comparison
	}
	c.nodes(nil, want.root, got.root)
	return c.Comparison
}

// aligned returns copies of a declaration and of what state holds, spelled alike.
func aligned(want, held *Spec) (*Spec, *Spec) {
	if !want.Refreshed() || !held.Refreshed() {
		return want, held
	}
	a, b := want.other.mapping.Align(want.other.object, held.other.object)
	asked, stored := *want, *held
	asked.root, stored.root = fromValue(a), fromValue(b)

	metadata := asked.root.child(fieldpath.Step{Name: "metadata"})
	if held.Namespace.Value != "" && metadata != nil && metadata.fields != nil && metadata.fields["namespace"] == nil {
		// A partial resource's state has the namespace only if its configuration does.
		metadata.fields["namespace"] = &node{scalar: "default", source: metadata.source}
	}
	return &asked, &stored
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

func overlaps(a, b []string) bool {
	shared := min(len(a), len(b))
	return slices.Equal(a[:shared], b[:shared])
}

// KnownArguments counts the arguments besides the values that could be evaluated, of a resource that is not a release.
func (in *Spec) KnownArguments() (count int) {
	if in.other == nil {
		return 0
	}
	for _, argument := range in.other.arguments {
		if argument.Set && argument.Unknown == nil {
			count++
		}
	}
	return count
}

// Declares reports whether the values have something at a path.
func (in *Spec) Declares(path fieldpath.Path) bool { return in.root.find(path) != nil }

// Literal reports whether the commit alone decides everything under some top-level keys.
func (in *Spec) Literal(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		path := fieldpath.Path{{Name: key}}
		p := in.Source(path).Provenance
		return !in.root.find(path).known() || in.root.unknown != nil || !p.Certain() || len(p.Variables()) > 0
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
