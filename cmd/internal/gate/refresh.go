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

// Refresh brings the gate up to date on each open pull request against a branch, and on each entry of the branch's
// merge queue. It returns the gates that it had to leave wrong.
//
// It closes gates first, and may use up the whole rate limit to do so. All other writes stop when only reserve requests
// are left, or when ctx ends, and stopping early in that way is not an error. Closing goes on for a few seconds after
// ctx has ended.
func (g *Gate) Refresh(ctx context.Context, branch string, reserve int) (evidence.GateRefresh, error) {
	working, cancel := g.withGracePeriod(ctx, closingGrace)
	defer cancel()
	r := g.newRefresh(branch, reserve)
	r.unposted = g.Unposted
	return r.run(ctx, working)
}

// refresh brings gates up to date: either all the gates of one branch, or the gates of one pull request. It works in
// rounds. Each round reads the gates and the rules that decide them, closes the gates that must close (closing.go), and
// only then makes the other writes (opening.go).
//
// Many of its methods take two contexts. ctx is the caller's, and limits waiting and the writes that are not urgent.
// working ends a few seconds after ctx, and limits reading and closing gates.
type refresh struct {
	gate *Gate
	// poster reads and writes the gates.
	poster publish.Poster
	branch string
	// reserve is how many requests of the rate limit may be spent only on closing gates.
	reserve int
	// single is the one pull request to refresh, or nil for the whole branch.
	single *onePullRequest
	// unposted is this run's verdict if its status could not be posted, so that the forge may show a better verdict.
	unposted *evidence.Verification
	// recorded is the record of an apply that this run has posted, or nil. It is cleared once repeatRecord has dealt
	// with it.
	recorded *evidence.Record
	// onlyCloses means that this refresh only closes gates, and leaves every other write to a later refresh.
	onlyCloses bool
	// needsRoot makes a missing Terraform root a problem that closes the gates. It is set when this run has the same
	// settings that the gates were decided with, so a root that cannot be found must have been removed.
	needsRoot bool
	// willComment means that a comment will follow the refresh, and can name the gates that are left open.
	willComment bool
	// wroteNothing means that no status has been posted for this refresh's target, so any refresh of its Group will do instead.
	wroteNothing bool

	base  Base
	files affectedCache
	// rules and commits are from the latest read. The commits' statuses also reflect what this refresh has written
	// since.
	rules   rules
	commits []*gatedCommit
	// unconfirmed means that the gates have not been read yet, or not since a write that may have opened one.
	unconfirmed bool
}

func (g *Gate) newRefresh(branch string, reserve int) *refresh {
	r := &refresh{gate: g, poster: g.poster(g.Settings.Policy), branch: branch, reserve: reserve, unconfirmed: true}
	if g.Group != nil {
		r.poster.Name = ""
	}
	return r
}

// converge runs rounds until every gate is right, and returns the gates that it had to leave wrong. It reads and closes
// gates until working ends. It waits, and makes other writes, only until ctx ends.
func (r *refresh) converge(ctx, working context.Context) (evidence.GateRefresh, error) {
	defer r.closeBase()
	err := publish.Converge(ctx, r.gate.Retry, func() (bool, error) { return r.round(ctx, working) })
	left := r.wrongGates()
	left.Problem = evidence.AsProblem(err)
	return left, err
}

// run calls converge for a whole branch. Running out of time or requests is not an error here, unless a gate may have
// been left open that should be closed.
func (r *refresh) run(ctx, working context.Context) (evidence.GateRefresh, error) {
	if r.gate.Group != nil {
		return r.gate.Group.run(ctx, working, r)
	}
	return r.runAlone(ctx, working)
}

func (r *refresh) runAlone(ctx, working context.Context) (evidence.GateRefresh, error) {
	left, err := r.converge(ctx, working)
	safe := len(left.LeftOpen) == 0 && !r.unconfirmed
	ranOut := errors.Is(err, httpx.ErrRateLimited) || ctx.Err() != nil
	if safe && ranOut {
		err = nil
	}
	return left, cmp.Or(err, r.rules.watchedErr)
}

