package predict

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// chartChange describes the upgrade's move to another version of the chart. It is nil if the version stays.
func (n *nextRevision) chartChange() *evidence.ChartChange {
	if n.deployed == nil || n.chart == nil || sameVersion(n.chart.Version, n.deployed.ChartVersion) {
		return nil
	}
	change := &evidence.ChartChange{From: n.deployed.ChartVersion, To: n.chart.Version}
	if next, err := n.chart.Decoded(); err == nil {
		change.Name, change.ToApp = next.Name(), next.AppVersion()
	}
	if stored, err := n.release.storedChart(); err == nil {
		change.FromApp = stored.AppVersion()
	}
	pinned := n.Commit != nil && sameVersion(n.Commit.Version.Value, n.chart.Version)
	change.Unpinned = !hasLocalPath(n.arguments) && !pinned && !slices.Contains(n.Changed, "version")
	return change
}
