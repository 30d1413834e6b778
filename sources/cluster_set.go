package sources

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// clusterSet merges what several stages have read about each cluster. The checks compare clusters by pointer, so the
// evidence must have exactly one value for each cluster.
type clusterSet []*evidence.Cluster

// add merges a cluster into the set, and returns the set's value for it. It returns nil for nil.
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
