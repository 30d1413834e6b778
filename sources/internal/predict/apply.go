package predict

import (
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// apply is what Terraform passes to Helm for one install or upgrade.
type apply struct {
	// chart is nil for Helm's copy of the deployed chart.
	chart  *helmchart.Chart
	values map[string]any
	// reusedValues is set for an upgrade with reuse_values, and holds the deployed values. Such an upgrade
	// keeps the defaults of the deployed chart.
	reusedValues map[string]any
}

// chartLoader returns a new copy of a chart on each call.
type chartLoader = func() (*chart.Chart, error)

// requestFor returns the request that renders an apply.
func (r *Release) requestFor(a apply) render.Request {
	request := r.base
	request.Values = a.values
	switch {
	case a.chart == nil:
		request.Chart = r.storedChartLoader(r.facts.Newest(), nil)
	case a.chart.IsComplete():
		request.Chart = a.chart.Copy
	default:
		request.Chart = withoutDependencyList(a.chart.Copy)
	}
	if a.reusedValues != nil {
		request.Chart = r.withDeployedDefaults(request.Chart, a.reusedValues)
	}
	return request
}

// requestForRevision returns the request that renders a revision again from Helm's record. That has no subcharts, so they
// are taken from source, unless source is nil or lacks some of them.
func (r *Release) requestForRevision(revision *evidence.Revision, source *helmchart.Chart) render.Request {
	request := r.base
	request.Chart, request.Values = r.storedChartLoader(revision, source), revision.Values
	request.Release = releaseOptions(r.facts, revision)
	return request
}

func (r *Release) storedChartLoader(revision *evidence.Revision, source *helmchart.Chart) chartLoader {
	return func() (*chart.Chart, error) {
		stored, err := r.records.Chart(revision)
		if err != nil {
			return nil, err
		}
		copied := helmchart.Copy(stored)
		copied.Metadata.Dependencies = nil
		if !source.IsComplete() {
			return copied, nil
		}
		current, err := source.Copy()
		if err != nil {
			return nil, err
		}
		copied.Metadata.Dependencies = current.Metadata.Dependencies
		copied.SetDependencies(current.Dependencies()...)
		return copied, nil
	}
}

// withoutDependencyList removes the list of dependencies from a chart that lacks some of them. Helm would otherwise
// refuse to render it.
func withoutDependencyList(load chartLoader) chartLoader {
	return func() (*chart.Chart, error) {
		loaded, err := load()
		if err == nil {
			loaded.Metadata.Dependencies = nil
		}
		return loaded, err
	}
}

// withDeployedDefaults does what Helm does for reuse_values: it replaces a chart's defaults with the deployed
// chart's defaults and the deployed values.
func (r *Release) withDeployedDefaults(load chartLoader, deployedValues map[string]any) chartLoader {
	return func() (*chart.Chart, error) {
		loaded, err := load()
		if err != nil {
			return nil, err
		}
		stored, err := r.storedChart()
		if err != nil {
			return nil, err
		}
		loaded.Values, err = chartutil.CoalesceValues(stored, deployedValues)
		return loaded, err
	}
}

// rendered is the parsed result of one render.
type rendered struct {
	manifest, hooks evidence.Objects
	// crds are the files in crds/, of the chart and of its enabled dependencies.
	crds []chart.CRD
}

// files returns the text that each template renders.
func (r *Release) files(request render.Request) (map[string]string, error) {
	output, err := render.Render(r.engine, request)
	return output.Files, err
}

func (r *Release) render(request render.Request) (rendered, error) {
	return r.parse(render.Render(r.engine, request))
}

// parse reads the output of a render, or passes on its error.
func (r *Release) parse(output render.Output, err error) (rendered, error) {
	if err != nil {
		return rendered{}, err
	}
	objects, hooks, err := r.records.Parser().ParseRendered(output.Files)
	return rendered{manifest: objects, hooks: hooks, crds: output.CRDs}, err
}

// renderManifest returns the objects of a render, without its hooks. They are nil after an error.
func (r *Release) renderManifest(request render.Request) (evidence.Objects, error) {
	result, err := r.render(request)
	return result.manifest, err
}
