package sources

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// chartKey is a local chart at a commit, or on disk when commit is empty.
type chartKey struct{ commit, dir string }

// chartSource is where charts that are not in git come from. puller is nil without --pull-charts.
type chartSource struct {
	// onlyFromGit keeps a state that the repository chose from naming any directory of this machine.
	onlyFromGit bool
	dir         string
	puller      *helm.Puller
	// sandbox is nil when templates run in this process.
	sandbox *helm.Sandbox
}

// newChartSource lasts for one read, so that a chart that was published again is seen by the next.
func newChartSource(options Options) chartSource {
	source := chartSource{dir: options.Dir, onlyFromGit: options.Untrusted || options.NoCheckout}
	if options.PullCharts {
		source.puller = &helm.Puller{Network: options.Network}
	}
	if options.Renderer != nil {
		source.sandbox = &helm.Sandbox{Command: options.Renderer}
	}
	return source
}

// rendering is what the renders of one stage share.
type rendering struct {
	chartSource
	branch branch
	// commits are those whose charts Helm may hold, likeliest first.
	commits    []string
	comparison *comparison
	charts     parallel.Memo[chartKey, *helm.Chart]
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
	return evidence.Render{Link: evidence.Link{Skipped: reason}}
}

// root returns the directory that the charts' paths in state are relative to.
func (r *rendering) root() string { return cmp.Or(r.comparison.Root, r.branch.dir) }

func (r *rendering) renderRelease(ctx context.Context, target release) evidence.Render {
	intent := target.intent
	target.records.WriteOnly = target.writeOnly
	renderer, err := helm.NewRenderer(ctx, target.client, target.records, r.sandbox)
	if err != nil {
		return unrendered(httpx.Problem("The chart cannot be rendered for this cluster", err))
	}
	renderer.Inputs = func() evidence.Inputs { return target.facts(r.comparison.Configuration).Unit().Inputs }
	dir, certainlyLocal := localPath(intent)
	if strings.Contains("/"+dir, "/.terraform/") {
		render := renderer.FromRecord()
		render.NotRendered = "the chart is part of a downloaded module, and not in git"
		return render
	}
	if dir != "" {
		if render, found := r.fromLocal(ctx, renderer, dir); found {
			return render
		}
	}
	switch {
	case certainlyLocal && r.branch.Problem != nil:
		return skipRender("the chart " + dir + " is in git, which could not be read")
	case certainlyLocal && len(r.commits) == 0:
		return skipRender("the chart " + dir + " is local, and there is no checkout to read it from")
	case certainlyLocal:
		return unrendered(&evidence.Problem{
			Summary: fmt.Sprintf("The chart %s is not in git at %s, relative to the directory %q", dir, evidence.Short(r.commits[0]), r.root()),
			Remedy:  "Point --dir at the Terraform root.",
		})
	case r.puller == nil:
		return renderer.FromRecord()
	}
	address := addressOf(intent)
	chart, err := r.puller.Pull(ctx, address)
	if err != nil {
		return unrendered(httpx.Problem("The chart "+address.String()+" could not be pulled", err))
	}
	render := renderer.FromSource(chart)
	render.Origin, render.Where = evidence.FromRepository, address.String()
	return render
}

func addressOf(in *evidence.Intent) helm.Address {
	return helm.Address{Repository: in.Repository, Chart: in.Chart, Version: in.Version, Username: in.Username, Password: in.Password}
}

func unrendered(problem *evidence.Problem) evidence.Render {
	return evidence.Render{Link: evidence.Link{Problem: problem}}
}

// maxChartVersions bounds the states of one chart that are tried when several commits may be deployed.
const maxChartVersions = 5

func (r *rendering) fromLocal(ctx context.Context, renderer *helm.Renderer, dir string) (best evidence.Render, found bool) {
	var tried []string
	bestEdited := false
	for _, commit := range r.commits {
		files, err := r.branch.repo.Snapshot(commit)
		if err != nil {
			return unrendered(evidence.AsProblem(err)), true
		}
		name := inRepository(files, r.root(), dir)
		if name == "" || slices.Contains(tried, files.Hash(name)) {
			continue
		}
		render, chart := r.fromFiles(ctx, renderer, files.Expecting(name, renderer.StoredFiles()), chartKey{commit, name})
		render.Origin, render.Commit = evidence.FromGit, commit
		if len(r.commits) == 1 || chart == nil || renderer.Reproduces(render) {
			return render, true
		}
		if edited := len(renderer.Edited(chart)) > 0; !found || bestEdited && !edited {
			best, found, bestEdited = render, true, edited
		}
		if tried = append(tried, files.Hash(name)); len(tried) == maxChartVersions {
			break
		}
	}
	disk := tree.Disk(r.dir)
	if found || r.onlyFromGit || r.branch.Problem != nil || !isChart(disk, dir) {
		return best, found
	}
	best, _ = r.fromFiles(ctx, renderer, disk, chartKey{dir: dir})
	best.Origin = evidence.FromDisk
	if len(r.commits) > 0 {
		best.Limits = append(best.Limits, "The chart is not in git, so it was read from disk.")
	}
	return best, true
}

func (r *rendering) fromFiles(ctx context.Context, renderer *helm.Renderer, files tree.Tree, key chartKey) (evidence.Render, *helm.Chart) {
	chart, err := r.charts.Get(key, func() (*helm.Chart, error) { return helm.LoadChart(ctx, files, key.dir, r.puller) })
	if err != nil {
		return unrendered(httpx.Problem("The chart "+key.dir+" cannot be loaded", err)), nil
	}
	render := renderer.FromSource(chart)
	render.Where = key.dir
	return render, chart
}
