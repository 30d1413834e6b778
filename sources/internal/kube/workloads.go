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
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/schema"
)

func isWorkload(ref evidence.Ref) bool {
	return ref.Is("apps", "Deployment") || ref.Is("apps", "StatefulSet") || ref.Is("apps", "DaemonSet") || ref.Is("batch", "Job")
}

func uidOf(w unitObject) types.UID { return types.UID(nested.String(w.live.Body, "metadata", "uid")) }

// workloadsAmong returns the objects that are workloads of a kind and that exist in the cluster. An empty kind means
// any workload.
func workloadsAmong(objects []unitObject, kind string) []unitObject {
	return slices.DeleteFunc(slices.Clone(objects), func(w unitObject) bool {
		return !isWorkload(w.ref) || w.live.Body == nil || kind != "" && w.ref.Kind != kind
	})
}

// readWorkloads reads the pods, revisions, autoscalers, events, ConfigMaps and Secrets of the workloads among the
// objects.
func (c *Client) readWorkloads(ctx context.Context, objects []unitObject) {
	byNamespace := parallel.Group(objects, namespaceOf)
	owned := func(resource Resource, kind string) (queries []Query) {
		for _, sameNamespace := range byNamespace {
			queries = append(queries, ownedQueries(resource, workloadsAmong(sameNamespace, kind))...)
		}
		return queries
	}
	readAt := c.clock.Now()
	withOwned := c.ReadAhead(ctx,
		PlanOf[corev1.Pod](owned(pods, "")),
		PlanOf[appsv1.ReplicaSet](owned(replicaSets, "Deployment")),
		PlanOf[appsv1.ControllerRevision](owned(controllerRevisions, "DaemonSet")),
		PlanOf[autoscalingv1.HorizontalPodAutoscaler](whereAny(byNamespace, mayBeAutoscaled, Query{Resource: autoscalers})),
	)
	parallel.Each(byNamespace, func(sameNamespace []unitObject) { withOwned.readOwned(ctx, sameNamespace, readAt) })

	withWarnings := c.ReadAhead(ctx, PlanOf[corev1.Event](whereAny(byNamespace, needsEvents, warningsIn(""))))
	parallel.Each(byNamespace, func(sameNamespace []unitObject) {
		// Skip the configuration of an operator's workloads. The operator rewrites it, and is responsible for making
		// them reload it.
		consumers := slices.DeleteFunc(workloadsAmong(sameNamespace, ""), func(w unitObject) bool { return w.ownedByOperator })
		parallel.Do(func() { c.readConfig(ctx, consumers, sameNamespace) }, func() { withWarnings.readEvents(ctx, sameNamespace) })
	})
}

// readOwned attaches pods, ReplicaSets and ControllerRevisions to the workloads in one namespace, and finds their
// autoscalers.
func (c *Client) readOwned(ctx context.Context, objects []unitObject, readAt time.Time) {
	workloads := workloadsAmong(objects, "")
	ofKind := func(kind string) []unitObject { return workloadsAmong(workloads, kind) }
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
		historyErr := map[string]error{"Deployment": setErr, "DaemonSet": revisionErr}[w.ref.Kind]
		workload.Problem = evidence.AsProblem(errors.Join(podErr, historyErr))
		w.live.Workload = workload
	}
}

func ownedQueries(resource Resource, workloads []unitObject) []Query {
	var queries []Query
	for _, selector := range coveringSelectors(workloads) {
		queries = append(queries, Query{Resource: resource, Namespace: workloads[0].ref.Namespace, Labels: selector})
	}
	return queries
}

// listOwned lists the objects of one kind that match the workloads' selectors, and groups them by the UID of their
// controller.
func listOwned[T any, Object interface {
	*T
	metav1.Object
}](ctx context.Context, c *Client, resource Resource, workloads []unitObject) (map[types.UID][]T, error) {
	byOwner := map[types.UID][]T{}
	seen := map[types.UID]bool{}
	for _, query := range ownedQueries(resource, workloads) {
		items, err := List[T](ctx, c, query)
		if err != nil {
			return nil, err
		}
		for i := range items {
			object := Object(&items[i])
			owner := metav1.GetControllerOfNoCopy(object)
			if owner != nil && !seen[object.GetUID()] {
				seen[object.GetUID()] = true
				byOwner[owner.UID] = append(byOwner[owner.UID], items[i])
			}
		}
	}
	return byOwner, nil
}

// coveringSelectors returns label selectors that together match the pods of all the workloads. Workloads that select on
// the same label names share one selector: app=a and app=b become `app in (a,b)`. This avoids both a request for each
// workload and a list of all the unrelated pods in the namespace.
func coveringSelectors(workloads []unitObject) []string {
	selectorOf := func(w unitObject) map[string]any { return nested.Map(w.live.Body, "spec", "selector") }
	labelNames := func(w unitObject) []string {
		return slices.Sorted(maps.Keys(nested.Map(selectorOf(w), "matchLabels")))
	}
	var selectors []string
	for _, group := range parallel.Group(workloads, func(w unitObject) string {
		if names := labelNames(w); len(names) > 0 {
			return In("", names)
		}
		return w.ref.String()
	}) {
		for chunk := range slices.Chunk(group, maxSelectorValues) {
			var selector metav1.LabelSelector
			if len(labelNames(chunk[0])) == 0 {
				_ = nested.Convert(selectorOf(chunk[0]), &selector) // without one, all pods are read
			}
			for _, name := range labelNames(chunk[0]) {
				requirement := metav1.LabelSelectorRequirement{Key: name, Operator: metav1.LabelSelectorOpIn}
				for _, w := range chunk {
					requirement.Values = append(requirement.Values, nested.String(selectorOf(w), "matchLabels", name))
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

// getWorkload reads a Deployment, StatefulSet or DaemonSet that is in no unit's manifest. It returns nil if there is
// none.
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
