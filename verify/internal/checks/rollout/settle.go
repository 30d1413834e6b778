package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// canSettle reports whether there is time left to wait in.
func canSettle(in checks.Input) bool { return in.Now.Before(in.Deadline) }

// unsettled returns when a workload's youngest container started, if that is within the settle time.
func unsettled(w *workload) (since time.Time, ok bool) {
	// An autoscaler or new nodes could add pods for ever, so the pods of the rollout itself speak for those.
	pods := slices.DeleteFunc(slices.Clone(w.current), func(pod *corev1.Pod) bool { return slices.Contains(w.added, pod) })
	if len(pods) == 0 {
		pods = w.current
	}
	for _, c := range containersOf(pods...) {
		if c.State.Running != nil {
			since = checks.Latest(since, c.upSince())
		}
	}
	return since, w.job == nil && w.settle > 0 && w.now.Sub(since) < w.settle
}

// settling holds back a workload that has rolled out, since a pod with no probe is ready until it dies.
func settling(in checks.Input, w *workload) *finding.Draft {
	since, waiting := unsettled(w)
	if !waiting || !canSettle(in) {
		return nil
	}
	d := finding.PodsSettling.New("%s has rolled out, and its newest pod has been up for %s of %s",
		w.ref, prose.Duration(w.now.Sub(since)), prose.Duration(w.settle))
	d.Until = since.Add(w.settle)
	return d.WithRemedy("Wait, or lower --settle.")
}

// cutShortNote says that a unit passed before its pods had settled.
func cutShortNote(workloads []*workload) []string {
	var young []string
	for _, w := range workloads {
		if since, waiting := unsettled(w); waiting {
			young = append(young, fmt.Sprintf("%s (up for %s)", w.ref, prose.Duration(w.now.Sub(since))))
		}
	}
	if len(young) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("--timeout cut the settle time of %s short for the pods of %s.",
		prose.Duration(workloads[0].settle), prose.List(young))}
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
