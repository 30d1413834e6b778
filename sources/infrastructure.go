package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/eks"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// infrastructure is the result of reading what the pods run on.
type infrastructure struct {
	nodes   evidence.Nodes
	rancher evidence.Rancher
	// clients holds the clusters whose Nodes were read.
	clients        []*kube.Client
	rancherSecrets []string
}

// readInfrastructure reads node groups and Rancher. known holds the clusters that other stages have read.
func readInfrastructure(ctx context.Context, options Options, state evidence.State, clusters *connections, known []*kube.Client) infrastructure {
	nodes := &nodeSource{options: options, connections: clusters, clients: slices.Clone(known)}
	var found infrastructure
	found.nodes = readNodeGroups(ctx, nodes, state)
	found.rancher, found.rancherSecrets = readRancher(ctx, nodes, state, found.nodes)
	found.clients = nodes.clients
	return found
}

// nodeSource reads each cluster's Nodes, and each EKS cluster's groups, once for both of their users.
type nodeSource struct {
	options     Options
	connections *connections
	clients     []*kube.Client

	clusters parallel.Memo[*kube.Connection, *evidence.Cluster]
	groups   parallel.Memo[evidence.EKSCluster, []evidence.NodeGroupSpec]
}

func (s *nodeSource) awsGroups(ctx context.Context, cluster, region string) ([]evidence.NodeGroupSpec, error) {
	return s.groups.Get(evidence.EKSCluster{Name: cluster, Region: region}, func() ([]evidence.NodeGroupSpec, error) {
		s.options.Progress("asking AWS about " + cluster)
		return eks.Groups(ctx, s.options.AWSConfig, cluster, region, s.options.Network)
	})
}

// withNodes returns a cluster with its Nodes, or with why they could not be read.
func (s *nodeSource) withNodes(ctx context.Context, connection *kube.Connection) *evidence.Cluster {
	cluster, _ := s.clusters.Get(connection, func() (*evidence.Cluster, error) {
		client := s.client(ctx, connection)
		cluster := *client.Cluster
		cluster.Nodes = evidence.Fetch(client.Nodes(ctx))
		return &cluster, nil
	})
	return cluster
}

// client reuses an earlier discovery, unless that failed.
func (s *nodeSource) client(ctx context.Context, connection *kube.Connection) *kube.Client {
	at := slices.IndexFunc(s.clients, func(client *kube.Client) bool { return client.Connection == connection })
	if at < 0 {
		at = len(s.clients)
		s.clients = append(s.clients, connection.Discover(ctx))
	} else if s.clients[at].Cluster.Problem != nil {
		s.clients[at] = connection.Discover(ctx)
	}
	return s.clients[at]
}
