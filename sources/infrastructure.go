package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/eks"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// infrastructure is the result of reading what the pods run on: EKS node groups, and Rancher's view of the cluster.
type infrastructure struct {
	nodes   evidence.Nodes
	rancher evidence.Rancher
	// clients holds the clusters whose Nodes were read.
	clients        []*kube.Client
	rancherSecrets []string
}

// infrastructureInput holds the results of earlier stages that readInfrastructure needs.
type infrastructureInput struct {
	state    evidence.State
	clusters *discoveries
	// known holds the clusters that other stages have read.
	known []*kube.Client
}

// readInfrastructure reads the EKS node groups and Rancher.
func readInfrastructure(
	ctx context.Context, filter resourceFilter, aws awsSettings, rancher rancherSettings, in infrastructureInput,
) infrastructure {
	nodes := &nodeSource{aws: aws, connections: in.clusters, clients: slices.Clone(in.known), inState: in.state.NodeGroups}
	var found infrastructure
	found.nodes = readNodeGroups(ctx, filter, nodes, in.state)
	found.rancher, found.rancherSecrets = readRancher(ctx, rancher, nodes, in.state, found.nodes)
	found.clients = nodes.clients
	return found
}

// nodeSource caches what both the node groups and Rancher need: the Nodes of each cluster, and the node groups that AWS
// reports.
type nodeSource struct {
	aws         awsSettings
	connections *discoveries
	clients     []*kube.Client
	inState     []evidence.NodeGroupSpec

	clusters parallel.Memo[*kube.Connection, *evidence.Cluster]
	groups   parallel.Memo[groupsQuery, []evidence.NodeGroupSpec]
}

// groupsQuery asks AWS for the node groups of one EKS cluster: all of them, or only those that are in state.
type groupsQuery struct {
	cluster, region string
	all             bool
}

func (s *nodeSource) awsGroups(ctx context.Context, query groupsQuery) ([]evidence.NodeGroupSpec, error) {
	wanted := func(name string) bool {
		isThisGroup := func(g evidence.NodeGroupSpec) bool { return g.Cluster == query.cluster && g.Name == name }
		return query.all || slices.ContainsFunc(s.inState, isThisGroup)
	}
	return s.groups.Get(query, func() ([]evidence.NodeGroupSpec, error) {
		s.aws.progress("asking AWS about " + query.cluster)
		return eks.Groups(ctx, s.aws.awsConfig, query.cluster, query.region, wanted, s.aws.network)
	})
}

// withNodes returns a copy of a cluster that has its Nodes, or the reason why they could not be read.
func (s *nodeSource) withNodes(ctx context.Context, connection *kube.Connection) *evidence.Cluster {
	cluster, _ := s.clusters.Get(connection, func() (*evidence.Cluster, error) {
		client := s.client(ctx, connection)
		cluster := *client.Cluster
		cluster.Nodes = evidence.Fetch(client.Nodes(ctx))
		return &cluster, nil
	})
	return cluster
}

// client returns a client for a cluster. It reuses the client of an earlier stage, unless that client's API discovery
// failed.
func (s *nodeSource) client(ctx context.Context, connection *kube.Connection) *kube.Client {
	at := slices.IndexFunc(s.clients, func(client *kube.Client) bool { return client.Connection == connection })
	if at < 0 {
		at = len(s.clients)
		s.clients = append(s.clients, s.connections.discover(ctx, connection))
	} else if s.clients[at].Cluster.Problem != nil {
		s.clients[at] = s.connections.discover(ctx, connection)
	}
	return s.clients[at].WithSession(s.connections.session) // the client may belong to an earlier read's session
}
