package rollout_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

var (
	// waits has time left, and outOfTime is the same at the timeout.
	waits     = verify.Policy{Settle: 30 * time.Second, Deadline: et.Now.Add(time.Minute)}
	outOfTime = verify.Policy{Settle: 30 * time.Second, Deadline: et.Now}
)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(et.Ago(d)) }

func stamp(d time.Duration) string { return et.Ago(d).Format(time.RFC3339) }

// renew makes a pod one that was created, started and became ready some time ago.
func renew(pod *corev1.Pod, age time.Duration) *corev1.Pod {
	pod.CreationTimestamp = ago(age)
	pod.Status.Conditions[0].LastTransitionTime = ago(age)
	pod.Status.ContainerStatuses[0].State.Running.StartedAt = ago(age)
	return pod
}

func youngPod(age time.Duration) func(*et.World) {
	return withPod(func(pod *corev1.Pod) { renew(pod, age) })
}

// scaledUp has an autoscaler with a minimum of 1 on Web, whose rollout ended five minutes ago.
func scaledUp(w *et.World) {
	upgradeWeb(w, "spec: {replicas: null}")
	w.Autoscale(et.Web, 1)
	w.Mutate(et.Web, `{spec: {replicas: 2}, status: {conditions: [{type: Progressing, reason: NewReplicaSetAvailable,
		message: 'ReplicaSet "current" has successfully progressed.', lastUpdateTime: "`+stamp(5*time.Minute)+`"}]}}`)
}

func TestSettling(t *testing.T) {
	expect.Check(t, "rollout", []expect.Row{{
		Name: "old pods cost no wait", Policy: waits,
		Want: expect.Findings{expect.Pass("rolled-out").Omits("settle")},
	}, {
		Name: "a pod has just started", Policy: waits, Given: youngPod(5 * time.Second),
		Want: expect.Findings{expect.Pending("pods-settling").Says("up for 5s of 30s")},
	}, {
		Name: "a pod has been up for the settle time", Policy: waits, Given: youngPod(30 * time.Second),
		Want: expect.Findings{expect.Pass("rolled-out").Omits("settle")},
	}, {
		Name: "the settle time passed only after the pod was read", Policy: waits,
		Given: func(w *et.World) {
			youngPod(30 * time.Second)(w)
			w.Live(et.Web).Workload.ReadAt = et.Ago(10 * time.Second)
		},
		Want: expect.Findings{expect.Pending("pods-settling").Says("up for 20s")},
	}, {
		Name: "the timeout does not cut it short", Policy: outOfTime, Given: youngPod(5 * time.Second),
		Want: expect.Findings{expect.Pending("pods-settling")},
	}, {
		Name: "nobody waits", Policy: verify.Policy{Settle: waits.Settle}, Given: youngPod(5 * time.Second),
		Want: expect.Findings{expect.Pass("rolled-out").Says("web (up for 5s) were not given time to settle")},
	}, {
		Name: "no settle time, and a node whose clock is ahead", Given: youngPod(-time.Minute),
		Policy: verify.Policy{Deadline: waits.Deadline},
		Want:   expect.Findings{expect.Pass("rolled-out").Omits("settle")},
	}, {
		Name: "an autoscaler added the young pod", Policy: waits,
		Given: func(w *et.World) { scaledUp(w); youngPod(time.Second)(w) },
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name: "an autoscaler added every pod", Policy: waits,
		Given: func(w *et.World) { scaledUp(w); youngPod(time.Second)(w); renew(w.Pod(et.Web, 1), time.Second) },
		Want:  expect.Findings{expect.Pending("pods-settling")},
	}})
}

func TestTheReportSaysWhenSettlingEnds(t *testing.T) {
	w := et.Healthy()
	youngPod(5 * time.Second)(w)
	if got, want := verify.Judge(w.Evidence, waits).SettlesAt(), et.Now.Add(25*time.Second); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
	w.SetRuns()
	if got := verify.Judge(w.Evidence, waits).SettlesAt(); !got.IsZero() {
		t.Errorf("got %s while a run is awaited too", got)
	}
}

