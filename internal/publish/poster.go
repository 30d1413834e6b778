// Package publish reads and writes rollcall's commit statuses and pull request comments, whose
// formats are released. Package gate decides when to.
package publish

import (
	"cmp"
	"context"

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
}

// VerifyStatus reads the status that a verification left on a commit.
func (p Poster) VerifyStatus(ctx context.Context, commit string) (Status, error) {
	return p.read(ctx, commit, verifyContext)
}

// GateStatus reads the gate on a pull request's head.
func (p Poster) GateStatus(ctx context.Context, head string) (Status, error) {
	return p.read(ctx, head, gateContext)
}

// MarkPending marks a commit as being verified unless it has a status, and reports whether it had none.
func (p Poster) MarkPending(ctx context.Context, commit string) (first bool, err error) {
	current, err := p.VerifyStatus(ctx, commit)
	if err != nil || current.Posted {
		return false, err
	}
	return true, p.write(ctx, commit, current, p.newStatus(verifyContext, verify.Pending, verifyingDescription, p.RunURL))
}

// GateChanges reports whether PostGate would write anything.
func (p Poster) GateChanges(current Status, decision verify.Report, watched evidence.Paths) bool {
	return !current.matches(p.newGateStatus(decision, watched))
}

// PostGate puts a report from verify.Gate on the pull request's head, if that changes anything.
func (p Poster) PostGate(ctx context.Context, current Status, decision verify.Report, watched evidence.Paths) error {
	return p.write(ctx, decision.Commit, current, p.newGateStatus(decision, watched))
}

func (p Poster) newGateStatus(decision verify.Report, watched evidence.Paths) forge.Status {
	finding := decision.Findings[0]
	return p.newStatus(gateContext, decision.Verdict, describeGate(finding, watched), cmp.Or(finding.URL, p.RunURL))
}

func (p Poster) read(ctx context.Context, commit, baseContext string) (Status, error) {
	status, err := p.Forge.Status(ctx, commit, contextFor(baseContext, p.Name))
	return parseStatus(status), err
}

// write posts a status unless the current one says the same. GitHub keeps at most 1,000 for a
// commit and context, and a schedule would use them up.
func (p Poster) write(ctx context.Context, commit string, current Status, next forge.Status) error {
	if current.matches(next) {
		return nil
	}
	return p.Forge.CreateStatus(ctx, commit, next)
}
