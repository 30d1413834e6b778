package sources

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// readPlacement reads the Nodes, and the taints of Karpenter's node pools, for each cluster in which a release needs
// them. Listing Nodes is expensive, so other clusters are left alone.
func readPlacement(ctx context.Context, all releases) releases {
	all = slices.Clone(all)
	for _, sameCluster := range all.byCluster(isFresh) {
		needed := slices.ContainsFunc(sameCluster, func(r *release) bool {
			return r.records.Installed() && needsNodes(r.evidence(r.cluster).Unit())
		})
		if !needed {
			continue
		}
		cluster := withPlacement(ctx, sameCluster[0].client, *sameCluster[0].cluster)
		for _, r := range sameCluster {
			r.cluster = cluster
		}
	}
	return all
}

// readResourcePlacement does the same as readPlacement for the resources that Terraform writes directly.
func readResourcePlacement(ctx context.Context, found resources) resources {
	placed := map[*evidence.Cluster]*evidence.Cluster{}
	for _, r := range found.all {
		if r.fresh && placed[r.unit.Cluster] == nil && r.unit.Problem == nil && needsNodes(r.unit) {
			placed[r.unit.Cluster] = withPlacement(ctx, r.client, *r.unit.Cluster)
		}
	}
	found.all = slices.Clone(found.all)
	for i, r := range found.all {
		cluster := placed[r.unit.Cluster]
		if cluster != nil {
			unit := *r.unit
			unit.Cluster = cluster
			found.all[i].unit = &unit
		}
	}
	return found
}

// withPlacement returns a copy of a cluster that has its Nodes and Karpenter's taints.
func withPlacement(ctx context.Context, client *kube.Client, cluster evidence.Cluster) *evidence.Cluster {
	cluster.Nodes = evidence.Fetch(client.Nodes(ctx))
	cluster.PoolTaints = evidence.Fetch(client.PoolTaints(ctx))
	return &cluster
}

// needsNodes reports whether the checks need the cluster's Nodes to judge a unit. They do if a toleration has changed,
// a DaemonSet has unavailable pods, or replicas report different digests for one image.
func needsNodes(unit *evidence.Unit) bool {
	newest := unit.Newest()
	others := slices.DeleteFunc(slices.Clone(unit.Inputs.Rendered), func(objects evidence.Objects) bool { return objects == nil })
	before := unit.Before(newest)
	if before != nil {
		others = append(others, before.Objects)
	}
	for ref, object := range newest.Objects {
		otherTolerations := func(other evidence.Objects) bool {
			return other[ref] != object && !reflect.DeepEqual(tolerations(other.Body(ref)), tolerations(object.Body))
		}
		unreadyDaemons := nested.Value(unit.Live[ref].Body, "status", "numberUnavailable") != nil
		if unreadyDaemons || hasMixedImages(unit.Live[ref].Workload) || slices.ContainsFunc(others, otherTolerations) {
			return true
		}
	}
	return false
}

// hasMixedImages reports whether a workload's containers run different digests of the same image reference.
func hasMixedImages(workload *evidence.Workload) bool {
	if workload == nil {
		return false
	}
	digests := map[string]string{}
	for _, pod := range workload.Pods {
		for _, status := range pod.Status.ContainerStatuses {
			at := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == status.Name })
			digest := evidence.DigestOf(status.ImageID)
			if at < 0 || digest == "" {
				continue
			}
			image := pod.Spec.Containers[at].Image
			digests[image] = cmp.Or(digests[image], digest)
			if digests[image] != digest {
				return true
			}
		}
	}
	return false
}

func tolerations(body map[string]any) []any {
	return nested.List(evidence.PodSpec(body), "tolerations")
}
