package sources

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// clusterSet joins what several stages have read of each cluster. The checks tell clusters apart
// by their pointers, so there must be one for each.
type clusterSet []*evidence.Cluster

// add returns the one value that stands for a cluster, or nil for nil.
func (set *clusterSet) add(cluster *evidence.Cluster) *evidence.Cluster {
	if cluster == nil {
		return nil
	}
	at := slices.IndexFunc(*set, func(known *evidence.Cluster) bool { return known.Name == cluster.Name })
	if at < 0 {
		at = len(*set)
		*set = append(*set, new(*cluster))
	}
	joined := (*set)[at]
	if cluster.Nodes.Done && !joined.Nodes.Done {
		joined.Nodes = cluster.Nodes
	}
	if !joined.Mutators.Done && joined.Mutators.Problem == nil {
		joined.Mutators = cluster.Mutators
	}
	if cluster.PoolTaints.Done && !joined.PoolTaints.Done {
		joined.PoolTaints = cluster.PoolTaints
	}
	return joined
}
