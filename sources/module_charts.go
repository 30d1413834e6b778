package sources

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/predict"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
)

// likeness is how close a chart is to the one in Helm's newest revision.
type similarity int

const (
	different similarity = iota
	// sameFiles is as close as a chart with random values gets. Helm's copy has no subcharts to compare.
	sameFiles
	sameRender
)

func (r *rendering) renderAndCompare(
	ctx context.Context, renderer *predict.Release, local localChart, target *release,
) (evidence.Render, similarity) {
	if !local.found() {
		return evidence.Render{}, different
	}
	render, chart := r.renderChartFiles(ctx, renderer, local, target)
	switch {
	case chart == nil || render.ChartVersion != target.records.Newest().ChartVersion:
		return render, different
	case renderer.Reproduces(render):
		return render, sameRender
	case len(renderer.EditedFiles(chart)) == 0:
		return render, sameFiles
	default:
		return render, different
	}
}

// orFromOlderModule replaces a render that Helm's record contradicts, if Helm has the chart of another version
// of a module that is not pinned. That proves nothing of a commit which moves the module away from such a chart.
func (r *rendering) orFromOlderModule(
	ctx context.Context, renderer *predict.Release, target release, render evidence.Render,
) evidence.Render {
	inState := target.inState
	if !r.isFoundByEvaluation(inState) || render.Origin != evidence.FromGit {
		return render
	}
	if renderer.Reproduces(render) || !r.comparison.HasUnpinnedChart(ctx, inState) {
		return render
	}
	similarityAt := func(commit string) similarity {
		local, _ := r.chartAt(ctx, commit, inState, inState, nil) // evaluation finds it, which gives no error
		_, found := r.renderAndCompare(ctx, renderer, local, &target)
		return found
	}
	renderOther := func(other tfcompare.ModuleChart) (evidence.Render, similarity) {
		return r.renderAndCompare(ctx, renderer, r.branch.evaluatedChart(other.Module.Applied, other.Files, other.Dir), &target)
	}
	toBeat := similarityAt(render.Commit)
	if r.comparison.ChangesChartModule(ctx, inState) {
		toBeat = max(toBeat, similarityAt(r.comparison.baseline))
		for other := range r.comparison.OtherCharts(ctx, r.comparison.baseline, inState) {
			_, found := renderOther(other)
			toBeat = max(toBeat, found)
		}
	}
	for other := range r.comparison.OtherCharts(ctx, r.branch.Commit, inState) {
		if older, found := renderOther(other); found > toBeat {
			older.Origin, older.Commit = evidence.FromGit, r.branch.Commit
			older.Limits = append(older.Limits, other.Module.String())
			return older
		}
	}
	return render
}
