package sources

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/helm/chartrepo"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/sandbox"
	"github.com/rollcall/rollcall/sources/internal/predict"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// chartSource is where charts that are not in git come from.
type chartSource struct {
	// onlyFromGit keeps a state that the repository chose from naming any directory of this machine.
	onlyFromGit bool
	dir         string
	// puller is nil if charts are not pulled.
	puller *chartrepo.Puller
	// sandbox is nil when templates run in this process.
	sandbox *sandbox.Sandbox
}

// newChartSource lasts for one read, so that a chart that was published again is seen by the next.
func newChartSource(options Options, client *fetch.Client) chartSource {
	source := chartSource{dir: options.Dir, onlyFromGit: options.Untrusted || options.NoCheckout}
	if options.Untrusted {
		client = client.Restricted()
	}
	if options.PullCharts {
		// Helm's copy of a chart will do, so a silent server is not worth the whole request timeout.
		const timeoutsPerRequest = 4
		source.puller = chartrepo.NewPuller(client.WithIdleTimeout(options.Network.IdleTimeout / timeoutsPerRequest))
	}
	if options.Renderer != nil {
		source.sandbox = &sandbox.Sandbox{Command: options.Renderer}
	}
	return source
}

// trustChartHosts lets any commit pull from the hosts that the releases in state were pulled from.
func trustChartHosts(client *fetch.Client, releases []*evidence.ReleaseInState) {
	for _, intent := range releases {
		if link := helmchart.AddressOf(intent).URL(); link != nil {
			client.Note(link)
		}
	}
}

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
		if each.intent == nil {
			each.render = skipRender("there is no Terraform state to say which chart and values are meant")
			return each
		}
		each = withDeclaration(each, r.comparison.Applied[each.intent])
		switch {
		case !each.records.Installed():
		case each.intent.ValuesProblem != nil:
			each.render = skipRender("Terraform's values could not be read")
		default:
			each.render = r.renderRelease(ctx, each)
		}
		return each
	})
	// Chance decides which renders came before the one that stopped the sandbox, so none is kept.
	if problem := r.sandbox.Problem(); problem != nil {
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
	intent := target.intent
	renderer := r.rendererOf(ctx, target, target.evidence(target.cluster))
	dir, certainlyLocal := helmchart.AddressOf(intent).LocalPath()
	if dir != "" {
		if render, found := r.fromLocal(ctx, renderer, target); found {
			return r.orFromOlderModule(ctx, renderer, target, render)
		}
	}
	name := dir
	if intent.SensitiveChart {
		name = helmchart.AddressOf(intent).String()
	}
	switch {
	case certainlyLocal && (tfeval.Downloaded(dir) || r.inUnreadModule(intent)):
		return fromRecord(renderer, "the chart is part of a remote module, which was not read")
	case certainlyLocal && r.branch.Problem != nil:
		return skipRender("the chart " + name + " is in git, which could not be read")
	case certainlyLocal && len(r.commits) == 0:
		return skipRender("the chart " + name + " is local, and there is no checkout to read it from")
	case certainlyLocal:
		return unrendered(&evidence.Problem{
			Summary: fmt.Sprintf("The chart %s is not in git at %s, relative to the directory %q", name, evidence.Short(r.commits[0]), r.root()),
			Hint:    "Point --dir at the Terraform root.",
		})
	case r.puller == nil:
		return renderer.CompareWithStoredChart()
	}
	address := helmchart.AddressOf(intent)
	chart, err := r.puller.Pull(ctx, address)
	if err != nil {
		render := fromRecord(renderer, "the chart could not be pulled, so Helm's copy of it was used")
		render.Limits = append(render.Limits, fmt.Sprintf("The chart %s could not be pulled: %v.", address, err))
		return render
	}
	render := renderer.CompareWithChart(chart, r.inputsOf(&target))
	render.Origin, render.Where = evidence.FromRepository, address.String()
	return render
}

// inUnreadModule reports whether a release is declared in a module whose code we do not have.
func (r *rendering) inUnreadModule(intent *evidence.ReleaseInState) bool {
	declaration, compared := r.comparison.Applied[intent]
	return compared && declaration.Spec == nil && (len(intent.Module) > 0 || r.comparison.Terragrunt)
}

// fromRecord judges a release by Helm's copy of its chart, and says why.
func fromRecord(renderer *predict.Release, why string) evidence.Render {
	render := renderer.CompareWithStoredChart()
	render.NotRendered = why
	return render
}

