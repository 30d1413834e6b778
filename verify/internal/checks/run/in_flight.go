package run

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// approvalStatuses are the statuses in which a run waits for a person, even if rollcall's token is not allowed to
// confirm it.
var approvalStatuses = []string{
	"policy_override", "tf_policy_override", "planned_and_saved",
	"pre_plan_awaiting_decision", "post_plan_awaiting_decision",
}

func needsApproval(run *evidence.TerraformRun) bool {
	return !run.Finished() && (run.Confirmable || slices.Contains(approvalStatuses, run.Status))
}

// queued reports a run that is going to apply the commit. If the run is queued behind another run that needs approval,
// the finding is about that other run, because it holds up all later runs.
func queued(in checks.Input, run *evidence.TerraformRun) *finding.Draft {
	blocker := in.FindRun(func(other *evidence.TerraformRun) bool {
		return needsApproval(other) && !other.SavedPlan && !other.Speculative
	})
	if blocker != nil && !needsApproval(run) && run.Status == "pending" {
		return inFlight(blocker).WithDetails("Run " + run.ID + " is queued behind it.")
	}
	return inFlight(run)
}

// inFlight returns the pending finding for a run that has not finished.
func inFlight(run *evidence.TerraformRun) *finding.Draft {
	if needsApproval(run) {
		return finding.RunNeedsApproval.New("Run %s is waiting for a person to confirm it (%s)", run.ID, run.Status).
			WithURL(run.URL).
			WithRemedy("Confirm or discard it. If that takes longer than --timeout, verify afterwards:",
				remedy.Command("rollcall", "verify", "--run", run.ID))
	}
	if run.StatePending {
		return finding.RunInProgress.New("Run %s has applied, but the workspace does not have the new state yet (%s)", run.ID, run.Status).
			WithURL(run.URL).WithRemedy(remedy.Wait)
	}
	return finding.RunInProgress.New("Run %s has not finished (%s)", run.ID, run.Status).
		WithURL(run.URL).WithRemedy(remedy.Wait)
}
