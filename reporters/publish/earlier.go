package publish

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// publishToEarlier gives the verdict to earlier merges that are still waiting for one, as happens when several pull
// requests merge before one apply. It starts with the oldest, and sets each commit's status after writing its comment,
// so that a second attempt can tell from the statuses what is left to do.
func (p Poster) publishToEarlier(ctx context.Context, v Verification, posted Posted, ownPullRequest int) error {
	waiting, err := p.waitingCommits(ctx, v)
	if err != nil {
		return err
	}
	next := p.newVerifyStatus(v, verifiedWith(v.Report.Commit))
	commented := []int{ownPullRequest}
	for _, earlier := range slices.Backward(waiting) {
		pull, err := p.Forge.PullRequestOf(ctx, earlier.sha, v.Lineage.Branch)
		if err != nil {
			return err
		}
		if pull != nil && !pull.Open && !slices.Contains(commented, pull.Number) {
			commented = append(commented, pull.Number)
			if err := p.comment(ctx, pull.Number, v, posted); err != nil {
				return err
			}
		}
		if earlier.status.Posted {
			if err := p.write(ctx, earlier.sha, earlier.status, next); err != nil {
				return err
			}
		}
	}
	return nil
}

// waitingCommit is an earlier commit that should get this verification's verdict, with its present status.
type waitingCommit struct {
	sha    string
	status Status
}

// waitingCommits lists the earlier commits that should get this verdict, newest first. It walks back to the last commit
// that passed. It also stops at a commit that failed, unless this verification is a pass whose evidence was read after
// that failure. A commit with no status counts only if it changed a watched file and an older commit has a status,
// since commits from before rollcall's first verification were never waiting.
func (p Poster) waitingCommits(ctx context.Context, v Verification) ([]waitingCommit, error) {
	var waiting, unverified []waitingCommit
	walk := p.walk(evidence.SHAs(v.Lineage.Earlier), verifyContext)
	for i, current := range walk.All(ctx) {
		commit := v.Lineage.Earlier[i]
		if !current.Posted {
			if len(commit.Watched) > 0 {
				unverified = append(unverified, waitingCommit{sha: commit.SHA})
			}
			continue
		}
		waiting = append(waiting, unverified...)
		unverified = nil
		keepsFailure := current.IsResult() && (v.Report.Verdict.Blocks() || v.isOutrankedBy(current))
		if current.Verdict == verify.Pass || keepsFailure {
			break
		}
		waiting = append(waiting, waitingCommit{sha: commit.SHA, status: current})
	}
	return waiting, walk.Err()
}
