package verify

import (
	"cmp"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// beforeApply is what a sound commit shows between its merge and its apply.
var beforeApply = []finding.Code{
	finding.CommitNotApplied, finding.ChangeNotProven, finding.ChartChanged, finding.RolloutExpected, finding.ChangeNotLive,
	finding.ConfigurationDiffers,
}

// awaitApply gives an apply its time where no run or record says whether one is coming. Once that is over, each
// finding has its own verdict again.
func awaitApply(in checks.Input, policy Policy, drafts []*finding.Draft) {
	due := cmp.Or(policy.Landed, in.Branch.Landed).Add(policy.ApplyGrace)
	// A workspace that follows a branch starts its run at once, and one that the CLI drives only when the job gets there.
	hasBegun := in.Run.Workspace.VCS && in.Run.Skipped == "" || in.Pipeline.Record.Commit == in.Branch.Commit && in.Branch.Commit != ""
	hasFailed := in.Pipeline.Failure != nil && in.Pipeline.Failure.Commit == in.Branch.Commit
	if policy.ApplyGrace == 0 || hasBegun || hasFailed || !in.Now.Before(due) {
		return
	}
	for _, d := range drafts {
		// The commit may be the fix for an earlier apply that failed.
		if d.Verdict.Blocks() && (d.Is(beforeApply...) || d.Is(finding.ApplyErrored) && !checks.HasCommit(in.FindRun((*evidence.TerraformRun).Wrote))) {
			d.Verdict, d.Until = Pending, due
			d.WithNotes("The commit has only just landed, so its apply may be yet to come.")
		}
	}
}
