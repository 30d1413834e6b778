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
	maxCommits = 4000
	// These two bind only where the forge answers for one commit at a time. After thoroughRequests,
	// only commits that changed a watched file are read, as the likeliest to have been verified.
	thoroughRequests = 100
	maxRequests      = 120
)

// search finds a branch's newest verification.
type search struct {
	poster publish.Poster
	base   Base
	// unposted is a verdict that the forge should hold and may not, or nil.
	unposted *evidence.Verification
}

// find fills in a deployment from the branch's tip back to the newest commit whose verification has ended.
func (s search) find(ctx context.Context, deployment evidence.Deployment) (evidence.Deployment, error) {
	var commits []evidence.Commit
	next := s.base.Tip()
	// The verdict is usually on the tip, so the first request is for that alone.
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
func (s search) add(deployment *evidence.Deployment, commit evidence.Commit, statuses publish.CommitStatuses) {
	status, record := statuses.Verification, statuses.Record(commit.SHA)
	// Only a rule of the user's lets a verification pass beside a failed apply, and it then proves nothing.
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
	return &evidence.Verification{Commit: commit, Verdict: status.Verdict.String(), URL: status.URL}
}

// read returns the deployment as the gate's rules need it.
func (s search) read(
	ctx context.Context, deployment evidence.Deployment, policy verify.Policy,
) (evidence.Deployment, error) {
	deployment, err := s.find(ctx, deployment)
	if err != nil || policy.GateGrace == 0 || decideAffected(deployment, policy).Reason != verify.CodeWithinGrace {
		return deployment, err
	}
	// The grace follows a pass. A commit that failed and is pending again has not passed since.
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

// decideAffected returns the decision for a pull request that is affected and has no label.
func decideAffected(deployment evidence.Deployment, policy verify.Policy) verify.GateDecision {
	return verify.Gate(deployment, evidence.GatedPullRequest{Base: deployment.Branch, Affected: true}, policy)
}
