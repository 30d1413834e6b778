package sources

import (
	"context"
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
)

func (g *Gatherer) readRuns(ctx context.Context) {
	run := &g.seen.Run
	if run.Skipped != "" || run.Workspace.ID == "" {
		return
	}
	g.options.Progress("reading the workspace's runs")
	err := g.listRuns(ctx)
	if err == nil {
		err = g.relateRuns(ctx)
	}
	run.Problem = evidence.AsProblem(err)
}

func (g *Gatherer) listRuns(ctx context.Context) error {
	run := &g.seen.Run
	runs, err := g.hcp.Runs(ctx, run.Workspace)
	if err != nil {
		return err
	}
	run.Asked = nil
	// A saved plan can be applied long after the runs that follow it in the list.
	for _, id := range []string{g.options.Run, g.stateVersion.RunID} {
		at := slices.IndexFunc(runs, func(listed *evidence.TerraformRun) bool { return listed.ID == id })
		if id != "" && at < 0 {
			one, err := g.hcp.Run(ctx, run.Workspace, id)
			if err != nil {
				return err
			}
			at, runs = len(runs), append(runs, one)
		}
		if id != "" && id == g.options.Run {
			run.Asked = runs[at]
		}
	}
	slices.SortStableFunc(runs, func(a, b *evidence.TerraformRun) int { return b.At.Compare(a.At) })
	run.Runs = runs
	return nil
}

// relateRuns ties to the commit every run that could decide the verdict.
func (g *Gatherer) relateRuns(ctx context.Context) error {
	b, runs := &g.seen.Branch, g.seen.Run.Runs
	if !b.Read() {
		return nil
	}
	if !b.OnBranch && b.Tag == "" {
		if at := slices.IndexFunc(runs, func(r *evidence.TerraformRun) bool {
			return r.Commit == b.Commit && r.Branch == b.Name && !r.Speculative
		}); at >= 0 {
			b.WasThere = "Run " + runs[at].ID + " took it from there."
		}
		return nil
	}
	config, err := g.history.configAt(b.Commit)
	if err != nil {
		return err
	}
	g.seen.Run.Watched = config.watched
	superseded := false
	for _, run := range runs {
		switch {
		case run.Speculative || run.RefreshOnly || run.Destroy:
		case superseded && run != g.seen.Run.Asked:
			if run.Commit == b.Commit || slices.Contains(g.history.ancestry.Later, run.Commit) {
				run.Source = &evidence.RunSource{Proof: evidence.ByVCS, Commit: run.Commit, Contains: true}
			}
		case run.Commit != "" || run.Finished() || run.SavedPlan:
			if run.Source, err = g.sourceOf(ctx, run); err != nil {
				return err
			}
		}
		superseded = superseded || run.Converged()
	}
	return nil
}

func (g *Gatherer) sourceOf(ctx context.Context, run *evidence.TerraformRun) (source *evidence.RunSource, err error) {
	if known := g.sources[run.ID]; known != nil {
		return known, nil
	}
	if run.Commit != "" {
		source, err = g.relateCommit(ctx, run.Commit)
	} else {
		source, err = g.proveUpload(ctx, run)
	}
	if err == nil && (source.Proof == evidence.ByVCS || source.Proof == evidence.ByContent) {
		g.sources[run.ID] = source
	}
	return source, err
}

func (g *Gatherer) relateCommit(ctx context.Context, commit string) (*evidence.RunSource, error) {
	b, repo := g.seen.Branch, g.history.repo
	source := &evidence.RunSource{Proof: evidence.ByVCS, Commit: commit, Contains: commit == b.Commit || slices.Contains(g.history.ancestry.Later, commit)}
	if source.Contains {
		return source, nil
	}
	tip := b.Tip
	if !repo.Has(commit) {
		// It may have been pushed since we asked.
		if err := repo.Ask(ctx); err != nil {
			return nil, err
		}
		tip = repo.Refs("refs/heads/")[b.Name]
	}
	if _, err := repo.Resolve(ctx, commit, tip); errors.Is(err, git.ErrNoCommit) {
		source.Diverged = true
		return source, nil
	} else if err != nil {
		return nil, err
	}
	ahead, err := repo.Contains(ctx, commit, b.Commit, tip)
	if source.Contains = ahead.Contains; err != nil || ahead.Contains {
		return source, err
	}
	behind, err := repo.Contains(ctx, b.Commit, commit, tip)
	if source.Diverged = !behind.Contains; err == nil {
		source.Differing, err = repo.Changed(commit, b.Commit)
	}
	return source, err
}

// deployedCommits returns the commits whose charts Helm may hold, likeliest first. A run names
// one; without runs, the state may be of the commit or of any after it.
func (g *Gatherer) deployedCommits() []string {
	b := g.seen.Branch
	if !b.Read() {
		return nil
	}
	if at := slices.IndexFunc(g.seen.Run.Runs, (*evidence.TerraformRun).Converged); at >= 0 {
		run := g.seen.Run.Runs[at]
		if run.Source != nil && g.history.repo.Has(run.Source.Commit) {
			return []string{run.Source.Commit}
		} else if g.history.repo.Has(run.Commit) {
			return []string{run.Commit}
		}
	}
	if !b.OnBranch && b.Tag == "" {
		return []string{b.Tip}
	}
	return append([]string{b.Commit}, g.history.ancestry.Later...)
}
