package sources

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/eks"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/rancher"
)

// survey is one look at nodes and Rancher, which share what they read.
type survey struct {
	*Gatherer
	aws   parallel.Memo[evidence.EKSCluster, []evidence.NodeGroupSpec]
	nodes parallel.Memo[*kube.Client, []evidence.Node]
}

func (g *Gatherer) readInfrastructure(ctx context.Context) {
	s := &survey{Gatherer: g}
	g.seen.Nodes = s.readNodeGroups(ctx)
	g.seen.Rancher = s.readRancher(ctx)
}

func (s *survey) awsGroups(ctx context.Context, cluster, region string) ([]evidence.NodeGroupSpec, error) {
	return s.aws.Get(evidence.EKSCluster{Name: cluster, Region: region}, func() ([]evidence.NodeGroupSpec, error) {
		s.options.Progress("asking AWS about " + cluster)
		return eks.Groups(ctx, cluster, region, s.options.Network.WithDefaults().IdleTimeout)
	})
}

func (s *survey) nodesOf(ctx context.Context, client *kube.Client) ([]evidence.Node, error) {
	return s.nodes.Get(client, func() (nodes []evidence.Node, err error) {
		if client.Cluster.Version == "" || client.Cluster.Problem != nil {
			client.Discover(ctx)
		}
		if nodes, err = client.Nodes(ctx); err == nil {
			client.Cluster.Nodes = evidence.Found(nodes)
		}
		return nodes, err
	})
}

func (s *survey) readNodeGroups(ctx context.Context) evidence.Nodes {
	state := s.seen.State
	switch {
	case state.Problem != nil:
		return evidence.Nodes{Link: evidence.Link{Skipped: "the state could not be read"}}
	case len(state.NodeGroups) == 0:
		return evidence.Nodes{Link: evidence.Link{Skipped: "there is no aws_eks_node_group in state"}}
	case len(s.options.Releases) > 0 && !s.options.AWS:
		return evidence.Nodes{Link: evidence.Link{Skipped: "--release narrows this run to releases"}}
	}
	var found evidence.Nodes
	for _, spec := range state.NodeGroups {
		group := &evidence.NodeGroup{Terraform: spec}
		found.Groups = append(found.Groups, group)
		if client := s.clusterOf(spec.Cluster); client != nil {
			if _, err := s.nodesOf(ctx, client); err != nil {
				found.Problem = evidence.AsProblem(err)
			}
			group.Cluster = client.Cluster
		}
		if !s.options.AWS {
			continue
		}
		groups, err := s.awsGroups(ctx, spec.Cluster, spec.Region)
		if at := slices.IndexFunc(groups, func(other evidence.NodeGroupSpec) bool { return other.Name == spec.Name }); at >= 0 {
			group.AWS = &groups[at]
		}
		group.AWSProblem, group.AWSMissing = evidence.AsProblem(err), err == nil && group.AWS == nil
	}
	return found
}

// clusterOf finds the kube context of an EKS cluster, or returns nil.
func (s *survey) clusterOf(name string) *kube.Client {
	state := s.seen.State
	if context := s.options.Contexts[name]; context != "" {
		return s.cluster(context)
	}
	if !slices.ContainsFunc(state.NodeGroups, func(group evidence.NodeGroupSpec) bool { return group.Cluster != name }) && len(s.clusters) <= 1 {
		for _, only := range s.clusters {
			return only
		}
		return s.cluster("")
	}
	if len(s.clusters) == 0 {
		s.cluster("")
	}
	for _, client := range s.clusters {
		atEndpoint := slices.ContainsFunc(state.EKS, func(eks evidence.EKSCluster) bool { return eks.Name == name && client.Cluster.At(eks.Endpoint) })
		if atEndpoint || strings.HasSuffix("/"+client.Cluster.Name, "/"+name) {
			return client
		}
	}
	return nil
}

