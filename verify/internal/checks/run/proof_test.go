package run_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

type edit = func(*et.World, *evidence.ConfiguredResource)

func nothing(*et.World, *evidence.ConfiguredResource) {}

func record(result evidence.ApplyResult) edit {
	return func(w *et.World, _ *evidence.ConfiguredResource) {
		w.Pipeline.Record = evidence.Record{Commit: et.Commit, Result: result}
	}
}

func provenBaseline(w *et.World, _ *evidence.ConfiguredResource) {
	w.Pipeline.Baseline = evidence.Baseline{Commit: et.Earlier, Proven: true, Distance: 1}
}

func leftOut(part evidence.Unevaluated) edit {
	return func(_ *et.World, d *evidence.ConfiguredResource) {
		own := part // several rows run this at once
		own.Field, own.Reasons, own.Variables = valueAt("token"), []string{"var.token has no value"}, []string{"token"}
		d.Unevaluated = []evidence.Unevaluated{own}
	}
}

// TestWhatProvesACommit has a row for each row of the table in docs/checks.md.
func TestWhatProvesACommit(t *testing.T) {
	inState, recorded := expect.Pass("commit-in-state"), expect.Pass("apply-recorded")
	failed, unproven := expect.Findings{expect.Fail("commit-not-applied")}, expect.Unknown("change-not-proven")
	counted, countedBesideRecord := expect.Findings{inState.Says("1 more could not be compared")}, expect.Findings{recorded.Says("1 more")}
	changed := func(_ *et.World, d *evidence.ConfiguredResource) { d.Mismatches[0].Changed = true }
	var rows []expect.Row
	for _, part := range []struct {
		name  string
		given edit
		// These are with no evidence but state, with a proven baseline, and with a record.
		alone, afterProven, withRecord expect.Findings
	}{
		{"is what state has", nothing, expect.Findings{inState}, expect.Findings{inState}, expect.Findings{recorded}},
		{"differs whatever the inputs", differs(evidence.FromCommit, ""), failed, failed, failed},
		{
			"is an earlier commit's",
			differs(evidence.MayBeOverridden, et.Earlier),
			failed,
			failed,
			expect.Findings{recorded, expect.Warn("state-differs")},
		},
		{
			"may be overridden", differs(evidence.MayBeOverridden, ""),
			expect.Findings{unproven.Says("var.replicas", "--var-file", "--apply-result")}, counted, countedBesideRecord,
		},
		{
			"may be overridden, and has changed", both(differs(evidence.Explicit, ""), changed),
			expect.Findings{unproven}, expect.Findings{unproven}, countedBesideRecord,
		},
		{
			"is unknown as it was", leftOut(evidence.Unevaluated{Needs: evidence.NeedsVariable}),
			expect.Findings{inState.Says("var.token has no value")},
			expect.Findings{inState.Says("aaaaaaa, which is proven")},
			countedBesideRecord,
		},
		{"is unknown and new", leftOut(evidence.Unevaluated{Changed: true, Added: true}), counted, counted, countedBesideRecord},
		{
			"is unknown and has changed", leftOut(evidence.Unevaluated{Needs: evidence.NeedsVariable, Changed: true}),
			expect.Findings{unproven.Says("give token with --var", "--apply-result")}, expect.Findings{unproven}, countedBesideRecord,
		},
		{
			"is not valid",
			leftOut(evidence.Unevaluated{Needs: evidence.NeedsFix}),
			expect.Findings{unproven.Says("refuse")},
			counted,
			countedBesideRecord,
		},
	} {
		rows = append(rows,
			expect.Row{Name: "a part " + part.name, Given: withState(part.given), Want: part.alone},
			expect.Row{
				Name:  "after a proven commit, a part " + part.name,
				Given: withState(both(part.given, provenBaseline)),
				Want:  part.afterProven,
			},
			expect.Row{
				Name:  "with a record, a part " + part.name,
				Given: withState(both(part.given, record(evidence.ApplySucceeded))),
				Want:  part.withRecord,
			},
		)
	}
	expect.Check(t, "run", rows)
}

