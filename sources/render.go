package sources

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/predict"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// rendering is what the renders of one stage share.
type rendering struct {
	chartSource
	branch branch
	// commits are those whose charts Helm may hold, likeliest first.
	commits    []string
	comparison *comparison
	charts     chartLoads
}

// renderCharts adds to each fresh release its place in the configuration, and what its chart makes
// of Terraform's values. With everyRelease it does so for the others too.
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
	// Chance decides which renders came before the one that stopped the sandbox, so none is kept.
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
func (r *rendering) rendererOf(ctx context.Context, target release, facts *evidence.Release) *predict.Release {
	return predict.NewRelease(facts, target.records, newClusterReader(ctx, target.client), r.sandbox.Engine(ctx))
}

// inputsOf returns a function that says which of a release's values are secret.
func (r *rendering) inputsOf(target *release) func() evidence.Inputs {
	return func() evidence.Inputs { return target.facts(r.comparison.Configuration).Unit().Inputs }
}

func (r *rendering) renderRelease(ctx context.Context, target release) evidence.Render {
	inState := target.inState
	renderer := r.rendererOf(ctx, target, target.evidence(target.cluster))
	dir, certainlyLocal := helmchart.AddressOf(inState).LocalPath()
	if dir != "" {
		if render, found := r.renderFromLocalChart(ctx, renderer, target); found {
			return r.orFromOlderModule(ctx, renderer, target, render)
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
		render.Limits = append(render.Limits, fmt.Sprintf("The chart %s could not be pulled: %v.", address, err))
		return render
	}
	render := renderer.CompareWithChart(chart, r.inputsOf(&target))
	render.Origin, render.Where = evidence.FromRepository, address.String()
	return render
}

// inUnreadModule reports whether a release is declared in a module whose code we do not have.
func (r *rendering) inUnreadModule(inState *evidence.ReleaseInState) bool {
	declaration, compared := r.comparison.Applied[inState]
	return compared && declaration.Spec == nil && (len(inState.Module) > 0 || r.comparison.Terragrunt)
}

// renderFromStoredChart judges a release by Helm's copy of its chart, and says why.
func renderFromStoredChart(renderer *predict.Release, why string) evidence.Render {
	render := renderer.CompareWithStoredChart()
	render.NotRendered = why
	return render
}

func unrendered(problem *evidence.Problem) evidence.Render {
	return evidence.Render{ReadStatus: evidence.ReadStatus{Problem: problem}}
}
