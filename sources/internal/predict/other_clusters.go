package predict

import (
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// withOtherClusters adds renders for the cluster as it may have been earlier. It is called when a chart does not render
// to Helm's manifest, because the cause may be a change in the cluster and not in the chart.
func (r *Release) withOtherClusters(result evidence.Render, wanted render.Request) evidence.Render {
	loaded, err := wanted.Chart()
	if err != nil {
		return result
	}
	result.HasSubcharts = len(loaded.Dependencies()) > 0
	callsLookup := helmchart.Mentions(loaded, "lookup")
	if callsLookup && hasOtherChecksum(result.Renders) {
		first, firstErr := r.renderManifest(wanted.WithoutLookups())
		second, secondErr := r.renderManifest(wanted.WithoutLookups())
		if errors.Join(firstErr, secondErr) == nil {
			result.WithoutLookups = []evidence.Objects{first, second}
		}
	}
	// The render of Helm's copy of the chart already shows what the cluster has changed, unless that copy lacks subcharts.
	if !result.HasSubcharts && result.OfStoredChart != nil {
		return result
	}
	var variations []render.Request
	if result.WithoutLookups != nil {
		result.ForOtherClusters = append(result.ForOtherClusters, result.WithoutLookups[0])
	} else if callsLookup {
		variations = append(variations, wanted.WithoutLookups())
	}
	if helmchart.Mentions(loaded, "Capabilities") {
		variations = append(variations, wanted.ForOlderCluster(1), wanted.ForOlderCluster(5), wanted.ForPlainCluster())
	}
	for _, variation := range variations {
		if objects, err := r.renderManifest(variation); err == nil {
			result.ForOtherClusters = append(result.ForOtherClusters, objects)
		}
	}
	return result
}

// hasOtherChecksum reports whether After has a checksum that Before lacks, and has the same one in every repeat.
// Only then are more renders needed to tell where it comes from.
func hasOtherChecksum(renders evidence.Renders) bool {
	for ref, after := range renders.After {
		before := renders.Before[ref]
		if before == nil || before == after {
			continue
		}
		stored := checksumsIn(before.Body)
		for _, sum := range checksumsIn(after.Body) {
			lacksSum := func(repeated evidence.Objects) bool { return !slices.Contains(checksumsIn(repeated.Body(ref)), sum) }
			if !slices.Contains(stored, sum) && !slices.ContainsFunc(renders.Repeats, lacksSum) {
				return true
			}
		}
	}
	return false
}

func checksumsIn(body map[string]any) []string {
	var sums []string
	for text := range nested.Strings(body) {
		if evidence.IsChecksum(text) {
			sums = append(sums, text)
		}
	}
	return sums
}
