package predict

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// CompareWithStoredChart shows what Terraform's values would change in Helm's copy of the chart. It is used when the
// chart itself is not available.
func (r *Release) CompareWithStoredChart() evidence.Render {
	result := evidence.Render{Origin: evidence.FromRecord}
	stored := r.requestForRevision(r.facts.Newest(), nil)
	if !r.helmHasWantedValues() {
		wanted := r.requestFor(apply{values: r.base.Values})
		before, beforeErr := r.renderManifest(stored)
		after, afterErr := r.renderManifest(wanted)
		if errors.Join(beforeErr, afterErr) == nil {
			result.Renders = beforeAndAfter(before, after, r.newRepeatable(wanted))
		} else {
			result.Skipped = "Helm's copy of the chart cannot be rendered without its subcharts"
		}
	}
	result.Hooks = r.keptHooks(r.facts.Newest().Hooks, r.newRepeatable(stored))
	if storedChart, err := r.storedChart(); err == nil {
		result.CRDs = r.crds(storedChart.CRDObjects(), nil)
	}
	return result
}

// helmHasWantedValues reports whether the newest revision has the values that Terraform's state asks for.
func (r *Release) helmHasWantedValues() bool {
	stored := r.facts.Newest().Values
	return len(r.base.Values)+len(stored) == 0 || sameJSON(r.base.Values, stored)
}

// sameJSON compares two values that came from JSON or YAML. It ignores the Go types of their numbers.
func sameJSON(a, b any) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// CompareWithChart renders a chart with Terraform's values, and compares the result with Helm's manifest.
// It calls inputs only if the render fails, in order to keep secrets out of the error.
func (r *Release) CompareWithChart(source *helmchart.Chart, inputs func() evidence.Inputs) evidence.Render {
	if !source.IsComplete() {
		return r.compareOwnFiles(source)
	}
	result := evidence.Render{ChartVersion: source.Version}
	wanted, stored := r.requestFor(apply{chart: source, values: r.base.Values}), r.requestForRevision(r.facts.Newest(), source)
	output, err := r.render(wanted)
	if err != nil {
		withLookupsErr := err
		wanted, stored = wanted.WithoutLookups(), stored.WithoutLookups()
		if output, err = r.render(wanted); err != nil {
			result.Problem = &evidence.Problem{
				Summary: "The chart cannot be rendered with Terraform's values", Detail: r.safeErrorText(err, wanted, inputs()),
			}
			return result
		}
		result.LookupProblem = &evidence.Problem{
			Summary: "The chart calls lookup, and the request to the cluster failed", Detail: withLookupsErr.Error(),
			Hint: "Grant rollcall permission to get and list the objects that the chart looks up.",
		}
	}
	renders := r.newRepeatable(wanted)
	result.Hooks, result.CRDs = r.keptHooks(output.hooks, renders), r.crds(output.crds, source)

	// renderStored renders Helm's copy of the chart. With the same inputs that would only repeat the first render.
	renderStored := func() (evidence.Objects, error) {
		if r.helmHasInputsOf(source) {
			return output.manifest, nil
		}
		return r.renderManifest(stored)
	}
	before := r.facts.Newest().Objects
	if r.facts.InState.PostRender {
		result.Caveats = []string{"The post-renderer was not run. Helm's copy of the chart was compared instead, " +
			"which leaves out changes to the post-renderer and to subcharts."}
		if before, err = renderStored(); err != nil {
			result.EditedFiles, before = r.EditedFiles(source), output.manifest
		}
	}
	if maps.Equal(before, output.manifest) {
		result.Caveats = append(result.Caveats, r.editsThatMayChangeHooks(source)...)
		return result
	}
	result.Renders, result.Edited = beforeAndAfter(before, output.manifest, renders), len(r.EditedFiles(source)) > 0
	if !r.facts.InState.PostRender {
		result.OfStoredChart, _ = renderStored() // without it, every difference counts as an edit
		result = r.withOtherClusters(result, wanted)
	}
	return result
}

// compareOwnFiles compares only a chart's own files with Helm's copy. It is used when the chart lacks some of its
// dependencies, and so cannot be rendered as Helm rendered it.
func (r *Release) compareOwnFiles(source *helmchart.Chart) evidence.Render {
	result := r.CompareWithStoredChart()
	result.ChartVersion, result.EditedFiles, result.Skipped = source.Version, r.EditedFiles(source), ""
	result.WhyNotRendered = "the chart's dependencies are not vendored; its own files match Helm's copy"
	result.Caveats = []string{fmt.Sprintf(
		"Its dependencies %s are not vendored, and %v. So only the chart's own templates and defaults were compared.",
		strings.Join(source.Missing, ", "), source.WhyMissing)}
	return result
}

// editsThatMayChangeHooks returns a note if a chart has hooks and differs from Helm's copy. It is called when the chart
// renders to Helm's manifest, in which case the edit may still affect a hook.
func (r *Release) editsThatMayChangeHooks(source *helmchart.Chart) []string {
	if len(r.facts.Newest().Hooks) == 0 {
		return nil
	}
	edited := r.EditedFiles(source)
	if len(edited) == 0 {
		return nil
	}
	return []string{"Helm's copy of the chart differs in " + strings.Join(edited, ", ") +
		". The manifest is not affected. Hooks that leave no object in the cluster are not compared."}
}

// helmHasInputsOf reports whether Helm's record has the same chart, and the values that Terraform asks for.
// A record has no subcharts, so the answer is false for a chart that has some.
func (r *Release) helmHasInputsOf(source *helmchart.Chart) bool {
	current, err := source.Decoded()
	if err != nil || len(current.Dependencies()) > 0 || !r.helmHasWantedValues() {
		return false
	}
	stored, err := r.storedChart()
	return err == nil && helmchart.SameInputs(current, stored)
}

// StoredFiles returns the templates and other files in Helm's copy of the chart, for reading only.
func (r *Release) StoredFiles() map[string][]byte {
	stored, err := r.storedChart()
	if err != nil {
		return nil
	}
	return helmchart.FilesByName(slices.Concat(stored.Templates, stored.Files))
}

// Reproduces reports whether a comparison found exactly the manifest and the chart version that Helm stored.
func (r *Release) Reproduces(result evidence.Render) bool {
	return result.Problem == nil && result.After == nil && result.EditedFiles == nil && result.ChartVersion == r.facts.Newest().ChartVersion
}

// EditedFiles lists the templates and defaults in which a chart differs from Helm's copy of it.
func (r *Release) EditedFiles(source *helmchart.Chart) []string {
	current, err := source.Decoded()
	stored, storedErr := r.storedChart()
	if errors.Join(err, storedErr) != nil {
		return []string{"Chart.yaml"}
	}
	return helmchart.EditedFiles(current, stored, r.base.Values)
}
