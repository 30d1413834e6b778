package rollout

import (
	"cmp"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// workload is a Deployment, StatefulSet, DaemonSet or Job, with its pods divided into current and old by the template
// that they were created from. A pod's age would not show that, because a young pod can come from an old template.
type workload struct {
	*evidence.Workload
	unit *evidence.Unit
	live *evidence.LiveObject
	// ref names the workload. declared names the object in the unit's manifest that the workload runs for. The two are
	// the same, unless an operator or Flagger created the workload.
	ref, declared evidence.Ref
	// operated means that an operator runs the workload for a custom resource.
	operated bool
	// now is when its pods were read.
	now time.Time
	// settle is how long new pods must stay up (--settle). minReady is the workload's minReadySeconds.
	settle, minReady time.Duration
	template         corev1.PodTemplateSpec

	// current are the pods that were created from the newest template, and old the pods from any earlier template.
	current, old []*corev1.Pod
	// heldBack are the pods that a StatefulSet's partition keeps on an old template. They are not in old.
	heldBack []*corev1.Pod
	// added are current pods that an autoscaler or a new node added after the rollout.
	added []*corev1.Pod
	// wanted is how many pods there should be. enough is how many must be available for a pass, which is fewer during a
	// scale-up.
	wanted, enough int
	// unobserved means that the controller has not yet seen the newest spec.
	unobserved bool
	// paused means that the Deployment is paused in the middle of a rollout, or before one.
	paused bool
	// onDelete means that the controller replaces only pods that someone deletes.
	onDelete bool
	// ordered means that the controller replaces no pod while any pod is not ready, as a StatefulSet does by default.
	ordered bool
	// deadlineMessage is the controller's message when the current rollout has exceeded its progress deadline, and is
	// otherwise empty.
	deadlineMessage string
	// job is set for a Job, which is judged by whether it completes and not by readiness.
	job *batchv1.Job
}

func (j *judgement) newWorkload(ref evidence.Ref, live *evidence.LiveObject, pods *evidence.Workload) *workload {
	return &workload{
		Workload: pods, unit: j.unit, live: live, ref: ref, declared: j.ref,
		now: cmp.Or(pods.ReadAt, j.in.Now), settle: j.in.Settle,
	}
}

// readWorkload builds the workload for a live object. If the object cannot be judged, it adds a finding and returns
// nil.
func (j *judgement) readWorkload(ref evidence.Ref, live *evidence.LiveObject) *workload {
	if problem := live.Workload.Problem; problem != nil {
		j.add(finding.FromProblem(problem))
		return nil
	}
	w := j.newWorkload(ref, live, live.Workload)
	var err error
	switch ref.Kind {
	case "Deployment":
		err = readAs(w, readDeployment)
	case "StatefulSet":
		err = readAs(w, readStatefulSet)
	case "DaemonSet":
		err = readAs(w, readDaemonSet)
	default:
		err = readAs(w, readJob)
	}
	if err != nil {
		j.add(finding.Unreadable.New("%s could not be parsed as a valid object of its kind", ref).WithDetails(err.Error()))
		return nil
	}
	return w
}

// readAs converts the workload's live object to its Go type, and passes that to read.
func readAs[T any](w *workload, read func(*workload, *T)) error {
	var typed T
	if err := nested.Convert(w.live.Body, &typed); err != nil {
		return err
	}
	read(w, &typed)
	return nil
}

// sortPods divides the pods into current and old. It leaves out pods that are terminating, evicted or finished, because
// their replacements are judged instead.
func (w *workload) sortPods(isCurrent func(*corev1.Pod) bool) {
	for i := range w.Pods {
		pod := &w.Pods[i]
		switch {
		case pod.DeletionTimestamp != nil, finished(pod):
		case isCurrent(pod):
			w.current = append(w.current, pod)
		default:
			w.old = append(w.old, pod)
		}
	}
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// available reports whether a pod has been ready for the workload's minReadySeconds.
func (w *workload) available(pod *corev1.Pod) bool {
	readyFor := w.now.Sub(podCondition(pod, corev1.PodReady).LastTransitionTime.Time)
	return ready(pod) && (w.minReady == 0 || readyFor >= w.minReady)
}

func (w *workload) availablePods() int {
	return countPods(w.current, w.available) + countPods(w.heldBack, w.available)
}

func (w *workload) readyPods() int { return countPods(w.current, ready) + countPods(w.heldBack, ready) }

// state describes the pods for a message, as in "2 of 3 pods current and ready, and 1 on an old template".
func (w *workload) state() string {
	state := fmt.Sprintf("%d of %s current and ready", w.readyPods(), prose.Count(w.wanted, "pod"))
	if early := w.readyPods() - w.availablePods(); early > 0 {
		state += fmt.Sprintf(", %d of them for less than its minReadySeconds of %s", early, prose.Duration(w.minReady))
	}
	if len(w.old) > 0 {
		state += fmt.Sprintf(", and %d on an old template", len(w.old))
	}
	return state
}

// ages lists pods with their ages.
func (w *workload) ages(pods []*corev1.Pod) string {
	var names []string
	for _, pod := range pods {
		names = append(names, fmt.Sprintf("%s (%s old)", pod.Name, prose.Duration(w.now.Sub(pod.CreationTimestamp.Time))))
	}
	return prose.List(names)
}

// recentEvents describes the last few warning events. They only add detail to a finding, so it is no problem if they
// were not read.
func (w *workload) recentEvents() []string { return describeEvents(w.Events.Value) }

func describeEvents(events []corev1.Event) []string {
	const shown = 3
	var lines []string
	for _, event := range events[max(len(events)-shown, 0):] {
		lines = append(lines, fmt.Sprintf("Event on %s: %s: %s", event.InvolvedObject.Name, event.Reason, event.Message))
	}
	return lines
}

func (w *workload) kubectl(args ...string) string {
	return remedy.Kubectl(w.unit.Cluster, w.ref.Namespace, args...)
}

// deletePods returns a remedy with a separate command for each pod, because workloads whose pods must be deleted by
// hand seldom survive losing all of them at once.
func (w *workload) deletePods(pods []*corev1.Pod) []string {
	lines := []string{"Delete them one at a time, letting each come back before the next:"}
	for _, pod := range pods {
		lines = append(lines, w.kubectl("delete", "pod", pod.Name, "--wait=false"))
	}
	return lines
}

func countPods(pods []*corev1.Pod, test func(*corev1.Pod) bool) (n int) {
	for _, pod := range pods {
		if test(pod) {
			n++
		}
	}
	return n
}
