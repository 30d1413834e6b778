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
	decision verify.GateDecision
}

// isAgainstOtherBranch reports whether a pull request will not land on the deployed branch.
func isAgainstOtherBranch(pull evidence.GatedPullRequest, settings Settings) bool {
	return pull.Problem == nil && settings.Branch != "" && settings.Branch != pull.Base
}

// readPullRequestGates reads the pull request's rules, and then the present status of each of its gates.
func (r *refresh) surveyOne(ctx context.Context) error {
	targets := r.readPullRequest(ctx)
	r.targets, r.unconfirmed = nil, false
	for _, t := range targets {
		if t.pull.Head == "" {
			r.unconfirmed = true
			return t.pull.Problem
		}
		t.current, t.readErr = r.poster.GateStatus(ctx, t.pull.Head)
		r.unconfirmed = r.unconfirmed || t.readErr != nil && r.blocks(r.assume(t))
		isShared, err := r.belongsToAnother(ctx, t)
		if err != nil {
			return err
		}
		if !isShared {
			r.targets = append(r.targets, t)
		}
	}
	return nil
}

// statusBelongsToAnother reports whether a pull request against a branch that is not deployed must leave a status
// alone. A status belongs to a commit, and the same commit may be the head of another pull request, against the
// deployed branch.
func (r *refresh) belongsToAnother(ctx context.Context, t *target) (bool, error) {
	if !t.current.Posted || !isAgainstOtherBranch(t.pull, r.only.settings) || !r.outdated(t) {
		return false, nil
	}
	if t.current.Open() {
		return true, nil // either way it lets this one merge
	}
	pulls, err := r.gate.Forge.OpenPullRequests(ctx, r.only.settings.Branch)
	return slices.ContainsFunc(pulls, func(pull evidence.PullRequest) bool { return pull.Head == t.pull.Head }), err
}

// readPullRequest reads everything that the pull request's decision depends on, and returns the commits that get its
// status.
func (r *refresh) readPullRequest(ctx context.Context) []*target {
	if r.gate.DecisionTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.gate.DecisionTimeout)
		defer cancel()
	}
	pull := r.only.fetch(ctx, r.gate.Forge)
	deployment := evidence.Deployment{Now: r.gate.Clock.Now()}
	if pull.Problem == nil && !isAgainstOtherBranch(pull, r.gate.Settings) {
		err := r.readRulesOf(ctx, &pull, &deployment)
		deployment.Problem = evidence.AsProblem(err)
	}
	deployment.Branch = cmp.Or(r.only.settings.Branch, pull.Base)
	r.rules = rules{policy: r.only.settings.Policy, deployment: deployment}
	r.poster = r.gate.poster(r.rules.policy)

	entries, head := r.targetsOf(ctx, pull)
	r.only.decision = r.assume(head)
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
func (r *refresh) readRulesOf(ctx context.Context, pull *evidence.GatedPullRequest, deployment *evidence.Deployment) error {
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
	settings := &r.only.settings
	*settings = r.gate.Settings
	if err := r.gate.Configure(settings, file, data); err != nil || isAgainstOtherBranch(*pull, *settings) {
		return err
	}
	deployment.Branch = pull.Base
	if deployment.Watched, err = r.base.Watched(ctx, settings.Paths, settings.Variables); err != nil {
		return err
	}
	pull.Affected, err = r.files.affects(ctx, r.gate.Forge, *pull, deployment.Watched)
	pull.Problem = evidence.AsProblem(err)
	if !pull.Affected {
		return nil
	}
	*deployment, err = search{poster: r.gate.poster(settings.Policy), base: r.base}.read(ctx, *deployment, settings.Policy)
	return err
}

// gatedCommitsOf returns a pull request's entries in the merge queue, and its head. Changing a label triggers no event
// for an entry, so the entries are decided together with the head. If the event is about an entry, only that entry is
// returned, as the head.
func (r *refresh) targetsOf(ctx context.Context, pull evidence.GatedPullRequest) (entries []*target, head *target) {
	if r.base == nil || r.base.Name() != pull.Base {
		return nil, &target{pull: pull}
	}
	queue, own := r.base.QueueEntries(), r.only.event.QueueEntry
	if own != nil && own.Head == pull.Head {
		return nil, &target{pull: r.placeInQueue(ctx, pull, append(slices.Clip(queue), *own))}
	}
	for _, entry := range queue {
		if entry.PullRequest == pull.Number {
			queued := pull
			queued.Head = entry.Head
			entries = append(entries, &target{pull: r.placeInQueue(ctx, queued, queue)})
		}
	}
	return entries, &target{pull: r.placeInQueue(ctx, pull, queue)}
}
