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

// The job of an old commit can be run again, or can finish after the job of a newer commit. Every reader of the branch
// starts at the tip and stops at the newest record or result, so it would never see the old job's record. This file
// therefore repeats that record on the commit where readers stop.

// repeatRecords calls repeatRecord for each record that this process has posted and not yet repeated.
func (r *refresh) repeatRecords(ctx context.Context) error {
	if r.gate.Group != nil {
		return r.gate.Group.repeatRecords(ctx, r)
	}
	if r.recorded == nil {
		return nil
	}
	err := r.repeatRecord(ctx, r.gate, *r.recorded)
	if err == nil {
		r.recorded = nil
	}
	return err
}

// repeatRecord posts a record again on the newest later commit that has a record or a result. It does nothing unless a
// later commit has been applied. For example, if A is applied after the later commit B, and B changed a watched file,
// then B gets a record that its apply was undone. of is the gate of the environment or target that the record is for.
func (r *refresh) repeatRecord(ctx context.Context, of *Gate, record evidence.Record) error {
	if err := r.openBase(ctx); err != nil || r.base.Tip() == record.Commit {
		return err
	}
	// If the watched files are not known, any change may matter.
	watched, poster := evidence.Paths{"."}, of.poster(of.Settings.Policy)
	if known, err := r.watchedBy(ctx, of); err == nil {
		watched = known
	}
	later, err := r.commitsAfter(ctx, record.Commit, watched)
	if err != nil {
		return err
	}
	at, current, err := newestApplied(ctx, poster, later)
	isApplying := current.Result == evidence.ApplyStarted && current.Earlier == "" && !record.Result.Failed()
	if err != nil || at < 0 || (isApplying && record.Result != evidence.ApplySucceeded) {
		return err
	}
	repeated := evidence.Record{Commit: later[at].SHA, Result: record.Result, Earlier: record.Commit}
	changed := slices.ContainsFunc(later[at:], func(c evidence.Commit) bool { return len(c.Watched) > 0 })
	switch {
	case record.Result == evidence.ApplySkipped && current.Result != evidence.ApplyStarted:
		return nil
	case isApplying && !changed:
		return nil
	case isApplying:
		// The later commit's apply is still running. Record that it was undone, and then post its start again. The
		// apply's own result will follow, so the "undone" record counts only if that apply ends up skipped.
		repeated.Result = evidence.ApplyUndone
		if err := poster.PostRecord(ctx, repeated); err != nil {
			return err
		}
		repeated = current
	case record.Result == evidence.ApplySucceeded && changed:
		repeated.Result = evidence.ApplyUndone
		r.gate.Warn(fmt.Errorf("this apply has undone the later commit %s; run the pipeline of the newest commit again",
			evidence.Short(repeated.Commit)))
	}
	return poster.PostRecord(ctx, repeated)
}

func (r *refresh) watchedBy(ctx context.Context, of *Gate) (evidence.Paths, error) {
	if of.Group != nil {
		return r.base.Watched(ctx, of.Settings.Dir, of.Settings.Paths, of.Settings.Variables)
	}
	_, deployment, err := r.readSettings(ctx)
	return deployment.Watched, err
}

// commitsAfter lists the branch's commits after the given commit, newest first. It returns none if that commit is not
// on the branch.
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

// newestApplied takes commits newest first, and returns the index and the record of the first that has a record or a
// result. The index is negative if none of the commits was applied, that is, if none has a record or a pass.
func newestApplied(ctx context.Context, poster publish.Poster, commits []evidence.Commit) (at int, current evidence.Record, err error) {
	at = -1
	walk := forge.StatusWalk[publish.CommitStatuses]{
		Read: poster.BranchStatuses, Commits: evidence.SHAs(commits), MaxRequests: maxRequests,
	}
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
