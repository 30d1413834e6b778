package sources

import (
	"context"
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
)

// knownSource returns the source of a run that is of the commit under test or a later commit of the branch. It makes no
// request, and returns nil for any other run.
func (b *branch) knownSource(run *evidence.TerraformRun) *evidence.RunSource {
	if !b.isSameOrLater(run.Commit) {
		return nil
	}
	return &evidence.RunSource{Proof: evidence.ByVCS, Commit: run.Commit, Contains: true}
}

// isSameOrLater reports whether a commit is the commit under test, or a later commit of the branch.
func (b *branch) isSameOrLater(commit string) bool {
	return commit == b.Commit || slices.Contains(b.ancestry.Later, commit)
}

// relateCommit works out whether a run's commit comes before the commit under test, contains it, or is on another line
// of history.
func relateCommit(ctx context.Context, b *branch, commit, tagPattern string) (*evidence.RunSource, error) {
	source := &evidence.RunSource{Proof: evidence.ByVCS, Commit: commit, Contains: b.isSameOrLater(commit)}
	if source.Contains {
		return source, nil
	}
	repo, tip := b.repo, b.Tip
	if !repo.Has(commit) {
		// The commit may have been pushed after the remote's refs were listed.
		if err := repo.ReadRefs(ctx); err != nil {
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
	if err != nil {
		return nil, err
	}
	if ahead.Contains {
		source.Contains, err = b.deploys(ctx, commit, tagPattern)
		source.Unmerged, source.Diverged = !source.Contains, !source.Contains
		return source, err
	}
	behind, err := repo.Contains(ctx, b.Commit, commit, tip)
	source.Diverged = !behind.Contains
	if err == nil {
		source.Differing, err = repo.Changed(commit, b.Commit)
	}
	return source, err
}

// deploys asks the remote again whether a commit is on the branch, or in a tag that starts runs.
func (b *branch) deploys(ctx context.Context, commit, tagPattern string) (bool, error) {
	other := branch{Branch: evidence.Branch{Remote: b.Remote}, history: b.history}
	err := other.readTip(ctx, b.Name)
	if err == nil {
		err = other.setCommit(ctx, commit)
	}
	if err == nil && !other.OnBranch {
		err = other.findTag(ctx, tagPattern)
	}
	return other.deployable(), err
}

// deployedCommits returns the commits whose charts Helm may have installed, most likely first. A successful run
// identifies exactly one. Without runs, the state may come from the commit under test or from any later one.
func deployedCommits(b branch, r runs) []string {
	if b.history == nil || !b.WasRead() {
		return nil
	}
	at := slices.IndexFunc(r.Runs, (*evidence.TerraformRun).Converged)
	if at >= 0 {
		run := r.Runs[at]
		if run.Source != nil && b.repo.Has(run.Source.Commit) {
			return []string{run.Source.Commit}
		} else if b.repo.Has(run.Commit) {
			return []string{run.Commit}
		}
	}
	if !b.deployable() {
		return []string{b.Tip}
	}
	return append([]string{b.Commit}, b.ancestry.Later...)
}

// noteForcePush is called when the branch lacks the commit. If a run once took the commit from that branch, it notes
// the run as evidence of a force push.
func noteForcePush(b *branch, listed []*evidence.TerraformRun) {
	for _, run := range listed {
		if run.Commit == b.Commit && run.Branch == b.Name && !run.Speculative {
			b.WasThere = "Run " + run.ID + " took it from there."
			return
		}
	}
}

// relate sets the source of every run that could decide the verdict. Runs older than the newest successful one are not
// worth any requests, unless --run names them.
func (r *runs) relate(ctx context.Context, in *runsInput) (err error) {
	b := &in.branch
	// Finding the watched files takes another evaluation. Only the check of runs uses them, and a preview does not make that check.
	if !b.isPreviewed() {
		config, err := b.configAt(ctx, b.Commit)
		if err != nil {
			return err
		}
		r.Watched = config.watchedWithState(b.dir, in.releases)
	}
	superseded := false
	for _, run := range r.Runs {
		isUnappliedPlan := run.SavedPlan && run.Finished() && !run.Wrote()
		switch {
		case run.Speculative || run.Destroy, isUnappliedPlan && run != r.Requested:
			// Such a run deployed no commit.
		case run.RefreshOnly:
			run.Source = b.knownSource(run)
		case superseded && run != r.Requested:
			run.Source = b.knownSource(run)
		case run.Commit != "" || run.Finished() || run.SavedPlan:
			if run.Source, err = r.sourceOf(ctx, in, run); err != nil {
				return err
			}
		}
		superseded = superseded || run.Converged()
	}
	return r.findEmptyPlan(ctx, in)
}

// findEmptyPlan looks for a saved plan of the commit that found nothing to change. Such a plan cannot be applied, but
// it is proof all the same if nothing has written state since. It is not needed if a run has applied the commit.
func (r *runs) findEmptyPlan(ctx context.Context, in *runsInput) (err error) {
	hasCommit := func(run *evidence.TerraformRun) bool { return run.Source != nil && run.Source.Contains }
	end := slices.IndexFunc(r.Runs, func(run *evidence.TerraformRun) bool { return run.Wrote() || run.Converged() })
	// If no run has written state, it may have been pushed from elsewhere, as in a migration.
	written := in.state.Created
	if end < 0 {
		end = len(r.Runs)
	} else {
		last := r.Runs[end]
		if !last.Finished() || last.Converged() && hasCommit(last) {
			return nil
		}
		written = last.At
	}
	for _, run := range r.Runs[:end] {
		if !run.SavedPlan || !run.IsFullApply() || !run.Succeeded() || run.Created.Before(written) {
			continue
		}
		if run.Source, err = r.sourceOf(ctx, in, run); err != nil {
			return err
		}
		run.StillEmpty = hasCommit(run)
		if run.StillEmpty {
			break
		}
	}
	return nil
}

// sourceOf works out which commit a run was of: from the run's own commit if it has one, and otherwise from the files
// that it uploaded.
func (r *runs) sourceOf(ctx context.Context, in *runsInput, run *evidence.TerraformRun) (source *evidence.RunSource, err error) {
	known := r.proofs[run.ID]
	if known != nil {
		return known, nil
	}
	b := &in.branch
	if run.Commit == "" && b.OnBranch && run.At.After(in.started) {
		if err := b.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	if run.Commit == "" {
		source, err = sourceOfUpload(ctx, in.workspace, b, run)
	} else {
		source, err = relateCommit(ctx, b, run.Commit, in.workspace.TagsRegex)
	}
	// Cache only a firm answer. An unmerged commit may yet be merged.
	if err == nil && !source.Unmerged && (source.Proof == evidence.ByVCS || source.Proof == evidence.ByContent) {
		r.proofs[run.ID] = source
	}
	return source, err
}

// catchUp updates the branch with the commits that were pushed since it was read.
func (b *branch) catchUp(ctx context.Context) error {
	if err := b.readTip(ctx, b.Name); err != nil {
		return err
	}
	return b.setCommit(ctx, b.Commit)
}
