package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

const (
	// rolloutGroupLabel marks the OnDelete StatefulSets that Grafana's rollout-operator updates. It updates the
	// StatefulSets of a group one at a time.
	rolloutGroupLabel = "rollout-group"
	// operatorDeadline is how long an operator may go without replacing a pod. It equals a Deployment's default
	// progress deadline.
	operatorDeadline = 10 * time.Minute
)

func rolloutGroup(live *evidence.LiveObject) string {
	return nested.String(live.Body, "metadata", "labels", rolloutGroupLabel)
}

// awaitsOperator reports whether it is up to an operator, rather than a person, to replace the workload's old pods.
func (w *workload) awaitsOperator() bool {
	waitsForDeletes := w.onDelete && len(w.old) > 0
	if w.operated {
		return waitsForDeletes || w.paused || len(w.heldBack) > 0
	}
	return waitsForDeletes && rolloutGroup(w.live) != ""
}

// operatorProgress returns a pending finding while the operator makes progress, and a failure once it has stalled. The
// remedy never suggests deleting pods, because the operator replaces them in an order that keeps a quorum.
func operatorProgress(in checks.Input, w *workload) *finding.Draft {
	old := slices.Concat(w.old, w.heldBack)
	last, busy := lastActivity(rolledTogether(in, w))
	if busy || w.now.Sub(last) < operatorDeadline {
		return stillRollingOut(w, fmt.Sprintf("An operator is rolling %s, which has %s on an old template",
			w.ref, prose.Count(len(old), "pod")))
	}
	return finding.RestartNeeded.New("%s has %s on an old template, and its operator has replaced none for %s",
		w.ref, prose.Count(len(old), "pod"), prose.Duration(w.now.Sub(last))).
		WithDetails(w.ages(old)).
		WithRemedy("Check that the operator is running and is not paused, and read its log to see what it is waiting for.")
}

// rolledTogether returns the workload, and the other workloads that its operator may update before it.
func rolledTogether(in checks.Input, w *workload) []*evidence.LiveObject {
	together := []*evidence.LiveObject{w.live}
	if dependents := w.unit.Live[w.declared].Dependents.Value; dependents != nil {
		for _, sibling := range dependents.Workloads {
			together = append(together, sibling)
		}
	}
	group := rolloutGroup(w.live)
	for _, unit := range in.Deployed {
		for ref, live := range unit.Live {
			sameNamespace := unit.Cluster == w.unit.Cluster && ref.Namespace == w.ref.Namespace
			if sameNamespace && live.Workload != nil && group != "" && rolloutGroup(live) == group {
				together = append(together, live)
			}
		}
	}
	return together
}

// lastActivity returns when any of the workloads was last written, or one of their pods was created or changed
// readiness. busy means that a pod is terminating or not ready, which an operator waits for.
func lastActivity(workloads []*evidence.LiveObject) (last time.Time, busy bool) {
	for _, live := range workloads {
		last = checks.Latest(last, lastWrite(live.Body, func(string) bool { return true }))
		for i := range live.Workload.Pods {
			pod := &live.Workload.Pods[i]
			last = checks.Latest(last, pod.CreationTimestamp.Time, podCondition(pod, corev1.PodReady).LastTransitionTime.Time)
			busy = busy || !finished(pod) && (pod.DeletionTimestamp != nil || !ready(pod))
		}
	}
	return last, busy
}
