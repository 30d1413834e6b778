package verify_test

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

func TestOnlyWhatNoApplyDidIsDrift(t *testing.T) {
	revise := func(writer, status string) func(*et.World) {
		return func(w *et.World) {
			revision := w.Revise("replicas: 2")
			revision.Writer, revision.Status, revision.Values = writer, status, et.YAML("replicas: 9")
		}
	}
	for _, row := range []struct {
		name  string
		given func(*et.World)
		// want is part of the drift's summary. It is empty for a failure that is not drift.
		want string
	}{
		{"an edit", func(w *et.World) { w.Edit(et.Web, "kubectl", "spec: {replicas: 5}") }, et.Web.String() + " was changed by kubectl at 20"},
		{"an upgrade by hand", revise("helm", "deployed"), "/web was upgraded by helm at 20"},
		{"a failed upgrade by hand", revise("helm", "failed"), "/web was changed by helm"},
		{"a failed upgrade by Terraform", revise("terraform-provider-helm", "failed"), ""},
		{"a deletion after the proof", func(w *et.World) {
			w.Pipeline.AlreadyProven = true
			w.Delete(et.Settings)
		}, et.Settings.String() + " was deleted"},
		{"a deletion that the apply may have made", func(w *et.World) { w.Delete(et.Settings) }, ""},
		{"an edit beside another failure", func(w *et.World) {
			w.Edit(et.Settings, "kubectl", "data: {level: debug}")
			et.CrashLoop(w.Pod(et.Web, 0))
		}, ""},
	} {
		t.Run(row.name, func(t *testing.T) {
			w := et.Healthy()
			row.given(w)
			report := verify.Judge(w.Evidence, verify.Policy{})
			isDrift := report.Drift != nil
			if report.Verdict != verify.Fail || isDrift != (row.want != "") || !strings.Contains(report.Headline(), row.want) {
				t.Errorf("got %s, %s; want %q", report.Verdict, report.Headline(), row.want)
			}
			if isDrift && report.ApartFromDrift().Verdict != verify.Warn {
				t.Errorf("apart from drift, the findings are %+v", report.ApartFromDrift().Findings)
			}
		})
	}
}

func TestAFailureNamesTheCommitThatItBeganWith(t *testing.T) {
	w := et.Healthy()
	et.CrashLoop(w.Pod(et.Web, 0))
	crash := verify.Judge(w.Evidence, verify.Policy{}).Findings.Where(func(f verify.Finding) bool { return f.Verdict == verify.Fail })[0]
	same := &evidence.FailedVerification{Check: "rollout", Summary: crash.Summary}
	cut := &evidence.FailedVerification{Check: "rollout", Summary: crash.Summary[:len(crash.Summary)-3] + "…"}
	other := &evidence.FailedVerification{Check: "rollout", Summary: "A Job failed"}
	own := evidence.Merge{Commit: et.Commit}
	for _, row := range []struct {
		merges []evidence.Merge
		want   string
	}{
		{nil, ""},
		{[]evidence.Merge{own, {Commit: "b", Failure: other}, {Commit: "a", Failure: same}}, ""},
		{[]evidence.Merge{own, {Commit: "b", Failure: same}, {Commit: "a", Failure: cut}}, "a (#7)"},
		{[]evidence.Merge{{Commit: "b"}, {Commit: "a", Failure: other}}, "b"},
		{[]evidence.Merge{{Commit: "b"}, {Commit: "a"}}, "b or an earlier commit"},
	} {
		w.Merges = evidence.Merges{Known: true, SinceBaseline: row.merges, PullRequests: map[string]int{"a": 7}}
		got := ""
		if origin := verify.Judge(w.Evidence, verify.Policy{}).Origin; origin != nil {
			got = origin.String()
		}
		if got != row.want {
			t.Errorf("after %+v the origin is %q, want %q", row.merges, got, row.want)
		}
	}
}
