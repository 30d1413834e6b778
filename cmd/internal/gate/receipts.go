package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// receiptCommits is how many of the branch's newest commits are searched for a receipt. A receipt in the older half of
	// them is posted again on the tip, before it drops out of sight.
	receiptCommits = 100
	// receiptRequests limits that search when GitHub's GraphQL API fails, and each commit costs a request.
	receiptRequests = 20
)

// Receipts is the notify.Store of an environment that posts to GitHub. It posts each receipt as a status on the tip of a
// branch, and finds it again by walking back from the tip.
//
// A verification's own status could not serve as a receipt. It is also posted by jobs that notify nobody, and while the
// receiver is down, so an alarm would then count as raised although nobody has heard it.
type Receipts struct {
	// Gate's OpenBase must open the same branch every time. So it must not ask the workspace, which may be unreadable.
	Gate *Gate
	// TipWithoutGit is the branch's tip as GitHub's API gives it, and Commit is the verified commit. Those of the two that are known
	// stand in for the branch while git cannot be read.
	TipWithoutGit, Commit string

	// These fields are set by Load. recent is the text of the newest receipt, if that is on a recent commit.
	tip, recent string
}

// Load implements notify.Store. While git cannot be read, it returns the error together with any receipt on those two commits.
func (r *Receipts) Load(ctx context.Context, receiver string) (string, error) {
	commits, gitErr := r.listCommits(ctx)
	if len(commits) == 0 {
		known := slices.Compact([]string{r.TipWithoutGit, r.Commit})
		commits = slices.DeleteFunc(known, func(sha string) bool { return !fullSHA.MatchString(sha) })
	}
	if len(commits) == 0 {
		return "", gitErr
	}
	r.tip, r.recent = commits[0], ""
	walk := r.Gate.poster(r.Gate.Settings.Policy).ReceiptWalk(commits, receiver)
	walk.MaxRequests = receiptRequests
	for i, status := range walk.All(ctx) {
		if status.Posted {
			if i < receiptCommits/2 && walk.Requests <= receiptRequests/2 {
				r.recent = status.Description
			}
			return status.Description, nil
		}
	}
	return "", cmp.Or(walk.Err(), gitErr)
}

// listCommits returns the branch's newest commits, tip first. With an error, it returns those that it has found. It
// uses at most half of the time that ctx has left, so that GitHub can still be asked when git is silent.
func (r *Receipts) listCommits(ctx context.Context) (commits []string, err error) {
	if deadline, isLimited := ctx.Deadline(); isLimited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	base, err := r.Gate.OpenBase(ctx, "")
	if err != nil {
		return nil, err
	}
	defer base.Close()
	for sha := base.Tip(); sha != "" && len(commits) < receiptCommits && err == nil; {
		commits = append(commits, sha)
		_, sha, err = base.Describe(ctx, sha, nil)
	}
	return commits, err
}

// Save implements notify.Store.
func (r *Receipts) Save(ctx context.Context, receiver, text string) error {
	switch {
	case text == r.recent:
		return nil
	case r.tip == "":
		return errors.New("there is no commit to post it on")
	}
	return r.Gate.poster(r.Gate.Settings.Policy).PostReceipt(ctx, r.tip, receiver, text)
}

// PullRequestOf returns the number of the pull request that brought a commit onto a branch, or 0 if none can be found.
func (g *Gate) PullRequestOf(ctx context.Context, commit, branch string) int {
	pull, err := g.Forge.PullRequestOf(ctx, commit, branch)
	if err != nil || pull == nil {
		return 0
	}
	return pull.Number
}
