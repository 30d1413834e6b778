package rollout

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/verify/internal/checks"
)

// container is one container of one pod.
type container struct {
	corev1.ContainerStatus
	pod *corev1.Pod
}

// containersOf returns the pods' containers, including init containers.
func containersOf(pods ...*corev1.Pod) []container {
	var all []container
	for _, pod := range pods {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			all = append(all, container{ContainerStatus: status, pod: pod})
		}
	}
	return all
}

// waiting returns the container's Waiting state, or the zero value if it is not waiting.
func (c container) waiting() corev1.ContainerStateWaiting {
	return ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{})
}

// whyWaiting returns the kubelet's reason and message for a waiting container, or "".
func (c container) whyWaiting() string { return withReason(c.waiting().Reason, c.waiting().Message) }

// withReason joins a reason and a message as "reason: message". Either may be empty.
func withReason(reason, message string) string {
	if reason == "" || message == "" {
		return reason + message
	}
	return reason + ": " + message
}

// startingSince returns when the kubelet began trying to start the container. That is the latest of these times: the
// pod was scheduled, an init container finished, or the container's previous run ended.
func (c container) startingSince() time.Time {
	since := checks.Latest(
		c.pod.CreationTimestamp.Time,
		podCondition(c.pod, corev1.PodScheduled).LastTransitionTime.Time,
		podCondition(c.pod, corev1.PodInitialized).LastTransitionTime.Time,
		c.lastRun().FinishedAt.Time,
	)
	for _, status := range c.pod.Status.InitContainerStatuses {
		if status.State.Terminated != nil {
			since = checks.Latest(since, status.State.Terminated.FinishedAt.Time)
		}
	}
	return since
}

// events returns the warning events about the container or its whole pod for which test is true, oldest first.
func (c container) events(w *workload, test func(corev1.Event) bool) []corev1.Event {
	var found []corev1.Event
	for _, event := range w.Events.Value {
		about := event.InvolvedObject
		concernsContainer := about.FieldPath == "" || strings.HasSuffix(about.FieldPath, "{"+c.Name+"}")
		if about.Name == c.pod.Name && concernsContainer && test(event) {
			found = append(found, event)
		}
	}
	return found
}

// podCondition returns one of a pod's conditions, or the zero value if the pod lacks it.
func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// ready reports whether a pod is Ready and none of its containers has stopped. The containers are checked too, because
// the Ready condition lags behind them.
func ready(pod *corev1.Pod) bool {
	stopped := func(status corev1.ContainerStatus) bool {
		return status.State.Waiting != nil || status.State.Terminated != nil
	}
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(pod.Status.ContainerStatuses, stopped)
}
