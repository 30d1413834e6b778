package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// canSettle reports whether the caller is willing to wait. It is false with --timeout 0.
func canSettle(in checks.Input) bool { return !in.Deadline.IsZero() }

// settleTime returns how long a running container must stay up: --settle, or the time that its liveness probe needs to
// fail, whichever is longer. It is zero if --settle is zero.
func (c container) settleTime(w *workload) time.Duration {
	if w.settle == 0 {
		return 0
	}
	return max(w.settle, c.timeToFailProbe(w))
}

// leastSettled returns the container whose settle time ends last, and when it ends. waiting means that it has not yet
// ended.
func leastSettled(w *workload) (last container, until time.Time, waiting bool) {
	// An autoscaler or new nodes could keep adding pods for ever, so wait only for the pods of the rollout itself, if
	// any are left.
	pods := slices.DeleteFunc(slices.Clone(w.current), func(pod *corev1.Pod) bool { return slices.Contains(w.added, pod) })
	if len(pods) == 0 {
		pods = w.current
	}
	for _, c := range containersOf(pods...) {
		if c.State.Running == nil {
			continue
		}
		settled := c.upSince().Add(c.settleTime(w))
		if settled.After(until) {
			last, until = c, settled
		}
	}
	return last, until, w.job == nil && w.settle > 0 && w.now.Before(until)
}

// settling keeps a workload pending until its new pods have stayed up for their settle time. Being ready is not enough,
// because a pod without a readiness probe is ready right up to the moment when it crashes.
func settling(in checks.Input, w *workload) *finding.Draft {
	c, until, waiting := leastSettled(w)
	if !waiting || !canSettle(in) {
		return nil
	}
	d := finding.PodsSettling.New("%s has rolled out, and its newest pod has been up for %s of %s",
		w.ref, prose.Duration(w.now.Sub(c.upSince())), prose.Duration(c.settleTime(w)))
	d.Until = until
	if c.settleTime(w) > w.settle {
		return d.WithDetails("The liveness probe of container " + c.Name + " takes that long to fail.").WithRemedy(remedy.Wait)
	}
	return d.WithRemedy("Wait, or lower --settle.")
}

// unsettledNote returns a note that names the workloads which passed before their pods had settled, or nil.
func unsettledNote(workloads []*workload) []string {
	var young []string
	for _, w := range workloads {
		if c, _, waiting := leastSettled(w); waiting {
			young = append(young, fmt.Sprintf("%s (up for %s)", w.ref, prose.Duration(w.now.Sub(c.upSince()))))
		}
	}
	if len(young) == 0 {
		return nil
	}
	return []string{"With --timeout 0, the pods of " + prose.List(young) + " were not given time to settle."}
}

// controllerGrace gives an object's controller the --settle time to react to the unit's last write. It returns when
// that time ends, and whether rollcall should still wait.
func controllerGrace(in checks.Input, unit *evidence.Unit, body map[string]any) (until time.Time, waiting bool) {
	until = lastWrite(body, unit.Tool.Manages).Add(in.Settle)
	return until, in.Settle > 0 && in.Now.Before(until) && canSettle(in)
}

// lastWrite returns when an object was last changed by a field manager for which counts is true, or else when it was
// created.
func lastWrite(body map[string]any, counts func(manager string) bool) time.Time {
	object := unstructured.Unstructured{Object: body}
	last := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if isSpecWrite(entry) && counts(entry.Manager) {
			last = checks.Latest(last, entry.Time.Time)
		}
	}
	return last
}

// isSpecWrite reports whether a managedFields entry has a timestamp and is for the object itself, not for a subresource
// such as status.
func isSpecWrite(entry metav1.ManagedFieldsEntry) bool {
	return entry.Time != nil && entry.Subresource == ""
}
