package rollout_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// repeated is an event about the first pod that was repeated from one time until another.
func repeated(reason, message string, count int32, first, last time.Duration) corev1.Event {
	return corev1.Event{
		InvolvedObject: corev1.ObjectReference{Name: "web-0"}, Reason: reason, Message: message,
		Count: count, FirstTimestamp: ago(first), LastTimestamp: ago(last),
	}
}

func TestLivenessProbes(t *testing.T) {
	const second = time.Second
	probed := func(delay, threshold int32, run restart, events ...corev1.Event) func(*et.World) {
		return func(w *et.World) {
			pod := renew(w.Pod(et.Web, 0), run.up)
			if run.count > 0 {
				run.given(w)
			}
			pod.Spec.Containers = []corev1.Container{{Name: "app", LivenessProbe: &corev1.Probe{
				InitialDelaySeconds: delay, PeriodSeconds: 10, TimeoutSeconds: 1, FailureThreshold: threshold,
			}}}
			w.SetEvents(et.Web, events...)
		}
	}
	failed := func(count int32, last time.Duration) corev1.Event {
		return repeated("Unhealthy", "Liveness probe failed: connection refused", count, time.Hour, last)
	}
	passes := expect.Findings{expect.Pass("rolled-out")}
	failing := expect.Findings{expect.Pending("pods-settling").Says("connection refused")}
	expect.Check(t, "rollout", []expect.Row{
		{Name: "the defaults add three seconds", Policy: waits, Given: probed(0, 3, restart{up: 33 * second}), Want: passes},
		{
			Name: "a long delay", Policy: waits, Given: probed(120, 3, restart{up: 2 * time.Minute}),
			Want: expect.Findings{expect.Pending("pods-settling").Says("up for 2m of 2m", "liveness probe of container app")},
		},
		{Name: "a high threshold, and no failure", Policy: waits, Given: probed(0, 60, restart{up: 33 * second}), Want: passes},
		{
			Name: "events cannot be listed", Policy: waits, Want: expect.Findings{expect.Pending("pods-settling").Says("up for 45s of 1m")},
			Given: func(w *et.World) {
				probed(0, 3, restart{up: 45 * second})(w)
				w.Live(et.Web).Workload.Events = evidence.Fetched[[]corev1.Event]{Problem: &evidence.Problem{Summary: "Forbidden"}}
			},
		},
		{
			Name: "it waited for a startup probe", Policy: waits, Want: expect.Findings{expect.Pending("pods-settling")},
			Given: func(w *et.World) {
				probed(0, 3, restart{up: 100 * second})(w)
				pod := w.Pod(et.Web, 0)
				pod.Spec.Containers[0].StartupProbe = &corev1.Probe{PeriodSeconds: 10, FailureThreshold: 30}
				pod.Status.Conditions[0].LastTransitionTime = ago(10 * second)
			},
		},
		{Name: "a long period is waited for once", Policy: waits, Want: passes, Given: func(w *et.World) {
			probed(0, 3, restart{up: 323 * second})(w)
			w.Pod(et.Web, 0).Spec.Containers[0].LivenessProbe.PeriodSeconds = 300
		}},
		{
			Name: "other warnings have used up the pod's events", Policy: waits, Want: expect.Findings{expect.Pending("pods-settling")},
			Given: probed(0, 3, restart{up: 45 * second}, repeated("Unhealthy", "Readiness probe failed", 25, 45*second, 20*second)),
		},
		{
			Name: "its failures have been combined", Policy: waits, Want: failing,
			Given: probed(0, 60, restart{up: time.Minute},
				repeated("Unhealthy", "(combined from similar events): Liveness probe failed: connection refused", 2, 10*second, 0)),
		},
		{Name: "it is failing", Policy: waits, Given: probed(0, 60, restart{up: time.Minute}, failed(6, 5*second)), Want: failing},
		{Name: "it is failing, and nobody waits", Given: probed(0, 3, restart{up: 15 * second}, failed(1, 5*second)), Want: failing},
		{Name: "it is being stopped", Policy: waits, Given: probed(0, 3, restart{up: 55 * second}, failed(3, 25*second)), Want: failing},
		{
			Name:   "it failed once at the start",
			Policy: waits,
			Given:  probed(0, 3, restart{up: 33 * second}, failed(1, 25*second)),
			Want:   passes,
		},
		{
			Name: "it has killed the container twice, and fails again", Policy: waits,
			Given: probed(0, 3, restart{count: 2, lastRun: time.Minute, up: 12 * second}, failed(7, 2*second)),
			Want:  expect.Findings{expect.Fail("crash-loop").Says("killed by its liveness probe")},
		},
		{
			Name: "it has killed the container twice, and has not failed since", Policy: waits,
			Given: probed(0, 3, restart{count: 2, lastRun: time.Minute, up: 12 * second}, failed(6, 42*second)),
			Want:  expect.Findings{expect.Pending("pods-restarting")},
		},
	})
}

