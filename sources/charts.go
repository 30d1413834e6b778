package sources

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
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

// rendering is one look's renders.
type rendering struct {
	*Gatherer
	commits []string
	charts  parallel.Memo[chartKey, *helm.Chart]
}

func (g *Gatherer) render(ctx context.Context, releases []*tracked) {
	r := &rendering{Gatherer: g, commits: g.deployedCommits()}
	parallel.Each(releases, func(t *tracked) {
		if t.intent == nil {
			t.read.Render.Skipped = "there is no Terraform state to say which chart and values are meant"
			return
		}
		t.read.Block = r.block(t.intent)
		switch {
		case !t.read.Installed():
		case t.intent.ValuesProblem != nil:
			t.read.Render.Skipped = "Terraform's values could not be read"
		default:
			t.read.Render = r.renderRelease(ctx, t)
		}
	})
}

// block finds a release in the configuration, and what the commit did to it.
func (r *rendering) block(intent *evidence.Intent) *evidence.Block {
	if len(r.commits) == 0 {
		return nil
	}
	h, b := r.history, r.seen.Branch
	deployed, err := h.configAt(r.commits[0])
	if err != nil {
		return nil
	}
	block := deployed.Locate(intent, nil)
	if block == nil || !b.OnBranch {
		return block
	}
	if len(r.commits) > 1 {
		block.Version = "" // a later commit may have been applied
	}
	landed, landedErr := h.configAt(h.ancestry.Landing)
	before, beforeErr := h.configAt(h.parent)
	if landedErr == nil && beforeErr == nil {
		if then := landed.Locate(intent, before.Config); then != nil {
			block.Changed = then.Changed
		}
	}
	return block
}

func (r *rendering) renderRelease(ctx context.Context, t *tracked) evidence.Render {
	intent := t.intent
	renderer, err := helm.NewRenderer(ctx, t.client, t.read)
	if err != nil {
		return unrendered(httpx.Problem("The chart cannot be rendered for this cluster", err))
	}
	dir, certainlyLocal := localPath(intent)
	if strings.Contains("/"+dir, "/.terraform/") {
		render := renderer.FromRecord()
		render.Limits = append(render.Limits, "The chart is part of a downloaded module and not in git, so Helm's copy of it stands for it.")
		return render
	}
	if dir != "" {
		if render, found := r.fromLocal(ctx, renderer, dir); found {
			return render
		}
	}
	switch {
	case certainlyLocal && r.seen.Branch.Problem != nil:
		return evidence.Render{Link: evidence.Link{Skipped: "the chart " + dir + " is in git, which could not be read"}}
	case certainlyLocal && len(r.commits) == 0:
		return evidence.Render{Link: evidence.Link{Skipped: "the chart " + dir + " is local, and there is no checkout to read it from"}}
	case certainlyLocal:
		return unrendered(&evidence.Problem{
			Summary: fmt.Sprintf("The chart %s is not in git at %s, relative to %s", dir, evidence.Short(r.commits[0]), r.history.dir),
			Remedy:  "Point --dir at the Terraform root.",
		})
	case r.puller == nil:
		return renderer.FromRecord()
	}
	address := helm.Address{Repository: intent.Repository, Chart: intent.Chart, Version: intent.Version, Username: intent.Username, Password: intent.Password}
	chart, err := r.puller.Pull(ctx, address)
	if err != nil {
		return unrendered(httpx.Problem("The chart "+address.String()+" could not be pulled", err))
	}
	render := renderer.FromSource(chart)
	render.Origin, render.Where = evidence.FromRepository, address.String()
	return render
}

func unrendered(problem *evidence.Problem) evidence.Render {
	return evidence.Render{Link: evidence.Link{Problem: problem}}
}

// localPath returns the path that the provider would try on disk. repo/name may be either a path
// or a chart in a repository that Helm knows by name.
func localPath(intent *evidence.Intent) (dir string, certain bool) {
	if strings.Contains(intent.Repository+intent.Chart, "://") {
		return "", false
	}
	dir = strings.ReplaceAll(intent.Chart, `\`, "/")
	if intent.Repository != "" && !strings.Contains(dir, "/") {
		dir = strings.ReplaceAll(intent.Repository, `\`, "/") + "/" + dir
	}
	return dir, strings.Count(dir, "/") != 1 || strings.HasPrefix(dir, ".") || strings.HasSuffix(dir, ".tgz")
}

// inRepository finds a chart's path in a commit. An absolute path is from the machine that ran
// Terraform, so its longest ending that names a chart is taken.
func inRepository(files tree.Tree, root, dir string) string {
	candidates := []string{path.Join(root, dir)}
	if path.IsAbs(dir) || filepath.VolumeName(dir) != "" {
		candidates = nil
		for parts := strings.Split(path.Clean(dir), "/"); len(parts) > 1; parts = parts[1:] {
			candidates = append(candidates, path.Join(parts[1:]...), path.Join(root, path.Join(parts[1:]...)))
		}
	}
	at := slices.IndexFunc(candidates, func(name string) bool { return isChart(files, name) })
	if at < 0 {
		return ""
	}
	return candidates[at]
}

func isChart(files tree.Tree, name string) bool {
	return tree.Exists(files, path.Join(name, "Chart.yaml")) || strings.HasSuffix(name, "gz") && tree.Exists(files, name)
}

// maxChartVersions bounds the states of one chart that are tried when several commits may be deployed.
const maxChartVersions = 5

func (r *rendering) fromLocal(ctx context.Context, renderer *helm.Renderer, dir string) (best evidence.Render, found bool) {
	var tried []string
	bestEdited := false
	for _, commit := range r.commits {
		files, err := r.history.repo.Snapshot(commit)
		if err != nil {
			return unrendered(evidence.AsProblem(err)), true
		}
		name := inRepository(files, r.history.dir, dir)
		if name == "" || slices.Contains(tried, files.Hash(name)) {
			continue
		}
		render, chart := r.fromFiles(ctx, renderer, files, chartKey{commit, name})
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
	disk := tree.Disk(r.options.Dir)
	if found || r.seen.Branch.Problem != nil || !isChart(disk, dir) {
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
