package predict

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// TracedCharts are the charts that a release's objects were rendered from. Each is nil where Helm's copy was used.
type TracedCharts struct {
	// Source is the chart of the release's Render. Before and After are the charts of the commit's Effect.
	Source, Before, After *helmchart.Chart
}

// Trace finds where the secrets among a release's values went. For each set of objects that was rendered from a secret,
// it renders the same chart again with placeholders. Whatever differs between the two was made from a secret.
func (r *Release) Trace(inputs evidence.Inputs, charts TracedCharts) *evidence.Trace {
	trace := &evidence.Trace{Clearances: inputs.Clearances}
	// add masks one request. It may have made several manifests, and one set of hooks.
	add := func(request render.Request, past bool, hooks evidence.Objects, manifests ...evidence.Objects) {
		if inputs.HighestLevel(request.Values) == secrecy.Harmless {
			return
		}
		masked := sync.OnceValue(func() rendered {
			result, _ := r.renderMasked(request, inputs) // without a masked render, a report shows only the chart's own words
			return result
		})
		pair := func(original, masked evidence.Objects) {
			rendering := evidence.Rendering{Values: request.Values, Objects: original, Past: past}
			trace.Masked = append(trace.Masked, inputs.PairWithMasked(rendering, masked))
		}
		for _, objects := range manifests {
			if len(objects) > 0 {
				pair(objects, masked().manifest)
			}
		}
		if len(hooks) > 0 {
			pair(hooks, masked().hooks)
		}
	}

	compared := r.facts.Render
	for i, revision := range r.facts.Revisions {
		manifests := []evidence.Objects{revision.Objects}
		if i == 0 && compared.BeforeIsRendered(revision) {
			manifests = append(manifests, compared.Before)
		}
		add(r.requestForRevision(revision, charts.Source), i > 0, revision.Hooks, manifests...)
	}
	wanted := apply{values: r.base.Values}
	if charts.Source.IsComplete() {
		wanted.chart = charts.Source
	}
	add(r.requestFor(wanted), false, compared.Hooks.Want, compared.After)
	if effect := r.facts.RenderedEffect(); effect != nil {
		add(r.requestFor(apply{chart: charts.Before, values: effect.BeforeValues}), true, nil, effect.Before)
		add(r.requestFor(apply{chart: charts.After, values: effect.AfterValues}), false, nil, effect.After)
	}
	if len(trace.Masked) > 0 {
		// If the chart does not load, there is no text of its own that a report may show.
		loaded, _ := withMaskedDefaults(r.requestFor(wanted).Chart, inputs, secrecy.NewSmallNumberMask())()
		trace.ChartText = textOf(loaded)
	}
	return trace
}

// renderMasked renders with a placeholder for each secret. Lookups find nothing, so that what they would read from the
// cluster counts as secret too. Its error quotes no secret.
func (r *Release) renderMasked(request render.Request, inputs evidence.Inputs) (rendered, error) {
	values, mask := request.Values, secrecy.NewSmallNumberMask()
	request = request.WithoutLookups()
	request.Chart, request.Values = withMaskedDefaults(request.Chart, inputs, mask), inputs.Classifier.Masked(values, mask)
	result, err := r.render(request)
	if err == nil {
		return result, nil
	}
	// The chart may take a secret apart, or check its format.
	request.Values = inputs.Classifier.Masked(values, secrecy.NewFormatKeepingMask())
	if result, secondErr := r.render(request); secondErr == nil {
		return result, nil
	}
	return rendered{}, errors.New(mask.Redact(err.Error()))
}

// safeErrorText returns the error of a render in words that are safe to show. A template can put any value in its error,
// in any encoding, so the error of a masked render is shown in its place.
func (r *Release) safeErrorText(err error, request render.Request, inputs evidence.Inputs) string {
	if inputs.HighestLevel(request.Values) == secrecy.Harmless {
		return err.Error()
	}
	if _, maskedErr := r.renderMasked(request, inputs); maskedErr != nil {
		return maskedErr.Error()
	}
	return "The error is not shown, because it may reveal a sensitive value. " +
		"The chart renders when the sensitive values are replaced with placeholders, so one of them causes the error."
}

// withMaskedDefaults loads a chart with a placeholder for each default whose key holds a secret in the release's values.
// With reuse_values, Helm stores the earlier values as the chart's defaults, and so stores secrets among them.
func withMaskedDefaults(load chartLoader, inputs evidence.Inputs, mask *secrecy.Mask) chartLoader {
	return func() (*chart.Chart, error) {
		loaded, err := load()
		if err != nil || len(loaded.Values) == 0 {
			return loaded, err
		}
		for _, values := range inputs.Values {
			loaded.Values = maskDefaults(loaded.Values, values, inputs.Classifier.Masked(values, mask))
		}
		return loaded, nil
	}
}

// maskDefaults returns a copy of defaults that has the masked value at each key where masked differs from values.
func maskDefaults(defaults, values, masked map[string]any) map[string]any {
	defaults = maps.Clone(defaults)
	for key, value := range values {
		inner, isMap := defaults[key].(map[string]any)
		items, isList := defaults[key].([]any)
		switch {
		case secrecy.IsSwitch(defaults[key]), isList && len(items) == 0, reflect.DeepEqual(value, masked[key]):
		case isMap:
			defaults[key] = maskDefaults(inner, nested.Map(value), nested.Map(masked[key]))
		default:
			defaults[key] = masked[key]
		}
	}
	return defaults
}

// textOf returns the templates and default values of a chart and its subcharts.
func textOf(root *chart.Chart) []string {
	var texts []string
	helmchart.Each(root, func(c *chart.Chart) {
		texts = append(texts, c.Metadata.Name, c.Metadata.Version, c.Metadata.AppVersion)
		for _, template := range c.Templates {
			texts = append(texts, string(template.Data))
		}
		texts = slices.AppendSeq(texts, nested.Strings(c.Values))
	})
	return texts
}
