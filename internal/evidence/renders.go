package evidence

import "regexp"

// Renders holds the objects of a release or resource before and after an apply. The same type answers three questions:
// whether a chart renders to what Helm stored (Render), what a merged commit changed (Effect), and what a pull request
// will change (Forecast).
type Renders struct {
	Before, After Objects

	// The remaining fields are After rendered again with one kind of input changed. A field in which one of them differs
	// from After was made from that kind of input. Each is nil if it was not needed, or could not be rendered.

	// Repeats are rendered with different random numbers and at a different time.
	Repeats []Objects
	// OtherSecrets is rendered with different values for the secrets.
	OtherSecrets Objects
	// OtherUnknowns is rendered with different values for the inputs that are known only after the apply.
	OtherUnknowns Objects
}

// Origin says where the chart of a Render came from.
type Origin int

// The origins of a chart.
const (
	// FromRecord is the copy of the chart that Helm stores with each revision.
	FromRecord Origin = iota
	// FromGit is a chart in the git repository.
	FromGit
	// FromDisk is a local chart that is not in git.
	FromDisk
	// FromRepository is a chart that was pulled from a chart repository or an OCI registry.
	FromRepository
)

// Render compares the manifest that Helm stored for a release with what the chart renders from Terraform's values.
type Render struct {
	ReadStatus
	// Renders has Helm's manifest as Before, and rollcall's render as After. If the manifest cannot be reproduced, for
	// example because of a post-renderer, Before is a render of Helm's copy of the chart instead. Both are nil when the
	// two were identical.
	Renders

	Origin Origin
	// Where is the chart's path or address, and Commit the commit that it was read at.
	Where, Commit string
	ChartVersion  string
	// Caveats holds sentences for the report that say what the comparison could not cover.
	Caveats []string
	// WhyNotRendered says why the chart could not be rendered from its source, so that only Helm's copy was used. It is
	// empty if the reason is that --pull-charts is false.
	WhyNotRendered string

	// Edited means that the chart's own files, not counting subcharts, differ from Helm's copy of them.
	Edited       bool
	HasSubcharts bool
	// EditedFiles lists the files that differ. It is set only for a chart that cannot be rendered.
	EditedFiles []string

	// The next three fields show whether a difference comes from an edit to the chart or from a change in the cluster.
	// They are rendered only if Before and After differ.

	// OfStoredChart is Helm's copy of the chart, rendered in the same way as After.
	OfStoredChart Objects
	// ForOtherClusters is After rendered again for older versions of Kubernetes, for a cluster with only the built-in
	// APIs, and for a cluster in which the template function lookup finds nothing.
	ForOtherClusters []Objects
	// WithoutLookups holds two renders in which lookup finds nothing, as it does before an install. A field that
	// differs between the two is one that the chart generates, such as a random password.
	WithoutLookups []Objects
	// LookupProblem says why rollcall could not read the objects that the chart looks up.
	LookupProblem *Problem

	// Hooks and CRDs are the objects that a chart creates outside its manifest.
	Hooks KeptHooks
	CRDs  []CRD
}

var checksum = regexp.MustCompile(`^[0-9a-f]{7,128}$`)

// IsChecksum reports whether a text looks like the output of a template function such as sha256sum, whole or truncated.
func IsChecksum(text string) bool { return checksum.MatchString(text) }

// ChartChange is an upgrade's move from one version of a chart to another.
type ChartChange struct {
	// Name is the name of the new chart.
	Name     string
	From, To string
	// FromApp and ToApp are the appVersion of each chart. Either may be empty.
	FromApp, ToApp string
	// Unpinned means that the commit does not ask for the new version. The release has no version argument, or has a
	// range, so the provider takes the newest chart that fits.
	Unpinned bool
	// Subcharts lists the subcharts in use whose versions change. It is empty unless both charts were read with their
	// subcharts.
	Subcharts []ChartChange
}
