package sources

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/rancher"
)

// readRancher returns Rancher's view of the cluster, and the credentials that were used to read it.
func readRancher(
	ctx context.Context, settings rancherSettings, source *nodeSource, state evidence.State, nodes evidence.Nodes,
) (evidence.Rancher, []string) {
	wanted := rancher.Wanted{Name: settings.cluster, IDs: state.Rancher, EKS: slices.Clone(state.EKS)}
	for _, group := range state.NodeGroups {
		wanted.EKS = append(wanted.EKS, evidence.EKSCluster{Name: group.Cluster, Region: group.Region})
	}
	status := rancherReadStatus(settings, state, wanted)
	if !status.WasRead() {
		return evidence.Rancher{ReadStatus: status}, nil
	}
	settings.progress("reading Rancher")
	management := managementCluster(settings, source.connections.settings.kubeconfig)
	view, err := rancher.Read(ctx, source.connections.discover(ctx, management), wanted)
	switch {
	case err != nil:
	case view.EKS != nil:
		at := slices.IndexFunc(nodes.Groups, func(g *evidence.NodeGroup) bool { return g.Terraform.Cluster == view.EKS.Name })
		if at >= 0 {
			view.Downstream = nodes.Groups[at].Cluster
		}
		if source.aws.enabled {
			view.EKS.AWS, err = source.awsGroups(ctx, groupsQuery{cluster: view.EKS.Name, region: view.EKS.Region, all: true})
			view.EKS.AWSRead = true
		}
	case view.RKE != nil:
		view.Downstream = source.withNodes(ctx, downstreamCluster(settings, source, view))
		view.Nodes, view.NodesProblem = view.Downstream.Nodes.Value, view.Downstream.Nodes.Problem
	}
	view.Problem = evidence.AsProblem(err)
	return view, management.Secrets()
}

func (s rancherSettings) hasKubeconfig() bool {
	return s.kubeconfig != "" || s.context != ""
}

// hasToken reports whether the environment has a URL and a token in the variables that Rancher's Terraform provider
// uses.
func (s rancherSettings) hasToken() bool {
	return s.env["RANCHER_URL"] != "" && s.env["RANCHER_TOKEN_KEY"] != ""
}

// rancherReadStatus decides whether to read Rancher. It returns the zero status if so, and otherwise the reason for
// skipping Rancher or the problem with the options.
func rancherReadStatus(settings rancherSettings, state evidence.State, wanted rancher.Wanted) evidence.ReadStatus {
	reachable := settings.hasKubeconfig() || settings.hasToken()
	named := wanted.Name != "" || len(wanted.IDs)+len(wanted.EKS) > 0
	switch {
	case !reachable && wanted.Name == "":
		return evidence.ReadStatus{Skipped: "no Rancher management cluster was given"}
	case !reachable:
		return evidence.ReadStatus{Problem: &evidence.Problem{
			Summary: "--rancher-cluster needs a way to reach Rancher",
			Hint:    "Give --rancher-kubeconfig, or RANCHER_URL and RANCHER_TOKEN_KEY.",
		}}
	case !named && (!settings.hasKubeconfig() || state.Problem != nil):
		return evidence.ReadStatus{Skipped: "no state names a Rancher or EKS cluster"}
	case !named:
		return evidence.ReadStatus{Problem: &evidence.Problem{
			Summary: "The state names no Rancher or EKS cluster",
			Hint:    "Give --rancher-cluster.",
		}}
	}
	return evidence.ReadStatus{}
}

// managementCluster connects to the cluster that Rancher itself runs in, through a kubeconfig if one was given and
// otherwise through Rancher's API.
func managementCluster(settings rancherSettings, defaultKubeconfig string) *kube.Connection {
	if settings.hasKubeconfig() {
		return kube.Open(cmp.Or(settings.kubeconfig, defaultKubeconfig), settings.context, settings.network, settings.env)
	}
	return throughRancher("local", settings)
}

// downstreamCluster connects to the cluster that Rancher manages. It goes through Rancher's proxy only when nothing
// else says how to reach the cluster.
func downstreamCluster(settings rancherSettings, source *nodeSource, view evidence.Rancher) *kube.Connection {
	clusters := source.connections.settings
	context := clusters.contexts[view.Name]
	if !settings.hasToken() || cmp.Or(context, clusters.kubeconfig, clusters.context, settings.env["KUBECONFIG"]) != "" {
		return source.connections.get(context)
	}
	if len(source.clients) == 0 {
		return throughRancher(view.ID, settings)
	}
	first := source.clients[0]
	if first.Cluster.Name == proxyPrefix+view.ID {
		return first.Connection // an earlier read opened it
	}
	return source.connections.get("")
}

// proxyPrefix starts the name of a cluster that is reached through Rancher's proxy.
const proxyPrefix = "rancher/"

// throughRancher connects to the cluster with the given Rancher ID through Rancher's proxy.
func throughRancher(id string, settings rancherSettings) *kube.Connection {
	name, vars := proxyPrefix+id, settings.env
	address, err := httpx.ParseService(strings.TrimSuffix(strings.TrimRight(vars["RANCHER_URL"], "/"), "/v3"))
	if err != nil {
		return kube.Unreachable(name, &evidence.Problem{Summary: "RANCHER_URL cannot be used: " + err.Error()})
	}
	config := &rest.Config{Host: address.JoinPath("k8s", "clusters", id).String(), BearerToken: vars["RANCHER_TOKEN_KEY"]}
	config.Insecure, _ = strconv.ParseBool(vars["RANCHER_INSECURE"])
	if !config.Insecure {
		config.CAData = []byte(vars["RANCHER_CA_CERTS"])
	}
	return kube.New(name, config, settings.network)
}
