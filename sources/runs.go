package sources

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
)

// runs is the result of reading the workspace's runs.
type runs struct {
	evidence.Run
	// proofs holds, by run ID, the ties to a commit that no later read could change.
	proofs   map[string]*evidence.RunSource
	listedAt time.Time
}

// runsInput is what earlier stages have found.
type runsInput struct {
	workspace workspace
	branch    branch
	state     hcp.StateVersion
	// started is when the verification began. A run after that may be of a commit that we have not seen.
	started time.Time
}

// readRuns also returns the branch, about which the runs may tell more.
func readRuns(ctx context.Context, options Options, in runsInput, previous runs) (runs, branch) {
	found := runs{Run: evidence.Run{ReadStatus: in.workspace.link, Workspace: in.workspace.Workspace}, proofs: map[string]*evidence.RunSource{}}
	maps.Copy(found.proofs, previous.proofs)
	if !found.WasRead() {
		return found, in.branch
	}
	options.Progress("reading the workspace's runs")
	var err error
	now := options.Network.Clock.Now()
	listed := previous.unmoved(ctx, in.workspace, now)
	if found.listedAt = previous.listedAt; listed == nil {
		listed, err = listRuns(ctx, in.workspace, options.Run, in.state.RunID)
		found.listedAt = now
	}
	if err != nil {
		// The runs as last seen still say which commit's charts to render.
		found.Runs, found.Asked, found.Watched = previous.Runs, previous.Asked, previous.Watched
		found.Problem = evidence.AsProblem(err)
		return found, in.branch
	}
	found.Runs = listed
	if newest := slices.IndexFunc(listed, (*evidence.TerraformRun).Wrote); newest >= 0 {
		listed[newest].StatePending = statePending(listed[newest], in.state, now)
	}
	if at := slices.IndexFunc(listed, func(run *evidence.TerraformRun) bool { return run.ID == options.Run }); at >= 0 {
		found.Asked = listed[at]
	}
	switch {
	case !in.branch.WasRead():
	case in.branch.deployable():
		found.Problem = evidence.AsProblem(found.relate(ctx, &in))
	default:
		noteForcePush(&in.branch, listed)
	}
	if at := slices.IndexFunc(listed, (*evidence.TerraformRun).Converged); at >= 0 {
		found.StateEdited = in.state.RunID == "" && in.state.Created.After(listed[at].At)
	}
	return found, in.branch
}

// listAge is how long a list of runs may stand while the run at the head of the queue does not move.
const listAge = 30 * time.Second

// unmoved returns a copy of the earlier runs if no other can have applied since, and otherwise nil. A user may list
// runs 30 times a minute, in all jobs together, and read one run far more often.
func (r runs) unmoved(ctx context.Context, workspace workspace, now time.Time) (copies []*evidence.TerraformRun) {
	var head *evidence.TerraformRun
	for _, run := range r.Runs {
		copies = append(copies, new(*run))
		if !run.Finished() && !run.Speculative && !run.SavedPlan {
			head = run
		}
	}
	if head == nil || r.Problem != nil || now.Sub(r.listedAt) > listAge {
		return nil
	}
	again, err := workspace.client.Run(ctx, workspace.Workspace, head.ID)
	// A run that is pending does not hold the workspace's lock.
	if err != nil || again.Status != head.Status || again.Confirmable != head.Confirmable || again.Finished() || again.Status == "pending" {
		return nil
	}
	return copies
}

// listRuns returns the recent runs and those with the given IDs, newest first. A saved plan can be
// applied long after the runs that follow it in the list.
func listRuns(ctx context.Context, workspace workspace, ids ...string) ([]*evidence.TerraformRun, error) {
	listed, err := workspace.client.Runs(ctx, workspace.Workspace)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if id == "" || slices.ContainsFunc(listed, func(run *evidence.TerraformRun) bool { return run.ID == id }) {
			continue
		}
		run, err := workspace.client.Run(ctx, workspace.Workspace, id)
		if err != nil {
			return nil, err
		}
		listed = append(listed, run)
	}
	slices.SortStableFunc(listed, func(a, b *evidence.TerraformRun) int { return b.At.Compare(a.At) })
	return listed, nil
}

