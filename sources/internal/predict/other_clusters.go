package predict

import (
	"errors"
	"reflect"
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
	if !result.HasSubcharts && result.OfStoredChart != nil || differsOnlyInGeneratedChecksums(result) {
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

// differsOnlyInGeneratedChecksums reports whether the renders without lookups explain every difference from Helm's manifest. That
// is usual for a chart which generated a password when it was installed.
func differsOnlyInGeneratedChecksums(result evidence.Render) bool {
	if result.WithoutLookups == nil || len(result.Before) != len(result.After) {
		return false
	}
	for ref, after := range result.After {
		first, second := result.WithoutLookups[0].Body(ref), result.WithoutLookups[1].Body(ref)
		if result.Before[ref] != after && !sameExceptGeneratedChecksums(result.Before.Body(ref), after.Body, first, second) {
			return false
		}
	}
	return true
}

// sameExceptGeneratedChecksums reports whether two values are equal, apart from checksums in the maps' fields in which the renders
// first and second also have different checksums.
func sameExceptGeneratedChecksums(before, after, first, second any) bool {
	fields, isMap := after.(map[string]any)
	if !isMap {
		isChecksum := func(value any) bool { return evidence.IsChecksum(nested.String(value)) }
		isGenerated := isChecksum(before) && isChecksum(after) && isChecksum(first) && isChecksum(second) && first != second
		return isGenerated || reflect.DeepEqual(before, after)
	}
	earlier, isMap := before.(map[string]any)
	for name, field := range fields {
		old, found := earlier[name]
		if !found || !sameExceptGeneratedChecksums(old, field, nested.Value(first, name), nested.Value(second, name)) {
			return false
		}
	}
	return isMap && len(earlier) == len(fields)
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
