package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
)

// These are common custom resources that own no long-running pods. The lists need not be complete, because they only
// save requests. A Flagger Canary does own its primary workload, but readCanaries reads that.
var (
	podlessGroups = []string{
		"apiextensions.k8s.io", "apiregistration.k8s.io", "autoscaling.k8s.io", "snapshot.storage.k8s.io",
		"cert-manager.io", "external-secrets.io", "secrets-store.csi.x-k8s.io", "bitnami.com",
		"networking.istio.io", "security.istio.io", "telemetry.istio.io", "policy.linkerd.io", "cilium.io",
		"traefik.io", "elbv2.k8s.aws", "networking.gke.io", "cloud.google.com",
		"karpenter.sh", "karpenter.k8s.aws", "keda.sh", "kyverno.io", "flagger.app",
	}
	podlessKinds = []string{
		"ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "ScrapeConfig", "AlertmanagerConfig",
		"HTTPRoute", "GRPCRoute", "ReferenceGrant",
	}
)

// mayRunPods reports whether an object is a custom resource for which an operator may run pods. Argo CD and Flux
// objects are excluded, because they are judged by their own status.
func mayRunPods(w unitObject) bool {
	podless := slices.Contains(podlessGroups, w.ref.Group) || slices.Contains(podlessKinds, w.ref.Kind)
	judgedByStatus := w.ref.IsArgoApplication() || w.ref.IsFluxDelivery()
	return w.live.Custom && w.live.Body != nil && !podless && !judgedByStatus
}

// readDependents finds the workloads and pods that operators run for custom resources. The objects must all be in one
// namespace, or all be cluster-scoped. It returns the workloads, whose pods the caller still has to read.
func (c *Client) readDependents(ctx context.Context, objects []unitObject) []unitObject {
	roots := slices.DeleteFunc(slices.Clone(objects), func(w unitObject) bool { return !mayRunPods(w) })
	if len(roots) == 0 {
		return nil
	}
	found, err := c.findDependents(ctx, roots)
	var workloads []unitObject
	for _, root := range roots {
		root.live.Dependents = evidence.Fetch(found[uidOf(root)], err)
		if err != nil {
			continue
		}
		for ref, live := range root.live.Dependents.Value.Workloads {
			workload := createdByController(ref, live)
			workload.ownedByOperator = true
			workloads = append(workloads, workload)
		}
	}
	return workloads
}

// findDependents returns the workloads and pods that each of the custom resources in roots owns, directly or
// indirectly. The key is the custom resource's UID.
func (c *Client) findDependents(ctx context.Context, roots []unitObject) (map[types.UID]*evidence.Dependents, error) {
	namespace := roots[0].ref.Namespace
	graph, err := c.readOwnership(ctx, namespace)
	if err != nil {
		return nil, err
	}
	found := map[types.UID]*evidence.Dependents{}
	for _, root := range roots {
		found[uidOf(root)] = &evidence.Dependents{Workloads: map[evidence.Ref]*evidence.LiveObject{}}
	}
	isRoot := func(uid types.UID) bool { return found[uid] != nil }

	var owned []*ownedWorkload
	for _, workload := range graph.workloads {
		if root := graph.rootOf(ctx, workload.meta, isRoot); root != "" {
			owned = append(owned, &ownedWorkload{ref: workload.ref, dependents: found[root]})
		}
	}
	direct := map[types.UID]*evidence.Dependents{}
	for _, pod := range graph.pods {
		if root := graph.rootOf(ctx, pod, isRoot); root != "" {
			direct[pod.UID] = found[root]
		}
	}
	err = errors.Join(graph.err, c.addWorkloads(ctx, owned), c.addPods(ctx, namespace, direct))
	for _, dependents := range found {
		dependents.Partial = graph.partial
	}
	return found, err
}

// ownedWorkload is a workload that has to be read and then added to a custom resource's dependents.
type ownedWorkload struct {
	ref        evidence.Ref
	dependents *evidence.Dependents
	live       *evidence.LiveObject
	err        error
}

func (c *Client) addWorkloads(ctx context.Context, owned []*ownedWorkload) error {
	parallel.Each(owned, func(o *ownedWorkload) { o.live, o.err = c.getWorkload(ctx, o.ref) })
	for _, o := range owned {
		if o.err != nil {
			return o.err
		}
		if o.live != nil {
			o.dependents.Workloads[o.ref] = o.live
		}
	}
	return nil
}

// addPods reads the pods whose UIDs are the keys of owners, and adds each one to its owner's dependents. It skips pods
// that run to completion. Those are one-off tasks, and their failure does not mean that the deployment failed.
func (c *Client) addPods(ctx context.Context, namespace string, owners map[types.UID]*evidence.Dependents) error {
	if len(owners) == 0 {
		return nil
	}
	readAt := c.clock.Now()
	all, err := List[corev1.Pod](ctx, c, Query{Resource: pods, Namespace: namespace})
	for _, pod := range all {
		dependents := owners[pod.UID]
		if dependents == nil || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
			continue
		}
		if dependents.Direct == nil {
			dependents.Direct = &evidence.Workload{ReadAt: readAt}
		}
		dependents.Direct.Pods = append(dependents.Direct.Pods, pod)
	}
	return err
}
