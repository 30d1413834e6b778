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

// canSettle reports whether the caller waits at all.
func canSettle(in checks.Input) bool { return !in.Deadline.IsZero() }

// settleTime is how long a running container must stay up: the settle time, and until its liveness probe has had
// time to kill it. It is zero if the user wants no settle time.
func (c container) settleTime(w *workload) time.Duration {
	if w.settle == 0 {
		return 0
	}
	return max(w.settle, c.timeToFailProbe(w))
}

// leastSettled returns the container whose settle time ends last, if that has not ended.
func leastSettled(w *workload) (last container, until time.Time, waiting bool) {
	// An autoscaler or new nodes could add pods for ever, so the pods of the rollout itself speak for those.
	pods := slices.DeleteFunc(slices.Clone(w.current), func(pod *corev1.Pod) bool { return slices.Contains(w.added, pod) })
	if len(pods) == 0 {
		pods = w.current
	}
	for _, c := range containersOf(pods...) {
		if c.State.Running == nil {
			continue
		}
		if settled := c.upSince().Add(c.settleTime(w)); settled.After(until) {
			last, until = c, settled
		}
	}
	return last, until, w.job == nil && w.settle > 0 && w.now.Before(until)
}

// settling holds back a workload that has rolled out, since a pod with no probe is ready until it dies.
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

// unsettledNote says that a unit passed before its pods had settled.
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

// controllerGrace returns until when an object's controller may still be about to act on the
// unit's last write, and whether that is to be waited for.
func controllerGrace(in checks.Input, unit *evidence.Unit, body map[string]any) (until time.Time, waiting bool) {
	until = lastWrite(body, unit.Tool.Manages).Add(in.Settle)
	return until, in.Settle > 0 && in.Now.Before(until) && canSettle(in)
}

// lastWrite returns when an object was created or, if later, when one of some managers last changed it.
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

func isSpecWrite(entry metav1.ManagedFieldsEntry) bool {
	return entry.Time != nil && entry.Subresource == ""
}
