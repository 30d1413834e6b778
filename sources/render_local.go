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

// isFoundByEvaluation reports whether the path in state leads to a release's chart only on the machine that
// applied: into a downloaded module, or into the directory that Terragrunt ran Terraform in.
func (r *rendering) isFoundByEvaluation(inState *evidence.ReleaseInState) bool {
	configured := r.comparison.Applied[inState].Spec
	if configured == nil || configured.Resource.LocalChart == "" {
		return false
	}
	return r.comparison.Terragrunt || tfeval.Downloaded(configured.Resource.LocalChart)
}

// chartAt finds the local chart of a release at a commit. intent is stored, or what that commit makes of it.
// storedFiles may be nil, and only saves time.
func (r *rendering) chartAt(
	ctx context.Context, commit string, inState, arguments *evidence.ReleaseInState, storedFiles map[string][]byte,
) (localChart, error) {
	if r.isFoundByEvaluation(inState) {
		files, dir := r.comparison.LocalChart(ctx, commit, inState)
		return r.branch.evaluatedChart(commit, files, dir), nil
	}
	return r.branch.chartInGit(ctx, commit, r.root(), arguments, storedFiles)
}

// dependenciesOf says which versions of its dependencies a release's local chart was deployed with.
func (r *rendering) dependenciesOf(target *release) helmchart.Dependencies {
	if target == nil {
		return helmchart.Dependencies{Pull: r.puller.Func()}
	}
	return helmchart.Dependencies{Pull: r.puller.Func(), Deployed: target.records.DeployedLock(), Updates: target.inState.DependencyUpdate}
}

// maxChartVersions bounds the states of one chart that are tried when several commits may be deployed.
const maxChartVersions = 5

func (r *rendering) renderFromLocalChart(
	ctx context.Context, renderer *predict.Release, target release,
) (best evidence.Render, found bool) {
	var tried []string
	bestEdited := false
	for i, commit := range r.commits {
		if i > 0 && r.isFoundByEvaluation(target.inState) && !r.comparison.ChangesConfiguration(commit) {
			continue
		}
		local, err := r.chartAt(ctx, commit, target.inState, target.inState, renderer.StoredFiles())
		if err != nil {
			return unrendered(evidence.AsProblem(err)), true
		}
		if !local.found() || slices.Contains(tried, local.id) {
			continue
		}
		render, chart := r.renderChartFiles(ctx, renderer, local, &target)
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
	onDisk := r.chartOnDisk(target.inState)
	if found || r.onlyFromGit || r.branch.Problem != nil || !isChart(onDisk.files, onDisk.dir) {
		return best, found
	}
	best, _ = r.renderChartFiles(ctx, renderer, onDisk, &target)
	best.Origin = evidence.FromDisk
	if len(r.commits) > 0 {
		best.Limits = append(best.Limits, "The chart is not in git, so it was read from disk.")
	}
	return best, true
}

func (r *rendering) chartOnDisk(inState *evidence.ReleaseInState) localChart {
	dir, _ := helmchart.AddressOf(inState).LocalPath()
	return localChart{files: tree.Disk(r.dir), dir: dir, id: dir}
}

func (r *rendering) renderChartFiles(
	ctx context.Context, renderer *predict.Release, local localChart, target *release,
) (evidence.Render, *helmchart.Chart) {
	chart, err := r.charts.load(ctx, local, r.dependenciesOf(target))
	if helmchart.IsUnknownContent(err) {
		render := renderFromStoredChart(renderer, "the chart's files are not all known, so Helm's copy of it was used")
		render.Limits = append(render.Limits, fmt.Sprintf("The chart %s cannot be read: %v.", tfeval.DisplayPath(local.dir), err))
		return render, nil
	} else if err != nil {
		return unrendered(evidence.RequestProblem("The chart "+tfeval.DisplayPath(local.dir)+" cannot be loaded", err)), nil
	}
	render := renderer.CompareWithChart(chart, r.inputsOf(target))
	render.Where = tfeval.DisplayPath(local.dir)
	return render, chart
}
