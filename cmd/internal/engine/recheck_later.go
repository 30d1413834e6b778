package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

// RecheckLater handles a job that verifies an old commit after a later commit has passed. Call it before Publish.
//
// The later commit's pass keeps the gates open. But this job may just have applied the old commit over the later one,
// or may have found a failure. So RecheckLater verifies the later commit again, and posts that result if the later
// commit is no longer applied or has one of the same failures.
func (v *Verification) RecheckLater(ctx context.Context, result Result) error {
	applied := v.request.Sources.ApplyResult
	// If this job records its apply, the record already tells the gates what happened. The exception is an apply that
	// succeeded and whose verification then failed.
	isRecorded := applied.Failed() || (applied.Counts() && result.Report.Verdict != verify.Fail)
	if v.publisher == nil || result.snapshot == nil || isRecorded || ctx.Err() != nil {
		return nil
	}
	commit, err := v.newestPass(ctx, result.snapshot.LaterCommits())
	if commit == "" {
		return err
	}
	request := v.request
	request.Sources = result.snapshot.OptionsFor(commit, request.Sources)
	request.Timeout, request.Policy.ExpectRollout = 0, nil
	later, err := New(request)
	if err != nil {
		return err
	}
	defer later.Close()
	found := later.ReadOnce(ctx)
	// This job may lack inputs that the later commit's own job was given, so any other failure could be a false alarm,
	// and is not posted.
	if !isUndoneOrSharesFailure(found.Report, result.Report) {
		later.Postpone()
		return nil
	}
	request.Gate.Warn(fmt.Errorf("the later commit %s no longer passes either; run its pipeline again", evidence.Short(commit)))
	_, err = later.Publish(ctx, found)
	return err
}

// isUndoneOrSharesFailure reports whether a later commit is no longer applied, or has one of an earlier commit's
// failures.
func isUndoneOrSharesFailure(later, earlier verify.Report) bool {
	isFailure := func(f verify.Finding) bool { return f.Verdict == verify.Fail }
	earlierFailures := earlier.Findings.Where(isFailure)
	for _, failure := range later.Findings.Where(isFailure) {
		isSame := func(other verify.Finding) bool { return other.Code == failure.Code && other.Subject == failure.Subject }
		if failure.Check == verify.CheckRun || slices.ContainsFunc(earlierFailures, isSame) {
			return true
		}
	}
	return false
}

// newestPass finds the newest of the commits that has a posted verdict, and returns it if that verdict is a proof.
// Otherwise it returns "". The commits are given oldest first.
func (v *Verification) newestPass(ctx context.Context, commits []string) (string, error) {
	walk := forge.StatusWalk[evidence.Posted]{Read: v.request.Sources.Statuses.Posted, Commits: slices.Clone(commits)}
	slices.Reverse(walk.Commits)
	for i, posted := range walk.All(ctx) {
		if posted.Verdict.Proven {
			return walk.Commits[i], nil
		}
		if posted.Verdict.Blocks {
			break
		}
	}
	return "", walk.Err()
}
