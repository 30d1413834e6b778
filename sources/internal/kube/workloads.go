package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

func isWorkload(ref evidence.Ref) bool {
	return ref.Is("apps", "Deployment") || ref.Is("apps", "StatefulSet") || ref.Is("apps", "DaemonSet") || ref.Is("batch", "Job")
}

func uidOf(w wanted) types.UID { return types.UID(evidence.DigString(w.live.Body, "metadata", "uid")) }

// readWorkloads reads what the workloads among one namespace's objects own and use.
func (c *Client) readWorkloads(ctx context.Context, objects []wanted) {
	workloads := slices.DeleteFunc(slices.Clone(objects), func(w wanted) bool { return !isWorkload(w.ref) || w.live.Body == nil })
	ofKind := func(kind string) []wanted {
		return slices.DeleteFunc(slices.Clone(workloads), func(w wanted) bool { return w.ref.Kind != kind })
	}
	var podsByOwner map[types.UID][]corev1.Pod
	var setsByOwner map[types.UID][]appsv1.ReplicaSet
	var revisionsByOwner map[types.UID][]appsv1.ControllerRevision
	var podErr, setErr, revisionErr error
	parallel.Do(
		func() { podsByOwner, podErr = listOwned[corev1.Pod](ctx, c, pods, workloads) },
		func() { setsByOwner, setErr = listOwned[appsv1.ReplicaSet](ctx, c, replicaSets, ofKind("Deployment")) },
		func() {
			revisionsByOwner, revisionErr = listOwned[appsv1.ControllerRevision](ctx, c, controllerRevisions, ofKind("DaemonSet"))
		},
		func() { c.readAutoscalers(ctx, objects) },
	)
	for _, w := range workloads {
		workload := &evidence.Workload{Pods: podsByOwner[uidOf(w)], ReplicaSets: setsByOwner[uidOf(w)], Revisions: revisionsByOwner[uidOf(w)]}
		for _, set := range workload.ReplicaSets {
			workload.Pods = append(workload.Pods, podsByOwner[set.UID]...)
		}
		slices.SortFunc(workload.Pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
		workload.Problem = evidence.AsProblem(errors.Join(podErr, map[string]error{"Deployment": setErr, "DaemonSet": revisionErr}[w.ref.Kind]))
		w.live.Workload = workload
	}
	parallel.Do(func() { c.readConfig(ctx, workloads, objects) }, func() { c.readEvents(ctx, workloads) })
}

// listOwned reads what the workloads' selectors take in, by the UID of its controller.
func listOwned[T any, Object interface {
	*T
	metav1.Object
}](ctx context.Context, c *Client, resource Resource, workloads []wanted) (map[types.UID][]T, error) {
	byOwner := map[types.UID][]T{}
	seen := map[types.UID]bool{}
	for _, selector := range coveringSelectors(workloads) {
		items, err := List[T](ctx, c, Query{Resource: resource, Namespace: workloads[0].ref.Namespace, Labels: selector})
		if err != nil {
			return nil, err
		}
		for i := range items {
			object := Object(&items[i])
			if owner := metav1.GetControllerOfNoCopy(object); owner != nil && !seen[object.GetUID()] {
				seen[object.GetUID()], byOwner[owner.UID] = true, append(byOwner[owner.UID], items[i])
			}
		}
	}
	return byOwner, nil
}

// coveringSelectors merges workloads that select on the same labels into one request, so that
// neither their number nor the namespace's unrelated pods set the cost.
func coveringSelectors(workloads []wanted) []string {
	selectorOf := func(w wanted) map[string]any { return evidence.DigMap(w.live.Body, "spec", "selector") }
	labelNames := func(w wanted) []string {
		return slices.Sorted(maps.Keys(evidence.DigMap(selectorOf(w), "matchLabels")))
	}
	var selectors []string
	for _, group := range parallel.Group(workloads, func(w wanted) string {
		if names := labelNames(w); len(names) > 0 {
			return In("", names)
		}
		return w.ref.String()
	}) {
		for chunk := range slices.Chunk(group, maxSelectorValues) {
			var selector metav1.LabelSelector
			if len(labelNames(chunk[0])) == 0 {
				_ = runtime.DefaultUnstructuredConverter.FromUnstructured(selectorOf(chunk[0]), &selector) // without one, all pods are read
			}
			for _, name := range labelNames(chunk[0]) {
				requirement := metav1.LabelSelectorRequirement{Key: name, Operator: metav1.LabelSelectorOpIn}
				for _, w := range chunk {
					requirement.Values = append(requirement.Values, evidence.DigString(selectorOf(w), "matchLabels", name))
				}
				requirement.Values = slices.Compact(slices.Sorted(slices.Values(requirement.Values)))
				selector.MatchExpressions = append(selector.MatchExpressions, requirement)
			}
			text := ""
			if parsed, err := metav1.LabelSelectorAsSelector(&selector); err == nil {
				text = parsed.String()
			}
			selectors = append(selectors, text)
		}
	}
	return selectors
}

// sizeInQuestion reports whether an autoscaler could explain what an object looks like.
func sizeInQuestion(w wanted) bool {
	live, ok := evidence.Dig(w.live.Body, "spec", "replicas").(int64)
	declared := evidence.Dig(w.declared.Body, "spec", "replicas")
	return ok && (cmp.Or(declared, any(int64(1))) != live || isWorkload(w.ref) && evidence.Dig(w.live.Body, "status", "readyReplicas") != live)
}

func (c *Client) readAutoscalers(ctx context.Context, objects []wanted) {
	if objects = slices.DeleteFunc(slices.Clone(objects), func(w wanted) bool { return !sizeInQuestion(w) }); len(objects) == 0 {
		return
	}
	query := Query{Resource: autoscalers, Namespace: objects[0].ref.Namespace}
	found := map[[2]string]*evidence.Autoscaler{}
	horizontal, err := List[autoscalingv1.HorizontalPodAutoscaler](ctx, c, query)
	for _, hpa := range horizontal {
		target := hpa.Spec.ScaleTargetRef
		found[[2]string{target.Kind, target.Name}] = &evidence.Autoscaler{Name: "HorizontalPodAutoscaler " + hpa.Name, Min: int(ptr.Deref(hpa.Spec.MinReplicas, 1))}
	}
	// KEDA scales to zero, and holds a paused size, without its HorizontalPodAutoscaler.
	if keda, unserved := c.Resource("keda.sh/v1alpha1", "ScaledObject"); unserved == nil && err == nil {
		var scaled []map[string]any
		query.Resource = keda
		scaled, err = List[map[string]any](ctx, c, query)
		for _, object := range scaled {
			target := evidence.Dig(object, "spec", "scaleTargetRef")
			found[[2]string{cmp.Or(evidence.DigString(target, "kind"), "Deployment"), evidence.DigString(target, "name")}] =
				&evidence.Autoscaler{Name: "ScaledObject " + evidence.DigString(object, "metadata", "name")}
		}
	}
	for _, w := range objects {
		autoscaler := found[[2]string{w.ref.Kind, w.ref.Name}]
		w.live.Autoscaler = evidence.Fetch(autoscaler, err)
		if autoscaler != nil {
			w.live.Autoscaler = evidence.Found(autoscaler)
		}
		declared, live := evidence.Dig(w.declared.Body, "spec", "replicas"), evidence.Dig(w.live.Body, "spec", "replicas")
		if err != nil && autoscaler == nil && declared != live && (declared != nil || live == int64(0)) {
			w.live.Problem = evidence.AsProblem(err)
		}
	}
}

func troubled(w wanted) bool {
	status := evidence.DigMap(w.live.Body, "status")
	switch w.ref.Kind {
	case "Job":
		return status["completionTime"] == nil
	case "DaemonSet":
		return status["numberUnavailable"] != nil || status["desiredNumberScheduled"] != status["currentNumberScheduled"]
	}
	return status["unavailableReplicas"] != nil || cmp.Or(status["readyReplicas"], any(int64(0))) != evidence.Dig(w.live.Body, "spec", "replicas")
}

// readEvents adds warnings to workloads in trouble. They only explain, so failing to read them is no fault.
func (c *Client) readEvents(ctx context.Context, workloads []wanted) {
	if !slices.ContainsFunc(workloads, troubled) {
		return
	}
	warnings, err := List[corev1.Event](ctx, c, Query{Resource: events, Namespace: workloads[0].ref.Namespace, Fields: "type=Warning"})
	when := func(e corev1.Event) time.Time {
		return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
	}
	slices.SortStableFunc(warnings, func(a, b corev1.Event) int { return when(a).Compare(when(b)) })
	for _, w := range workloads {
		workload := w.live.Workload
		ours := map[types.UID]bool{uidOf(w): true}
		for _, pod := range workload.Pods {
			ours[pod.UID] = true
		}
		for _, set := range workload.ReplicaSets {
			ours[set.UID] = true
		}
		unrelated := func(e corev1.Event) bool { return !ours[e.InvolvedObject.UID] }
		workload.Events = evidence.Fetch(slices.DeleteFunc(slices.Clone(warnings), unrelated), err)
	}
}
