package run_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// earlier is a run that applied the commit before the one under test.
func earlier() *evidence.TerraformRun { return et.Run("run-1", "applied", et.Earlier) }

// then puts a newer run after a run that applied the given commit.
func then(applied string, newer *evidence.TerraformRun, change func(*evidence.TerraformRun)) func(*et.World) {
	return func(w *et.World) {
		if change != nil {
			change(newer)
		}
		w.SetRuns(newer, et.Run("run-1", "applied", applied))
	}
}

// uploaded makes the only run one from the CLI, which records no commit.
func uploaded(source evidence.RunSource) func(*et.World) {
	return func(w *et.World) { w.Run.Runs[0].Commit, w.Run.Runs[0].Source = "", &source }
}

// onlyInfraTriggers leaves the workspace at the earlier commit, with a trigger on infra/ alone.
func onlyInfraTriggers(changed string) func(*et.World) {
	return func(w *et.World) {
		w.SetRuns(earlier())
		w.Run.Runs[0].Source.Differing = []string{changed}
		w.Run.Workspace.VCS, w.Run.Workspace.FileTriggers, w.Run.Workspace.WorkingDirectory = true, true, "infra"
	}
}

func TestApplied(t *testing.T) {
	expect.Check(t, "run", []expect.Row{{
		Name: "the commit was applied",
		Want: expect.Findings{expect.Pass("applied").On("acme/prod").Says("run-1 applied ccccccc, 20m ago", "/runs/run-1")},
	}, {
		Name:  "a later commit was applied",
		Given: func(w *et.World) { w.SetRuns(et.Run("run-2", "applied", et.Later)) },
		Want:  expect.Findings{expect.Pass("applied").Says("fffffff, which contains ccccccc")},
	}, {
		Name:  "a refactor planned no changes",
		Given: then(et.Earlier, et.Run("run-2", "planned_and_finished", et.Commit), nil),
		Want:  expect.Findings{expect.Pass("applied").Says("found nothing to change")},
	}, {
		Name: "a speculative plan of another commit followed",
		Given: then(et.Commit, et.Run("run-2", "planned_and_finished", et.Earlier),
			func(r *evidence.TerraformRun) { r.Speculative = true }),
		Want: expect.Findings{expect.Pass("applied").Says("run-1")},
	}, {
		Name:  "a later plan errored before its apply",
		Given: then(et.Commit, et.Run("run-2", "errored", et.Later), nil),
		Want:  expect.Findings{expect.Pass("applied").Says("run-1")},
	}, {
		Name:  "a README outside the root changed",
		Given: onlyInfraTriggers("README.md"),
		Want:  expect.Findings{expect.Pass("run-not-needed"), expect.Warn("outside-triggers").Says("charts/web")},
	}, {
		Name: "an upload matches the commit",
		Given: uploaded(evidence.RunSource{
			Proof: evidence.ByContent, Commit: et.Commit, Contains: true, Generated: []string{"infra/tfplan"},
		}),
		Want: expect.Findings{expect.Pass("applied").Says("proved by its uploaded files", "infra/tfplan")},
	}, {
		Name:  "only the message names the commit",
		Given: uploaded(evidence.RunSource{Proof: evidence.ByMessage, Commit: et.Commit, Contains: true}),
		Want:  expect.Findings{expect.Unknown("commit-claimed")},
	}})
}

func TestNotYetApplied(t *testing.T) {
	confirmable := func(r *evidence.TerraformRun) { r.Confirmable = true }
	expect.Check(t, "run", []expect.Row{{
		Name:  "no run has appeared",
		Given: func(w *et.World) { w.SetRuns(earlier()) },
		Want:  expect.Findings{expect.Pending("run-not-started").Says("is at aaaaaaa", "/workspaces/prod")},
	}, {
		Name:  "the workspace has never run",
		Given: func(w *et.World) { w.SetRuns() },
		Want:  expect.Findings{expect.Pending("run-not-started").Says("first run")},
	}, {
		Name:  "its run is applying",
		Given: then(et.Earlier, et.Run("run-2", "applying", et.Commit), nil),
		Want:  expect.Findings{expect.Pending("run-in-progress").Says("run-2")},
	}, {
		Name:  "its run has a status that we do not know",
		Given: then(et.Earlier, et.Run("run-2", "pondering", et.Commit), nil),
		Want:  expect.Findings{expect.Pending("run-in-progress")},
	}, {
		Name:  "its run awaits confirmation",
		Given: then(et.Earlier, et.Run("run-2", "planned", et.Commit), confirmable),
		Want:  expect.Findings{expect.Pending("run-needs-approval").Command("rollcall verify --run run-2")},
	}, {
		Name: "its run is queued behind one that awaits confirmation",
		Given: func(w *et.World) {
			w.SetRuns(et.Run("run-3", "pending", et.Commit), et.Run("run-2", "policy_override", et.Earlier), earlier())
		},
		Want: expect.Findings{
			expect.Pending("run-needs-approval").Says("run-3 is queued").Command("rollcall verify --run run-2"),
		},
	}, {
		Name:  "the run that was asked for is planning",
		Given: func(w *et.World) { w.Run.Requested = et.Run("run-2", "planning", et.Later) },
		Want:  expect.Findings{expect.Pending("run-in-progress").Says("run-2")},
	}})
}

