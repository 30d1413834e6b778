package scaffold

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/layout"
)

// cluster is a cluster that the workflows sign in to. Its Service is empty if they reach it with a stored kubeconfig.
type cluster struct {
	layout.Cluster
	// KubeContext is the name that the cluster has in the job's kubeconfig. It is empty if the repository has only this cluster.
	KubeContext string
	// environments holds the environment of each of the cluster's targets, the first of which is named firstTarget.
	environments []string
	firstTarget  string
	namespaces   []string
}

// environment returns what a target's path or inputs call its environment, or "".
func (t *target) environment() string {
	return cmp.Or(slug(t.Environment), layout.StageIn(t.Dir))
}

// assignClusters returns the clusters of the targets, and gives each target its context if there are several.
//
// Targets that name a cluster share it. One that does not is taken to use the only cluster of its environment, or else gets a
// cluster of its own, which the user names in a variable. Giving one cluster two contexts does no harm, but looking for a release
// in the wrong cluster does, so two providers that get their addresses from different places do not share one.
func assignClusters(targets []*target) (all []*cluster) {
	namesCluster := func(t *target) bool { return t.Cluster.Name != "" || t.Cluster.Context != "" }
	ordered := slices.Concat(
		where(targets, func(t *target) bool { return namesCluster(t) }),
		where(targets, func(t *target) bool { return !namesCluster(t) && t.Cluster.Service != "" }),
		where(targets, func(t *target) bool { return !namesCluster(t) && t.Cluster.Service == "" }))
	for _, t := range ordered {
		fits := slices.DeleteFunc(slices.Clone(all), func(c *cluster) bool { return !c.mayServe(t) })
		if unnamed := slices.IndexFunc(fits, func(c *cluster) bool { return c.Name+c.Context == "" }); unnamed >= 0 {
			fits = fits[unnamed : unnamed+1]
		}
		switch {
		case len(fits) == 1:
			t.cluster = fits[0]
		case t.Uncertain:
			continue
		default:
			t.cluster = &cluster{Cluster: t.Cluster, firstTarget: t.Name}
			all = append(all, t.cluster)
		}
		t.cluster.environments = append(t.cluster.environments, t.environment())
		t.cluster.Endpoint = cmp.Or(t.cluster.Endpoint, t.Cluster.Endpoint)
		if namesCluster(t) {
			t.cluster.Location, t.cluster.Group = cmp.Or(t.cluster.Location, t.Cluster.Location), cmp.Or(t.cluster.Group, t.Cluster.Group)
		}
		t.cluster.namespaces = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.cluster.namespaces, t.Namespaces))))
	}
	if len(all) == 1 {
		return all
	}
	taken := map[string]bool{}
	for _, c := range all {
		taken[c.Context] = true
	}
	for _, c := range all {
		if c.KubeContext = c.Context; c.Context == "" {
			name := c.environments[0]
			if name == "" || slices.ContainsFunc(all, func(other *cluster) bool { return other != c && other.environments[0] == name }) {
				name = c.firstTarget
			}
			c.KubeContext = unique(cmp.Or(slug(c.Name), name), taken)
		}
	}
	for _, t := range targets {
		if t.cluster != nil {
			t.Context = t.cluster.KubeContext
		}
	}
	return all
}

// mayServe reports whether nothing that is known of a target sets its cluster apart from c.
func (c *cluster) mayServe(t *target) bool {
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	own := t.Cluster
	switch {
	case own.Context != "":
		return own.Context == c.Context
	case own.Name != "":
		return own.Service == c.Service && own.Name == c.Name && agree(own.Location, c.Location) && agree(own.Group, c.Group)
	}
	// A cluster that has a name is reached in many ways, so only the endpoints of the others are compared.
	isSameEndpoint := c.Name != "" || own.Endpoint == "" || c.Context == "" && agree(own.Endpoint, c.Endpoint)
	// A provider that is given an address, with no sign of a service, is for some other kind of cluster.
	isSameService := own.Service == c.Service || own.Service == "" && (own.Endpoint == "" || own.Endpoint == c.Endpoint)
	return isSameService && agree(own.Location, c.Location) && isSameEndpoint &&
		slices.Contains(c.environments, t.environment())
}

// setting is a value that a sign-in step needs.
type setting struct {
	// Variable is the name in the step's environment. Value is empty if the repository variable named Stored has to give it.
	Variable, Value, Stored string
}

// Settings returns the values that the cluster's sign-in step needs.
func (c *cluster) Settings() []setting {
	suffix := ""
	if c.KubeContext != "" {
		suffix = "_" + strings.ToUpper(strings.ReplaceAll(c.KubeContext, "-", "_"))
	}
	name := setting{"CLUSTER", c.Name, string(c.Service) + "_CLUSTER" + suffix}
	switch c.Service {
	case layout.EKS:
		return []setting{name, {"REGION", c.Location, "AWS_REGION"}}
	case layout.GKE:
		return []setting{name, {"LOCATION", c.Location, "GKE_LOCATION" + suffix}, {"PROJECT", c.Group, "GCP_PROJECT" + suffix}}
	case layout.AKS:
		return []setting{name, {"RESOURCE_GROUP", c.Group, "AKS_RESOURCE_GROUP" + suffix}}
	}
	return nil
}

// HasCluster reports whether some cluster is of a service. The empty service stands for a stored kubeconfig.
func (p *Plan) HasCluster(service layout.Service) bool {
	return slices.ContainsFunc(p.Clusters, func(c *cluster) bool { return c.Service == service })
}

// HasBackend reports whether some target keeps its state in a type of backend.
func (p *Plan) HasBackend(backend string) bool {
	return slices.ContainsFunc(p.deploying(), func(t *target) bool { return t.State.Backend == backend })
}

// UsesAWS reports whether the workflows sign in to AWS.
func (p *Plan) UsesAWS() bool { return p.HasCluster(layout.EKS) || p.HasBackend("s3") }

// UsesGoogle reports whether the workflows sign in to Google Cloud.
func (p *Plan) UsesGoogle() bool { return p.HasCluster(layout.GKE) || p.HasBackend("gcs") }

// UsesAzure reports whether the workflows sign in to Azure.
func (p *Plan) UsesAzure() bool { return p.HasCluster(layout.AKS) || p.HasBackend("azurerm") }

// AWSRegion returns a region for the sign-in to AWS, or "" if the repository shows none.
func (p *Plan) AWSRegion() (region string) {
	for _, t := range p.deploying() {
		if region = cmp.Or(region, t.State.Region); t.Cluster.Service == layout.EKS {
			region = cmp.Or(region, t.Cluster.Location)
		}
	}
	return region
}

// HCPHost returns the host that the token for HCP Terraform is for, or "" for the default one.
func (p *Plan) HCPHost() (host string) {
	for _, t := range p.deploying() {
		host = cmp.Or(host, t.State.Host)
	}
	return host
}
