package evidence

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Reach says whether the commit changed any file that the Terraform root uses.
type Reach int

// The values of Reach.
const (
	// ReachUnknown means that the configuration before the commit could not be compared with the one after it.
	ReachUnknown Reach = iota
	// ReachesNothing means that the commit changed no file that the root uses.
	ReachesNothing
	// ReachesRoot means that the commit changed such a file. Each release that it changed has an Effect.
	ReachesRoot
)

// Effect is how a merged commit changes the Kubernetes objects of one release.
type Effect struct {
	// Renders holds the objects before and after the commit. After is nil if the objects are not known. OtherSecrets is
	// rendered with the values that the secrets had before the commit, so it also shows which fields changed because of
	// a sensitive boolean.
	Renders
	// BeforeValues and AfterValues are the Helm values that Before and After were rendered with.
	BeforeValues, AfterValues map[string]any
	// Revisions is set when Before and After were not rendered, but taken from two revisions that Helm stored. It holds
	// the numbers of those revisions.
	Revisions [2]int
	// Chart is set if Before and After come from different versions of the chart.
	Chart *ChartChange
	// History holds the release's revisions, newest first, back to the last one from before the commit landed. It may
	// have gaps. It is nil if nothing was read beyond Release.Revisions.
	History []*Revision
	// WhyNotRendered says why rollcall could not render Before and After.
	WhyNotRendered string
	// Files lists the files of a local chart that the commit changed.
	Files []string
	// UnusedValues lists the values that the commit changed, and that make no difference to what the chart renders.
	UnusedValues []UnusedValue
}

// UnusedValue is a changed Helm value that makes no difference to what the chart renders, with the likely reason.
type UnusedValue struct {
	Path fieldpath.Path
	// NotInChart means that the chart has no such key, which suggests a typing mistake.
	NotInChart bool
	// Nearest is the chart's most similar key, if one is close.
	Nearest fieldpath.Path
	// Switch is the path of a false value that probably turns this one off. For example, ingress.enabled turns off
	// ingress.host.
	Switch fieldpath.Path
}

// UnevaluatedChanges returns the fields that have changed since the baseline, but whose new value rollcall could not
// evaluate. It leaves out the fields that Changes already covers.
func (r *ConfiguredResource) UnevaluatedChanges() []Unevaluated {
	return slices.DeleteFunc(slices.Clone(r.Unevaluated), func(each Unevaluated) bool {
		return !each.Changed || slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Overlaps(each.Field) })
	})
}
