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
		// The runs as last seen still say which commit's charts to render.
		found.Runs, found.Asked, found.Watched = previous.Runs, previous.Asked, previous.Watched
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
		found.Asked = listed[at]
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

// maxRunListAge is how long a list of runs may stand while the run at the head of the queue does not move.
const maxRunListAge = 30 * time.Second

// unmoved returns a copy of the earlier runs if no other can have applied since, and otherwise nil. A user may list
// runs 30 times a minute, in all jobs together, and read one run far more often.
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

// maxStateDelay bounds the wait for a finished run's state, since an apply need not write one.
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
