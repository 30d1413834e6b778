package evidence

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Reach is how much of the configuration the commit changed.
type Reach int

// The extents of a commit.
const (
	// ReachUnknown means that the two sides of the commit could not be compared.
	ReachUnknown Reach = iota
	// ReachesNothing means that it changed no file that the root uses.
	ReachesNothing
	// ReachesRoot means that it changed some, and each release that it touched has an Effect.
	ReachesRoot
)

// Effect is what the commit does to the objects of one release.
type Effect struct {
	// Renders has the objects on either side of the commit. After is nil if they are not known. OtherSecrets is rendered
	// with the values that the secrets had before the commit, which also shows what a sensitive boolean has changed.
	Renders
	// BeforeValues and AfterValues are what the two sides were rendered with.
	BeforeValues, AfterValues map[string]any
	// Revisions is set when Before and After are Helm's records, and holds their numbers.
	Revisions [2]int
	// Unrendered says why the two sides were not rendered.
	Unrendered string
	// Files lists the files of a local chart that the commit changed.
	Files []string
	// UnusedValues lists the changed values without which the chart renders the same text.
	UnusedValues []UnusedValue
}

// UnusedValue is a changed value that makes no difference, with what the chart says of its key.
type UnusedValue struct {
	Path fieldpath.Path
	// Unread means that the chart has no such key.
	Unread bool
	// Nearest is the chart's most similar key, if one is close.
	Nearest fieldpath.Path
	// Switch is a value such as ingress.enabled that is false, and stands above Path.
	Switch fieldpath.Path
}

// UnevaluatedChanges returns what the commit changed in the release in a way that is not known.
func (d *ConfiguredResource) UnevaluatedChanges() []Unevaluated {
	return slices.DeleteFunc(slices.Clone(d.Unevaluated), func(each Unevaluated) bool {
		return !each.Changed || slices.ContainsFunc(d.Changes, func(c Change) bool { return c.Overlaps(each.Field) })
	})
}
