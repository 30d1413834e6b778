package verify_test

import (
	"testing"
	"time"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestCauses(t *testing.T) {
	// unfinished leaves an upgrade with a status, before it has written its ConfigMap.
	unfinished := func(w *et.World, status string) {
		revision := w.Upgrade(w.App, et.WebYAML, et.SettingsYAML)
		revision.Status, revision.Created = status, et.Ago(time.Minute)
		w.Delete(et.Settings)
	}
	expect.Alarms(t, []expect.Row{{
		Name: "a healthy deployment",
	}, {
		Name: "an errored apply explains a failed release, which explains its objects",
		Given: func(w *et.World) {
			unfinished(w, "failed")
			w.Run.Runs[0].Status, w.Run.Runs[0].ApplyStarted = "errored", true
		},
		Want: expect.Findings{
			expect.Fail("apply-errored"),
			expect.Fail("release-failed").CausedBy("apply-errored"),
			expect.Fail("object-missing").CausedBy("release-failed"),
		},
	}, {
		Name: "a failed release does not explain a hand edit",
		Given: func(w *et.World) {
			w.Revise("replicas: 2").Status = "failed"
			w.Edit(et.Settings, "kubectl", "data: {level: debug}")
		},
		Want: expect.Findings{expect.Fail("release-failed"), expect.Fail("field-changed")},
	}, {
		Name: "a failed release does not explain another release",
		Given: func(w *et.World) {
			w.Install("other").Newest().Status = "failed"
			et.CrashLoop(w.Pod(et.Web, 0))
		},
		Want: expect.Findings{expect.Fail("release-failed"), expect.Fail("crash-loop")},
	}, {
		Name:  "what Helm is still writing is pending",
		Given: func(w *et.World) { unfinished(w, "pending-upgrade") },
		Want: expect.Findings{
			expect.Pending("release-in-progress"), expect.Pending("object-missing").CausedBy("release-in-progress"),
		},
	}, {
		Name: "a hand edit explains that object's pods",
		Given: func(w *et.World) {
			w.Edit(et.Web, "kubectl", "spec: {replicas: 5}")
		},
		Want: expect.Findings{
			expect.Fail("field-changed"), expect.Pending("rollout-in-progress").CausedBy("field-changed"),
		},
	}, {
		Name: "missing nodes explain unschedulable pods",
		Given: func(w *et.World) {
			w.AddNodeGroup()
			w.SetNodes()
			et.Unschedulable(w.Pod(et.Web, 0))
		},
		Want: expect.Findings{expect.Pending("pods-unschedulable").CausedBy("nodes-differ"), expect.Fail("nodes-differ")},
	}, {
		Name:   "other values explain a rollout that did not happen",
		Policy: verify.Policy{ExpectRollout: []string{"apps/web"}},
		Given:  func(w *et.World) { w.App.InState.Values = et.YAML("replicas: 3") },
		Want:   expect.Findings{expect.Fail("values-differ"), expect.Fail("rollout-expected").CausedBy("values-differ")},
	}, {
		Name: "a fault is pending until the commit's run has had its turn",
		Given: func(w *et.World) {
			w.SetRuns(et.Run("run-1", "applied", et.Earlier))
			et.CrashLoop(w.Pod(et.Web, 0))
		},
		Want: expect.Findings{expect.Pending("run-not-started"), expect.Pending("crash-loop").CausedBy("run-not-started")},
	}, {
		Name: "a fault is pending while a later run applies",
		Given: func(w *et.World) {
			w.SetRuns(et.Run("run-2", "applying", et.Later), w.Run.Runs[0])
			et.CrashLoop(w.Pod(et.Web, 0))
		},
		Want: expect.Findings{expect.Pending("crash-loop").Says("run-2 is applying")},
	}})
}
