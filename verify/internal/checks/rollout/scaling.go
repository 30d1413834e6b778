package rollout

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

// startupTime is how long a new node or pod counts as still starting.
const startupTime = 10 * time.Minute

// allowScaleUp lowers the number of pods that must be ready, so that a finished rollout passes while an autoscaler is
// adding pods. rolledOut is when the rollout ended. If the workload has no known autoscaler, all of its pods must be
// ready.
func allowScaleUp(w *workload, rolledOut time.Time) {
	autoscaler := w.live.Autoscaler.Value
	if autoscaler == nil || len(w.old) > 0 {
		return
	}
	for _, pod := range w.current {
		// Timestamps are in whole seconds. A pod from the same second that is still Pending cannot have been part of
		// the finished rollout, so it was added afterwards.
		created := pod.CreationTimestamp.Time
		if created.After(rolledOut) || created.Equal(rolledOut) && pod.Status.Phase == corev1.PodPending {
			w.added = append(w.added, pod)
		}
	}
	starting := countPods(w.added, w.starting)
	running := countPods(w.added, func(pod *corev1.Pod) bool {
		return w.starting(pod) && pod.Status.Phase == corev1.PodRunning
	})
	// If more of the new pods are running and unready than there are available pods, that looks like an outage and not
	// like growth.
	if running > w.availablePods() {
		return
	}
	notCreated := max(w.wanted-len(w.current)-len(w.heldBack), 0)
	declared, _ := w.declaredReplicas()
	w.enough = min(w.wanted, max(w.wanted-starting-notCreated, autoscaler.Min, declared, 1))
}

// starting reports whether a pod is starting normally: it is young and not yet available, and none of its containers
// has crashed, lost readiness or failed to be created.
func (w *workload) starting(pod *corev1.Pod) bool {
	readiness := podCondition(pod, corev1.PodReady)
	setback := func(c container) bool {
		wasReady := !ready(pod) && c.State.Running != nil &&
			readiness.LastTransitionTime.After(c.upSince())
		blocked := !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, c.waiting().Reason)
		return c.RestartCount > 0 || c.crashed() || wasReady || blocked
	}
	young := w.now.Sub(pod.CreationTimestamp.Time) < startupTime
	return young && !w.available(pod) && !slices.ContainsFunc(containersOf(pod), setback)
}

// declaredReplicas returns spec.replicas from the unit's manifest. declared is false if the manifest does not set it.
func (w *workload) declaredReplicas() (replicas int, declared bool) {
	size, declared := nested.Value(w.unit.Newest().Objects.Body(w.ref), "spec", "replicas").(int64)
	return int(size), declared
}

// scaledToZero reports a workload that was scaled to zero although its autoscaler's minimum is higher, or returns nil.
// If the manifest sets spec.replicas, the live check reports the difference instead.
func scaledToZero(w *workload) *finding.Draft {
	autoscaler := w.live.Autoscaler.Value
	_, declared := w.declaredReplicas()
	belowMinimum := w.wanted == 0 && autoscaler != nil && autoscaler.Min > 0
	if !belowMinimum || declared || w.operated || scaledBySoftware(w) {
		return nil
	}
	return finding.ScaledToZero.New("%s is scaled to zero, although the minimum of %s is %d",
		w.ref, autoscaler.Name, autoscaler.Min).
		WithRemedy("Applying again will not start it, since spec.replicas is not declared. To start it:",
			w.kubectl("scale", w.ref.Resource(), "--replicas="+strconv.Itoa(autoscaler.Min)))
}

// stoppedPrimary reports a Flagger primary that has no autoscaler and was scaled to zero by hand, or returns nil. The
// live check cannot notice this, because the primary is in no unit's manifest.
func stoppedPrimary(target, primary *workload) *finding.Draft {
	autoscaler := primary.live.Autoscaler
	stopped := primary.ref.Kind == "Deployment" && primary.wanted == 0 && autoscaler.Done && autoscaler.Value == nil
	size, declared := target.declaredReplicas()
	if !stopped || declared && size == 0 || scaledBySoftware(primary) {
		return nil
	}
	return finding.ScaledToZero.New("%s is scaled to zero, so nothing serves %s", primary.ref, target.ref).
		WithRemedy("Applying again will not start it, since it is Flagger's copy. To start it:",
			primary.kubectl("scale", primary.ref.Resource(), "--replicas="+strconv.Itoa(max(size, 1))))
}

// scaledBySoftware reports whether a program such as a night-time downscaler set the number of replicas. A remedy must
// not undo that. kube-controller-manager does not count, because a HorizontalPodAutoscaler never scales below its own
// minimum.
func scaledBySoftware(w *workload) bool {
	return slices.ContainsFunc(managed.Managers(w.live.Body, w.unit.Tool), func(m managed.Manager) bool {
		software := !m.Role.ByHand() && m.Role != writers.Tool && m.Name != "kube-controller-manager"
		return software && m.ClaimOn(w.live.Body, fieldpath.MustParse("spec.replicas")) != managed.None
	})
}
