package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

var errCancelled = errors.New("the run was cancelled, so it did not open the gate")

// Enforce is Decide, and also puts the decision on the pull request's head and on its entry in the
// merge queue. After each write it decides again, in case a verification ended in between. Once ctx
// has ended it opens no gate, and has a few seconds to close one.
func (g *Gate) Enforce(ctx context.Context, number int, event forge.Event) (verify.Report, error) {
	working, cancel := g.outlive(ctx, closingGrace)
	defer cancel()
	e := enforcer{decider: decider{gate: g, number: number, event: event}}
	defer e.close()
	if err := e.decide(working); err != nil {
		return e.report, err
	}
	e.fresh = true
	err := publish.Converge(ctx, g.Retry, func() (bool, error) { return e.round(working, ctx.Err() != nil) })
	if ctx.Err() != nil && e.withheld {
		err = cmp.Or(err, errCancelled)
	}
	left := evidence.GateRefresh{Problem: evidence.AsProblem(err)}
	switch {
	case err == nil || e.settings.Policy.ReportOnly:
	case e.open:
		left.LeftOpen = []int{e.pull.Number}
	default:
		left.Unconfirmed = e.unconfirmed
	}
	return g.withRefresh(e.report, left), err
}

// enforcer posts the decision for one pull request.
type enforcer struct {
	decider
	// fresh means that nothing has happened since the decision was made.
	fresh bool
	// open means that the latest round found the gate wrongly open on one of its commits.
	open bool
	// unconfirmed means that the gate may be open against the rules, and that we have not seen it.
	unconfirmed bool
	// withheld means that the gate should be opened, and the run was cancelled first.
	withheld bool
}

func (e *enforcer) mustClose(decision verify.Report) bool {
	return decision.Verdict.Blocks() && !e.settings.Policy.ReportOnly
}

func (e *enforcer) round(ctx context.Context, cancelled bool) (again bool, err error) {
	if !e.fresh {
		_ = e.decide(ctx) // the first decision has shown that there is a pull request
	}
	e.fresh, e.open, e.unconfirmed = false, false, false
	if e.pull.Head == "" {
		e.unconfirmed = e.mustClose(e.report)
		return false, e.pull.Problem
	}
	// An entry of the merge queue goes first, because it merges with nobody looking.
	for _, pull := range append(slices.Clip(e.entries), e.pull) {
		wrote, postErr := e.post(ctx, verify.Gate(e.deployment, pull, e.settings.Policy), cancelled)
		again, err = again || wrote, cmp.Or(err, postErr)
	}
	return again, err
}

// post puts a decision on its commit, and reports whether that calls for another round.
func (e *enforcer) post(ctx context.Context, decision verify.Report, cancelled bool) (again bool, err error) {
	poster, head, mustClose := e.gate.poster(e.settings.Policy), decision.Commit, e.mustClose(decision)
	current, readErr := poster.GateStatus(ctx, head)
	if readErr != nil && !mustClose {
		return false, readErr
	}
	e.open, e.unconfirmed = e.open || mustClose && current.Open(), e.unconfirmed || readErr != nil
	if !poster.GateChanges(current, decision, e.deployment.Watched) {
		return false, nil
	}
	if leave, err := e.belongsToAnother(ctx, head, current); leave || err != nil {
		return false, err
	}
	if cancelled && !mustClose {
		e.withheld = true
		return false, nil
	}
	err = poster.PostGate(ctx, current, decision, e.deployment.Watched)
	if !mustClose && forge.MayHaveWritten(err) {
		e.unconfirmed = true
	}
	// What could not be read is no reason to read it again and again.
	return err == nil && readErr == nil, err
}

// belongsToAnother reports whether a pull request against another branch must leave a status alone.
// A status belongs to a commit, which may also head a pull request against the deployed branch.
func (e *enforcer) belongsToAnother(ctx context.Context, head string, current publish.Status) (bool, error) {
	againstOtherBranch := e.pull.Problem == nil && !e.targetsDeployedBranch()
	if !current.Posted || !againstOtherBranch {
		return false, nil
	}
	if current.Open() {
		return true, nil // either way it lets this one merge
	}
	pulls, err := e.gate.Forge.OpenPullRequests(ctx, e.settings.Branch)
	return slices.ContainsFunc(pulls, func(pull evidence.PullRequest) bool { return pull.Head == head }), err
}
