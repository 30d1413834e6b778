package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

// Verification is a result to post.
type Verification struct {
	Report  verify.Report
	Summary Summary
	Lineage evidence.Lineage
	// ReadAt is when the report's evidence began to be read. A result posted since then is newer.
	ReadAt time.Time
}

// Summary is the report as rendered for a pull request. It has the fields of reporters.Summary.
type Summary struct {
	// Markdown is the comment's body, of at most MaxComment bytes.
	Markdown string
	// Digest changes when the findings do, and not as time passes.
	Digest string
	// Cause is the finding that the status names, or nil.
	Cause *verify.Finding
}

// Publish posts a verification's status, and its comment on each pull request that it covers.
func (p Poster) Publish(ctx context.Context, v Verification) error {
	commit := v.Report.Commit
	current, err := p.VerifyStatus(ctx, commit)
	if err != nil {
		return err
	}
	next := p.newVerifyStatus(v, "")
	firstResult := !current.Posted || current.Verdict == verify.Pending
	superseded := !firstResult && current.CreatedAt.After(v.ReadAt) && !current.matches(next)
	if superseded {
		return nil
	}
	// The comment is still worth posting when the status is refused.
	statusErr := p.write(ctx, commit, current, next)
	number, err := p.findPullRequest(ctx, v, firstResult)
	if err == nil && number != 0 {
		err = p.comment(ctx, number, v)
	}
	if err := cmp.Or(statusErr, err); err != nil {
		return err
	}
	return p.publishToEarlier(ctx, v, number)
}

func (p Poster) newVerifyStatus(v Verification, suffix string) forge.Status {
	description := describeVerification(v.Report.Verdict, v.Summary.Cause) + suffix
	return p.newStatus(verifyContext, v.Report.Verdict, description, cmp.Or(p.RunURL, v.Report.RunURL))
}

// indexLagFactor stretches the retry policy's pauses, to 6 s in all by default, while GitHub
// catches up with a merge.
const indexLagFactor = 4

var errNotIndexed = errors.New("the commit has no pull request yet")

// findPullRequest returns the number of the verified commit's pull request, or 0 for a direct push.
// Just after a merge GitHub knows of none, so with justMerged an empty answer is retried.
func (p Poster) findPullRequest(ctx context.Context, v Verification, justMerged bool) (int, error) {
	if v.Lineage.PullRequest != 0 {
		return v.Lineage.PullRequest, nil
	}
	var pull *evidence.PullRequest
	var err error
	retry := p.Retry
	retry.FirstPause *= indexLagFactor
	// Only the empty answer is retried here. An error is for the caller, which retries the whole.
	_ = retry.Do(ctx, func() error {
		pull, err = p.Forge.PullRequestOf(ctx, v.Report.Commit, v.Lineage.Branch)
		if justMerged && pull == nil && err == nil {
			return errNotIndexed
		}
		return nil
	})
	if pull == nil {
		return 0, cmp.Or(err, context.Cause(ctx))
	}
	return pull.Number, nil
}

// publishToEarlier gives the verdict to the merges before this one that are still waiting for theirs.
func (p Poster) publishToEarlier(ctx context.Context, v Verification, ownPullRequest int) error {
	waiting, err := p.waitingCommits(ctx, v.Report.Verdict, v.Lineage.Earlier)
	next := p.newVerifyStatus(v, verifiedWith(v.Report.Commit))
	commented := []int{ownPullRequest}
	for _, earlier := range waiting {
		if earlier.status.Posted {
			err = errors.Join(err, p.write(ctx, earlier.sha, earlier.status, next))
		}
		pull, findErr := p.Forge.PullRequestOf(ctx, earlier.sha, v.Lineage.Branch)
		err = errors.Join(err, findErr)
		if pull != nil && !pull.Open && !slices.Contains(commented, pull.Number) {
			commented = append(commented, pull.Number)
			err = errors.Join(err, p.comment(ctx, pull.Number, v))
		}
		if err != nil {
			break
		}
	}
	return err
}

type waitingCommit struct {
	sha    string
	status Status
}

// waitingCommits goes back to the last commit that passed. A failure is a result, and is replaced
// only by a pass. Commits from before the first verification ever were not waiting.
func (p Poster) waitingCommits(
	ctx context.Context, verdict verify.Verdict, history []evidence.Commit,
) ([]waitingCommit, error) {
	var waiting, unverified []waitingCommit
	for _, commit := range history {
		current, err := p.VerifyStatus(ctx, commit.SHA)
		if err != nil {
			return waiting, err
		}
		if !current.Posted {
			if len(commit.Watched) > 0 {
				unverified = append(unverified, waitingCommit{sha: commit.SHA})
			}
			continue
		}
		waiting = append(waiting, unverified...)
		unverified = nil
		keepsFailure := current.Verdict != verify.Pending && verdict.Blocks()
		if current.Verdict == verify.Pass || keepsFailure {
			break
		}
		waiting = append(waiting, waitingCommit{sha: commit.SHA, status: current})
	}
	return waiting, nil
}
