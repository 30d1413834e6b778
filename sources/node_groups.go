package sources

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// readNodeGroups gathers, for each EKS managed node group in state, its cluster's Nodes and, with --aws, what AWS
// reports about it.
func readNodeGroups(ctx context.Context, filter resourceFilter, source *nodeSource, state evidence.State) evidence.Nodes {
	switch {
	case state.Problem != nil:
		return evidence.Nodes{ReadStatus: evidence.ReadStatus{Skipped: "the state could not be read"}}
	case len(state.NodeGroups) == 0:
		return evidence.Nodes{ReadStatus: evidence.ReadStatus{Skipped: "there is no aws_eks_node_group in state"}}
	case !filter.verifiesResources() && !source.aws.enabled:
		return evidence.Nodes{ReadStatus: evidence.ReadStatus{Skipped: "--release narrows this run to releases"}}
	}
	var found evidence.Nodes
	for _, spec := range state.NodeGroups {
		group := &evidence.NodeGroup{Terraform: spec}
		found.Groups = append(found.Groups, group)
		isOnly := !slices.ContainsFunc(state.NodeGroups, func(other evidence.NodeGroupSpec) bool { return other.Cluster != spec.Cluster })
		connection := source.connections.forEKSCluster(spec.Cluster, isOnly, source.clients, state.EKS)
		if connection != nil {
			group.Cluster = source.withNodes(ctx, connection)
			found.Problem = cmp.Or(group.Cluster.Nodes.Problem, found.Problem)
		}
		if !source.aws.enabled {
			continue
		}
		groups, err := source.awsGroups(ctx, groupsQuery{cluster: spec.Cluster, region: spec.Region})
		at := slices.IndexFunc(groups, func(other evidence.NodeGroupSpec) bool { return other.Name == spec.Name })
		if at >= 0 {
			group.AWS = &groups[at]
		}
		group.AWSProblem = evidence.AsProblem(err)
		group.AWSMissing = err == nil && group.AWS == nil
	}
	return found
}
