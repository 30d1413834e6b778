package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/publish"
	"github.com/rollcall/rollcall/verify"
)

const (
	// closingsAtOnce is enough to make a minute's writes in the seconds that a cancelled run has.
	closingsAtOnce = 8
	// maxFailures is how many updates may meet an error before the rest of a round's are not tried.
	maxFailures = 5
	// commentCost is the requests that it takes to find a commit's pull request and comment on it.
	commentCost = 4
)

// Refresh brings the gate up to date on each open pull request against a branch and on each entry of
// its merge queue, and returns what it had to leave wrong.
//
// It first closes gates, which may use up the rate limit. Every other write stops when only reserve
// requests are left, or when ctx ends; stopping so is no error. Closing outlives ctx by a few seconds.
func (g *Gate) Refresh(ctx context.Context, branch string, reserve int) (evidence.GateRefresh, error) {
	working, cancel := g.outlive(ctx, closingGrace)
	defer cancel()
	return g.newRefresh(branch, reserve).run(ctx, working)
}

// refresh converges the gates of one branch.
type refresh struct {
	gate    *Gate
	poster  publish.Poster
	branch  string
	reserve int
	// unposted is this run's verdict, if the forge may show a better one.
	unposted *evidence.Verification
	// willComment means that a comment follows, to name the gates that are left open.
	willComment bool

	base  Base
	files affectedCache
	// rules and targets are from the latest survey, with our writes since.
	rules   rules
	targets []*target
	// unconfirmed means that since the latest survey we have written something that may call for
	// closing a gate: a verdict that blocks, or an opening.
	unconfirmed bool
}

func (g *Gate) newRefresh(branch string, reserve int) *refresh {
	return &refresh{gate: g, poster: g.poster(g.Settings.Policy), branch: branch, reserve: reserve}
}

// run reads and closes gates until working ends. It waits, and makes other writes, only until ctx does.
func (r *refresh) run(ctx, working context.Context) (evidence.GateRefresh, error) {
	defer func() {
		if r.base != nil {
			r.base.Close()
		}
	}()
	err := publish.Converge(ctx, r.gate.Retry, func() (bool, error) { return r.round(ctx, working) })
	left := r.left()
	left.Problem = evidence.AsProblem(err)
	safe := len(left.LeftOpen) == 0 && !left.Unconfirmed
	ranOut := errors.Is(err, httpx.ErrRateLimited) || ctx.Err() != nil
	if safe && ranOut && r.targets != nil {
		return left, nil
	}
	return left, err
}

func (r *refresh) round(ctx, working context.Context) (again bool, err error) {
	if err := r.survey(working); err != nil {
		return false, err
	}
	closed, closeErr := r.closeGates(working)
	if closed || errors.Is(closeErr, httpx.ErrRateLimited) {
		return closed, closeErr
	}
	// One head that refuses every status must not hold up the others.
	again, err = r.updateGates(ctx, working)
	return again, cmp.Or(closeErr, err)
}

// affected says whether a target touches a watched file, if that is known without a request.
func (r *refresh) affected(t *target) (affected, known bool) {
	watched := r.rules.deployment.Watched
	if affected, known = r.files.lookUp(t.pull, watched); known {
		return affected, true
	}
	return t.current.Affected(watched)
}

// assume returns the decision for a target, which counts as affected unless it is known not to be.
func (r *refresh) assume(t *target) verify.Report {
	if t.assumed == nil {
		affected, known := r.affected(t)
		t.pull.Affected = affected || !known
		t.assumed = new(verify.Gate(r.rules.deployment, t.pull, r.rules.policy))
	}
	return *t.assumed
}

// decide returns the decision for a target, and lists its files if it must.
func (r *refresh) decide(ctx context.Context, t *target) (verify.Report, error) {
	if _, known := r.affected(t); !known {
		if _, err := r.files.affects(ctx, r.gate.Forge, t.pull, r.rules.deployment.Watched); err != nil {
			return verify.Report{}, err
		}
		t.assumed = nil
	}
	return r.assume(t), nil
}

