package publish

import (
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

// This file decides which pull requests hear of a result. A pull request gets a new comment only for a change of its own.
// Drift is never its failure, so its comment shows drift as a warning.

// driftDigestPrefix starts the digest of a comment that shows drift as a warning. A later run can then tell that the
// comment has to be corrected when the drift is gone, although its verdict does not block.
const driftDigestPrefix = "drift"

// tell comments on a pull request. If the result is not news about the pull request's own change, it only corrects a comment
// that is there.
func (p Poster) tell(ctx context.Context, number int, v Verification, posted Posted, isNews bool) error {
	v.OnlyCorrects = !isNews
	if v.Summary.ApartFromDrift != nil && !posted.Superseded {
		v.Report, v.Summary = v.Report.ApartFromDrift(), *v.Summary.ApartFromDrift
		v.Summary.Digest = driftDigestPrefix + v.Summary.Digest
		// This comment is meant to differ from the commit's status, which must therefore not decide it.
		posted.MayShowBetter = true
	}
	return p.comment(ctx, number, v, posted)
}

// isNews reports whether a result says something about the verified commit's own change, or about gates that are wrongly open.
func isNews(report verify.Report) bool {
	if slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Check == verify.CheckGate && f.Verdict.Blocks() }) {
		return true
	}
	isUnrelatedDrift := report.Drift != nil && report.WasProven() && !report.DriftUndoesChange()
	return report.TouchedBy(report.Commit) && !isUnrelatedDrift
}

// leavesAlone reports whether the verification must write no comment. existing holds rollcall's comments on the pull request.
func (v Verification) leavesAlone(existing []comment) bool {
	needsCorrection := func(c comment) bool {
		return !c.agreesWith(Status{Verdict: verify.Pass}) || strings.HasPrefix(c.digest, driftDigestPrefix)
	}
	return v.OnlyCorrects && !slices.ContainsFunc(existing, needsCorrection)
}

// PullRequestOf implements sources.Statuses.
func (p Poster) PullRequestOf(ctx context.Context, commit, branch string) (int, error) {
	pull, err := p.Forge.PullRequestOf(ctx, commit, branch)
	if pull == nil || pull.Open {
		return 0, err
	}
	return pull.Number, err
}
