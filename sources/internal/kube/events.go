package kube

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// needsEvents reports whether an object may be unhealthy, so that its warning events are worth reading.
func needsEvents(w unitObject) bool {
	status := nested.Map(w.live.Body, "status")
	switch {
	case w.live.Workload == nil:
		return evidence.LacksAddress(w.ref, w.live.Body)
	case slices.ContainsFunc(w.live.Workload.Pods, func(pod corev1.Pod) bool { return mayFailLiveness(pod, w.live.Workload.ReadAt) }):
		return true
	case w.ref.Kind == "Job":
		return status["completionTime"] == nil
	case w.ref.Kind == "DaemonSet":
		return status["numberUnavailable"] != nil || status["desiredNumberScheduled"] != status["currentNumberScheduled"]
	}
	ready := cmp.Or(status["readyReplicas"], any(int64(0)))
	return status["unavailableReplicas"] != nil || ready != nested.Value(w.live.Body, "spec", "replicas")
}

// mayFailLiveness reports whether a pod has a liveness probe, and a container that started so recently that a failing
// probe may not have restarted it yet. Only events would show such a failure.
func mayFailLiveness(pod corev1.Pod, now time.Time) bool {
	const margin = 10 * time.Minute
	var newest time.Time
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		running := status.State.Running
		if running != nil && running.StartedAt.After(newest) {
			newest = running.StartedAt.Time
		}
	}
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return c.LivenessProbe != nil && now.Sub(newest) < margin+evidence.TimeToKill(c.LivenessProbe)
	})
}

func warningsIn(namespace string) Query {
	return Query{Resource: events, Namespace: namespace, Fields: "type=Warning"}
}

// readEvents attaches warning events to the objects of one namespace, if any of them may be unhealthy. Events only help
// to explain a finding, so a failure to read them is recorded with the events and not as a problem of the object.
func (c *Client) readEvents(ctx context.Context, objects []unitObject) {
	if !slices.ContainsFunc(objects, needsEvents) {
		return
	}
	warnings, err := List[corev1.Event](ctx, c, warningsIn(objects[0].ref.Namespace))
	slices.SortStableFunc(warnings, func(a, b corev1.Event) int {
		return evidence.LastSeen(a).Compare(evidence.LastSeen(b))
	})
	about := func(w unitObject) evidence.Fetched[[]corev1.Event] {
		related := uidsUnder(w)
		unrelated := func(e corev1.Event) bool { return !related[e.InvolvedObject.UID] }
		return evidence.Fetch(slices.DeleteFunc(slices.Clone(warnings), unrelated), err)
	}
	for _, w := range objects {
		if w.live.Workload != nil {
			w.live.Workload.Events = about(w)
		} else if needsEvents(w) {
			w.live.Events = about(w)
		}
	}
}

// uidsUnder returns the UIDs of an object and of its pods and ReplicaSets.
func uidsUnder(w unitObject) map[types.UID]bool {
	uids := map[types.UID]bool{uidOf(w): true}
	if workload := w.live.Workload; workload != nil {
		for _, pod := range workload.Pods {
			uids[pod.UID] = true
		}
		for _, set := range workload.ReplicaSets {
			uids[set.UID] = true
		}
	}
	return uids
}
