package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// Common custom resources that own no long-running pods. Knowing them only saves requests.
// A Canary owns its primary, which is read with the workload that it copies.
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

func mayRunPods(w wanted) bool {
	podless := slices.Contains(podlessGroups, w.ref.Group) || slices.Contains(podlessKinds, w.ref.Kind)
	judgedByStatus := w.ref.IsArgoApplication() || w.ref.IsFluxDelivery()
	return w.live.Custom && w.live.Body != nil && !podless && !judgedByStatus
}

// readDependents finds what controllers run for the custom resources among one namespace's objects,
// or among the cluster-scoped ones. It returns the workloads, whose pods are still to be read.
func (c *Client) readDependents(ctx context.Context, objects []wanted) []wanted {
	roots := slices.DeleteFunc(slices.Clone(objects), func(w wanted) bool { return !mayRunPods(w) })
	if len(roots) == 0 {
		return nil
	}
	found, err := c.findDependents(ctx, roots)
	var workloads []wanted
	for _, root := range roots {
		root.live.Dependents = evidence.Fetch(found[uidOf(root)], err)
		if err != nil {
			continue
		}
		for ref, live := range root.live.Dependents.Value.Workloads {
			workload := undeclared(ref, live)
			workload.operated = true
			workloads = append(workloads, workload)
		}
	}
	return workloads
}

// findDependents returns the dependents of each root, by its UID.
func (c *Client) findDependents(ctx context.Context, roots []wanted) (map[types.UID]*evidence.Dependents, error) {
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

// ownedWorkload is a workload to read into a root's dependents.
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

// addPods reads pods into the dependents that their UIDs map to. Pods that run to an end are tasks,
// whose failure is no fault of the deployment.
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
