package offline

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const verifyContext, gateContext = "rollcall/verify", "rollcall/gate"

// states requires the whole history of a commit's status.
func states(w *lab.World, commit, context, want string) {
	w.Helper()
	var got []string
	for _, status := range w.GitHub.History(commit, context) {
		got = append(got, status.State)
	}
	if strings.Join(got, " ") != want {
		w.Fatalf("%s on %s went %q, want %q: %+v", context, commit, got, want, w.GitHub.History(commit, context))
	}
}

// comment requires that a pull request has one comment of ours, with a text in it.
func comment(w *lab.World, number int, says string) standin.Comment {
	w.Helper()
	comments := w.GitHub.CommentsOn(number)
	if len(comments) != 1 || !strings.Contains(comments[0].Body, says) {
		w.Fatalf("#%d has %+v, want one comment with %q", number, comments, says)
	}
	return comments[0]
}

func TestOneCommentForEachNameAndOnlyChangedVerdicts(t *testing.T) {
	w, commit := healthy(t)
	w.GitHub.EmptyLookups = 1
	for range 120 {
		w.GitHub.Comments = append(w.GitHub.Comments, &standin.Comment{Pull: 1, Author: "someone", Body: "<!-- rollcall:v1 name= commit=" + commit + " verdict=fail digest=0 at=1 -->"})
	}
	for range 3 {
		w.Verify("--github").Is(0)
	}
	states(w, commit, verifyContext, "pending success")
	if edits := comment(w, 1, "rollcall: pass").Edits; edits != 0 {
		t.Errorf("an unchanged verdict was edited %d times", edits)
	}
	w.Restore(brokenRecording)
	w.Verify("--github").Is(1, "values-carried-over")
	states(w, commit, verifyContext, "pending success failure")
	comment(w, 1, "reset_values")

	w.Verify("--github", "--name", "eu/prod", "--report-only").Is(0, "values-carried-over")
	states(w, commit, verifyContext+"/eu/prod", "success success")
	if comments := w.GitHub.CommentsOn(1); len(comments) != 2 || w.GitHub.Comments[0].Edits > 0 {
		t.Errorf("the comments are %+v", comments)
	}
}

func TestALateApplyAnswersEveryMergeAndAnOlderRunOverwritesNothing(t *testing.T) {
	w, first := healthy(t)
	w.Verify("--github").Is(0)
	waited := w.Merge("waited", change("waited"))
	w.Verify("--github").Is(3, "run-not-started")
	if status := w.GitHub.Status(waited.Merged, verifyContext); status.State != "pending" || !strings.HasPrefix(status.Description, "Timed out waiting for run") {
		t.Errorf("after a timeout the status is %+v", status)
	}
	unverified, readme := w.Merge("unverified", change("unverified")), w.Merge("readme", lab.Files{"README.md": "x"})
	last := deploy(w, "last")
	w.Verify("--github").Is(0)
	for _, pull := range []*standin.Pull{waited, unverified, last} {
		comment(w, pull.Number, "commit="+last.Merged+" verdict=pass")
	}
	comment(w, 1, "commit="+first)
	states(w, waited.Merged, verifyContext, "pending pending success")
	if len(w.GitHub.CommentsOn(readme.Number)) > 0 {
		t.Error("a merge that deploys nothing got a comment")
	}

	w.Restore(brokenRecording)
	w.Verify("--github", "--commit", waited.Merged).Is(1, "values-carried-over")
	comment(w, waited.Number, "verdict=pass")
	// The newest commit is verified again, and has the same failure.
	states(w, last.Merged, verifyContext, "pending success failure")

	// Of two runs that overlap, the one that failed wins, whichever posts last.
	w.GitHub.Update(func() {
		meanwhile := time.Now().Add(time.Minute)
		status := standin.Status{Commit: last.Merged, Context: verifyContext, State: "success", At: meanwhile}
		w.GitHub.Statuses = append(w.GitHub.Statuses, status)
	})
	w.Verify("--github").Is(1, "values-carried-over")
	states(w, last.Merged, verifyContext, "pending success failure success failure")
}

func TestADirectPushGetsOnlyAStatus(t *testing.T) {
	w, commit := healthy(t)
	w.GitHub.Pulls = nil
	w.Verify("--github", "--request-timeout", "3s").Is(0)
	if states(w, commit, verifyContext, "pending success"); len(w.GitHub.Comments) > 0 {
		t.Error("there is a comment")
	}
}