func TestMinReadySeconds(t *testing.T) {
	readyFor := func(kind, spec string, age time.Duration) func(*et.World) {
		return func(w *et.World) { renew(w.Pod(deployAs(w, "apps/v1", kind, spec+"minReadySeconds: 30"), 0), age) }
	}
	early := expect.Findings{expect.Pending("rollout-in-progress").Says("less than its minReadySeconds of 30s")}
	expect.Check(t, "rollout", []expect.Row{
		{Name: "a Deployment", Given: readyFor("Deployment", "", 29*time.Second), Want: early},
		{Name: "a StatefulSet", Given: readyFor("StatefulSet", "", time.Second), Want: early},
		{Name: "a DaemonSet", Given: readyFor("DaemonSet", "replicas: null, ", time.Second), Want: early},
		{
			Name: "ready for long enough", Given: readyFor("Deployment", "", 30*time.Second),
			Want: expect.Findings{expect.Pass("rolled-out")},
		},
	})
}

// restart describes a container that is ready again.
type restart struct {
	count       int32
	reason      string
	lastRun, up time.Duration
}

func (r restart) given(w *et.World) {
	status := &w.Pod(et.Web, 0).Status.ContainerStatuses[0]
	status.RestartCount, status.State.Running.StartedAt = r.count, ago(r.up)
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
		ExitCode: 1, Reason: r.reason, StartedAt: ago(r.up + r.lastRun), FinishedAt: ago(r.up),
	}
}

func (r restart) backingOff(w *et.World) {
	r.given(w)
	et.Waiting(w.Pod(et.Web, 0), "CrashLoopBackOff", "back-off 10s")
}

func TestRestarts(t *testing.T) {
	const second, minute, hour = time.Second, time.Minute, time.Hour
	restarting := expect.Findings{
		expect.Pending("pods-restarting").Command("kubectl logs web-0 -c app --previous -n apps --context prod"),
	}
	expect.Check(t, "rollout", []expect.Row{{
		Name:  "ready, and killed for memory a fourth time seconds ago",
		Given: restart{count: 4, reason: "OOMKilled", lastRun: minute, up: 5 * second}.given,
		Want:  expect.Findings{expect.Fail("crash-loop").Says("4 restarts", "OOMKilled")},
	}, {
		Name:  "the same an hour ago",
		Given: restart{count: 4, reason: "OOMKilled", lastRun: minute, up: hour}.given,
		Want:  expect.Findings{expect.Pass("rolled-out").Omits("restart")},
	}, {
		Name:  "killed for memory after a long run",
		Given: restart{count: 4, reason: "OOMKilled", lastRun: hour, up: 5 * second}.given,
		Want:  restarting,
	}, {
		Name:  "ready after three crashes, with no settle time",
		Given: restart{count: 3, lastRun: second, up: 5 * second}.given,
		Want:  restarting,
	}, {
		Name:  "it crashed until its database was up, and has stayed up since",
		Given: restart{count: 3, lastRun: second, up: 2 * minute}.given,
		Want:  expect.Findings{expect.Pass("rolled-out").Says("has had 3 restarts, and has been up for 2m")},
	}, {
		Name:  "it has not outlived its last run",
		Given: restart{count: 3, lastRun: 4 * minute, up: 2 * minute}.given,
		Want:  restarting,
	}, {
		Name: "one restart within the settle time, though nobody waits", Policy: verify.Policy{Settle: waits.Settle},
		Given: restart{count: 1, lastRun: 5 * second, up: 5 * second}.given,
		Want:  restarting,
	}, {
		Name: "one restart before the settle time", Policy: waits,
		Given: restart{count: 1, lastRun: 5 * second, up: 30 * second}.given,
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "a first back-off",
		Given: restart{count: 1, lastRun: second}.backingOff,
		Want:  expect.Findings{expect.Pending("rollout-in-progress").Says("CrashLoopBackOff")},
	}, {
		Name:  "a back-off that goes on",
		Given: restart{count: 1, lastRun: second, up: minute}.backingOff,
		Want:  expect.Findings{expect.Fail("crash-loop")},
	}, {
		Name:  "a back-off after the third restart",
		Given: restart{count: 3, lastRun: second}.backingOff,
		Want:  expect.Findings{expect.Fail("crash-loop").Command("kubectl logs web-0 -c app -n apps --context prod")},
	}, {
		Name:  "one crash of an old pod that has restarted before",
		Given: restart{count: 9, lastRun: hour}.backingOff,
		Want:  expect.Findings{expect.Pending("rollout-in-progress")},
	}, {
		Name: "the container is dead, and the pod's condition has not followed",
		Given: withPod(func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
		}),
		Want: expect.Findings{expect.Pending("rollout-in-progress")},
	}})
}

