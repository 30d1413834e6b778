package gate

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

// This file reads the gates of a single pull request, and read_branch.go reads those of a whole branch. They differ in
// what happens when something cannot be read. The refresh of a branch then stops, and leaves the gates as they are. The
// run for a pull request has to give an answer, so the problem becomes its decision, and closes its gate.

// onePullRequest is the pull request that a refresh is limited to.
type onePullRequest struct {
	number int
	event  forge.Event

	// These fields are from the latest read. The decision is the one for the head commit.
	head     string
	settings Settings
	targets  []rules
	decision verify.GateDecision
}

// isAgainstOtherBranch reports whether a pull request will not land on the deployed branch.
func isAgainstOtherBranch(pull evidence.GatedPullRequest, settings Settings) bool {
	return pull.Problem == nil && settings.Branch != "" && settings.Branch != pull.Base
}

// readPullRequestGates reads the pull request's rules, and then the present status of each of its gates.
func (r *refresh) readPullRequestGates(ctx context.Context) error {
	commits := r.readPullRequest(ctx)
	r.commits, r.unconfirmed = nil, false
	for _, gated := range commits {
		if gated.pull.Head == "" {
			r.unconfirmed = true
			return gated.pull.Problem
		}
		gated.current, gated.readErr = r.poster.GateStatus(ctx, gated.pull.Head)
		r.unconfirmed = r.unconfirmed || (gated.readErr != nil && r.blocks(r.assumedDecision(gated)))
		isShared, err := r.statusBelongsToAnother(ctx, gated)
		if err != nil {
			return err
		}
		if !isShared {
			r.commits = append(r.commits, gated)
		}
	}
	return nil
}

// statusBelongsToAnother reports whether a pull request against a branch that is not deployed must leave a status
// alone. A status belongs to a commit, and the same commit may be the head of another pull request, against the
// deployed branch.
func (r *refresh) statusBelongsToAnother(ctx context.Context, gated *gatedCommit) (bool, error) {
	if !gated.current.Posted || !isAgainstOtherBranch(gated.pull, r.single.settings) || !r.outdated(gated) {
		return false, nil
	}
	if gated.current.Open() {
		return true, nil // an open gate lets this pull request merge, whichever one it was posted for
	}
	pulls, err := r.gate.Forge.OpenPullRequests(ctx, r.single.settings.Branch)
	return slices.ContainsFunc(pulls, func(pull evidence.PullRequest) bool { return pull.Head == gated.pull.Head }), err
}

// readPullRequest reads everything that the pull request's decision depends on, and returns the commits that get its
// status.
func (r *refresh) readPullRequest(ctx context.Context) []*gatedCommit {
	if r.gate.DecisionTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.gate.DecisionTimeout)
		defer cancel()
	}
	pull := r.single.fetch(ctx, r.gate.Forge)
	deployment := evidence.BranchDeployment{Now: r.gate.Clock.Now()}
	r.single.targets = nil
	if pull.Problem == nil && !isAgainstOtherBranch(pull, r.gate.Settings) {
		err := r.readRulesOf(ctx, &pull, &deployment)
		deployment.Problem = evidence.AsProblem(err)
	}
	deployment.Branch = cmp.Or(r.single.settings.Branch, pull.Base)
	r.rules = rules{policy: r.single.settings.Policy, deployment: deployment, targets: r.single.targets}
	r.poster = r.gate.poster(r.rules.policy)

	entries, head := r.gatedCommitsOf(ctx, pull)
	r.single.decision = r.assumedDecision(head)
	// Entries of the merge queue come first, because they merge automatically, with nobody looking.
	return append(entries, head)
}

// fetch reads the pull request from the API. The event's labels cannot be used, because a job that is run again gets
// its original event. If the pull request cannot be read, the result has a Problem and the head that was last seen, so
// that the gate can still be closed.
func (o *onePullRequest) fetch(ctx context.Context, pulls forge.PullRequests) evidence.GatedPullRequest {
	found, err := pulls.PullRequest(ctx, o.number)
	if err != nil {
		found = cmp.Or(o.event.PullRequest, &evidence.PullRequest{})
	}
	pull := found.Gated()
	pull.Number, pull.Problem = o.number, evidence.AsProblem(err)
	if o.event.QueueEntry != nil {
		pull.Head = cmp.Or(o.event.QueueEntry.Head, pull.Head)
	}
	if err != nil {
		pull.Head = cmp.Or(o.head, pull.Head)
	}
	o.head = pull.Head
	return pull
}

// readRulesOf fills in the settings, the deployment, and whether the pull request is affected. The settings come from
// the base branch, so that a pull request cannot loosen its own gate. Reading stops as soon as the pull request is
// known not to be affected.
func (r *refresh) readRulesOf(ctx context.Context, pull *evidence.GatedPullRequest, deployment *evidence.BranchDeployment) error {
	if r.branch != pull.Base {
		r.closeBase()
		r.branch = pull.Base
	}
	if err := r.openBase(ctx); err != nil {
		return err
	}
	data, file, err := r.base.Config(r.gate.Settings.ConfigFile)
	if err != nil {
		return err
	}
	settings := &r.single.settings
	*settings = r.gate.Settings
	if err := r.gate.Configure(settings, file, data); err != nil {
		return err
	}
	if listed, err := r.gate.readList(r.base, settings.Policy.Name); err != nil || len(listed.targets) > 0 {
		settings.Policy.Name, settings.Branch = "", ""
		return cmp.Or(err, r.readTargetsOf(ctx, listed, pull, deployment))
	}
	if isAgainstOtherBranch(*pull, *settings) {
		return nil
	}
	deployment.Branch = pull.Base
	if deployment.Watched, err = r.base.Watched(ctx, "", settings.Paths, settings.Variables); err != nil {
		return err
	}
	pull.Affected, err = r.files.affects(ctx, r.gate.Forge, *pull, deployment.Watched.Has)
	pull.Problem = evidence.AsProblem(err)
	if !pull.Affected {
		return nil
	}
	*deployment, err = deploymentSearch{poster: r.gate.poster(settings.Policy), base: r.base}.read(ctx, *deployment, settings.Policy)
	return err
}

// gatedCommitsOf returns a pull request's entries in the merge queue, and its head. Changing a label triggers no event
// for an entry, so the entries are decided together with the head. If the event is about an entry, only that entry is
// returned, as the head.
func (r *refresh) gatedCommitsOf(ctx context.Context, pull evidence.GatedPullRequest) (entries []*gatedCommit, head *gatedCommit) {
	if r.base == nil || r.base.Name() != pull.Base {
		return nil, &gatedCommit{pull: pull}
	}
	queue, own := r.base.QueueEntries(), r.single.event.QueueEntry
	if own != nil && own.Head == pull.Head {
		return nil, r.placeInQueue(ctx, pull, append(slices.Clip(queue), *own))
	}
	for _, entry := range queue {
		if entry.PullRequest == pull.Number {
			queued := pull
			queued.Head = entry.Head
			entries = append(entries, r.placeInQueue(ctx, queued, queue))
		}
	}
	return entries, r.placeInQueue(ctx, pull, queue)
}
