package rollout

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// container is one container of one pod.
type container struct {
	corev1.ContainerStatus
	pod *corev1.Pod
}

// containersOf returns the pods' containers, init containers among them.
func containersOf(pods ...*corev1.Pod) []container {
	var all []container
	for _, pod := range pods {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			all = append(all, container{ContainerStatus: status, pod: pod})
		}
	}
	return all
}

// waiting says why the container is not running, or is zero.
func (c container) waiting() corev1.ContainerStateWaiting {
	return ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{})
}

// whyWaiting is the kubelet's reason and message, or empty.
func (c container) whyWaiting() string { return explained(c.waiting().Reason, c.waiting().Message) }

func explained(reason, message string) string {
	if reason == "" || message == "" {
		return reason + message
	}
	return reason + ": " + message
}

func firstWaitingMessage(pods []*corev1.Pod) string {
	for _, c := range containersOf(pods...) {
		if c.waiting().Message != "" {
			return fmt.Sprintf("%s, container %s: %s", c.pod.Name, c.Name, c.whyWaiting())
		}
	}
	return ""
}

// podCondition returns one of a pod's conditions, which is zero if the pod lacks it.
func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// ready looks at the containers too, because the condition follows them with a delay.
func ready(pod *corev1.Pod) bool {
	stopped := func(status corev1.ContainerStatus) bool {
		return status.State.Waiting != nil || status.State.Terminated != nil
	}
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(pod.Status.ContainerStatuses, stopped)
}
