package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

// errQuotaReserved stops a write because the requests that are left are needed for something else.
var errQuotaReserved = forge.LimitError{Forge: "GitHub"}

// Refresh brings the gate up to date on each open pull request against a branch and on each entry of
// its merge queue, and returns what it had to leave wrong.
//
// It first closes gates, which may use up the rate limit. Every other write stops when only reserve
// requests are left, or when ctx ends; stopping so is no error. Closing outlives ctx by a few seconds.
func (g *Gate) Refresh(ctx context.Context, branch string, reserve int) (evidence.GateRefresh, error) {
	working, cancel := g.outlive(ctx, closingGrace)
	defer cancel()
	r := g.newRefresh(branch, reserve)
	r.unposted = g.Unposted
	return r.run(ctx, working)
}

// refresh brings gates up to date: all those of one branch, or those of one pull request. It works in rounds. Each
// surveys the gates and their rules, closes the gates that must close, and only then makes the other writes.
type refresh struct {
	gate    *Gate
	poster  publish.Poster
	branch  string
	reserve int
	// only is the one pull request to refresh, or nil for the whole branch.
	only *onePullRequest
	// unposted is this run's verdict, if the forge may show a better one.
	unposted *evidence.Verification
	// recorded is what this run has said of an apply, until that has been repeated where it must be. It may be nil.
	recorded *evidence.Record
	// onlyCloses leaves every other write to a later refresh.
	onlyCloses bool
	// needsRoot means that this run has the settings that the gates were decided with, so a root that is missing has gone.
	needsRoot bool
	// willComment means that a comment follows, to name the gates that are left open.
	willComment bool

	base  Base
	files affectedCache
	// rules and targets are from the latest survey, with our writes since.
	rules   rules
	targets []*target
	// unconfirmed means that there has been no survey yet, or none since we may have opened a gate.
	unconfirmed bool
}

func (g *Gate) newRefresh(branch string, reserve int) *refresh {
	return &refresh{gate: g, poster: g.poster(g.Settings.Policy), branch: branch, reserve: reserve, unconfirmed: true}
}

// converge runs rounds until no gate differs, and returns those that it had to leave wrong. It reads and closes
// gates until working ends. It waits, and makes other writes, only until ctx does.
func (r *refresh) converge(ctx, working context.Context) (evidence.GateRefresh, error) {
	defer r.closeBase()
	err := publish.Converge(ctx, r.gate.Retry, func() (bool, error) { return r.round(ctx, working) })
	left := r.left()
	left.Problem = evidence.AsProblem(err)
	return left, err
}

// run is converge for a whole branch, where running out of time or requests is no error unless a gate may be wrongly open.
func (r *refresh) run(ctx, working context.Context) (evidence.GateRefresh, error) {
	left, err := r.converge(ctx, working)
	safe := len(left.LeftOpen) == 0 && !r.unconfirmed
	ranOut := errors.Is(err, httpx.ErrRateLimited) || ctx.Err() != nil
	if safe && ranOut {
		err = nil
	}
	return left, cmp.Or(err, r.rules.unwatched)
}

func (r *refresh) round(ctx, working context.Context) (again bool, err error) {
	var repeatErr error
	if r.recorded != nil {
		if repeatErr = r.repeatRecord(working, *r.recorded); repeatErr == nil {
			r.recorded = nil
		}
	}
	survey := r.surveyBranch
	if r.only != nil {
		survey = r.surveyOne
	}
	if err := survey(working); err != nil {
		return false, err
	}
	closed, closeErr := r.closeGates(working)
	if repeatErr != nil {
		r.unconfirmed = true
		return false, repeatErr
	}
	if closed || r.onlyCloses || errors.Is(closeErr, httpx.ErrRateLimited) {
		return closed, closeErr
	}
	// One head that refuses every status must not hold up the others.
	again, err = r.updateGates(ctx, working)
	return again, cmp.Or(closeErr, err)
}

// affected says whether a target touches a watched file, if that is known without a request.
func (r *refresh) affected(t *target) (affected, known bool) {
	if r.only != nil {
		return t.pull.Affected, true // surveyOne has listed its files, if they matter
	}
	watched := r.rules.deployment.Watched
	if affected, known = r.files.lookUp(t.pull, watched); known {
		return affected, true
	}
	return t.current.Affected(watched)
}

// assume returns the decision for a target, which counts as affected unless it is known not to be.
func (r *refresh) assume(t *target) verify.GateDecision {
	if t.assumed == nil {
		affected, known := r.affected(t)
		t.pull.Affected = affected || !known
		t.assumed = new(verify.Gate(r.rules.deployment, t.pull, r.rules.policy))
	}
	return *t.assumed
}

// decide returns the decision for a target, and lists its files if it must.
func (r *refresh) decide(ctx context.Context, t *target) (verify.GateDecision, error) {
	if _, known := r.affected(t); !known {
		if _, err := r.files.affects(ctx, r.gate.Forge, t.pull, r.rules.deployment.Watched); err != nil {
			return verify.GateDecision{}, err
		}
		t.assumed = nil
	}
	return r.assume(t), nil
}

// blocks reports whether a decision is posted as a closed gate.
func (r *refresh) blocks(decision verify.GateDecision) bool {
	return decision.Verdict.Blocks() && !r.poster.ReportOnly
}

func (r *refresh) wronglyOpen(t *target) bool { return t.current.Open() && r.blocks(r.assume(t)) }

// mustClose reports whether a write cannot wait. A pull request's own run also posts a blocking decision over a status
// that is missing, unreadable or closed for another reason, since giving that answer is what the run is for.
func (r *refresh) mustClose(t *target) bool {
	return r.wronglyOpen(t) || r.only != nil && r.blocks(r.assume(t)) && r.outdated(t)
}

func (r *refresh) outdated(t *target) bool {
	if _, known := r.affected(t); !known {
		return true
	}
	decision := r.assume(t)
	// Report-only mode posts a blocking verdict as a success. The refresh of a branch must not open a gate
	// that way which an enforcing run has closed.
	if r.only == nil && r.poster.ReportOnly && decision.Verdict.Blocks() && t.current.Closed() {
		return false
	}
	return r.poster.GateChanges(t.current, decision, r.rules.deployment.Watched)
}

func (r *refresh) post(ctx context.Context, t *target, decision verify.GateDecision) error {
	watched := r.rules.deployment.Watched
	err := r.poster.PostGate(ctx, t.current, decision, watched)
	if err == nil {
		t.current = r.poster.GateStatusFor(decision, watched)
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
