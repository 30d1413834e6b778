package sources

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/predict"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
)

// similarity is how close a chart is to the one in Helm's newest revision. A greater value is closer.
type similarity int

const (
	different similarity = iota
	// sameFiles means that the chart's files match Helm's copy, but its render does not. A chart that generates random
	// values can get no closer. This is weaker than sameRender because Helm's copy has no subcharts to compare.
	sameFiles
	sameRender
)

func (r *rendering) renderAndCompare(
	ctx context.Context, renderer *predict.Release, local localChart, rel *release,
) (evidence.Render, similarity) {
	if !local.found() {
		return evidence.Render{}, different
	}
	render, chart := r.renderChartFiles(ctx, renderer, local, rel)
	switch {
	case chart == nil || render.ChartVersion != rel.records.Newest().ChartVersion:
		return render, different
	case renderer.Reproduces(render):
		return render, sameRender
	case len(renderer.EditedFiles(chart)) == 0:
		return render, sameFiles
	default:
		return render, different
	}
}

// orFromOlderModule handles a chart inside a remote module whose version is not pinned. The apply may have used another
// version of the module than rollcall downloaded. So if render does not match Helm's record, and the chart of another
// allowed version matches better, that version's render is returned instead.
//
// If the commit itself changes the module's source or version range, the other version must also match better than any
// chart that the baseline allowed. Otherwise a commit that was never applied would pass.
func (r *rendering) orFromOlderModule(
	ctx context.Context, renderer *predict.Release, rel release, render evidence.Render,
) evidence.Render {
	inState := rel.inState
	if !r.isFoundByEvaluation(inState) || render.Origin != evidence.FromGit {
		return render
	}
	if renderer.Reproduces(render) || !r.comparison.HasUnpinnedChart(ctx, inState) {
		return render
	}
	similarityAt := func(commit string) similarity {
		local, _ := r.chartAt(ctx, commit, inState, inState, nil) // a chart that is found by evaluation never gives an error
		_, found := r.renderAndCompare(ctx, renderer, local, &rel)
		return found
	}
	renderOther := func(other tfcompare.ModuleChart) (evidence.Render, similarity) {
		return r.renderAndCompare(ctx, renderer, r.branch.evaluatedChart(other.Module.Applied, other.Files, other.Dir), &rel)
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
			older.Caveats = append(older.Caveats, other.Module.String())
			return older
		}
	}
	return render
}
