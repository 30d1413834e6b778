package sources

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/chartrepo"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// previewCharts finds the charts of one preview's releases.
type previewCharts struct {
	snapshot Snapshot
	// basePuller downloads the charts that the base branch names, and puller those that the commit names.
	// Both are nil if charts are not pulled.
	basePuller, puller *chartrepo.Puller
	loads              chartLoads
}

// newPreviewCharts returns charts that are also pulled, if the settings allow that. It trusts the hosts that the base branch names.
func (r *Reader) newPreviewCharts(s Snapshot) *previewCharts {
	charts, downloads := &previewCharts{snapshot: s}, r.fetch
	if r.settings.charts.untrusted {
		downloads = downloads.Restricted()
	}
	for _, p := range s.proposals.All {
		if p.Base != nil {
			trustChartHosts(downloads, []*evidence.ReleaseInState{{Repository: p.Base.Repository.Value, Chart: p.Base.Chart.Value}})
		}
	}
	if r.settings.charts.pullCharts {
		charts.basePuller = chartrepo.NewPuller(downloads)
		charts.puller = charts.basePuller.Restricted()
	}
	return charts
}

// of returns the charts of a release on the base branch and after the merge. records is nil unless the release is
// installed.
func (c *previewCharts) of(ctx context.Context, p tfcompare.Proposal, records *storage.Release) commitCharts {
	b := &c.snapshot.branch
	side := func(commit string, files *tfeval.WorkingTree, configured *desired.Spec, puller *chartrepo.Puller) commitSide {
		find := func(commit string, arguments *evidence.ReleaseInState) (localChart, error) {
			if configured != nil && configured.Resource.LocalChart != "" && !configured.Resource.Ignores("chart") {
				return b.evaluatedChart(commit, files, configured.Resource.LocalChart), nil
			}
			return b.chartInGit(ctx, commit, c.snapshot.proposals.Root, arguments, nil)
		}
		dependencies := func(arguments *evidence.ReleaseInState) helmchart.Dependencies {
			return helmchart.Dependencies{
				Pull: puller.Func(), Deployed: records.DeployedLock(), Updates: arguments.DependencyUpdate, Next: true,
			}
		}
		return commitSide{commit: commit, find: find, dependencies: dependencies}
	}
	return commitCharts{
		ctx: ctx, branch: b, loads: &c.loads, puller: c.puller, logins: c.snapshot.state.Releases,
		before: side(b.proposal.base, c.snapshot.proposals.BaseFiles, p.Base, c.basePuller),
		after:  side(b.proposal.merged, c.snapshot.proposals.CommitFiles, p.Commit, c.puller),
	}
}