func TestEveryExitLeavesATrueStatus(t *testing.T) {
	w, commit := healthy(t)
	event(w, commit, object{})
	w.Proxies["git"].Inject("500", 0, -1)
	w.Verify("--github", "--request-timeout", "1s").Is(2, "unreadable", "gate-not-closed")
	states(w, commit, verifyContext, "error")
	w.Proxies["git"].Inject("", 0, 0)
	delete(w.Env, "GITHUB_SHA")

	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		pull := w.Merge("never applied", change(signal.String()))
		w.Proxies["kube"].Inject("hung", 0, -1)
		running := w.Start("verify", "--github", "--timeout", "5m")
		lab.Must(t, lab.Eventually(func() error {
			if w.GitHub.Status(pull.Merged, verifyContext).State == "" {
				return os.ErrNotExist
			}
			return nil
		}))
		lab.Must(t, running.Process.Signal(signal))
		if result := running.Result().Says("The run was cancelled, so this report is partial"); result.Exit != 2 {
			t.Errorf("exit %d after %v", result.Exit, signal)
		}
		states(w, pull.Merged, verifyContext, "pending error")
	}
}

func TestAResultThatCannotBePostedIsStillPrinted(t *testing.T) {
	w, _ := healthy(t)
	w.GitHub.ReadOnly = true
	w.Verify("--github").Is(2).Says("PASS", "statuses: write", "fork")
	w.Verify("--output", "junit=/dev/null/x").Is(2).Says("PASS", "/dev/null/x")
}

func TestAJobGetsItsSummaryAnnotationsAndOutputs(t *testing.T) {
	t.Parallel()
	w := lab.NewWorld(t)
	commit := w.Replay(brokenRecording).Merged
	event(w, commit, object{})
	w.Env["GITHUB_STEP_SUMMARY"], w.Env["GITHUB_OUTPUT"] = w.File("summary", "earlier\n"), w.File("outputs", "\n")
	w.Verify().Is(1, "values-carried-over").Says("::error file=infra/main.tf,line=1,title=rollcall values-carried-over platform/metrics::Revision 2")
	if summary := w.Exec("cat", w.Env["GITHUB_STEP_SUMMARY"]); !strings.HasPrefix(summary, "earlier\n### ❌") {
		t.Errorf("the summary is %q", summary)
	}
	outputs, report, _ := strings.Cut(w.Exec("cat", w.Env["GITHUB_OUTPUT"]), "report=")
	if outputs != fmt.Sprintf("verdict=fail\ncommit=%s\n", commit) || !strings.Contains(w.Exec("cat", report), `"code": "values-carried-over"`) {
		t.Errorf("the outputs are %q and %q", outputs, report)
	}
}

func TestALockedPullRequestStillPasses(t *testing.T) {
	w, commit := healthy(t)
	w.GitHub.Pulls[0].Locked = true
	w.Verify("--github").Is(0).Says("#1 is locked")
	states(w, commit, verifyContext, "pending success")
}

func TestAScheduleVerifiesTheDeployedBranch(t *testing.T) {
	w, deployed := healthy(t)
	ahead := w.Commit("only on the default branch", change("ahead"))
	w.Push("HEAD:refs/heads/develop")
	event(w, ahead, object{"schedule": "17 * * * *"})
	w.Env["GITHUB_EVENT_NAME"], w.Env["GITHUB_REF_NAME"] = "schedule", "develop"
	w.Verify("--github").Is(0)
	states(w, deployed, verifyContext, "pending success")
	states(w, ahead, verifyContext, "")
}

func TestAPassAfterALongWaitLeavesAFailurePostedDuringIt(t *testing.T) {
	w, _ := healthy(t)
	w.Dir = w.Checkout + "/infra"
	open := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	merged := w.Merge("slow", change("slow"))
	request := enginetest.NewRequest(w)
	request.Timeout, request.Gate = time.Hour, enginetest.Gate(t, request)
	request.OnWait = func(verify.Findings) {
		w.HCP.AddRun(standin.Run{Commit: merged.Merged, Status: "errored"})
		w.Verify("--github").Is(1, "run-not-applied")
		w.HCP.AddRun(standin.Run{Commit: merged.Merged})
	}
	if report, err := enginetest.Run(t.Context(), request); err != nil || report.Verdict.Blocks() {
		t.Fatalf("got %+v, %v", report, err)
	}
	states(w, merged.Merged, verifyContext, "pending failure")
	comment(w, merged.Number, "verdict=fail")
	if gate := w.GitHub.Status(open.Head, gateContext); gate.State != "failure" {
		t.Errorf("the gate is %+v", gate)
	}
}