func TestImagePulls(t *testing.T) {
	failing := func(age time.Duration, message string, events ...corev1.Event) func(*et.World) {
		return func(w *et.World) {
			et.Waiting(renew(w.Pod(et.Web, 0), age), "ImagePullBackOff", message)
			w.SetEvents(et.Web, events...)
		}
	}
	failure := func(pod, answer string, age time.Duration) corev1.Event {
		return corev1.Event{
			InvolvedObject: corev1.ObjectReference{Name: pod, FieldPath: "spec.containers{app}"},
			Reason:         "Failed", Message: `Failed to pull image "web": ` + answer, FirstTimestamp: ago(age),
		}
	}
	const backOff, young = `Back-off pulling image "web"`, 5 * time.Second
	pending := expect.Findings{expect.Pending("rollout-in-progress").Says("ImagePullBackOff")}
	fails := expect.Findings{expect.Fail("image-pull-failed")}
	expect.Check(t, "rollout", []expect.Row{
		{Name: "throttled", Given: failing(2*time.Minute, "pull QPS exceeded"), Want: pending},
		{Name: "throttled for long", Given: failing(5*time.Minute, "toomanyrequests"), Want: fails},
		{Name: "refused while a pull secret may be syncing", Given: failing(young, "401 Unauthorized"), Want: pending},
		{Name: "refused for long", Given: failing(time.Minute, "401 Unauthorized"), Want: fails},
		{Name: "the node lost a layer", Given: failing(young, "content digest sha256:1: not found"), Want: pending},
		{Name: "no such tag", Given: failing(young, "docker.io/library/web:2: not found"), Want: fails},
		{
			Name:  "no such tag, as only an event says",
			Given: failing(young, backOff, failure("web-0", "manifest unknown", young)), Want: fails,
		},
		{
			Name:  "an event about another pod",
			Given: failing(young, backOff, failure("web-9", "manifest unknown", young)), Want: pending,
		},
		{
			Name:  "a long pull has just broken off",
			Given: failing(4*time.Minute, backOff, failure("web-0", "unexpected EOF", young)), Want: pending,
		},
	})
}

