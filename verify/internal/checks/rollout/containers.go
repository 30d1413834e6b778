package rollout

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

const (
	crashLoopBackOff = "CrashLoopBackOff"
	// crashesBeforeFailing lets a container restart once, as many do while what they need is starting.
	crashesBeforeFailing = 2
)

var imagePullReasons = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}

// brokenContainer reports the first current container that cannot be pulled or keeps crashing.
func brokenContainer(w *workload) *finding.Draft {
	for _, pod := range w.current {
		for _, status := range containerStatuses(pod) {
			state := waitingState(status)
			detail := strings.TrimSuffix(state.Reason+": "+state.Message, ": ")
			switch {
			case slices.Contains(imagePullReasons, state.Reason):
				return finding.ImagePullFailed.New("Pod %s cannot pull the image of container %s", pod.Name, status.Name).
					WithDetails(detail).
					WithRemedy("Check the image's name and tag, " +
						"and that the nodes or the pod's imagePullSecrets may pull it.")
			// A Job's pod may crash and be retried, so only the Job can say that it failed.
			case state.Reason == crashLoopBackOff && w.job == nil:
				d := finding.CrashLoop.New("Container %s of pod %s keeps crashing (%s)",
					status.Name, pod.Name, prose.Count(int(status.RestartCount), "restart")).WithDetails(detail)
				if last := status.LastTerminationState.Terminated; last != nil {
					d.WithDetails(fmt.Sprintf("It last ended with exit code %d (%s).", last.ExitCode, last.Reason))
				}
				return d.WithRemedy("Read the log of its last run:",
					w.kubectl("logs", pod.Name, "-c", status.Name, "--previous"))
			}
		}
	}
	return nil
}

// waitingState says why a container is not running, or is zero.
func waitingState(status corev1.ContainerStatus) corev1.ContainerStateWaiting {
	// Between two back-offs the kubelet reports the container as terminated.
	crashed := status.State.Terminated != nil && status.State.Terminated.ExitCode != 0
	if status.State.Waiting == nil && crashed && status.RestartCount >= crashesBeforeFailing {
		return corev1.ContainerStateWaiting{Reason: crashLoopBackOff}
	}
	return ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{})
}

func firstWaitingMessage(pods []*corev1.Pod) string {
	for _, pod := range pods {
		for _, status := range containerStatuses(pod) {
			if state := waitingState(status); state.Message != "" {
				return fmt.Sprintf("%s, container %s: %s: %s", pod.Name, status.Name, state.Reason, state.Message)
			}
		}
	}
	return ""
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}