// blocks reports whether a decision is posted as a closed gate.
func (r *refresh) blocks(decision verify.Report) bool {
	return decision.Verdict.Blocks() && !r.poster.ReportOnly
}

func (r *refresh) wronglyOpen(t *target) bool { return t.current.Open() && r.blocks(r.assume(t)) }

func (r *refresh) outdated(t *target) bool {
	if _, known := r.affected(t); !known {
		return true
	}
	decision := r.assume(t)
	// Report-only mode posts a blocking verdict as a success, which must not open a gate that an
	// enforcing run has closed.
	if r.poster.ReportOnly && decision.Verdict.Blocks() && t.current.Closed() {
		return false
	}
	return r.poster.GateChanges(t.current, decision, r.rules.deployment.Watched)
}

func (r *refresh) post(ctx context.Context, t *target, decision verify.Report) error {
	watched := r.rules.deployment.Watched
	err := r.poster.PostGate(ctx, t.current, decision, watched)
	if err == nil {
		t.current = r.poster.GateStatusFor(decision, watched)
	}
	return err
}

// closeGates closes each gate that is wrongly open, and reports whether it closed any.
func (r *refresh) closeGates(ctx context.Context) (bool, error) {
	// Listing files is slow, and most pull requests that need it turn out not to be affected.
	var certain, doubtful []*target
	for _, t := range r.targets {
		switch _, known := r.affected(t); {
		case !r.wronglyOpen(t):
		case known:
			certain = append(certain, t)
		default:
			doubtful = append(doubtful, t)
		}
	}
	open := slices.Concat(certain, doubtful)
	// If some gates will stay open whatever we do, a few requests are better spent on saying which.
	savesForComment := r.willComment && !r.gate.Forge.HasQuota(len(certain)-1)
	var closed atomic.Bool
	var group errgroup.Group
	group.SetLimit(closingsAtOnce)
	if savesForComment {
		group.SetLimit(1) // so that each sees what the one before has left
	}
	for _, t := range open {
		group.Go(func() error {
			if savesForComment && !r.gate.Forge.HasQuota(commentCost) {
				return errQuotaReserved
			}
			decision, err := r.decide(ctx, t)
			if err != nil || !r.blocks(decision) {
				return err
			}
			if err = r.post(ctx, t, decision); err == nil {
				closed.Store(true)
			}
			return err
		})
	}
	err := group.Wait()
	// Nor is there then a request to spare for another survey.
	return closed.Load() && !savesForComment, err
}

var errQuotaReserved = forge.LimitError{Forge: "GitHub"}

// updateGates makes the writes that can wait, one at a time. It asks for another round if it made
// any, or found that the rules have changed.
func (r *refresh) updateGates(ctx, working context.Context) (again bool, err error) {
	var failures []error
	for _, t := range r.targets {
		if r.wronglyOpen(t) || !r.outdated(t) {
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
	if !r.gate.Forge.HasQuota(r.reserve) {
		return false, errQuotaReserved
	}
	if err := cmp.Or(ctx.Err(), r.gate.Forge.SpareWrite()); err != nil {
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
	if stale || !known {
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

// confirm reads again what an opening rests on. That also checks the opening before it, so a run that
// has been overtaken stops after one wrong write.
func (r *refresh) confirm(ctx context.Context, t *target, decision verify.Report) error {
	if err := r.base.Update(ctx); err != nil {
		return err
	}
	if decision.Findings[0].Code == overridden {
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

func (r *refresh) left() evidence.GateRefresh {
	left := evidence.GateRefresh{Unconfirmed: r.unconfirmed && !r.poster.ReportOnly}
	for _, t := range r.targets {
		switch {
		case r.wronglyOpen(t):
			left.LeftOpen = append(left.LeftOpen, t.pull.Number)
		case r.outdated(t):
			left.Outdated = append(left.Outdated, t.pull.Number)
		}
	}
	// A pull request and its queue entry have one number.
	left.LeftOpen = slices.Compact(slices.Sorted(slices.Values(left.LeftOpen)))
	left.Outdated = slices.Compact(slices.Sorted(slices.Values(left.Outdated)))
	return left
}
