package offline

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const applyContext = "rollcall/apply"

// withStateFile is healthy, for a pipeline whose state has no runs.
func withStateFile(t *testing.T) (*lab.World, string) {
	w, commit := healthy(t)
	w.Env["ROLLCALL_STATE"], w.Env["ROLLCALL_DIR"] = w.File("state.json", string(w.Restore(healthyRecording).State)), "infra"
	delete(w.Env, "ROLLCALL_WORKSPACE")
	return w, commit
}

// unknowable is a change to the release of which state cannot say whether it was applied.
func unknowable(w *lab.World, variable string) lab.Files {
	root := strings.Replace(lab.Testdata(w, "roots/incident/3-cured.tf"), "  values ", "  description = var."+variable+"\n  values ", 1)
	return lab.Files{"infra/main.tf": root + "variable \"" + variable + "\" {}\n"}
}

func record(w *lab.World, result string, more ...string) {
	w.Helper()
	w.Start(append([]string{"record", "--apply-result", result}, more...)...).Result().Is(0).Says("Recorded " + result)
}

func requireGate(w *lab.World, pull *standin.Pull, state, headline string) {
	w.Helper()
	if got := w.GitHub.Status(pull.Head, gateContext); got.State != state || !strings.HasPrefix(got.Description, headline) {
		w.Fatalf("the gate is %+v, want %s with %q", got, state, headline)
	}
}

func TestARecordProvesWhatStateCannot(t *testing.T) {
	w, _ := withStateFile(t)
	w.Verify("--github").Is(0)
	open := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	merged := w.Merge("describe", unknowable(w, "text")).Merged
	w.Verify("--github").Is(2, "change-not-proven").Says("description", "give text with --var", "--apply-result")
	requireGate(w, open, "error", "Deploy unknown")

	// Neither other commits nor a shallow clone make up for the proof.
	for i := range 210 {
		w.Commit("Reword", lab.Files{"README.md": fmt.Sprint(i)})
	}
	w.Merge("readme", lab.Files{"README.md": "Done."})
	w.Clone("main", func() { w.Verify("--github").Is(2, "change-not-proven") })

	record(w, "success", "--commit", merged)
	states(w, merged, applyContext, "success")
	w.Verify("--github").Is(0).Says("the pipeline has applied " + merged[:7])
	requireGate(w, open, "success", "Open")

	w.Merge("describe otherwise", unknowable(w, "other"))
	w.Verify().Is(2, "change-not-proven")
	w.Verify("--name", "other", "--apply-result", "success").Is(0)
	w.Verify().Is(2, "change-not-proven")
}

func TestAnApplyClosesTheGatesWhileItRunsAndAfterItFails(t *testing.T) {
	w, commit := withStateFile(t)
	open := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github").Is(0)
	record(w, "started")
	requireGate(w, open, "pending", "Deploying")
	w.Verify().Is(3, "run-in-progress")
	record(w, "skipped")
	requireGate(w, open, "success", "Open")

	record(w, "started")
	w.Verify("--github", "--apply-result", "failure").Is(1, "apply-errored")
	requireGate(w, open, "failure", "Deploy failed")
	// The failure stands for the schedule, for an apply that never ran, and for later commits.
	w.Verify("--github").Is(1, "apply-errored")
	record(w, "started")
	record(w, "skipped")
	states(w, commit, applyContext, "pending success pending failure pending failure")
	w.Merge("comment", change("comment"))
	w.Verify("--github").Is(1, "apply-errored").Says(commit[:7])
	w.Verify("--github", "--apply-result", "success").Is(0)
	requireGate(w, open, "success", "Open")
}

func TestTheJobOfAnEarlierCommitIsRunAgain(t *testing.T) {
	w, first := withStateFile(t)
	open := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github", "--apply-result", "success").Is(0)
	w.Merge("describe", unknowable(w, "text"))
	w.Verify("--github", "--apply-result", "success").Is(0)
	for i := range 10 {
		w.Merge("readme", lab.Files{"README.md": fmt.Sprint(i)})
	}
	w.Verify("--github").Is(0)
	again := func(result string) { record(w, result, "--commit", first) }
	again("started")
	w.Verify().Is(3, "run-in-progress")
	requireGate(w, open, "pending", "Deploying")
	again("skipped")
	w.Verify().Is(0)
	again("failure")
	w.Verify().Is(1, "apply-errored")
	again("success")
	w.Verify().Is(1, "run-undone").Says("The earlier commit " + first[:7])
	requireGate(w, open, "failure", "Stale deploy")
	last := w.Git("rev-parse", "HEAD")
	w.Verify("--github", "--apply-result", "success").Is(0)
	requireGate(w, open, "success", "Open")

	w.Verify("--github", "--apply-result", "success", "--commit", first).Says("has undone the later commit " + last[:7])
	requireGate(w, open, "failure", "Stale deploy")
	w.Verify("--github", "--apply-result", "success").Is(0)
	// A commit with the same watched files undoes nothing.
	for _, result := range []string{"started", "success"} {
		record(w, result, "--commit", w.Git("rev-parse", "HEAD~3"))
	}
	requireGate(w, open, "success", "Open")
}