func TestNotApplied(t *testing.T) {
	expect.Check(t, "run", []expect.Row{{
		Name:  "the change is outside the trigger paths",
		Given: onlyInfraTriggers("charts/web/values.yaml"),
		Want: expect.Findings{
			expect.Fail("run-not-triggered").Says("charts/web/values.yaml"), expect.Warn("outside-triggers"),
		},
	}, {
		Name: "only tags start runs",
		Given: func(w *et.World) {
			w.SetRuns(earlier())
			w.Run.Workspace.TagsRegex = "^v"
		},
		Want: expect.Findings{expect.Fail("run-not-triggered").Says("only for tags")},
	}, {
		Name:  "its run was discarded",
		Given: then(et.Earlier, et.Run("run-2", "discarded", et.Commit), nil),
		Want:  expect.Findings{expect.Fail("run-not-applied").Says("discarded", "is at aaaaaaa")},
	}, {
		Name: "the run that was asked for is targeted",
		Given: func(w *et.World) {
			w.Run.Requested = et.Run("run-2", "applied", et.Commit)
			w.Run.Requested.Targeted = true
		},
		Want: expect.Findings{expect.Fail("run-not-applied").Says("targeted")},
	}, {
		Name:  "the run that was asked for applied an earlier commit",
		Given: func(w *et.World) { w.Run.Requested = earlier() },
		Want:  expect.Findings{expect.Fail("configuration-differs").Says("does not contain ccccccc")},
	}, {
		Name: "an apply stopped part-way",
		Given: then(et.Commit, et.Run("run-2", "errored", et.Later),
			func(r *evidence.TerraformRun) { r.ApplyStarted = true }),
		Want: expect.Findings{expect.Fail("apply-errored").Says("run-2")},
	}, {
		Name:  "an earlier commit was applied over it",
		Given: then(et.Commit, et.Run("run-2", "applied", et.Earlier), nil),
		Want:  expect.Findings{expect.Fail("run-undone").Says("run-2 applied aaaaaaa")},
	}, {
		Name:  "a destroy followed",
		Given: then(et.Commit, et.Run("run-2", "applied", et.Commit), func(r *evidence.TerraformRun) { r.Destroy = true }),
		Want:  expect.Findings{expect.Fail("run-undone").Says("destroyed")},
	}, {
		Name: "a targeted apply of an earlier commit followed",
		Given: then(et.Commit, et.Run("run-2", "applied", et.Earlier),
			func(r *evidence.TerraformRun) { r.Targeted = true }),
		Want: expect.Findings{expect.Fail("run-undone").Says("-target")},
	}, {
		Name:  "an upload has other files",
		Given: uploaded(evidence.RunSource{Proof: evidence.ByContent, Differing: []string{"infra/main.tf"}}),
		Want:  expect.Findings{expect.Fail("configuration-differs").Says("infra/main.tf")},
	}})
}

func TestCannotTell(t *testing.T) {
	expect.Check(t, "run", []expect.Row{{
		Name:  "an upload cannot be downloaded",
		Given: uploaded(evidence.RunSource{}),
		Want:  expect.Findings{expect.Unknown("commit-unproven").Says("could not be downloaded")},
	}, {
		Name: "there is no checkout to compare with",
		Given: func(w *et.World) {
			w.Branch.Skipped, w.Run.Runs[0].Source = "there is no checkout", nil
		},
		Want: expect.Findings{expect.Unknown("commit-unproven").Says("--repo")},
	}, {
		Name:  "the commit is not on the branch",
		Given: func(w *et.World) { w.Branch.OnBranch = false },
		Want:  expect.Findings{expect.Skipped("skipped").Says("has applied ccccccc")},
	}, {
		Name:  "the workspace cannot be read",
		Given: func(w *et.World) { w.Run.Problem = et.Forbidden("the workspace") },
		Want:  expect.Findings{expect.Unknown("unreadable")},
	}})
}
