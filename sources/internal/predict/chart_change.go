package predict

import (
	"cmp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// chartChange describes the upgrade's move to another version of the chart. It is nil if the version stays.
func (n *nextRevision) chartChange() *evidence.ChartChange {
	if n.deployed == nil || n.chart == nil {
		return nil
	}
	// Only the source of the deployed chart has its subcharts. A local chart may have moved on since it was deployed.
	before := decoded(n.deployedChart)
	if before == nil || !sameVersion(before.Metadata.Version, n.deployed.ChartVersion) {
		before, _ = n.release.storedChart()
	}
	change := compareCharts(before, decoded(n.chart), n.deployed.Objects)
	if change != nil {
		change.Unpinned = n.isUnpinned()
	}
	return change
}

// isUnpinned reports whether the repository chooses the new version, and not the configuration.
func (n *nextRevision) isUnpinned() bool {
	local, _ := n.Charts.Local(n.side, n.arguments)
	// The address of an archive or an OCI tag names a version too.
	choosesChart := local.Dir != "" || n.arguments.Chart != n.Proposal.Release.Chart || slices.Contains(n.Changed, "version")
	if choosesChart || n.Commit == nil {
		return false
	}
	return n.Commit.Version.Unknown == nil && !sameVersion(n.Commit.Version.Value, n.chart.Version)
}

// decoded returns a chart for reading only. It is nil for nil, and for a chart that does not load.
func decoded(source *helmchart.Chart) *chart.Chart {
	if source == nil {
		return nil
	}
	loaded, _ := source.Decoded()
	return loaded
}

// compareCharts returns how the versions of two charts differ. It is nil if either chart is, or if no version changes.
// objects were rendered from the old chart, and show which of its subcharts are in use.
func compareCharts(before, after *chart.Chart, objects evidence.Objects) *evidence.ChartChange {
	if before == nil || after == nil {
		return nil
	}
	change := &evidence.ChartChange{
		Name: after.Name(), From: before.Metadata.Version, To: after.Metadata.Version, FromApp: before.AppVersion(), ToApp: after.AppVersion(),
	}
	for _, old := range before.Dependencies() {
		at := slices.IndexFunc(after.Dependencies(), func(other *chart.Chart) bool { return other.Name() == old.Name() })
		if at < 0 || !isInUse(before, old, objects) {
			continue
		}
		if subchart := compareCharts(old, after.Dependencies()[at], objects); subchart != nil {
			change.Subcharts = append(change.Subcharts, *subchart)
		}
	}
	slices.SortFunc(change.Subcharts, func(a, b evidence.ChartChange) int { return cmp.Compare(a.Name, b.Name) })
	if sameVersion(change.From, change.To) && change.FromApp == change.ToApp && len(change.Subcharts) == 0 {
		return nil
	}
	return change
}

// isInUse reports whether any of the objects comes from a subchart, under its own name or under an alias.
func isInUse(parent, subchart *chart.Chart, objects evidence.Objects) bool {
	names := []string{subchart.Name()}
	for _, dependency := range parent.Metadata.Dependencies {
		if dependency != nil && dependency.Name == subchart.Name() && dependency.Alias != "" {
			names = append(names, dependency.Alias)
		}
	}
	for _, object := range objects {
		if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(object.Template, "/charts/"+name+"/") }) {
			return true
		}
	}
	return false
}
