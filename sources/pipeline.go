package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Statuses reads what has been posted on the commits of the deployed branch.
type Statuses interface {
	// Posted returns the statuses of the first few of the given commits: as many as one request can cover, and at least
	// one.
	Posted(ctx context.Context, commits []string) ([]evidence.Posted, error)
	// LastResult returns the newest record on a commit of an apply that has ended.
	LastResult(ctx context.Context, commit string) (evidence.Record, error)
	// Verdicts returns every verdict that has been posted on a commit, newest first.
	Verdicts(ctx context.Context, commit string) ([]evidence.PostedVerdict, error)
	// PullRequestOf returns the number of the pull request that brought a commit onto a branch, or 0 for a direct push.
	PullRequestOf(ctx context.Context, commit, branch string) (int, error)
}

// pipeline is the result of reading the commit statuses on the branch, which hold the records of applies and the
// verdicts of earlier verifications.
type pipeline struct {
	evidence.Pipeline
	// commit and tip are the commit under test and the branch's tip at the time of reading.
	commit, tip string
	// usesRecords means that the branch has a record of some apply, even if that record says nothing about this commit.
	usesRecords bool
	// failures holds the failure of each earlier commit, back to the baseline, whose own verification has failed.
	failures map[string]*evidence.FailedVerification
}

// readPipeline finds the baseline and the record of the commit's apply. It returns previous if that was read without a
// problem and the branch has not moved, unless force is set.
func readPipeline(ctx context.Context, settings pipelineSettings, b branch, previous pipeline, force bool) pipeline {
	if b.history != nil && previous.commit == b.Commit && previous.tip == b.Tip && previous.Problem == nil && !force {
		return previous
	}
	found := pipeline{commit: b.Commit, tip: b.Tip}
	found.JobFailed, found.Required = settings.jobFailed, settings.statusesRequired
	if settings.applyResult.Counts() {
		found.Record = evidence.Record{Commit: b.Commit, Result: settings.applyResult}
	}
	if b.parent != "" {
		found.Baseline = evidence.Baseline{Commit: b.parent, Distance: 1}
	}
	if settings.statuses == nil || !b.WasRead() || !b.OnBranch {
		return found
	}
	settings.progress("reading the branch's statuses")
	search, read := newStatusSearch(settings, b), found
	err := read.findBaseline(ctx, search)
	if err == nil && read.Record.Result == "" {
		err = read.findRecord(ctx, search, settings.applyResult)
	}
	if err != nil {
		found.Problem = evidence.AsProblem(err)
		return found
	}
	return read
}

// findBaseline walks back from the tip to the newest commit that a verification has proven. On the way it notes whether
// the commit under test is already proven, and whether the same watched files have failed a verification.
func (p *pipeline) findBaseline(ctx context.Context, s *statusSearch) error {
	var recorded *commitStatuses
	hasFailed, foundVerdict := false, false
	p.failures = map[string]*evidence.FailedVerification{}
	err := s.each(ctx, func(posted commitStatuses) (bool, error) {
		if posted.distance < 0 {
			p.AlreadyProven = p.AlreadyProven || posted.Verdict.Proven
			return false, nil
		}
		wasProven, failure, err := s.readVerdictHistory(ctx, posted)
		if failure != nil && !hasFailed && s.hasSameFiles(ctx, posted.distance) {
			p.Failure = failure
		}
		hasFailed = hasFailed || failure != nil
		if posted.distance == 0 {
			// If the commit under test is already proven, stop here. Its parent stays the baseline.
			p.AlreadyProven = p.AlreadyProven || wasProven
			return p.AlreadyProven, err
		}
		if failure != nil && failure.Summary != "" {
			p.failures[posted.commit] = failure
		}
		if recorded == nil && posted.Record.Result == evidence.ApplySucceeded {
			recorded = &posted
		}
		switch {
		case err != nil:
		case wasProven:
			p.Baseline, foundVerdict = evidence.Baseline{Commit: posted.commit, Proven: true, Distance: posted.distance}, true
		case posted.Verdict.Blocks:
			// This commit did not pass, so its changes still need a proof. Its parent is the baseline unless an older
			// commit turns out to be proven.
			p.Baseline, foundVerdict = evidence.Baseline{Distance: posted.distance + 1}, true
			p.Baseline.Commit, err = s.repo.Parent(ctx, posted.commit, s.Tip)
		}
		return wasProven, err
	})
	// A record shows that a commit was applied, but not that it was live. So a recorded commit becomes the baseline
	// only if no verdict was found.
	switch {
	case recorded == nil:
	case !foundVerdict:
		p.Baseline = evidence.Baseline{Commit: recorded.commit, Proven: true, Distance: recorded.distance}
	case recorded.distance < p.Baseline.Distance:
		p.Baseline.Applied = recorded.commit
	}
	return err
}

// findRecord looks for the newest record of an apply on the branch. It is called only when jobResult, this job's own
// result, says nothing about the deployment: it is empty or "skipped".
func (p *pipeline) findRecord(ctx context.Context, s *statusSearch, jobResult evidence.ApplyResult) error {
	var newest *commitStatuses
	err := s.each(ctx, func(posted commitStatuses) (done bool, err error) {
		p.usesRecords = p.usesRecords || posted.Record.Result != ""
		// This job recorded that an apply had started, and then skipped it. Use the record from before that.
		if posted.distance == 0 && posted.Record.Result == evidence.ApplyStarted && jobResult == evidence.ApplySkipped {
			posted.Record, err = s.statuses.LastResult(ctx, posted.commit)
		}
		if posted.Record.Result.Counts() {
			newest = &posted
			return true, err
		}
		// Records older than a proven commit rarely matter: a failure there has been fixed since, and a success counts
		// only if no watched file has changed. So stop at the first change to a watched file.
		reachedBaseline := p.Baseline.Proven && posted.distance >= p.Baseline.Distance
		reachedProven := reachedBaseline || p.AlreadyProven && posted.distance >= 0
		return reachedProven && !s.hasSameFiles(ctx, posted.distance+1), err
	})
	if newest == nil || err != nil {
		return err
	}
	if newest.Record.Result != evidence.ApplySucceeded || s.hasSameFiles(ctx, newest.distance) {
		p.Record = newest.Record
	}
	return nil
}

// withBaselineOfRuns makes the commit of an earlier successful HCP Terraform run the baseline, if the commit statuses
// did not give one.
func (p pipeline) withBaselineOfRuns(ctx context.Context, b branch, listed []*evidence.TerraformRun) pipeline {
	at := slices.IndexFunc(listed, func(run *evidence.TerraformRun) bool {
		return run.Converged() && run.Commit != "" && run.Commit != b.Commit && !slices.Contains(b.ancestry.Later, run.Commit)
	})
	if at < 0 || p.Baseline.Proven || p.Baseline.Distance != 1 {
		return p
	}
	commit := b.parent
	for distance := 1; commit != "" && distance <= maxCommitsSearchedIfOptional; distance++ {
		if commit == listed[at].Commit {
			p.Baseline = evidence.Baseline{Commit: commit, Proven: true, Distance: distance}
			break
		}
		commit, _ = b.repo.Parent(ctx, commit, b.Tip) // without the history, the parent stays the baseline
	}
	return p
}
