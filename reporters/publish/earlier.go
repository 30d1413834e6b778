package publish

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// recentCommits is how far back a verdict is given to commits that changed no watched file. Each costs a write, and no gate
// depends on its status any longer.
const recentCommits = 30

// publishToEarlier gives the verdict to earlier merges that are still waiting for one, as happens when several pull
// requests merge before one apply. It starts with the oldest, and sets each commit's status after writing its comment,
// so that a second attempt can tell from the statuses what is left to do.
func (p Poster) publishToEarlier(ctx context.Context, v Verification, posted Posted, ownPullRequest int) error {
	waiting, err := p.waitingCommits(ctx, v)
	if err == nil {
		waiting, err = p.withOrigin(ctx, v.Report.Origin, waiting)
	}
	if err != nil {
		return err
	}
	next := p.newVerifyStatus(v, verifiedWith(v.Report.Commit))
	// A pull request that was rebased onto the branch has several commits, of which only some may have changed a watched file.
	told := map[int]bool{ownPullRequest: isNews(v.Report)}
	for _, earlier := range slices.Backward(waiting) {
		number, err := p.PullRequestOf(ctx, earlier.sha, v.Lineage.Branch)
		if err != nil {
			return err
		}
		if number != 0 && !told[number] {
			told[number] = earlier.isNews
			if err := p.tell(ctx, number, v, posted, earlier.isNews); err != nil {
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
	// isNews means that the verdict is about the commit's own change.
	isNews bool
}

// waitingCommits lists the earlier commits that should get this verdict, newest first. It walks back to the last commit
// that passed. It also stops at a commit that failed, unless this verification is a pass whose evidence was read after
// that failure. A commit with no status counts only if it changed a watched file and an older commit has a status,
// since commits from before rollcall's first verification were never waiting.
func (p Poster) waitingCommits(ctx context.Context, v Verification) ([]waitingCommit, error) {
	var waiting, unverified []waitingCommit
	earlier := v.Lineage.Earlier
	isLeftOut := func(i int) bool { return i >= recentCommits && i < len(earlier)-1 && len(earlier[i].Watched) == 0 }
	walk := p.walk(evidence.SHAs(earlier), verifyContext)
	walk.Skip = isLeftOut
	for i, current := range walk.All(ctx) {
		commit := earlier[i]
		if !current.Posted {
			if len(commit.Watched) > 0 {
				unverified = append(unverified, waitingCommit{sha: commit.SHA, isNews: true})
			}
			continue
		}
		waiting = append(waiting, unverified...)
		unverified = nil
		keepsFailure := current.IsResult() && (v.Report.Verdict.Blocks() || v.isOutrankedBy(current))
		if current.Verdict == verify.Pass || keepsFailure {
			break
		}
		// If a commit was proven before drift failed it, its pull request has been told that its change is live.
		wasTold := current.Drift() != "" && !v.Report.TouchedBy(commit.SHA)
		if !isLeftOut(i) {
			waiting = append(waiting, waitingCommit{sha: commit.SHA, status: current, isNews: len(commit.Watched) > 0 && !wasTold})
		}
	}
	return waiting, walk.Err()
}

// withOrigin adds the commit that caused the failure to the waiting commits, unless its status already shows a failed
// deploy. origin may be nil.
func (p Poster) withOrigin(ctx context.Context, origin *verify.Origin, waiting []waitingCommit) ([]waitingCommit, error) {
	if origin == nil || slices.ContainsFunc(waiting, func(c waitingCommit) bool { return c.sha == origin.Commit }) {
		return waiting, nil
	}
	status, err := p.VerifyStatus(ctx, origin.Commit)
	if err != nil || status.Verdict == verify.Fail && status.Drift() == "" {
		return waiting, err
	}
	if status.Verdict == verify.Pass {
		return waiting, nil // no later pass would walk back past this status to correct the comment
	}
	return append(waiting, waitingCommit{sha: origin.Commit, status: status, isNews: true}), nil
}
