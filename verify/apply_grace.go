package verify

import (
	"cmp"

	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// beforeApply is what a sound commit shows between its merge and its apply.
var beforeApply = []finding.Code{
	finding.CommitNotApplied, finding.ChangeNotProven, finding.ChartChanged, finding.RolloutExpected,
}

// awaitApply gives an apply its time where there are no runs, and so nothing to show that one is coming.
func awaitApply(in checks.Input, policy Policy, drafts []*finding.Draft) {
	due := cmp.Or(policy.Landed, in.Branch.Landed).Add(policy.ApplyGrace)
	if policy.ApplyGrace == 0 || in.Run.Skipped == "" || !in.Now.Before(due) {
		return
	}
	for _, d := range drafts {
		if d.Is(beforeApply...) {
			d.Verdict, d.Until = Pending, due
			d.WithNotes("The commit has only just landed, so its apply may be yet to come.")
		}
	}
}
