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
	// proofs caches, by run ID, which commit a run was of. It holds only answers that a later read could not change.
	proofs   map[string]*evidence.RunSource
	listedAt time.Time
}

// runsInput holds the results of earlier stages that readRuns needs.
type runsInput struct {
	workspace workspace
	branch    branch
	state     hcp.StateVersion
	releases  []*evidence.ReleaseInState
	// started is when the verification began. A run after that may be of a commit that was pushed after the branch was
	// read.
	started time.Time
}

// readRuns lists the workspace's runs and works out which commit each was of. askedRunID is the value of --run. It also
// returns an updated copy of the branch, because the runs can reveal a force push or newer commits.
func readRuns(ctx context.Context, process environment, askedRunID string, in runsInput, previous runs) (runs, branch) {
	found := runs{
		Run:    evidence.Run{ReadStatus: in.workspace.status, Workspace: in.workspace.Workspace},
		proofs: map[string]*evidence.RunSource{},
	}
	maps.Copy(found.proofs, previous.proofs)
	if !found.WasRead() {
		return found, in.branch
	}
	process.progress("reading the workspace's runs")
	var err error
	now := process.network.Clock.Now()
	listed := previous.reuseIfQueueUnchanged(ctx, in.workspace, now)
	found.listedAt = previous.listedAt
	if listed == nil {
		listed, err = listRuns(ctx, in.workspace, askedRunID, in.state.RunID)
		found.listedAt = now
	}
	if err != nil {
		// Keep the runs from the previous read, because they still say which commit's charts to render.
		found.Runs, found.Requested, found.Watched = previous.Runs, previous.Requested, previous.Watched
		found.Problem = evidence.AsProblem(err)
		return found, in.branch
	}
	found.Runs = listed
	newest := slices.IndexFunc(listed, (*evidence.TerraformRun).Wrote)
	if newest >= 0 {
		listed[newest].StatePending = statePending(listed[newest], in.state, now)
	}
	at := slices.IndexFunc(listed, func(run *evidence.TerraformRun) bool { return run.ID == askedRunID })
	if at >= 0 {
		found.Requested = listed[at]
	}
	switch {
	case !in.branch.WasRead():
	case in.branch.deployable():
		found.Problem = evidence.AsProblem(found.relate(ctx, &in))
	default:
		noteForcePush(&in.branch, listed)
	}
	converged := slices.IndexFunc(listed, (*evidence.TerraformRun).Converged)
	if converged >= 0 {
		found.StateEdited = in.state.RunID == "" && in.state.Created.After(listed[converged].At)
	}
	return found, in.branch
}

// maxRunListAge is how long a list of runs may be reused while the run at the head of the queue makes no progress.
const maxRunListAge = 30 * time.Second

// reuseIfQueueUnchanged returns a copy of the runs if the run at the head of the queue still holds the workspace in the
// same status, so that no other run can have applied. Otherwise it returns nil.
//
// This saves requests. HCP Terraform lets a user list runs only 30 times a minute, across all jobs, but read a single
// run far more often.
func (r runs) reuseIfQueueUnchanged(ctx context.Context, workspace workspace, now time.Time) (copies []*evidence.TerraformRun) {
	var head *evidence.TerraformRun
	for _, run := range r.Runs {
		copies = append(copies, new(*run))
		if !run.Finished() && !run.Speculative && !run.SavedPlan {
			head = run
		}
	}
	if head == nil || r.Problem != nil || now.Sub(r.listedAt) > maxRunListAge {
		return nil
	}
	current, err := workspace.client.Run(ctx, workspace.Workspace, head.ID)
	if err != nil {
		return nil
	}
	hasMoved := current.Status != head.Status || current.Confirmable != head.Confirmable
	// A pending run does not hold the workspace's lock yet, so it does not keep other runs from applying.
	holdsLock := !current.Finished() && current.Status != "pending"
	if hasMoved || !holdsLock {
		return nil
	}
	return copies
}

// listRuns returns the recent runs, plus the runs with the given IDs, newest first. The IDs are needed because a saved
// plan can be applied long after it has dropped out of the recent runs.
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

// maxStateDelay limits how long to wait for a finished run's state to become current. There has to be a limit, because
// an apply need not write a new state.
const maxStateDelay = 2 * time.Minute

// statePending reports whether a run has applied while the current state is still an earlier one.
// A run's state becomes current only when the workspace unlocks, after any post-apply tasks.
func statePending(run *evidence.TerraformRun, state hcp.StateVersion, now time.Time) bool {
	older := state.RunID != run.ID && state.Created.Before(run.ApplyStartedAt)
	switch run.Status {
	case "post_apply_running", "post_apply_completed":
		return older
	case "applied":
		return older && state.RunID != "" && now.Sub(run.At) < maxStateDelay
	}
	return false
}
