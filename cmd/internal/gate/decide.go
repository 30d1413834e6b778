package gate

import (
	"cmp"
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

// ErrNoPullRequest means that neither a number nor the event names a pull request.
var ErrNoPullRequest = errors.New("there is no pull request to decide on: " +
	"run the gate on pull_request_target, pull_request, merge_group, push or a schedule, or give --pr")

var errCancelled = errors.New("the run was cancelled, so it did not open the gate")

// Decide decides whether a pull request may merge, and posts nothing. If number is 0, it decides on the event's pull
// request. Anything that cannot be read makes the verdict unknown, so the only error is ErrNoPullRequest.
func (g *Gate) Decide(ctx context.Context, number int, event forge.Event) (verify.Report, error) {
	r, err := g.newRefreshOf(number, event)
	if err != nil {
		return verify.Report{}, err
	}
	defer r.closeBase()
	r.readPullRequest(ctx)
	return r.single.decision.Report, nil
}

// Enforce decides as Decide does, and also posts the decision on the pull request's head and on its entry in the merge
// queue. It works as a refresh of only those gates, so after each write it decides again, in case a verification ended
// in the meantime. Once ctx has ended it opens no gate, but still has a few seconds to close one.
func (g *Gate) Enforce(ctx context.Context, number int, event forge.Event) (verify.Report, error) {
	r, err := g.newRefreshOf(number, event)
	if err != nil {
		return verify.Report{}, err
	}
	working, cancel := g.withGracePeriod(ctx, closingGrace)
	defer cancel()
	left, err := r.converge(ctx, working)
	if ctx.Err() != nil && len(left.Outdated) > 0 {
		err = cmp.Or(err, errCancelled)
	}
	if err == nil {
		return r.single.decision.Report, nil
	}
	// The error already says that the status was not posted. The report only adds whether the gate was left open as a
	// result.
	unsafe := evidence.GateRefresh{LeftOpen: left.LeftOpen, Problem: evidence.AsProblem(err)}
	unsafe.Unconfirmed = left.Unconfirmed && len(left.LeftOpen) == 0
	return g.withRefresh(r.single.decision.Report, unsafe), err
}

// newRefreshOf returns a refresh that is limited to one pull request.
func (g *Gate) newRefreshOf(number int, event forge.Event) (*refresh, error) {
	if number != 0 {
		event = forge.Event{} // the event may be about another pull request
	}
	number = cmp.Or(number, event.PullRequestNumber())
	if number == 0 {
		return nil, ErrNoPullRequest
	}
	r := g.newRefresh("", 0)
	r.single = &onePullRequest{number: number, event: event, settings: g.Settings}
	return r, nil
}
