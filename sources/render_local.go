package sources

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/predict"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// isFoundByEvaluation reports whether a release's chart has to be found by evaluating the configuration, because the
// path in state is valid only on the machine that ran the apply. Such a path leads into a downloaded module, or into
// the directory that Terragrunt ran Terraform in.
func (r *rendering) isFoundByEvaluation(inState *evidence.ReleaseInState) bool {
	configured := r.comparison.Applied[inState].Spec
	if configured == nil || configured.Resource.LocalChart == "" {
		return false
	}
	return r.comparison.Terragrunt || tfeval.Downloaded(configured.Resource.LocalChart)
}

// chartAt finds the local chart of a release at a commit. arguments holds the release's arguments at that commit, and
// may be inState itself. storedFiles holds Helm's copy of the chart's files. It may be nil, and only saves time.
func (r *rendering) chartAt(
	ctx context.Context, commit string, inState, arguments *evidence.ReleaseInState, storedFiles map[string][]byte,
) (localChart, error) {
	if r.isFoundByEvaluation(inState) {
		files, dir := r.comparison.LocalChart(ctx, commit, inState)
		return r.branch.evaluatedChart(commit, files, dir), nil
	}
	return r.branch.chartInGit(ctx, commit, r.root(), arguments, storedFiles)
}

// dependenciesOf says which versions of its dependencies a release's local chart was deployed with. rel is nil if
// the release is not installed.
func (r *rendering) dependenciesOf(rel *release) helmchart.Dependencies {
	if rel == nil {
		return helmchart.Dependencies{Pull: r.puller.Func()}
	}
	return helmchart.Dependencies{Pull: r.puller.Func(), Deployed: rel.records.DeployedLock(), Updates: rel.inState.DependencyUpdate}
}

// maxChartVersions limits how many different versions of one local chart are rendered when several commits may be
// deployed.
const maxChartVersions = 5

// renderFromLocalChart renders a release's local chart at each commit that may be deployed, until a render reproduces
// Helm's manifest. If none does, it prefers the first chart whose files match Helm's copy. If git has no such chart, it
// tries the disk. found is false if there is no chart in either place.
func (r *rendering) renderFromLocalChart(
	ctx context.Context, renderer *predict.Release, rel release,
) (best evidence.Render, found bool) {
	var tried []string
	bestEdited := false
	for i, commit := range r.commits {
		if i > 0 && r.isFoundByEvaluation(rel.inState) && !r.comparison.ChangesConfiguration(commit) {
			continue
		}
		local, err := r.chartAt(ctx, commit, rel.inState, rel.inState, renderer.StoredFiles())
		if err != nil {
			return unrendered(evidence.AsProblem(err)), true
		}
		if !local.found() || slices.Contains(tried, local.id) {
			continue
		}
		render, chart := r.renderChartFiles(ctx, renderer, local, &rel)
		render.Origin, render.Commit = evidence.FromGit, commit
		if len(r.commits) == 1 || chart == nil || renderer.Reproduces(render) {
			return render, true
		}
		edited := len(renderer.EditedFiles(chart)) > 0
		if !found || bestEdited && !edited {
			best, found, bestEdited = render, true, edited
		}
		tried = append(tried, local.id)
		if len(tried) == maxChartVersions {
			break
		}
	}
	onDisk := r.chartOnDisk(rel.inState)
	if found || r.onlyFromGit || r.branch.Problem != nil || !isChart(onDisk.files, onDisk.dir) {
		return best, found
	}
	best, _ = r.renderChartFiles(ctx, renderer, onDisk, &rel)
	best.Origin = evidence.FromDisk
	if len(r.commits) > 0 {
		best.Caveats = append(best.Caveats, "The chart is not in git, so it was read from disk.")
	}
	return best, true
}

func (r *rendering) chartOnDisk(inState *evidence.ReleaseInState) localChart {
	dir, _ := helmchart.AddressOf(inState).LocalPath()
	return localChart{files: tree.Disk(r.dir), dir: dir, id: dir}
}

// renderChartFiles loads a local chart and renders it. The chart that it returns is nil if it could not be loaded.
func (r *rendering) renderChartFiles(
	ctx context.Context, renderer *predict.Release, local localChart, rel *release,
) (evidence.Render, *helmchart.Chart) {
	chart, err := r.charts.load(ctx, local, r.dependenciesOf(rel))
	if helmchart.IsUnknownContent(err) {
		render := renderFromStoredChart(renderer, "the chart's files are not all known, so Helm's copy of it was used")
		render.Caveats = append(render.Caveats, fmt.Sprintf("The chart %s cannot be read: %v.", tfeval.DisplayPath(local.dir), err))
		return render, nil
	} else if err != nil {
		return unrendered(evidence.RequestProblem("The chart "+tfeval.DisplayPath(local.dir)+" cannot be loaded", err)), nil
	}
	render := renderer.CompareWithChart(chart, r.inputsOf(rel))
	render.Where = tfeval.DisplayPath(local.dir)
	return render, chart
}
