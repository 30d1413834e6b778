package gate

import (
	"cmp"
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/verify"
)

// maxFailures is how many updates may fail in one round before the remaining updates are skipped.
const maxFailures = 5

// updateGates makes the writes that are not urgent, one at a time: it opens gates, and corrects statuses that are
// missing or out of date. It asks for another round if it wrote anything, or found that the rules have changed.
func (r *refresh) updateGates(ctx, working context.Context) (again bool, err error) {
	var failures []error
	for _, gated := range r.commits {
		if r.mustClose(gated) || !r.outdated(gated) {
			continue
		}
		wrote, err := r.update(ctx, working, gated, again || len(failures) > 0)
		again = again || wrote
		switch {
		case err == nil:
			continue
		case errors.Is(err, errRulesChanged):
			return true, nil
		case errors.Is(err, httpx.ErrRateLimited):
			return again, err
		case ctx.Err() != nil:
			return again, cmp.Or(failures...)
		}
		failures = append(failures, err)
		// A failed write may still have opened a gate. If no further round is due anyway, stop here, so that the gates
		// are read again before anything else is written.
		if len(failures) == maxFailures || (r.unconfirmed && !again) {
			break
		}
	}
	return again, cmp.Or(failures...)
}

var errRulesChanged = errors.New("the deployment or a label has changed")

// update brings one gate up to date. stale means that time has passed since the gates and their rules were read, so the
// rules must be confirmed before a gate is opened.
func (r *refresh) update(ctx, working context.Context, gated *gatedCommit, stale bool) (wrote bool, err error) {
	if err := cmp.Or(gated.readErr, r.checkOptionalWrite(ctx)); err != nil {
		return false, err
	}
	_, known := r.affected(gated)
	decision, err := r.decide(working, gated)
	if err != nil || !r.outdated(gated) {
		return false, err
	}
	if r.blocks(decision) {
		err = r.post(working, gated, decision)
		return err == nil, err
	}
	if r.single == nil && (stale || !known) {
		if err := cmp.Or(r.confirm(working, gated, decision), ctx.Err()); err != nil {
			return false, err
		}
	}
	// Do not abandon this write when ctx ends. An abandoned write could open the gate after the read that was meant to
	// check it.
	opening, cancel := r.gate.withGracePeriod(ctx, closingGrace)
	defer cancel()
	err = r.post(opening, gated, decision)
	r.unconfirmed = r.unconfirmed || forge.MayHaveWritten(err)
	return err == nil, err
}

// checkOptionalWrite returns an error if a write that is not urgent should not be made now. A branch may have hundreds
// of gates, so the refresh of a branch leaves part of the rate limit for more urgent writes. The refresh of one pull
// request makes few writes, and need not hold back.
func (r *refresh) checkOptionalWrite(ctx context.Context) error {
	switch {
	case r.single != nil:
		return ctx.Err()
	case !r.gate.Forge.HasQuota(r.reserve):
		return errQuotaReserved
	}
	return cmp.Or(ctx.Err(), r.gate.Forge.SpareWrite())
}

// confirm is called just before a gate is opened. It reads again what the decision rests on, and returns
// errRulesChanged if that has changed. This also checks the previous gate that was opened, so a run whose information
// has gone out of date stops after at most one wrong write.
func (r *refresh) confirm(ctx context.Context, gated *gatedCommit, decision verify.GateDecision) error {
	if err := r.base.Update(ctx); err != nil {
		return err
	}
	if decision.Reason == verify.CodeOverridden {
		pull, err := r.gate.Forge.PullRequest(ctx, gated.pull.Number)
		if err != nil {
			return err
		}
		if len(intersection(gated.pull.Labels, pull.Labels)) < len(gated.pull.Labels) {
			return errRulesChanged
		}
	}
	latest, err := r.readRules(ctx)
	if err == nil && !latest.givesSameDecisions(r.rules) {
		return errRulesChanged
	}
	return err
}