func TestAnOldJobThatRecordsNothingFailsTheCommitThatItUndid(t *testing.T) {
	w, first := withStateFile(t)
	open := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	asFirstLeftIt := w.Env["ROLLCALL_STATE"]
	root := strings.Replace(lab.Testdata(w, "roots/incident/3-cured.tf"), "reset_values = true", "reset_values = false", 1)
	second := w.Merge("keep values", lab.Files{"infra/main.tf": root}).Merged
	w.Env["ROLLCALL_STATE"] = w.File("second.json", regexp.MustCompile(`("reset_values": ?)true`).ReplaceAllString(w.Exec("cat", asFirstLeftIt), "${1}false"))
	w.Verify("--github").Is(0)
	w.Verify("--github", "--commit", first).Is(0).Omits("no longer applied")
	requireGate(w, open, "success", "Open")

	w.Env["ROLLCALL_STATE"] = asFirstLeftIt
	w.Verify("--github", "--commit", first).Says("the later commit " + second[:7] + " no longer passes")
	states(w, second, verifyContext, "pending success failure")
	requireGate(w, open, "failure", "Deploy failed")
}

func TestARecordAloneShowsAnApplyAndNoMore(t *testing.T) {
	w, _ := withStateFile(t)
	w.Verify("--github").Is(0)
	w.Merge("describe", unknowable(w, "text"))
	record(w, "success")
	w.Merge("comment", change("comment"))
	w.Verify().Is(0)

	// No apply sends a write-only value whose revision stays, whatever is recorded afterwards.
	writeOnly := func(value string) lab.Files {
		return lab.Files{"infra/main.tf": strings.Replace(unknowable(w, "text")["infra/main.tf"], "  values ", "  other_wo = "+value+"\n  values ", 1)}
	}
	w.Merge("a write-only value", writeOnly("1"))
	record(w, "success")
	w.Merge("readme", lab.Files{"README.md": "Words."})
	w.Verify().Is(1, "change-not-seen")
}

func TestASkippedApplyDoesNotHideTheFailureBeforeIt(t *testing.T) {
	w, _ := withStateFile(t)
	record(w, "failure")
	record(w, "started")
	w.Verify("--apply-result", "skipped").Is(1, "apply-errored")
}

func TestAJobThatHasFailedIsNotGreen(t *testing.T) {
	w, _ := withStateFile(t)
	w.Env["ROLLCALL_JOB_STATUS"] = "failure"
	w.Verify().Is(2, "change-not-proven").Says("An earlier step of this job failed")
	w.Verify("--apply-result", "skipped").Is(2, "change-not-proven")
	w.Verify("--apply-result", "success").Is(0)
	w.Verify("--apply-result", "started").Is(2).Says("is for `rollcall record`")
	w.Verify("--apply-result", "ok").Is(2).Says("must be success, failure")
}

func TestARunWithLessEvidenceLeavesAFailure(t *testing.T) {
	w, _ := withStateFile(t)
	commit := w.Merge("a variable", lab.Files{
		"infra/main.tf": strings.Replace(lab.Testdata(w, "roots/incident/3-cured.tf"), "reset_values = true", "reset_values = var.reset", 1) +
			"variable \"reset\" { default = true }\n",
	}).Merged
	w.Verify("--github").Is(0)
	w.Verify("--github", "--var", "reset=false").Is(1, "commit-not-applied")
	if got := w.GitHub.Status(commit, verifyContext).Description; !strings.HasSuffix(got, " [with var.reset]") {
		t.Errorf("the status is %q", got)
	}
	w.Verify("--github").Is(2, "failure-stands").Says("var.reset")
	w.Verify("--github", "--var", "reset=true", "--context", "missing").Is(2, "unreadable")
	states(w, commit, verifyContext, "pending success failure")

	w.Merge("readme", lab.Files{"README.md": "Words."})
	w.Verify("--github").Is(2, "failure-stands")
	w.Verify("--github", "--var", "reset=true").Is(0)
	w.Verify("--github").Is(0)
}

func TestAStatusIsPostedAgainWhenItsClaimChanges(t *testing.T) {
	w, commit := withStateFile(t)
	w.Verify("--github").Is(0)
	rules := w.File("rules.yaml", "ignore: [{path: spec.paused, reason: It was once needed.}]")
	for range 2 {
		w.Verify("--github", "--config", rules).Is(0, "ignore-rule-unused")
	}
	states(w, commit, verifyContext, "pending success success")
}

func TestAFailureThatAnOldJobFindsClosesTheGates(t *testing.T) {
	for _, args := range [][]string{{"--github"}, {"--github", "--apply-result", "success"}} {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			w, first := withStateFile(t)
			pull := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
			w.Verify(args...).Is(0)
			w.Merge("describe", lab.Files{"README.md": "text"})
			w.Verify(args...).Is(0)
			w.Restore(brokenRecording)
			delete(w.Env, "ROLLCALL_WORKSPACE")
			w.Verify(append(args, "--commit", first)...)
			requireOpen(t, w, pull.Head, gateContext, false)
		})
	}
}

func TestARollbackStandsIfTheApplyThatWasUnderWayIsSkipped(t *testing.T) {
	w, first := withStateFile(t)
	pull := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	w.Verify("--github", "--apply-result", "success").Is(0)
	w.Merge("change", unknowable(w, "text"))
	w.Verify("--github", "--apply-result", "success").Is(0)
	w.Merge("describe", lab.Files{"README.md": "text"})
	record(w, "started")
	record(w, "success", "--commit", first)
	w.Verify("--github").Is(3, "run-in-progress")
	record(w, "skipped")
	requireOpen(t, w, pull.Head, gateContext, false)
	w.Verify("--github").Is(1, "run-undone")
}
