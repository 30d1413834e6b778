package gate

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

const (
	// maxCommits is how far back along a branch a search may go.
	maxCommits = 4000
	// These two limits matter only when the forge returns the statuses of one commit per request. After
	// thoroughRequests requests, the search reads only commits that changed a watched file, which are the most likely
	// to have been verified. After maxRequests it stops.
	thoroughRequests = 100
	maxRequests      = 120
)

// deploymentSearch works out the state of a branch's deployment from the statuses on its commits: the newest
// verification, the newest record of an apply, and the commits that have landed since.
type deploymentSearch struct {
	poster publish.Poster
	base   Base
	// unposted is a verdict whose status may not have reached the forge, or nil. It overrides that commit's status.
	unposted *evidence.Verification
}

// find walks the branch from its tip back to the newest commit whose verification has ended, and adds each commit on
// the way to the deployment.
func (s deploymentSearch) find(ctx context.Context, deployment evidence.BranchDeployment) (evidence.BranchDeployment, error) {
	var commits []evidence.Commit
	next := s.base.Tip()
	// The verdict is usually on the tip, so the first request asks for the tip alone.
	walk := forge.StatusWalk[publish.CommitStatuses]{
		Read: s.poster.BranchStatuses, BatchSizes: []int{1, 8, 64, 100}, MaxRequests: maxRequests,
	}
	walk.Next = func(ctx context.Context) (string, error) {
		if next == "" || len(commits) == maxCommits {
			return "", nil
		}
		commit, parent, err := s.base.Describe(ctx, next, deployment.Watched)
		commits, next = append(commits, commit), parent
		return commit.SHA, err
	}
	walk.Skip = func(i int) bool { return walk.Requests >= thoroughRequests && len(commits[i].Watched) == 0 }
	for i, statuses := range walk.All(ctx) {
		s.add(&deployment, commits[i], statuses)
		if deployment.Settled != nil {
			break
		}
	}
	return deployment, walk.Err()
}

// add adds the next older commit to a deployment.
func (s deploymentSearch) add(deployment *evidence.BranchDeployment, commit evidence.Commit, statuses publish.CommitStatuses) {
	status, record := statuses.Verification, statuses.Record(commit.SHA)
	// A verification can pass after a failed apply only if one of the user's rules excuses the failure. Such a pass is
	// not a proof, and the failed apply is then left out of the deployment.
	isExcused := record.Result.Failed() && status.Verdict == verify.Pass && !status.Proves() &&
		!status.CreatedAt.Before(statuses.Apply.CreatedAt)
	if deployment.Apply == (evidence.Record{}) && record.Result.Counts() && !isExcused {
		deployment.Apply = record
	}
	var found *evidence.Verification
	switch {
	case s.unposted != nil && s.unposted.Commit.SHA == commit.SHA:
		found = &evidence.Verification{Commit: commit, Verdict: s.unposted.Verdict}
	case status.Posted:
		found = verificationOf(commit, status)
	}
	if deployment.Verified == nil {
		deployment.Verified = found
	}
	if found != nil && found.Verdict != verify.Pending.String() {
		deployment.Settled = found
		return
	}
	deployment.Since = append(deployment.Since, commit)
}

func verificationOf(commit evidence.Commit, status publish.Status) *evidence.Verification {
	return &evidence.Verification{
		Commit: commit, Verdict: status.Verdict.String(), URL: status.URL, Drift: status.Drift(), Origin: status.Origin(),
	}
}

// read returns the deployment as the gate's rules need it. It calls find, and then checks that a grace period, if one
// would open the gates, is not hiding a failure.
func (s deploymentSearch) read(
	ctx context.Context, deployment evidence.BranchDeployment, policy verify.Policy,
) (evidence.BranchDeployment, error) {
	deployment, err := s.find(ctx, deployment)
	if err != nil || policy.GateGrace == 0 || decideAffected(deployment, policy).Reason != verify.CodeWithinGrace {
		return deployment, err
	}
	// The grace period applies only after a pass. A commit that failed and is being verified again shows as pending, so
	// the history of its statuses has to be read to find the failure.
	newest := slices.IndexFunc(deployment.Since, func(c evidence.Commit) bool {
		return c.SHA == deployment.Verified.Commit.SHA
	})
	if newest < 0 {
		return deployment, nil
	}
	for _, commit := range deployment.Since[newest:] {
		history, err := s.poster.VerifyHistory(ctx, commit.SHA)
		if err != nil {
			return deployment, err
		}
		last := slices.IndexFunc(history, publish.Status.IsResult)
		if last >= 0 && history[last].Verdict.Blocks() {
			deployment.Settled = verificationOf(commit, history[last])
			break
		}
	}
	return deployment, nil
}

// decideAffected returns the decision for a pull request that changes a watched file and has no override label.
func decideAffected(deployment evidence.BranchDeployment, policy verify.Policy) verify.GateDecision {
	return verify.Gate(deployment, evidence.GatedPullRequest{Base: deployment.Branch, Affected: true}, policy)
}
