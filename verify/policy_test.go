package verify_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func judge(policy verify.Policy, changes ...func(*et.World)) verify.Report {
	w := et.Healthy()
	for _, change := range changes {
		change(w)
	}
	return verify.Judge(w.Evidence, policy)
}

func unreadyWeb(w *et.World) { et.Unready(w.Pod(et.Web, 0)) }

func taintApp(w *et.World) { w.App.InState.Tainted = true }

func denyPods(w *et.World) { w.Live(et.Web).Workload.Problem = et.Forbidden("pods") }

func TestPolicy(t *testing.T) {
	warnOnly := func(check verify.Check) verify.Policy { return verify.Policy{WarnOnly: []verify.Check{check}} }
	for _, row := range []struct {
		name    string
		report  verify.Report
		verdict verify.Verdict
		waiting int
	}{
		{name: "healthy", report: judge(verify.Policy{}), verdict: verify.Pass},
		{name: "a warning", report: judge(verify.Policy{}, taintApp), verdict: verify.Warn},
		{name: "a warning, when strict", report: judge(verify.Policy{Strict: true}, taintApp), verdict: verify.Fail},
		{name: "pending", report: judge(verify.Policy{}, unreadyWeb), verdict: verify.Pending, waiting: 1},
		{name: "a failure ends the wait", report: judge(verify.Policy{}, unreadyWeb, editSettings), verdict: verify.Fail},
		{name: "a failure outranks unknown", report: judge(verify.Policy{}, denyPods, editSettings), verdict: verify.Fail},
		{name: "a failure that only warns", report: judge(warnOnly("live"), editSettings), verdict: verify.Warn},
		{
			name:   "a failure that only warns does not end the wait",
			report: judge(warnOnly("live"), editSettings, unreadyWeb), verdict: verify.Pending, waiting: 1,
		},
		{
			name:   "a check that only warns still gets its time",
			report: judge(warnOnly("rollout"), unreadyWeb), verdict: verify.Warn, waiting: 1,
		},
		{name: "unknown never only warns", report: judge(warnOnly("rollout"), denyPods), verdict: verify.Unknown},
	} {
		if got := len(row.report.Waiting()); row.report.Verdict != row.verdict || got != row.waiting {
			t.Errorf("%s: got %s with %d waiting, want %s with %d",
				row.name, row.report.Verdict, got, row.verdict, row.waiting)
		}
	}
}

func TestAnInterruptedReportCannotPass(t *testing.T) {
	report := judge(verify.Policy{}, unreadyWeb).Interrupted("The run was cancelled")
	expect.Match(t, report.Findings.Where(func(f verify.Finding) bool { return f.Check == "rollout" }), expect.Findings{
		expect.Unknown("interrupted").Says("The run was cancelled"), expect.Pending("rollout-in-progress"),
	})
	if report.Verdict != verify.Unknown || len(report.Waiting()) > 0 {
		t.Errorf("got %s with %d waiting, want unknown with none", report.Verdict, len(report.Waiting()))
	}
}

func TestAnApplyWithNoRunGetsItsGrace(t *testing.T) {
	for name, row := range map[string]struct {
		policy verify.Policy
		want   verify.Verdict
	}{
		"no grace":           {verify.Policy{}, verify.Fail},
		"just landed":        {verify.Policy{ApplyGrace: time.Minute, Landed: et.Now}, verify.Pending},
		"landed a while ago": {verify.Policy{ApplyGrace: time.Minute, Landed: et.Now.Add(-time.Minute)}, verify.Fail},
	} {
		report := judge(row.policy, withoutHelm(func(w *et.World) {
			unit := w.WriteTyped(typedWeb, et.WebYAML, et.With(et.WebYAML, et.Container("image: web:2")))
			w.DeclareResource(unit).Mismatches = []evidence.Mismatch{mismatchAt("spec.template.spec.containers[0].image")}
		}))
		if report.Verdict != row.want {
			t.Errorf("%s: got %s, want %s", name, report.Verdict, row.want)
		}
	}
}

func TestNodesInFluxHoldUpOnlyAChangeToThem(t *testing.T) {
	for name, row := range map[string]struct {
		waited  time.Duration
		changed bool
		more    func(*et.World)
		want    verify.Verdict
	}{
		"with no wait":       {0, false, func(*et.World) {}, verify.Pending},
		"after a wait":       {time.Minute, false, func(*et.World) {}, verify.Warn},
		"the commit is why":  {time.Minute, true, func(*et.World) {}, verify.Pending},
		"a pod is not ready": {time.Minute, false, unreadyWeb, verify.Pending},
	} {
		report := judge(verify.Policy{NodeGrace: time.Hour, Deadline: et.Now}, row.more, func(w *et.World) {
			w.Declare(w.App)
			w.AddNodeGroup()
			w.SetNodes(et.Node("a"))
			w.Started, w.Configuration.ChangesInfrastructure = et.Ago(row.waited), row.changed
		})
		if report.Verdict != row.want {
			t.Errorf("%s: got %s, want %s", name, report.Verdict, row.want)
		}
	}
}
