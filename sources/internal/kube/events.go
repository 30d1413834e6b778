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

// needsEvents reports whether warnings might explain an object's state.
func needsEvents(w wanted) bool {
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

// mayFailLiveness reports whether a pod has a container so new that only events would show its liveness probe failing.
func mayFailLiveness(pod corev1.Pod, now time.Time) bool {
	const margin = 10 * time.Minute
	var newest time.Time
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if running := status.State.Running; running != nil && running.StartedAt.After(newest) {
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

// readEvents adds warnings to one namespace's objects, if any is in trouble. Failing to read them is no fault.
func (c *Client) readEvents(ctx context.Context, objects []wanted) {
	if !slices.ContainsFunc(objects, needsEvents) {
		return
	}
	warnings, err := List[corev1.Event](ctx, c, warningsIn(objects[0].ref.Namespace))
	slices.SortStableFunc(warnings, func(a, b corev1.Event) int {
		return evidence.LastSeen(a).Compare(evidence.LastSeen(b))
	})
	about := func(w wanted) evidence.Fetched[[]corev1.Event] {
		ours := uidsUnder(w)
		unrelated := func(e corev1.Event) bool { return !ours[e.InvolvedObject.UID] }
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

// uidsUnder returns the UIDs of an object and of what it owns.
func uidsUnder(w wanted) map[types.UID]bool {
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