func TestWhatThePipelineSays(t *testing.T) {
	changed := leftOut(evidence.Unevaluated{Changed: true})
	claimed := func(w *et.World, _ *evidence.ConfiguredResource) {
		uploaded(evidence.RunSource{Proof: evidence.ByMessage, Commit: et.Commit, Contains: true})(w)
	}
	unreadable := func(required bool) edit {
		return func(w *et.World, _ *evidence.ConfiguredResource) {
			w.Pipeline.Problem, w.Pipeline.Required = &evidence.Problem{Summary: "GitHub did not answer"}, required
		}
	}
	expect.Check(t, "run", []expect.Row{{
		Name:  "the apply failed on something that is not compared",
		Given: withState(record(evidence.ApplyFailed)),
		Want:  expect.Findings{expect.Fail("apply-errored").Command("rollcall record --apply-result success")},
	}, {
		Name:  "the apply was cancelled, and left a release behind",
		Given: withState(both(record(evidence.ApplyCancelled), differs(evidence.FromCommit, et.Earlier))),
		Want:  expect.Findings{expect.Fail("apply-errored").Says("cancelled"), expect.Fail("commit-not-applied").CausedBy("apply-errored")},
	}, {
		Name:  "the apply failed after an earlier run of the same commit",
		Given: withRun(record(evidence.ApplyFailed)),
		Want:  expect.Findings{expect.Fail("apply-errored")},
	}, {
		Name:  "the apply has started",
		Given: withState(both(record(evidence.ApplyStarted), differs(evidence.FromCommit, et.Earlier))),
		Want:  expect.Findings{expect.Pending("run-in-progress")},
	}, {
		Name:  "the job has failed, and gives no result",
		Given: withState(func(w *et.World, _ *evidence.ConfiguredResource) { w.Pipeline.JobFailed = true }),
		Want:  expect.Findings{expect.Unknown("change-not-proven").Says("apply-result")},
	}, {
		Name:  "a verification that knew more has proved the commit",
		Given: withState(both(changed, func(w *et.World, _ *evidence.ConfiguredResource) { w.Pipeline.AlreadyProven = true })),
		Want:  expect.Findings{expect.Pass("commit-in-state").Says("An earlier verification")},
	}, {
		Name:  "a failure may be recorded where we cannot read it",
		Given: withState(unreadable(true)),
		Want:  expect.Findings{expect.Unknown("unreadable")},
	}, {
		Name:  "a job that posts nothing may not read statuses",
		Given: withState(unreadable(false)),
		Want:  expect.Findings{expect.Pass("commit-in-state").Says("could not look for a record")},
	}, {
		Name:  "only a run's message names the commit, and state holds it",
		Given: withRun(claimed),
		Want:  expect.Findings{expect.Pass("commit-in-state")},
	}, {
		Name:  "only a run's message names the commit, and state cannot show it",
		Given: withRun(both(claimed, changed)),
		Want:  expect.Findings{expect.Unknown("commit-claimed").Says("--apply-result")},
	}, {
		Name: "a write-only value has changed under the same revision",
		Given: withState(both(record(evidence.ApplySucceeded), func(w *et.World, d *evidence.ConfiguredResource) {
			w.Configuration.Others = []*evidence.ConfiguredResource{{
				Address: d.Address, Type: "helm_release", Unsent: []evidence.Unsent{{Argument: "set_wo", Commit: et.Commit, Known: true}},
			}}
		})),
		Want: expect.Findings{expect.Fail("change-not-seen").On("apps/web").Says("revision")},
	}, {
		Name: "nothing could be evaluated",
		Given: withState(both(leftOut(evidence.Unevaluated{Needs: evidence.NeedsModules}),
			func(_ *et.World, d *evidence.ConfiguredResource) {
				d.Compared = 0
			})),
		Want: expect.Findings{expect.Unknown("change-not-proven").Says("the access that `init` has")},
	}})
}