// round reads the gates once, and writes what differs. If it closed any gate, it leaves the other writes to the next
// round. It is a publish.Round.
func (r *refresh) round(ctx, working context.Context) (again bool, err error) {
	repeatErr := r.repeatRecords(working)
	readGates := r.readBranchGates
	if r.single != nil {
		readGates = r.readPullRequestGates
	}
	if err := readGates(working); err != nil {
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
	// Go on after an error in closing, so that one commit that refuses every status does not hold up the others.
	again, err = r.updateGates(ctx, working)
	return again, cmp.Or(closeErr, err)
}

// affected reports whether a commit's pull request touches a watched file, if that is known without a request.
func (r *refresh) affected(gated *gatedCommit) (affected, known bool) {
	if r.single != nil {
		return gated.pull.Affected, true // readPullRequestGates has listed its files, if they matter
	}
	affected, known = r.files.lookUp(gated.pull, r.rules.watches)
	if known {
		return affected, true
	}
	// The status does not say which of several targets the pull request touches.
	affected, known = gated.current.Affected(r.rules.deployment.Watched)
	return affected, known && (!affected || r.rules.targetsAgreeOn(gated))
}

// assumedDecision returns the decision for a commit without making a request. The pull request counts as affected
// unless it is known not to be.
func (r *refresh) assumedDecision(gated *gatedCommit) verify.GateDecision {
	if gated.assumed == nil {
		affected, known := r.affected(gated)
		gated.pull.Affected = affected || !known
		gated.assumed = new(r.decisionFor(gated))
	}
	return *gated.assumed
}

// decide returns the decision for a commit. It first lists the pull request's files, if it is not known whether they
// are watched, or which of several targets the decision has to name.
func (r *refresh) decide(ctx context.Context, gated *gatedCommit) (verify.GateDecision, error) {
	if affected, known := r.affected(gated); !known || affected && r.single == nil && len(r.rules.targets) > 1 {
		if _, err := r.files.affects(ctx, r.gate.Forge, gated.pull, r.rules.watches); err != nil {
			return verify.GateDecision{}, err
		}
		gated.assumed = nil
	}
	return r.assumedDecision(gated), nil
}

// blocks reports whether a decision is posted as a closed gate.
func (r *refresh) blocks(decision verify.GateDecision) bool {
	return decision.Verdict.Blocks() && !r.posterOf(decision).ReportOnly
}

// posterOf returns the poster for a decision. Of several targets, only some may have --report-only.
func (r *refresh) posterOf(decision verify.GateDecision) publish.Poster {
	poster := r.poster
	if len(r.rules.targets) > 0 {
		poster.ReportOnly = decision.ReportOnly
	}
	return poster
}

func (r *refresh) wronglyOpen(gated *gatedCommit) bool {
	return gated.current.Open() && r.blocks(r.assumedDecision(gated))
}

// mustClose reports whether a write is urgent. Closing a gate that is wrongly open always is. The run for a single pull
// request also posts a blocking decision at once if the status is missing, unreadable, or closed for another reason,
// since giving that answer is the purpose of the run.
func (r *refresh) mustClose(gated *gatedCommit) bool {
	return r.wronglyOpen(gated) || (r.single != nil && r.blocks(r.assumedDecision(gated)) && r.outdated(gated))
}

// outdated reports whether a commit's status differs from the decision, or may differ.
func (r *refresh) outdated(gated *gatedCommit) bool {
	if _, known := r.affected(gated); !known {
		return true
	}
	decision := r.assumedDecision(gated)
	// Report-only mode posts a blocking verdict as a success. The refresh of a branch must not use that to open a gate
	// which an enforcing run has closed.
	onlyReports := r.posterOf(decision).ReportOnly && !r.rules.enforcesATarget()
	if r.single == nil && onlyReports && decision.Verdict.Blocks() && gated.current.Closed() {
		return false
	}
	return r.posterOf(decision).GateChanges(gated.current, decision, r.rules.deployment.Watched)
}

func (r *refresh) post(ctx context.Context, gated *gatedCommit, decision verify.GateDecision) error {
	watched := r.rules.deployment.Watched
	err := r.posterOf(decision).PostGate(ctx, gated.current, decision, watched)
	if err == nil {
		gated.current = r.posterOf(decision).GateStatusFor(decision, watched)
	}
	return err
}

// wrongGates returns the pull requests whose gate is not as it should be.
func (r *refresh) wrongGates() evidence.GateRefresh {
	left := evidence.GateRefresh{Unconfirmed: r.unconfirmed && !r.poster.ReportOnly}
	for _, gated := range r.commits {
		switch {
		case r.wronglyOpen(gated):
			left.LeftOpen = append(left.LeftOpen, gated.pull.Number)
		case r.outdated(gated):
			left.Outdated = append(left.Outdated, gated.pull.Number)
		}
	}
	// A pull request and its entry in the merge queue have the same number, so remove duplicates.
	left.LeftOpen = slices.Compact(slices.Sorted(slices.Values(left.LeftOpen)))
	left.Outdated = slices.Compact(slices.Sorted(slices.Values(left.Outdated)))
	return left
}
