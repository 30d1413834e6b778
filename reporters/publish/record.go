package publish

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// RecordHistory reads every status that records an apply of a commit.
func (p Poster) RecordHistory(ctx context.Context, commit string) (History, error) {
	return p.history(ctx, commit, applyContext)
}

// PostRecord records how an apply of a commit ended, or that it has started. A skipped apply has changed nothing, so if
// the commit has the result of an earlier apply, that result is posted again instead.
func (p Poster) PostRecord(ctx context.Context, record evidence.Record) error {
	return Converge(ctx, p.Retry, func() (bool, error) {
		if record.Result == evidence.ApplySkipped {
			last, err := p.LastResult(ctx, record.Commit)
			if err != nil {
				return false, err
			} else if last.Result != "" {
				record = last
			}
		}
		return false, p.Forge.CreateStatus(ctx, record.Commit, p.newRecordStatus(record))
	})
}

// lastEnded returns the newest record of an apply that ran and has ended, or the zero Status.
func (h History) lastEnded() Status {
	for _, status := range h {
		result := status.applyResult()
		if result.Counts() && result != evidence.ApplyStarted {
			return status
		}
	}
	return Status{}
}

// LastResult implements sources.Statuses.
func (p Poster) LastResult(ctx context.Context, commit string) (evidence.Record, error) {
	history, err := p.RecordHistory(ctx, commit)
	return history.lastEnded().record(commit), err
}

// CommitStatuses is what has been posted on one commit of the deployed branch.
type CommitStatuses struct{ Verification, Apply Status }

// Record returns what the commit's status says of its apply.
func (s CommitStatuses) Record(commit string) evidence.Record { return s.Apply.record(commit) }

// BranchStatuses reads the verification's status and the apply's record, for as many of the first commits as one
// request can cover.
func (p Poster) BranchStatuses(ctx context.Context, commits []string) ([]CommitStatuses, error) {
	posted, err := p.Forge.Statuses(ctx, commits)
	all := make([]CommitStatuses, len(posted))
	for i := 0; err == nil && i < len(posted); i++ {
		if all[i].Verification, err = p.selectStatus(ctx, commits[i], posted[i], verifyContext); err == nil {
			all[i].Apply, err = p.selectStatus(ctx, commits[i], posted[i], applyContext)
		}
	}
	return all, err
}

// Posted implements sources.Statuses.
func (p Poster) Posted(ctx context.Context, commits []string) ([]evidence.Posted, error) {
	statuses, err := p.BranchStatuses(ctx, commits)
	all := make([]evidence.Posted, len(statuses))
	for i, each := range statuses {
		all[i] = evidence.Posted{Verdict: each.Verification.postedVerdict(commits[i]), Record: each.Record(commits[i])}
	}
	return all, err
}

// Verdicts implements sources.Statuses.
func (p Poster) Verdicts(ctx context.Context, commit string) ([]evidence.PostedVerdict, error) {
	history, err := p.VerifyHistory(ctx, commit)
	all := make([]evidence.PostedVerdict, len(history))
	for i, status := range history {
		all[i] = status.postedVerdict(commit)
	}
	return all, err
}

func (s Status) postedVerdict(commit string) evidence.PostedVerdict {
	if !s.Posted {
		return evidence.PostedVerdict{}
	}
	verdict := evidence.PostedVerdict{Proven: s.Proves(), Blocks: s.Verdict.Blocks(), First: !s.hasVerdict()}
	if s.Verdict == verify.Fail {
		verdict.Failure = &evidence.FailedVerification{
			Commit: commit, Check: s.failedCheck(), URL: s.URL, Summary: s.failureSummary(), FoundWith: s.foundWith(),
		}
	}
	return verdict
}
