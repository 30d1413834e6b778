package gate

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

// The job of an old commit can be run again, or can overtake a newer one. Whoever reads the branch stops at its newest
// record or result, so the record of such a job is repeated there.

// repeatRecord posts a record again on the newest later commit that a reader would stop at, if any later commit has been applied.
func (r *refresh) repeatRecord(ctx context.Context, record evidence.Record) error {
	if err := r.openBase(ctx); err != nil || r.base.Tip() == record.Commit {
		return err
	}
	// Without the watched files, any change may matter.
	watched := evidence.Paths{"."}
	if _, deployment, unwatched := r.readSettings(ctx); unwatched == nil {
		watched = deployment.Watched
	}
	later, err := r.commitsAfter(ctx, record.Commit, watched)
	if err != nil {
		return err
	}
	at, current, err := r.newestApplied(ctx, later)
	isApplying := current.Result == evidence.ApplyStarted && current.Earlier == "" && !record.Result.Failed()
	if err != nil || at < 0 || isApplying && record.Result != evidence.ApplySucceeded {
		return err
	}
	repeated := evidence.Record{Commit: later[at].SHA, Result: record.Result, Earlier: record.Commit}
	switch changed := slices.ContainsFunc(later[at:], func(c evidence.Commit) bool { return len(c.Watched) > 0 }); {
	case record.Result == evidence.ApplySkipped && current.Result != evidence.ApplyStarted:
		return nil
	case isApplying && !changed:
		return nil
	case isApplying:
		// That commit's own result will come after this one, which then stands only if its apply is skipped.
		repeated.Result = evidence.ApplyUndone
		if err := r.poster.PostRecord(ctx, repeated); err != nil {
			return err
		}
		repeated = current
	case record.Result == evidence.ApplySucceeded && changed:
		repeated.Result = evidence.ApplyUndone
		r.gate.Warn(fmt.Errorf("this apply has undone the later commit %s; run the pipeline of the newest commit again", evidence.Short(repeated.Commit)))
	}
	return r.poster.PostRecord(ctx, repeated)
}

// commitsAfter lists the branch's commits after one, newest first. There are none after one that is not on the branch.
func (r *refresh) commitsAfter(ctx context.Context, sha string, watched evidence.Paths) (later []evidence.Commit, err error) {
	for next := r.base.Tip(); next != sha; {
		if next == "" || len(later) == maxCommits {
			return nil, nil
		}
		var commit evidence.Commit
		if commit, next, err = r.base.Describe(ctx, next, watched); err != nil {
			return nil, err
		}
		later = append(later, commit)
	}
	return later, nil
}

// newestApplied returns the index of the first commit with a record or a result, and its record. The index is
// negative if no commit has a record or a pass.
func (r *refresh) newestApplied(ctx context.Context, commits []evidence.Commit) (at int, current evidence.Record, err error) {
	at = -1
	walk := forge.StatusWalk[publish.CommitStatuses]{Read: r.poster.BranchStatuses, Commits: evidence.SHAs(commits), MaxRequests: maxRequests}
	for i, statuses := range walk.All(ctx) {
		record := statuses.Record(commits[i].SHA)
		if at < 0 && (record.Result.Counts() || statuses.Verification.IsResult()) {
			at, current = i, record
		}
		if record.Result.Counts() || statuses.Verification.Verdict == verify.Pass {
			return at, current, nil
		}
	}
	return -1, current, walk.Err()
}
