package gate

import (
	"cmp"
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/verify"
)

// maxFailures is how many updates may meet an error before the rest of a round's are not tried.
const maxFailures = 5

// updateGates makes the writes that can wait, one at a time. It asks for another round if it made
// any, or found that the rules have changed.
func (r *refresh) updateGates(ctx, working context.Context) (again bool, err error) {
	var failures []error
	for _, t := range r.targets {
		if r.mustClose(t) || !r.outdated(t) {
			continue
		}
		wrote, err := r.update(ctx, working, t, again || len(failures) > 0)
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
		// An opening that may have landed has to be checked before anything else.
		if len(failures) == maxFailures || r.unconfirmed && !again {
			break
		}
	}
	return again, cmp.Or(failures...)
}

var errRulesChanged = errors.New("the deployment or a label has changed")

// update brings one gate up to date. Stale means that time has passed since the survey.
func (r *refresh) update(ctx, working context.Context, t *target, stale bool) (wrote bool, err error) {
	if err := cmp.Or(t.readErr, r.roomToWrite(ctx)); err != nil {
		return false, err
	}
	_, known := r.affected(t)
	decision, err := r.decide(working, t)
	if err != nil || !r.outdated(t) {
		return false, err
	}
	if r.blocks(decision) {
		err = r.post(working, t, decision)
		return err == nil, err
	}
	if r.only == nil && (stale || !known) {
		if err := cmp.Or(r.confirm(working, t, decision), ctx.Err()); err != nil {
			return false, err
		}
	}
	// An opening that was abandoned could land after the survey that should have seen it.
	opening, cancel := r.gate.outlive(ctx, closingGrace)
	defer cancel()
	err = r.post(opening, t, decision)
	r.unconfirmed = r.unconfirmed || forge.MayHaveWritten(err)
	return err == nil, err
}

// roomToWrite returns why a write that can wait should not be made now, or nil. A branch may have hundreds of gates, so its
// refresh leaves part of the rate limit to more urgent writes. One pull request's few writes need not.
func (r *refresh) roomToWrite(ctx context.Context) error {
	switch {
	case r.only != nil:
		return ctx.Err()
	case !r.gate.Forge.HasQuota(r.reserve):
		return errQuotaReserved
	}
	return cmp.Or(ctx.Err(), r.gate.Forge.SpareWrite())
}

// confirm reads again what an opening rests on. That also checks the opening before it, so a run that
// has been overtaken stops after one wrong write.
func (r *refresh) confirm(ctx context.Context, t *target, decision verify.GateDecision) error {
	if err := r.base.Update(ctx); err != nil {
		return err
	}
	if decision.Reason == verify.CodeOverridden {
		pull, err := r.gate.Forge.PullRequest(ctx, t.pull.Number)
		if err != nil {
			return err
		}
		if len(common(t.pull.Labels, pull.Labels)) < len(t.pull.Labels) {
			return errRulesChanged
		}
	}
	latest, err := r.readRules(ctx)
	if err == nil && !latest.decideAlike(r.rules) {
		return errRulesChanged
	}
	return err
}
