package sources

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/addon"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// readObjects finds the objects of the add-ons of one EKS cluster, or records that the kube context leads to a
// different cluster. It returns the client that it used, or nil if there is no kube context for the cluster.
func (in addonsInput) readObjects(ctx context.Context, units []*evidence.Unit) *kube.Client {
	spec := units[0].Addon.Terraform
	connection := in.clusters.forEKSCluster(spec.Cluster, isOnlyCluster(spec.Cluster, in.state), in.known, in.state.EKS)
	if connection == nil {
		for _, unit := range units {
			unit.Addon.WrongCluster = &evidence.ClusterMismatch{Reason: evidence.NoKubeContext}
		}
		return nil
	}
	client := in.clusters.discover(ctx, connection)
	cluster := *client.Cluster
	named, mismatch := addon.Identify(&cluster, spec, in.state.EKS)
	assumed := !named && in.clusters.settings.contexts[spec.Cluster] == ""
	for _, unit := range units {
		unit.Cluster, unit.Addon.Namespace = &cluster, addon.Namespace(unit.Addon)
		unit.Addon.WrongCluster, unit.Addon.ClusterAssumed = mismatch, assumed
		if mismatch == nil && cluster.Problem != nil {
			unit.Problem = cluster.Problem
		}
	}
	if mismatch != nil || cluster.Problem != nil {
		return client
	}

	byNamespace := parallel.Group(units, func(unit *evidence.Unit) string { return unit.Addon.Namespace })
	surveys := parallel.Map(byNamespace, func(same []*evidence.Unit) kube.Survey {
		return client.Survey(ctx, same[0].Addon.Namespace)
	})
	// If the cluster's identity is only assumed and EKS has written nothing there, it is probably the wrong cluster.
	mayHoldAddons := func(survey kube.Survey) bool { return len(survey.Unread) > 0 || addon.HasObjectsOfEKS(survey) }
	if assumed && !slices.ContainsFunc(surveys, mayHoldAddons) {
		for _, unit := range units {
			unit.Addon.WrongCluster = &evidence.ClusterMismatch{Reason: evidence.NoObjectsOfEKS, Cluster: &cluster}
		}
		return client
	}
	for i, sameNamespace := range byNamespace {
		for _, kind := range slices.Sorted(maps.Keys(surveys[i].Unread)) {
			for _, unit := range sameNamespace {
				unit.Addon.Problems = append(unit.Addon.Problems, surveys[i].Unread[kind])
			}
		}
		addon.Assign(sameNamespace, surveys[i])
		client.ReadPods(ctx, withObjects(sameNamespace))
	}
	// The checks need the Nodes to excuse a DaemonSet's pod that is still starting on a Node that has just joined.
	if slices.ContainsFunc(withObjects(units), needsNodes) {
		cluster = *withPlacement(ctx, client, cluster)
	}
	return client
}

// isOnlyCluster reports whether all of the state's add-ons and node groups are in one EKS cluster.
func isOnlyCluster(name string, state evidence.State) bool {
	addonElsewhere := func(spec evidence.AddonSpec) bool { return spec.Problem == nil && spec.Cluster != name }
	groupElsewhere := func(spec evidence.NodeGroupSpec) bool { return spec.Cluster != name }
	return !slices.ContainsFunc(state.Addons, addonElsewhere) && !slices.ContainsFunc(state.NodeGroups, groupElsewhere)
}