func TestAutoscaledWorkloads(t *testing.T) {
	unreadyFor := func(pod *corev1.Pod, d time.Duration) {
		pod.Status.Conditions[0].Status, pod.Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, ago(d)
	}
	after := func(change func(*corev1.Pod)) func(*et.World) {
		return func(w *et.World) { scaledUp(w); change(w.Pod(et.Web, 0)) }
	}
	starting := func(pod *corev1.Pod) { unreadyFor(renew(pod, time.Minute), time.Minute) }
	// kubectl scale leaves no field manager when it scales to zero.
	stoppedBy := func(manager, declared string, minimum int) func(*et.World) {
		return func(w *et.World) {
			upgradeWeb(w, "spec: {replicas: "+declared+"}")
			w.Autoscale(et.Web, minimum)
			w.Mutate(et.Web, "spec: {replicas: 0}")
			if manager != "" {
				w.Edit(et.Web, manager, "spec: {replicas: 0}")
			}
			w.Live(et.Web).Workload.Pods = nil
		}
	}
	pending := expect.Findings{expect.Pending("rollout-in-progress")}
	idle := expect.Findings{expect.Pass("rolled-out").Says("is scaled to zero, so it runs no pod")}
	expect.Check(t, "rollout", []expect.Row{{
		Name: "an added pod is starting", Given: after(starting),
		Want: expect.Findings{expect.Pass("rolled-out").Says("is scaling up")},
	}, {
		Name: "an old pod is not ready", Given: after(et.Unready), Want: pending,
	}, {
		Name: "an added pod was ready, and is no longer", Want: pending,
		Given: after(func(pod *corev1.Pod) { unreadyFor(renew(pod, time.Minute), time.Second) }),
	}, {
		Name: "an added pod lacks a Secret", Want: pending,
		Given: after(func(pod *corev1.Pod) { et.Waiting(renew(pod, time.Second), "CreateContainerConfigError", "") }),
	}, {
		Name: "five of six running pods fail their probes", Want: pending,
		Given: func(w *et.World) {
			after(starting)(w)
			w.Mutate(et.Web, "spec: {replicas: 6}")
			for workload := w.Live(et.Web).Workload; len(workload.Pods) < 6; {
				workload.Pods = append(workload.Pods, workload.Pods[0])
			}
		},
	}, {
		Name: "a quota refuses the added pods", Want: pending,
		Given: func(w *et.World) {
			scaledUp(w)
			w.Mutate(et.Web, "spec: {replicas: 3}")
			status := nested.Map(w.Live(et.Web).Body, "status")
			refused := et.YAML("{type: ReplicaFailure, status: 'True'}")
			status["conditions"] = append(nested.List(status, "conditions"), refused)
		},
	}, {
		Name: "a new StatefulSet has started two of its three pods", Want: pending,
		Given: func(w *et.World) { w.Autoscale(deployAs(w, "apps/v1", "StatefulSet", "replicas: 3"), 1) },
	}, {
		Name: "scaled to zero by hand", Given: stoppedBy("", "null", 2),
		Want: expect.Findings{
			expect.Fail("scaled-to-zero").Command("kubectl scale deployment.apps/web --replicas=2 -n apps --context prod"),
		},
	},
		{Name: "the autoscaler may reach zero", Given: stoppedBy("", "null", 0), Want: idle},
		{Name: "zero is declared", Given: stoppedBy("", "0", 2), Want: idle},
		{Name: "a downscaler stopped it", Given: stoppedBy("kube-downscaler", "null", 2), Want: idle},
	})
}

func TestAnOperatorRollsOnDeleteStatefulSets(t *testing.T) {
	zone := func(name, group string) string {
		return et.With(et.WebYAML, `{kind: StatefulSet, metadata: {name: `+name+`, labels: {rollout-group: `+group+`}},
			spec: {updateStrategy: {type: OnDelete}}}`)
	}
	// Zone b has an old pod, and its template changed 20 minutes ago. change is done to a pod of zone a.
	zones := func(groupOfA string, change func(*corev1.Pod)) func(*et.World) {
		return func(w *et.World) {
			a, b := zone("a", groupOfA), zone("b", "ingester")
			w.Upgrade(w.App, a, b)
			et.Outdate(w.Pod(et.RefOf(b), 0))
			change(w.Pod(et.RefOf(a), 0))
		}
	}
	replaced := func(pod *corev1.Pod) { renew(pod, time.Minute) }
	rolling := expect.Pending("rollout-in-progress").Says("An operator is rolling StatefulSet/apps/b").Omits("delete")
	stalled := expect.Fail("restart-needed").Says("has replaced none for 20m").Omits("kubectl delete")
	expect.Check(t, "rollout", []expect.Row{{
		Name: "the template has just changed", Want: expect.Findings{rolling},
		Given: func(w *et.World) { zones("ingester", func(*corev1.Pod) {})(w); w.Now = et.Applied.Add(time.Minute) },
	}, {
		Name: "it has just replaced a pod of another zone", Given: zones("ingester", replaced),
		Want: expect.Findings{rolling},
	}, {
		Name: "it waits for a slow pod of another zone", Given: zones("ingester", et.Unready),
		Want: expect.Findings{expect.Pending("rollout-in-progress").Object("StatefulSet/apps/a"), rolling},
	},
		{Name: "it does nothing", Given: zones("ingester", func(*corev1.Pod) {}), Want: expect.Findings{stalled}},
		{Name: "only another group moves", Given: zones("compactor", replaced), Want: expect.Findings{stalled}},
	})
}
