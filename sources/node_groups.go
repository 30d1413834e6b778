package sources

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

func readNodeGroups(ctx context.Context, source *nodeSource, state evidence.State) evidence.Nodes {
	options := source.options
	switch {
	case state.Problem != nil:
		return evidence.Nodes{ReadStatus: evidence.ReadStatus{Skipped: "the state could not be read"}}
	case len(state.NodeGroups) == 0:
		return evidence.Nodes{ReadStatus: evidence.ReadStatus{Skipped: "there is no aws_eks_node_group in state"}}
	case len(options.Releases) > 0 && !options.AWS:
		return evidence.Nodes{ReadStatus: evidence.ReadStatus{Skipped: "--release narrows this run to releases"}}
	}
	var found evidence.Nodes
	for _, spec := range state.NodeGroups {
		group := &evidence.NodeGroup{Terraform: spec}
		found.Groups = append(found.Groups, group)
		isOnly := !slices.ContainsFunc(state.NodeGroups, func(other evidence.NodeGroupSpec) bool { return other.Cluster != spec.Cluster })
		if connection := connectionTo(spec.Cluster, isOnly, source, state); connection != nil {
			group.Cluster = source.withNodes(ctx, connection)
			found.Problem = cmp.Or(group.Cluster.Nodes.Problem, found.Problem)
		}
		if !options.AWS {
			continue
		}
		groups, err := source.awsGroups(ctx, groupsQuery{cluster: spec.Cluster, region: spec.Region})
		if at := slices.IndexFunc(groups, func(other evidence.NodeGroupSpec) bool { return other.Name == spec.Name }); at >= 0 {
			group.AWS = &groups[at]
		}
		group.AWSProblem = evidence.AsProblem(err)
		group.AWSMissing = err == nil && group.AWS == nil
	}
	return found
}

// connectionTo finds the kube context of an EKS cluster, or returns nil. isOnly means that state
// has resources of no other.
func connectionTo(name string, isOnly bool, source *nodeSource, state evidence.State) *kube.Connection {
	if context := source.options.Contexts[name]; context != "" {
		return source.connections.get(context)
	}
	var candidates []*kube.Connection
	for _, client := range source.clients {
		candidates = append(candidates, client.Connection)
	}
	if len(candidates) == 0 {
		candidates = append(candidates, source.connections.get(""))
	}
	if isOnly && len(candidates) == 1 {
		return candidates[0]
	}
	for _, connection := range candidates {
		atEndpoint := slices.ContainsFunc(state.EKS, func(eks evidence.EKSCluster) bool {
			return eks.Name == name && connection.Identity.At(eks.Endpoint)
		})
		// The AWS CLI names a context after its cluster's ARN.
		if atEndpoint || strings.HasSuffix("/"+connection.Identity.Name, "/"+name) {
			return connection
		}
	}
	return nil
}
