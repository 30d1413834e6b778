// Package publish reads and writes rollcall's commit statuses and pull request comments. Package gate decides when to
// write them, and package reporters renders the comment's text.
//
// Start with Poster.PostStatus and Poster.PostComments in verification.go, which publish a verification. Converge
// explains how concurrent runs are kept from undoing each other's writes. Later runs read the statuses (description.go)
// and the comment's marker (marker.go) back, so those formats must stay compatible between releases.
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
	// Name is the environment's name, and may be empty.
	Name string
	// Shared is set if Name is one of several targets that share a comment.
	Shared *SharedComment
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

// walk returns a walk that reads, for each of the commits, this environment's status in one context.
func (p Poster) walk(commits []string, baseContext string) *forge.StatusWalk[Status] {
	read := func(ctx context.Context, commits []string) ([]Status, error) {
		return p.readBatch(ctx, commits, baseContext)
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
		if isTrusted(status, baseContext) {
			history = append(history, parseStatus(&status))
		}
	}
	return history, err
}

// isTrusted reports whether rollcall may rely on a status. A workflow on any branch can post a status, so when rollcall
// runs as a GitHub App, it trusts only the verdicts and gates that it posted itself. Records of an apply are trusted
// from any author, because the pipeline posts them.
func isTrusted(status forge.Status, baseContext string) bool {
	return !status.Foreign || baseContext == applyContext
}

// GateStatus reads the gate on a pull request's head.
func (p Poster) GateStatus(ctx context.Context, head string) (Status, error) {
	return p.read(ctx, head, gateContext)
}

// GateStatuses reads the gate on each of the heads.
func (p Poster) GateStatuses(ctx context.Context, heads []string) ([]Status, error) {
	return p.readAll(ctx, heads, gateContext)
}

// readAll reads one status on each of the commits.
func (p Poster) readAll(ctx context.Context, commits []string, baseContext string) ([]Status, error) {
	var all []Status
	walk := p.walk(commits, baseContext)
	for _, status := range walk.All(ctx) {
		all = append(all, status)
	}
	return all, walk.Err()
}

// MarkPending marks a commit as being verified, unless it already has a verification's status. It returns the statuses
// that the commit had before.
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
	statuses, err := p.readBatch(ctx, []string{commit}, baseContext)
	if err != nil {
		return Status{}, err
	}
	return statuses[0], nil
}

// readBatch reads this environment's status in one context, for as many of the first commits as one request can cover.
func (p Poster) readBatch(ctx context.Context, commits []string, baseContext string) ([]Status, error) {
	posted, err := p.Forge.Statuses(ctx, commits)
	statuses := make([]Status, len(posted))
	for i := 0; err == nil && i < len(posted); i++ {
		statuses[i], err = p.selectStatus(ctx, commits[i], posted[i], baseContext)
	}
	return statuses, err
}

// selectStatus returns this environment's status in one context. newest holds the commit's newest status in every
// context. If the newest status is not trusted, it returns the newest trusted one, or for a gate, none.
func (p Poster) selectStatus(ctx context.Context, commit string, newest []forge.Status, baseContext string) (Status, error) {
	at := slices.IndexFunc(newest, func(s forge.Status) bool { return strings.EqualFold(s.Context, contextFor(baseContext, p.Name)) })
	switch {
	case at < 0:
		return Status{}, nil
	case isTrusted(newest[at], baseContext):
		return parseStatus(&newest[at]), nil
	case baseContext == gateContext:
		return Status{}, nil // so that rollcall's own gate is posted over it
	}
	history, err := p.history(ctx, commit, baseContext)
	return history.Current(), err
}

// write posts a status unless the current status says the same. GitHub allows at most 1,000 statuses for a commit and
// context, and a scheduled workflow would otherwise use them up.
func (p Poster) write(ctx context.Context, commit string, current Status, next forge.Status) error {
	if current.matches(next) {
		return nil
	}
	return p.Forge.CreateStatus(ctx, commit, next)
}
