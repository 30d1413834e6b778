package kube

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// target is the object that an autoscaler or a Canary names, within its own namespace.
type target struct{ kind, name string }

func targetOf(w wanted) target { return target{kind: w.ref.Kind, name: w.ref.Name} }

// sizeInQuestion reports whether an autoscaler could explain what an object looks like.
func sizeInQuestion(w wanted) bool {
	live, scalable := nested.Value(w.live.Body, "spec", "replicas").(int64)
	declared := cmp.Or(nested.Value(w.declared.Body, "spec", "replicas"), any(int64(1)))
	starting := isWorkload(w.ref) && nested.Value(w.live.Body, "status", "readyReplicas") != live
	return scalable && (declared != live || starting)
}

// readAutoscalers finds what scales one namespace's objects, if the size of any is in question.
func (c *Client) readAutoscalers(ctx context.Context, objects []wanted) {
	objects = slices.DeleteFunc(slices.Clone(objects), func(w wanted) bool { return !sizeInQuestion(w) })
	if len(objects) == 0 {
		return
	}
	found, err := c.listAutoscalers(ctx, objects[0].ref.Namespace)
	for _, w := range objects {
		if autoscaler := found[targetOf(w)]; autoscaler != nil || err == nil {
			w.live.Autoscaler = evidence.Found(autoscaler)
			continue
		}
		w.live.Autoscaler.Problem = evidence.AsProblem(err)
		declared := nested.Value(w.declared.Body, "spec", "replicas")
		live := nested.Value(w.live.Body, "spec", "replicas")
		if declared != live && (declared != nil || live == int64(0)) {
			w.live.Problem = evidence.AsProblem(err)
		}
	}
}

// listAutoscalers returns what it has found even when it fails.
func (c *Client) listAutoscalers(ctx context.Context, namespace string) (map[target]*evidence.Autoscaler, error) {
	found := map[target]*evidence.Autoscaler{}
	query := Query{Resource: autoscalers, Namespace: namespace}
	horizontal, err := List[autoscalingv1.HorizontalPodAutoscaler](ctx, c, query)
	for _, hpa := range horizontal {
		ref := hpa.Spec.ScaleTargetRef
		found[target{kind: ref.Kind, name: ref.Name}] = &evidence.Autoscaler{
			Name: "HorizontalPodAutoscaler " + hpa.Name, Min: horizontalMinimum(&hpa),
		}
	}
	// KEDA scales to zero, and holds a paused size, without its HorizontalPodAutoscaler.
	keda, unserved := c.Resource("keda.sh/v1alpha1", "ScaledObject")
	if unserved != nil || err != nil {
		return found, err
	}
	scaled, err := List[map[string]any](ctx, c, Query{Resource: keda, Namespace: namespace})
	for _, object := range scaled {
		ref := nested.Value(object, "spec", "scaleTargetRef")
		kind := cmp.Or(nested.String(ref, "kind"), "Deployment")
		found[target{kind: kind, name: nested.String(ref, "name")}] = &evidence.Autoscaler{
			Name: "ScaledObject " + nested.String(object, "metadata", "name"), Min: scaledObjectMinimum(object),
		}
	}
	return found, err
}

func horizontalMinimum(hpa *autoscalingv1.HorizontalPodAutoscaler) int {
	// Only the ScaledObject says whether KEDA may go below its HorizontalPodAutoscaler.
	if owner := metav1.GetControllerOfNoCopy(hpa); owner != nil && owner.Kind == "ScaledObject" {
		return 0
	}
	return int(ptr.Deref(hpa.Spec.MinReplicas, 1))
}

// scaledObjectMinimum returns the fewest replicas that KEDA would leave its target with.
func scaledObjectMinimum(object map[string]any) int {
	annotation := func(name string) string { return nested.String(object, "metadata", "annotations", name) }
	if held, err := strconv.Atoi(annotation("autoscaling.keda.sh/paused-replicas")); err == nil {
		return held
	}
	if paused, _ := strconv.ParseBool(annotation("autoscaling.keda.sh/paused")); paused {
		return 0
	}
	spec := nested.Map(object, "spec")
	minimum, _ := cmp.Or(spec["idleReplicaCount"], spec["minReplicaCount"]).(int64)
	return int(minimum)
}
