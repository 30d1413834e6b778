package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// RecheckLater comes before Publish. The pass of a later commit keeps the gates open, though the job of an old one may
// just have applied that over it, or found a failure. So the later commit is verified again, and fails if it is no longer
// applied or has the same failure. A record says all, unless it is a success and its job fails.
func (v *Verification) RecheckLater(ctx context.Context, result Result) error {
	applied := v.request.Sources.ApplyResult
	isRecorded := applied.Failed() || applied.Counts() && result.Report.Verdict != verify.Fail
	if v.publisher == nil || result.snapshot == nil || isRecorded || ctx.Err() != nil {
		return nil
	}
	commit, err := v.newestPass(ctx, result.snapshot.Later())
	if commit == "" {
		return err
	}
	request := v.request
	request.Sources, request.Timeout, request.Policy.ExpectRollout = result.snapshot.OptionsFor(commit, request.Sources), 0, nil
	later, err := New(request)
	if err != nil {
		return err
	}
	defer later.Close()
	found := later.Look(ctx)
	// This job may lack what else that commit's own was given, so no other result is posted.
	if !slices.ContainsFunc(found.Report.Findings, func(f verify.Finding) bool {
		return f.Verdict == verify.Fail && (f.Check == verify.CheckRun || slices.ContainsFunc(result.Report.Findings, func(own verify.Finding) bool {
			return own.Verdict == verify.Fail && own.Code == f.Code && own.Subject == f.Subject
		}))
	}) {
		later.Postpone()
		return nil
	}
	request.Gate.Warn(fmt.Errorf("the later commit %s no longer passes either; run its pipeline again", evidence.Short(commit)))
	_, err = later.Publish(ctx, found)
	return err
}

// newestPass returns the newest of some commits that has a verdict, if that is a proof. They are given oldest first.
func (v *Verification) newestPass(ctx context.Context, commits []string) (string, error) {
	commits = slices.Clone(commits)
	slices.Reverse(commits)
	for len(commits) > 0 {
		posted, err := v.request.Sources.Statuses.Posted(ctx, commits)
		if err != nil {
			return "", err
		}
		for i, each := range posted {
			if each.Verdict.Proven {
				return commits[i], nil
			} else if each.Verdict.Blocks {
				return "", nil
			}
		}
		commits = commits[len(posted):]
	}
	return "", nil
}
