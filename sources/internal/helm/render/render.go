// Package render runs a chart's templates with Helm's own engine. Render is the one call that does so.
package render

import (
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/rollcall/rollcall/internal/nested"
)

// Request is everything that decides what a chart renders.
type Request struct {
	// Chart returns a new copy of the chart on each call, since rendering changes a chart.
	Chart        func() (*chart.Chart, error)
	Values       map[string]any
	Release      chartutil.ReleaseOptions
	Capabilities *chartutil.Capabilities
	// Lookup answers the templates' calls of lookup. If it is nil, they find nothing.
	Lookup Lookup
	// ValidateOnly asks for the checks that Helm makes before it renders, in place of the render.
	ValidateOnly bool
}

// Output is what one render makes.
type Output struct {
	// Files holds the text of each template, by the template's path.
	Files map[string]string
	// CRDs are the files in crds/, of the chart and of its enabled dependencies.
	CRDs []chart.CRD
}

// Engine runs the templates of a chart whose dependencies have been enabled or disabled already.
// An error of the type *evidence.Problem means that the engine itself has failed, and not a template.
type Engine func(loaded *chart.Chart, request Request) (files map[string]string, err error)

// Render renders a chart. It does not change the request's values.
func Render(run Engine, request Request) (Output, error) {
	loaded, err := request.Chart()
	if err != nil {
		return Output{}, err
	}
	request.Values = nested.Clone(request.Values)
	if err := chartutil.ProcessDependenciesWithMerge(loaded, request.Values); err != nil {
		return Output{}, err
	}
	files, err := run(loaded, request)
	return Output{Files: files, CRDs: loaded.CRDObjects()}, err
}

// InProcess is the Engine that runs templates in this process, with no limit on their time or memory.
func InProcess(loaded *chart.Chart, request Request) (map[string]string, error) {
	if request.ValidateOnly {
		return nil, validate(loaded, request.Values, request.Capabilities)
	}
	rewritten := withFakes(loaded, request.Values)
	if rewritten != nil {
		quick := request
		quick.Lookup = answerWithFakes(request.Lookup)
		// If the rewritten chart fails, render the original. That shows whether the failure is real, and gives the
		// right position for it.
		if files, err := runTemplates(rewritten, quick); err == nil {
			return files, nil
		}
	}
	return runTemplates(loaded, request)
}

func runTemplates(loaded *chart.Chart, request Request) (map[string]string, error) {
	// A schema may refer to others on the network, so it is checked only on request.
	const skipSchema = true
	scope, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, request.Values, request.Release, request.Capabilities, skipSchema)
	if err != nil {
		return nil, err
	}
	return engine.RenderWithClientProvider(loaded, scope, lookupClient{lookup: request.Lookup})
}