func TestPodsThatCannotStart(t *testing.T) {
	const second, minute = time.Second, time.Minute
	waiting := func(age time.Duration, reason, message string, events ...corev1.Event) func(*et.World) {
		return func(w *et.World) {
			et.Waiting(renew(w.Pod(et.Web, 0), age), reason, message)
			w.SetEvents(et.Web, events...)
		}
	}
	mount := func(message string, first, last time.Duration) func(*et.World) {
		return waiting(first, "ContainerCreating", "", repeated("FailedMount", message, 8, first, last))
	}
	const missing, noDriver = `secret "db" not found`, "driver name ebs not found in the list of registered CSI drivers"
	pending, fails := expect.Pending("rollout-in-progress"), expect.Fail("pod-cannot-start")
	corrected := func(policy string) func(*et.World) {
		return func(w *et.World) {
			pod := renew(w.Pod(deployAs(w, "apps/v1", "StatefulSet", "podManagementPolicy: "+policy), 0), time.Hour)
			et.Waiting(pod, "CreateContainerConfigError", missing)
			et.Outdate(pod)
		}
	}
	expect.Check(t, "rollout", []expect.Row{
		{
			Name:  "a Secret may be on its way",
			Given: waiting(59*second, "CreateContainerConfigError", missing),
			Want:  expect.Findings{pending.Says(missing)},
		},
		{
			Name:  "it has not come",
			Given: waiting(minute, "CreateContainerConfigError", missing),
			Want:  expect.Findings{fails.Says(missing)},
		},
		{Name: "a mount has just failed", Given: mount(missing, 32*second, 0), Want: expect.Findings{pending.Says(missing)}},
		{Name: "a mount keeps failing", Given: mount(missing, 64*second, 0), Want: expect.Findings{fails.Says(missing)}},
		{Name: "it was mounted, and the image is slow to come", Given: mount(missing, 4*minute, 3*minute), Want: expect.Findings{pending}},
		{Name: "a new node has no storage driver yet", Given: mount(noDriver, 2*minute, 0), Want: expect.Findings{pending}},
		{Name: "it never gets one", Given: mount(noDriver, 6*minute, 0), Want: expect.Findings{fails}},
		{
			Name: "a StatefulSet was corrected", Given: corrected("OrderedReady"),
			Want: expect.Findings{expect.Fail("restart-needed").Command("kubectl delete pod web-0 --wait=false -n apps --context prod")},
		},
		{Name: "one that does not wait for its pods", Given: corrected("Parallel"), Want: expect.Findings{pending}},
	})
}

func TestOneImageUnderTwoDigests(t *testing.T) {
	running := func(first, second string, nodes ...evidence.Node) func(*et.World) {
		return func(w *et.World) {
			upgradeWeb(w, et.Container("image: 'web:1'"))
			for i, id := range []string{first, second} {
				w.Pod(et.Web, i).Spec.NodeName, w.Pod(et.Web, i).Status.ContainerStatuses[0].ImageID = id, id
			}
			w.App.Cluster.Nodes = evidence.Fetch(nodes, nil)
		}
	}
	// Each node is named after the ID that it reports.
	node := func(architecture string, names ...string) evidence.Node {
		return evidence.Node{
			Name:   names[0],
			Labels: map[string]string{corev1.LabelArchStable: architecture},
			Images: []corev1.ContainerImage{{Names: names}},
		}
	}
	const a, b, mirrored = "web@sha256:a", "web@sha256:b", "mirror/web@sha256:a"
	rolledOut, tags := expect.Pass("rolled-out"), expect.Pass("tags-not-resolved")
	passes, warns := expect.Findings{rolledOut, tags}, expect.Findings{rolledOut, expect.Warn("mixed-digests"), tags}
	expect.Check(t, "rollout", []expect.Row{
		{Name: "a node has both", Given: running(a, b, node("amd64", a, b), node("amd64", b)), Want: passes},
		{Name: "two architectures", Given: running(a, b, node("amd64", a), node("arm64", b)), Want: passes},
		{Name: "another repository, and no nodes to ask", Given: running(mirrored, b), Want: passes},
		{
			Name:  "another repository, and another image",
			Given: running(mirrored, b, node("amd64", mirrored), node("amd64", b)),
			Want:  warns,
		},
	})
}
