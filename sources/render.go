package sources

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/predict"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// rendering holds what all chart renders of one read share.
type rendering struct {
	chartSource
	branch branch
	// commits lists the commits whose charts may be the ones that Helm installed, most likely first.
	commits    []string
	comparison *comparison
	charts     chartLoads
}

// renderCharts renders the chart of each release with Terraform's values, and links the release to its block in the
// configuration. It skips a release whose Helm records were not read again, unless everyRelease is set.
func renderCharts(ctx context.Context, r *rendering, all releases, everyRelease bool) releases {
	isDue := func(each release) bool { return everyRelease || each.fresh && !each.sameRecords }
	all = parallel.Map(all, func(each release) release {
		if !isDue(each) {
			return each
		}
		if each.inState == nil {
			each.render = skipRender("there is no Terraform state to say which chart and values to use")
			return each
		}
		each = withDeclaration(each, r.comparison.Applied[each.inState])
		switch {
		case !each.records.Installed():
		case each.inState.ValuesProblem != nil:
			each.render = skipRender("Terraform's values could not be read")
		default:
			each.render = r.renderRelease(ctx, each)
		}
		return each
	})
	// If one render stopped the sandbox, it is a matter of timing which other renders had finished. Discard them all,
	// so that the result is repeatable.
	problem := r.sandbox.Problem()
	if problem != nil {
		for i, each := range all {
			if isDue(each) && each.records.Installed() {
				all[i].render = unrendered(problem)
			}
		}
	}
	return all
}

func skipRender(reason string) evidence.Render {
	return evidence.Render{ReadStatus: evidence.ReadStatus{Skipped: reason}}
}

// root returns the directory that the charts' paths in state are relative to.
func (r *rendering) root() string { return cmp.Or(r.comparison.Root, r.branch.dir) }

// rendererOf returns what renders an installed release.
func (r *rendering) rendererOf(ctx context.Context, rel release, facts *evidence.Release) *predict.Release {
	return predict.NewRelease(facts, rel.records, newClusterReader(ctx, rel.client), r.sandbox.Engine(ctx))
}

// inputsOf returns a function that says which of a release's values are secret.
func (r *rendering) inputsOf(rel *release) func() evidence.Inputs {
	return func() evidence.Inputs { return rel.facts(r.comparison.Configuration).Unit().Inputs }
}

// renderRelease finds a release's chart, renders it, and compares the result with Helm's manifest. It tries a local
// chart first, then the chart repository, and falls back on the copy of the chart that Helm stored.
func (r *rendering) renderRelease(ctx context.Context, rel release) evidence.Render {
	inState := rel.inState
	renderer := r.rendererOf(ctx, rel, rel.evidence(rel.cluster))
	dir, certainlyLocal := helmchart.AddressOf(inState).LocalPath()
	if dir != "" {
		if render, found := r.renderFromLocalChart(ctx, renderer, rel); found {
			return r.orFromOlderModule(ctx, renderer, rel, render)
		}
	}
	name := dir
	if inState.SensitiveChart {
		name = helmchart.AddressOf(inState).String()
	}
	switch {
	case certainlyLocal && (tfeval.Downloaded(dir) || r.inUnreadModule(inState)):
		return renderFromStoredChart(renderer, "the chart is part of a remote module, which was not read")
	case certainlyLocal && r.branch.Problem != nil:
		return skipRender("the chart " + name + " is in git, which could not be read")
	case certainlyLocal && len(r.commits) == 0:
		return skipRender("the chart " + name + " is local, and there is no checkout to read it from")
	case certainlyLocal:
		return unrendered(&evidence.Problem{
			Summary: fmt.Sprintf("The chart %s is not in git at %s, relative to the directory %q",
				name, evidence.Short(r.commits[0]), r.root()),
			Hint: "Point --dir at the Terraform root.",
		})
	case r.puller == nil:
		return renderer.CompareWithStoredChart()
	}
	address := helmchart.AddressOf(inState)
	chart, err := r.puller.Pull(ctx, address)
	if err != nil {
		render := renderFromStoredChart(renderer, "the chart could not be pulled, so Helm's copy of it was used")
		render.Caveats = append(render.Caveats, fmt.Sprintf("The chart %s could not be pulled: %v.", address, err))
		return render
	}
	render := renderer.CompareWithChart(chart, r.inputsOf(&rel))
	render.Origin, render.Where = evidence.FromRepository, address.String()
	return render
}

// inUnreadModule reports whether a release is declared in a module whose code rollcall could not get.
func (r *rendering) inUnreadModule(inState *evidence.ReleaseInState) bool {
	declaration, compared := r.comparison.Applied[inState]
	return compared && declaration.Spec == nil && (len(inState.Module) > 0 || r.comparison.Terragrunt)
}

// renderFromStoredChart renders the copy of the chart that Helm stored with the release, and records why the chart's
// source was not used.
func renderFromStoredChart(renderer *predict.Release, why string) evidence.Render {
	render := renderer.CompareWithStoredChart()
	render.WhyNotRendered = why
	return render
}

func unrendered(problem *evidence.Problem) evidence.Render {
	return evidence.Render{ReadStatus: evidence.ReadStatus{Problem: problem}}
}
