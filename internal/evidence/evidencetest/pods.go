package evidencetest

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// currentRevision names every workload's current ReplicaSet or ControllerRevision.
const currentRevision = "current"

// settledStatus is what each controller reports once a rollout has finished.
var settledStatus = map[string]string{
	"Deployment": `status: {observedGeneration: 1, conditions: [{type: Progressing, status: "True",
		reason: NewReplicaSetAvailable, message: 'ReplicaSet "current" has successfully progressed.'}]}`,
	"StatefulSet": `status: {observedGeneration: 1, currentRevision: current, updateRevision: current}`,
	"DaemonSet":   `status: {observedGeneration: 1, desiredNumberScheduled: 2}`,
	"Job":         `status: {conditions: [{type: Complete, status: "True"}]}`,
}

// rollOut simulates a finished rollout: it gives a workload two ready pods, NAME-0 and NAME-1.
func (w *World) rollOut(ref evidence.Ref, at time.Time) {
	const pods = 2
	live := w.live[ref]
	w.Mutate(ref, settledStatus[ref.Kind])
	template := convert[corev1.PodTemplateSpec](nested.Value(live.Body, "spec", "template"))
	revision := metav1.ObjectMeta{Name: currentRevision, UID: currentRevision, Labels: revisionLabel(currentRevision)}
	live.Workload = &evidence.Workload{
		ReplicaSets: []appsv1.ReplicaSet{{ObjectMeta: revision, Spec: appsv1.ReplicaSetSpec{Template: template}}},
		Revisions:   []appsv1.ControllerRevision{{ObjectMeta: revision, Revision: 1}},
		Config:      map[evidence.Ref]metav1.ObjectMeta{},
	}
	w.SetEvents(ref)
	for i := range pods {
		live.Workload.Pods = append(live.Workload.Pods, readyPod(fmt.Sprintf("%s-%d", ref.Name, i), template, at))
	}
}

func revisionLabel(revision string) map[string]string {
	return map[string]string{appsv1.ControllerRevisionHashLabelKey: revision}
}

func readyPod(name string, template corev1.PodTemplateSpec, at time.Time) corev1.Pod {
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:              name,
			CreationTimestamp: metav1.NewTime(at),
			Labels:            revisionLabel(currentRevision),
			OwnerReferences:   []metav1.OwnerReference{{UID: currentRevision, Controller: new(true)}},
		},
		Spec: *template.Spec.DeepCopy(),
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, container := range template.Spec.Containers {
		running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at)}}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, State: running})
	}
	return pod
}

// Pod returns one of a workload's two pods.
func (w *World) Pod(ref evidence.Ref, index int) *corev1.Pod {
	return &w.live[ref].Workload.Pods[index]
}

// Consume records that a workload's container "app" reads a ConfigMap or Secret. It copies that object's current
// metadata, so call it after any edit to the object.
func (w *World) Consume(ref evidence.Ref, use evidence.ConfigUse) {
	workload := w.live[ref].Workload
	use.Container = "app"
	workload.Uses = append(workload.Uses, use)
	workload.Config[use.Ref] = w.metadata(use.Ref)
}

// Outdate makes a pod belong to an earlier revision of its workload.
func Outdate(pod *corev1.Pod) { pod.Labels, pod.OwnerReferences = revisionLabel("old"), nil }

// Unready makes a pod fail its readiness probe.
func Unready(pod *corev1.Pod) { pod.Status.Conditions = nil }

// Unschedulable leaves a pod without a node.
func Unschedulable(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/2 nodes are available"},
	}}
}

// Waiting puts a pod's first container into the waiting state, with the given reason.
func Waiting(pod *corev1.Pod, reason, message string) {
	Unready(pod)
	waiting := &corev1.ContainerStateWaiting{Reason: reason, Message: message}
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: waiting}
}

// CrashLoop puts a pod's first container into CrashLoopBackOff, after four restarts.
func CrashLoop(pod *corev1.Pod) {
	Waiting(pod, "CrashLoopBackOff", "back-off 40s")
	status := &pod.Status.ContainerStatuses[0]
	status.RestartCount = 4
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}
}