func unrendered(problem *evidence.Problem) evidence.Render {
	return evidence.Render{ReadStatus: evidence.ReadStatus{Problem: problem}}
}

// isFoundByEvaluation reports whether the path in state leads to a release's chart only on the machine that
// applied: into a downloaded module, or into the directory that Terragrunt ran Terraform in.
func (r *rendering) isFoundByEvaluation(stored *evidence.ReleaseInState) bool {
	declared := r.comparison.Applied[stored].Spec
	return declared != nil && declared.Resource.LocalChart != "" && (r.comparison.Terragrunt || tfeval.Downloaded(declared.Resource.LocalChart))
}

// chartAt finds the local chart of a release at a commit. intent is stored, or what that commit makes of it.
// helmsFiles may be nil, and only saves time.
func (r *rendering) chartAt(ctx context.Context, commit string, stored, intent *evidence.ReleaseInState, helmsFiles map[string][]byte) (localChart, error) {
	if r.isFoundByEvaluation(stored) {
		files, dir := r.comparison.LocalChart(ctx, commit, stored)
		return r.branch.evaluatedChart(commit, files, dir), nil
	}
	return r.branch.chartInGit(ctx, commit, r.root(), intent, helmsFiles)
}

// dependenciesOf says which versions of its dependencies a release's local chart was deployed with.
func (r *rendering) dependenciesOf(target *release) helmchart.Dependencies {
	if target == nil {
		return helmchart.Dependencies{Pull: r.puller.Func()}
	}
	return helmchart.Dependencies{Pull: r.puller.Func(), Deployed: target.records.DeployedLock(), Updates: target.intent.DependencyUpdate}
}

// maxChartVersions bounds the states of one chart that are tried when several commits may be deployed.
const maxChartVersions = 5

func (r *rendering) fromLocal(ctx context.Context, renderer *predict.Release, target release) (best evidence.Render, found bool) {
	var tried []string
	bestEdited := false
	for i, commit := range r.commits {
		if i > 0 && r.isFoundByEvaluation(target.intent) && !r.comparison.ChangesConfiguration(commit) {
			continue
		}
		local, err := r.chartAt(ctx, commit, target.intent, target.intent, renderer.StoredFiles())
		if err != nil {
			return unrendered(evidence.AsProblem(err)), true
		}
		if !local.found() || slices.Contains(tried, local.id) {
			continue
		}
		render, chart := r.fromFiles(ctx, renderer, local, &target)
		render.Origin, render.Commit = evidence.FromGit, commit
		if len(r.commits) == 1 || chart == nil || renderer.Reproduces(render) {
			return render, true
		}
		if edited := len(renderer.EditedFiles(chart)) > 0; !found || bestEdited && !edited {
			best, found, bestEdited = render, true, edited
		}
		if tried = append(tried, local.id); len(tried) == maxChartVersions {
			break
		}
	}
	onDisk := r.chartOnDisk(target.intent)
	if found || r.onlyFromGit || r.branch.Problem != nil || !isChart(onDisk.files, onDisk.dir) {
		return best, found
	}
	best, _ = r.fromFiles(ctx, renderer, onDisk, &target)
	best.Origin = evidence.FromDisk
	if len(r.commits) > 0 {
		best.Limits = append(best.Limits, "The chart is not in git, so it was read from disk.")
	}
	return best, true
}

func (r *rendering) chartOnDisk(intent *evidence.ReleaseInState) localChart {
	dir, _ := helmchart.AddressOf(intent).LocalPath()
	return localChart{files: tree.Disk(r.dir), dir: dir, id: dir}
}

func (r *rendering) fromFiles(ctx context.Context, renderer *predict.Release, local localChart, target *release) (evidence.Render, *helmchart.Chart) {
	chart, err := r.charts.load(ctx, local, r.dependenciesOf(target))
	if helmchart.IsUnknownContent(err) {
		render := fromRecord(renderer, "the chart's files are not all known, so Helm's copy of it was used")
		render.Limits = append(render.Limits, fmt.Sprintf("The chart %s cannot be read: %v.", tfeval.DisplayPath(local.dir), err))
		return render, nil
	} else if err != nil {
		return unrendered(evidence.RequestProblem("The chart "+tfeval.DisplayPath(local.dir)+" cannot be loaded", err)), nil
	}
	render := renderer.CompareWithChart(chart, r.inputsOf(target))
	render.Where = tfeval.DisplayPath(local.dir)
	return render, chart
}
