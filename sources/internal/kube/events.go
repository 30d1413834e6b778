package kube

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
)

// troubled reports whether warnings might explain an object's state.
func troubled(w wanted) bool {
	status := evidence.DigMap(w.live.Body, "status")
	switch {
	case w.live.Workload == nil:
		return evidence.LacksAddress(w.ref, w.live.Body)
	case w.ref.Kind == "Job":
		return status["completionTime"] == nil
	case w.ref.Kind == "DaemonSet":
		return status["numberUnavailable"] != nil || status["desiredNumberScheduled"] != status["currentNumberScheduled"]
	}
	ready := cmp.Or(status["readyReplicas"], any(int64(0)))
	return status["unavailableReplicas"] != nil || ready != evidence.Dig(w.live.Body, "spec", "replicas")
}

func warningsIn(namespace string) Query {
	return Query{Resource: events, Namespace: namespace, Fields: "type=Warning"}
}

// readEvents adds warnings to one namespace's objects, if any is in trouble. Failing to read them is no fault.
func (c *Client) readEvents(ctx context.Context, objects []wanted) {
	if !slices.ContainsFunc(objects, troubled) {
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
		} else if troubled(w) {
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