// promotionTime bounds the wait for a finished run's state, since an apply need not write one.
const promotionTime = 2 * time.Minute

// statePending reports whether a run has applied while the current state is still an earlier one.
// A run's state becomes current only when the workspace unlocks, after any post-apply tasks.
func statePending(run *evidence.TerraformRun, state hcp.StateVersion, now time.Time) bool {
	older := state.RunID != run.ID && state.Created.Before(run.ApplyStartedAt)
	switch run.Status {
	case "post_apply_running", "post_apply_completed":
		return older
	case "applied":
		return older && state.RunID != "" && now.Sub(run.At) < promotionTime
	}
	return false
}

// noteForcePush looks for a run that took the commit from the branch, which no longer has it.
func noteForcePush(b *branch, listed []*evidence.TerraformRun) {
	for _, run := range listed {
		if run.Commit == b.Commit && run.Branch == b.Name && !run.Speculative {
			b.WasThere = "Run " + run.ID + " took it from there."
			return
		}
	}
}

// relate ties to the commit every run that could decide the verdict.
func (r *runs) relate(ctx context.Context, in *runsInput) error {
	b := &in.branch
	config, err := b.configAt(ctx, b.Commit)
	if err != nil {
		return err
	}
	r.Watched = config.watched
	superseded := false
	for _, run := range r.Runs {
		switch {
		case run.Speculative || run.Destroy, run.SavedPlan && run.Finished() && !run.Wrote() && run != r.Asked:
		case run.RefreshOnly:
			run.Source = b.knownSource(run)
		case superseded && run != r.Asked:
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

// findEmptyPlan looks for a saved plan which shows that the commit had nothing to apply, unless a run has applied it.
func (r *runs) findEmptyPlan(ctx context.Context, in *runsInput) (err error) {
	hasCommit := func(run *evidence.TerraformRun) bool { return run.Source != nil && run.Source.Contains }
	end := slices.IndexFunc(r.Runs, func(run *evidence.TerraformRun) bool { return run.Wrote() || run.Converged() })
	// State may have been pushed, as when it is migrated.
	written := in.state.Created
	if end < 0 {
		end = len(r.Runs)
	} else if last := r.Runs[end]; !last.Finished() || last.Converged() && hasCommit(last) {
		return nil
	} else {
		written = last.At
	}
	for _, run := range r.Runs[:end] {
		if !run.SavedPlan || !run.Whole() || !run.Succeeded() || run.Created.Before(written) {
			continue
		}
		if run.Source, err = r.sourceOf(ctx, in, run); err != nil {
			return err
		}
		if run.StillEmpty = hasCommit(run); run.StillEmpty {
			break
		}
	}
	return nil
}

func (r *runs) sourceOf(ctx context.Context, in *runsInput, run *evidence.TerraformRun) (source *evidence.RunSource, err error) {
	if known := r.proofs[run.ID]; known != nil {
		return known, nil
	}
	b := &in.branch
	if run.Commit == "" && b.OnBranch && run.At.After(in.started) {
		if err := b.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	if run.Commit == "" {
		source, err = proveUpload(ctx, in.workspace, b, run)
	} else {
		source, err = relateCommit(ctx, b, run.Commit, in.workspace.TagsRegex)
	}
	// An unmerged commit may yet be merged.
	if err == nil && !source.Unmerged && (source.Proof == evidence.ByVCS || source.Proof == evidence.ByContent) {
		r.proofs[run.ID] = source
	}
	return source, err
}

// catchUp takes in the commits that were pushed since the branch was read.
func (b *branch) catchUp(ctx context.Context) error {
	if err := b.readTip(ctx, b.Name); err != nil {
		return err
	}
	return b.follow(ctx, b.Commit)
}
