package verify

import (
	"cmp"

	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// beforeApply is what a sound commit shows between its merge and its apply.
var beforeApply = []finding.Code{
	finding.CommitNotApplied, finding.ChangeNotProven, finding.ChartChanged, finding.RolloutExpected, finding.ChangeNotLive,
}

// awaitApply gives an apply its time where no run or record says whether one is coming. Once that is over, each
// finding has its own verdict again.
func awaitApply(in checks.Input, policy Policy, drafts []*finding.Draft) {
	due := cmp.Or(policy.Landed, in.Branch.Landed).Add(policy.ApplyGrace)
	if policy.ApplyGrace == 0 || in.Run.Skipped == "" || in.Pipeline.Record.Commit == in.Branch.Commit && in.Branch.Commit != "" || !in.Now.Before(due) {
		return
	}
	for _, d := range drafts {
		// The commit may be the fix for an earlier apply that failed.
		if d.Verdict.Blocks() && (d.Is(beforeApply...) || d.Is(finding.ApplyErrored)) {
			d.Verdict, d.Until = Pending, due
			d.WithNotes("The commit has only just landed, so its apply may be yet to come.")
		}
	}
}
