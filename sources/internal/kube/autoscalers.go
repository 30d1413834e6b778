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

// scaleTarget is the object that an autoscaler or a Flagger Canary refers to, in its own namespace.
type scaleTarget struct{ kind, name string }

func targetOf(w unitObject) scaleTarget { return scaleTarget{kind: w.ref.Kind, name: w.ref.Name} }

// mayBeAutoscaled reports whether an autoscaler could explain an object's state: its replica count differs from the
// manifest's, or it is a workload whose ready replicas differ from that count.
func mayBeAutoscaled(w unitObject) bool {
	live, scalable := nested.Value(w.live.Body, "spec", "replicas").(int64)
	inManifest := cmp.Or(nested.Value(w.inManifest.Body, "spec", "replicas"), any(int64(1)))
	starting := isWorkload(w.ref) && nested.Value(w.live.Body, "status", "readyReplicas") != live
	return scalable && (inManifest != live || starting)
}

// readAutoscalers finds the autoscalers of the objects in one namespace. It sends no request unless an autoscaler could
// explain the state of one of the objects.
func (c *Client) readAutoscalers(ctx context.Context, objects []unitObject) {
	objects = slices.DeleteFunc(slices.Clone(objects), func(w unitObject) bool { return !mayBeAutoscaled(w) })
	if len(objects) == 0 {
		return
	}
	found, err := c.listAutoscalers(ctx, objects[0].ref.Namespace)
	for _, w := range objects {
		autoscaler := found[targetOf(w)]
		if autoscaler != nil || err == nil {
			w.live.Autoscaler = evidence.Found(autoscaler)
			continue
		}
		w.live.Autoscaler.Problem = evidence.AsProblem(err)
		inManifest := nested.Value(w.inManifest.Body, "spec", "replicas")
		live := nested.Value(w.live.Body, "spec", "replicas")
		if inManifest != live && (inManifest != nil || live == int64(0)) {
			w.live.Problem = evidence.AsProblem(err)
		}
	}
}

// listAutoscalers returns a namespace's HorizontalPodAutoscalers and KEDA ScaledObjects, by the object that each one
// scales. After an error, it still returns those that it found.
func (c *Client) listAutoscalers(ctx context.Context, namespace string) (map[scaleTarget]*evidence.Autoscaler, error) {
	found := map[scaleTarget]*evidence.Autoscaler{}
	query := Query{Resource: autoscalers, Namespace: namespace}
	horizontal, err := List[autoscalingv1.HorizontalPodAutoscaler](ctx, c, query)
	for _, hpa := range horizontal {
		ref := hpa.Spec.ScaleTargetRef
		found[scaleTarget{kind: ref.Kind, name: ref.Name}] = &evidence.Autoscaler{
			Name: "HorizontalPodAutoscaler " + hpa.Name, Min: horizontalMinimum(&hpa),
		}
	}
	// KEDA scales to zero, and holds a paused replica count, without using its HorizontalPodAutoscaler. So its
	// ScaledObjects have to be read too.
	keda, notServed := c.Resource("keda.sh/v1alpha1", "ScaledObject")
	if notServed != nil || err != nil {
		return found, err
	}
	scaled, err := List[map[string]any](ctx, c, Query{Resource: keda, Namespace: namespace})
	for _, object := range scaled {
		ref := nested.Value(object, "spec", "scaleTargetRef")
		kind := cmp.Or(nested.String(ref, "kind"), "Deployment")
		found[scaleTarget{kind: kind, name: nested.String(ref, "name")}] = &evidence.Autoscaler{
			Name: "ScaledObject " + nested.String(object, "metadata", "name"), Min: scaledObjectMinimum(object),
		}
	}
	return found, err
}

// horizontalMinimum returns the fewest replicas that a HorizontalPodAutoscaler's target may have.
func horizontalMinimum(hpa *autoscalingv1.HorizontalPodAutoscaler) int {
	// KEDA may scale below the minimum of a HorizontalPodAutoscaler that it owns. Only the ScaledObject has the real
	// minimum.
	if owner := metav1.GetControllerOfNoCopy(hpa); owner != nil && owner.Kind == "ScaledObject" {
		return 0
	}
	return int(ptr.Deref(hpa.Spec.MinReplicas, 1))
}

// scaledObjectMinimum returns the fewest replicas that KEDA would leave its target with.
func scaledObjectMinimum(object map[string]any) int {
	annotation := func(name string) string { return nested.String(object, "metadata", "annotations", name) }
	if pausedAt, err := strconv.Atoi(annotation("autoscaling.keda.sh/paused-replicas")); err == nil {
		return pausedAt
	}
	if paused, _ := strconv.ParseBool(annotation("autoscaling.keda.sh/paused")); paused {
		return 0
	}
	spec := nested.Map(object, "spec")
	minimum, _ := cmp.Or(spec["idleReplicaCount"], spec["minReplicaCount"]).(int64)
	return int(minimum)
}