func (s *survey) readRancher(ctx context.Context) evidence.Rancher {
	options, state := s.options, s.seen.State
	byFlag := options.RancherKubeconfig != "" || options.RancherContext != ""
	byToken := os.Getenv("RANCHER_URL") != "" && os.Getenv("RANCHER_TOKEN_KEY") != ""
	wanted := rancher.Wanted{Name: options.RancherCluster, IDs: state.Rancher, EKS: slices.Clone(state.EKS)}
	for _, group := range state.NodeGroups {
		wanted.EKS = append(wanted.EKS, evidence.EKSCluster{Name: group.Cluster, Region: group.Region})
	}
	named := wanted.Name != "" || len(wanted.IDs)+len(wanted.EKS) > 0
	const access = "--rancher-kubeconfig, or RANCHER_URL and RANCHER_TOKEN_KEY"
	switch {
	case !byFlag && !byToken && wanted.Name == "":
		return evidence.Rancher{Link: evidence.Link{Skipped: "no Rancher management cluster was given"}}
	case !byFlag && !byToken:
		return evidence.Rancher{Link: evidence.Link{Problem: &evidence.Problem{Summary: "--rancher-cluster needs a way to reach Rancher", Remedy: "Give " + access + "."}}}
	case !named && (!byFlag || state.Problem != nil):
		return evidence.Rancher{Link: evidence.Link{Skipped: "no state names a Rancher or EKS cluster"}}
	case !named:
		return evidence.Rancher{Link: evidence.Link{Problem: &evidence.Problem{Summary: "The state names no Rancher or EKS cluster", Remedy: "Give --rancher-cluster."}}}
	}
	options.Progress("reading Rancher")
	var management *kube.Client
	if byFlag {
		management = kube.Open(cmp.Or(options.RancherKubeconfig, options.Kubeconfig), options.RancherContext, options.Network)
	} else {
		management = throughRancher("local", options.Network)
	}
	s.seen.Tokens = append(s.seen.Tokens, management.Secrets()...)
	view, err := rancher.Read(ctx, management, wanted)
	if err == nil {
		err = s.completeRancher(ctx, &view, byToken)
	}
	view.Problem = evidence.AsProblem(err)
	return view
}

// completeRancher adds what Rancher's view is compared with.
func (s *survey) completeRancher(ctx context.Context, view *evidence.Rancher, byToken bool) (err error) {
	if view.EKS != nil {
		if at := slices.IndexFunc(s.seen.Nodes.Groups, func(group *evidence.NodeGroup) bool { return group.Terraform.Cluster == view.EKS.Name }); at >= 0 {
			view.Downstream = s.seen.Nodes.Groups[at].Cluster
		}
		if s.options.AWS {
			view.EKS.AWS, err = s.awsGroups(ctx, view.EKS.Name, view.EKS.Region)
			view.EKS.AWSRead = true
		}
		return err
	}
	if view.RKE == nil {
		return nil
	}
	context := s.options.Contexts[view.Name]
	if byToken && context == "" && len(s.clusters) == 0 && s.options.Kubeconfig+s.options.Context+os.Getenv("KUBECONFIG") == "" {
		proxied := throughRancher(view.ID, s.options.Network)
		s.clusters[""], s.seen.Clusters = proxied, append(s.seen.Clusters, proxied.Cluster)
	}
	downstream := s.cluster(context)
	view.Nodes, err = s.nodesOf(ctx, downstream)
	view.Downstream, view.NodesProblem = downstream.Cluster, evidence.AsProblem(err)
	return nil
}

// throughRancher reaches a cluster by Rancher's proxy, with the variables of Rancher's Terraform provider.
func throughRancher(id string, network httpx.Network) *kube.Client {
	name := "rancher/" + id
	address, err := httpx.ParseService(strings.TrimSuffix(strings.TrimRight(os.Getenv("RANCHER_URL"), "/"), "/v3"))
	if err != nil {
		return kube.Unreachable(name, &evidence.Problem{Summary: "RANCHER_URL cannot be used: " + err.Error()})
	}
	config := &rest.Config{Host: address.JoinPath("k8s", "clusters", id).String(), BearerToken: os.Getenv("RANCHER_TOKEN_KEY")}
	if config.Insecure, _ = strconv.ParseBool(os.Getenv("RANCHER_INSECURE")); !config.Insecure {
		config.CAData = []byte(os.Getenv("RANCHER_CA_CERTS"))
	}
	return kube.New(name, config, network)
}
