package verify

import (
	"cmp"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// expectedBeforeApply lists the findings that even a correct commit has between its merge and its apply.
var expectedBeforeApply = []finding.Code{
	finding.CommitNotApplied, finding.ChangeNotProven, finding.ChartChanged, finding.RolloutExpected, finding.ChangeNotLive,
	finding.ConfigurationDiffers,
}

// allowTimeForApply makes the findings of an unapplied commit pending until Policy.ApplyGrace has passed since the merge.
// It does so only if no run or record shows that the apply has begun. After the grace period, the findings keep their own
// verdicts.
func allowTimeForApply(in checks.Input, policy Policy, drafts []*finding.Draft) {
	due := cmp.Or(policy.Landed, in.Branch.Landed).Add(policy.ApplyGrace)
	// A VCS-driven workspace starts its run at once. A CLI-driven workspace starts it only when the CI job reaches that step.
	runStartsAtOnce := in.Run.Workspace.VCS && in.Run.Skipped == ""
	isRecorded := in.Branch.Commit != "" && in.Pipeline.Record.Commit == in.Branch.Commit
	hasFailed := in.Pipeline.Failure != nil && in.Pipeline.Failure.Commit == in.Branch.Commit
	if policy.ApplyGrace == 0 || runStartsAtOnce || isRecorded || hasFailed || !in.Now.Before(due) {
		return
	}
	for _, d := range drafts {
		// The commit may be the fix for an earlier commit whose apply failed.
		earlierApplyErrored := d.Is(finding.ApplyErrored) && !checks.HasCommit(in.FindRun((*evidence.TerraformRun).Wrote))
		if d.Verdict.Blocks() && (d.Is(expectedBeforeApply...) || earlierApplyErrored) {
			d.Verdict, d.Until = Pending, due
			d.WithNotes("The commit was merged only recently, so its apply may not have run yet.")
		}
	}
}
