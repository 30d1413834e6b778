// Package publish reads and writes rollcall's commit statuses and pull request comments, whose
// formats are released. Package gate decides when to.
package publish

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/verify"
)

// Poster posts one environment's results. It writes only what differs from the forge's current
// state, so each method is safe to repeat.
type Poster struct {
	Forge forge.Forge
	// Name is the environment's, and may be empty.
	Name string
	// ReportOnly posts every status as a success.
	ReportOnly bool
	// RunURL is the page of the CI run that is posting, if there is one.
	RunURL string
	Retry  httpx.Retry
	// Warn, if set, is told of a problem that does not change the outcome.
	Warn func(error)
}

// VerifyStatus reads the status that a verification left on a commit.
func (p Poster) VerifyStatus(ctx context.Context, commit string) (Status, error) {
	return p.read(ctx, commit, verifyContext)
}

// walk reads the status in one context on each of some commits.
func (p Poster) walk(commits []string, baseContext string) *forge.StatusWalk[Status] {
	read := func(ctx context.Context, commits []string) ([]Status, error) {
		return p.readFirst(ctx, commits, baseContext)
	}
	return &forge.StatusWalk[Status]{Read: read, Commits: commits}
}

// History is all the statuses of a commit in one context, newest first.
type History []Status

// Current returns the newest status, or the zero Status.
func (h History) Current() Status {
	if len(h) == 0 {
		return Status{}
	}
	return h[0]
}

// VerifyHistory reads every status that verifications have left on a commit.
func (p Poster) VerifyHistory(ctx context.Context, commit string) (History, error) {
	return p.history(ctx, commit, verifyContext)
}

func (p Poster) history(ctx context.Context, commit, baseContext string) (History, error) {
	statuses, err := p.Forge.StatusHistory(ctx, commit, contextFor(baseContext, p.Name))
	var history History
	for _, status := range statuses {
		if believes(status, baseContext) {
			history = append(history, parseStatus(&status))
		}
	}
	return history, err
}

// believes reports whether a status counts. The workflow of any branch can post one, so an App goes by no verdict and
// no gate but its own. Records come from the pipeline.
func believes(status forge.Status, baseContext string) bool {
	return !status.Foreign || baseContext == applyContext
}

// GateStatus reads the gate on a pull request's head.
func (p Poster) GateStatus(ctx context.Context, head string) (Status, error) {
	return p.read(ctx, head, gateContext)
}

// GateStatuses reads the gate on each of the heads.
func (p Poster) GateStatuses(ctx context.Context, heads []string) ([]Status, error) {
	var all []Status
	walk := p.walk(heads, gateContext)
	for _, status := range walk.All(ctx) {
		all = append(all, status)
	}
	return all, walk.Err()
}

// MarkPending marks a commit as being verified unless it has a status, and returns those that it had.
func (p Poster) MarkPending(ctx context.Context, commit string) (before History, err error) {
	pending := p.newStatus(verifyContext, verify.Pending, verifyingDescription, "", p.RunURL)
	sent := false
	err = Converge(ctx, p.Retry, func() (bool, error) {
		history, err := p.VerifyHistory(ctx, commit)
		if err != nil || len(history) > 0 {
			if !sent {
				before = history
			}
			return false, err
		}
		err = p.Forge.CreateStatus(ctx, commit, pending)
		sent = sent || forge.MayHaveWritten(err)
		return false, err
	})
	return before, err
}

// GateChanges reports whether PostGate would write anything.
func (p Poster) GateChanges(current Status, decision verify.GateDecision, watched evidence.Paths) bool {
	return !current.matches(p.newGateStatus(decision, watched))
}

// PostGate puts a decision on the pull request's head, if that changes anything.
// It does not wait for a rate limit, so call it from a Round.
func (p Poster) PostGate(ctx context.Context, current Status, decision verify.GateDecision, watched evidence.Paths) error {
	return p.write(ctx, decision.Commit, current, p.newGateStatus(decision, watched))
}

// GateStatusFor returns the status that PostGate writes.
func (p Poster) GateStatusFor(decision verify.GateDecision, watched evidence.Paths) Status {
	return parseStatus(new(p.newGateStatus(decision, watched)))
}

func (p Poster) newGateStatus(decision verify.GateDecision, watched evidence.Paths) forge.Status {
	return p.newStatus(gateContext, decision.Verdict, describeGate(decision, watched), "", cmp.Or(decision.URL, p.RunURL))
}

func (p Poster) read(ctx context.Context, commit, baseContext string) (Status, error) {
	statuses, err := p.readFirst(ctx, []string{commit}, baseContext)
	if err != nil {
		return Status{}, err
	}
	return statuses[0], nil
}

func (p Poster) readFirst(ctx context.Context, commits []string, baseContext string) ([]Status, error) {
	posted, err := p.Forge.Statuses(ctx, commits)
	statuses := make([]Status, len(posted))
	for i := 0; err == nil && i < len(posted); i++ {
		statuses[i], err = p.pick(ctx, commits[i], posted[i], baseContext)
	}
	return statuses, err
}

// pick returns this environment's status in a context, given the newest of a commit in each.
func (p Poster) pick(ctx context.Context, commit string, newest []forge.Status, baseContext string) (Status, error) {
	at := slices.IndexFunc(newest, func(s forge.Status) bool { return strings.EqualFold(s.Context, contextFor(baseContext, p.Name)) })
	switch {
	case at < 0:
		return Status{}, nil
	case believes(newest[at], baseContext):
		return parseStatus(&newest[at]), nil
	case baseContext == gateContext:
		return Status{}, nil // so that ours is posted over it
	}
	history, err := p.history(ctx, commit, baseContext)
	return history.Current(), err
}

// write posts a status unless the current one says the same. GitHub keeps at most 1,000 for a
// commit and context, and a schedule would use them up.
func (p Poster) write(ctx context.Context, commit string, current Status, next forge.Status) error {
	if current.matches(next) {
		return nil
	}
	return p.Forge.CreateStatus(ctx, commit, next)
}
