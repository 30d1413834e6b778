package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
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
	readAt := c.clock.Now()
	parallel.Do(
		func() { podsByOwner, podErr = listOwned[corev1.Pod](ctx, c, pods, workloads) },
		func() { setsByOwner, setErr = listOwned[appsv1.ReplicaSet](ctx, c, replicaSets, ofKind("Deployment")) },
		func() {
			revisionsByOwner, revisionErr = listOwned[appsv1.ControllerRevision](ctx, c, controllerRevisions, ofKind("DaemonSet"))
		},
		func() { c.readAutoscalers(ctx, objects) },
	)
	for _, w := range workloads {
		workload := &evidence.Workload{
			ReadAt:      readAt,
			Pods:        podsByOwner[uidOf(w)],
			ReplicaSets: setsByOwner[uidOf(w)],
			Revisions:   revisionsByOwner[uidOf(w)],
		}
		for _, set := range workload.ReplicaSets {
			workload.Pods = append(workload.Pods, podsByOwner[set.UID]...)
		}
		slices.SortFunc(workload.Pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
		workload.Problem = evidence.AsProblem(errors.Join(podErr, map[string]error{"Deployment": setErr, "DaemonSet": revisionErr}[w.ref.Kind]))
		w.live.Workload = workload
	}
	// An operator rewrites its workloads' configuration, and sees to it that they load it.
	consumers := slices.DeleteFunc(workloads, func(w wanted) bool { return w.operated })
	parallel.Do(func() { c.readConfig(ctx, consumers, objects) }, func() { c.readEvents(ctx, objects) })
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

// getWorkload reads a Deployment, StatefulSet or DaemonSet that no unit declares. It is nil if there is none.
func (c *Client) getWorkload(ctx context.Context, ref evidence.Ref) (*evidence.LiveObject, error) {
	resource, err := c.Resource(deployments.APIVersion, ref.Kind)
	if err != nil {
		return nil, err
	}
	body, err := Get[map[string]any](ctx, c, Query{Resource: resource, Namespace: ref.Namespace}, ref.Name)
	if body == nil {
		return nil, err
	}
	node := schema.Builtin(resource.APIVersion, resource.Kind)
	return &evidence.LiveObject{Body: *body, Resource: resource.Plural, Schema: node}, nil
}
