package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/schema"
)

// Resource is a kind at one API version.
type Resource struct {
	APIVersion, Kind, Plural string
	Namespaced               bool
}

// GroupOf returns the group part of an API version.
func GroupOf(apiVersion string) string {
	group, _ := path.Split(apiVersion)
	return strings.TrimSuffix(group, "/")
}

// Group returns the resource's API group.
func (r Resource) Group() string { return GroupOf(r.APIVersion) }

func (r Resource) gvr() kubeschema.GroupVersionResource {
	return kubeschema.GroupVersionResource{Group: r.Group(), Version: path.Base(r.APIVersion), Resource: r.Plural}
}

// The resources that every supported cluster has.
var (
	Secrets             = Resource{"v1", "Secret", "secrets", true}
	ConfigMaps          = Resource{"v1", "ConfigMap", "configmaps", true}
	pods                = Resource{"v1", "Pod", "pods", true}
	events              = Resource{"v1", "Event", "events", true}
	nodes               = Resource{"v1", "Node", "nodes", false}
	deployments         = Resource{"apps/v1", "Deployment", "deployments", true}
	statefulSets        = Resource{"apps/v1", "StatefulSet", "statefulsets", true}
	daemonSets          = Resource{"apps/v1", "DaemonSet", "daemonsets", true}
	replicaSets         = Resource{"apps/v1", "ReplicaSet", "replicasets", true}
	controllerRevisions = Resource{"apps/v1", "ControllerRevision", "controllerrevisions", true}
	autoscalers         = Resource{"autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true}
)

// Client reads objects from a cluster. It knows the kinds that the cluster served when Discover was called.
type Client struct {
	*Connection
	// Cluster is the connection's identity, plus the server's version or the reason why the server could not be
	// reached.
	Cluster *evidence.Cluster

	*discovered
	// session records the client's requests. It may be nil.
	session *Session
	// readAhead holds the lists that ReadAhead made for this client.
	readAhead []*view
}

// discovered holds the results of discovery and the caches that all copies of a Client share.
type discovered struct {
	catalog   catalog
	resources parallel.Memo[kubeschema.GroupVersionKind, Resource]
	schemas   parallel.Memo[string, *schema.Document]
	counts    parallel.Memo[Resource, int64]
	// documents and definitions are used only by previews.
	documents   parallel.Memo[string, schema.Definitions]
	definitions parallel.Memo[Resource, *schema.Definition]
}

// catalog lists the API groups and kinds that a cluster serves.
type catalog struct {
	mapper meta.RESTMapper
	// broken holds the API groups that are registered but whose discovery failed.
	broken       map[string]bool
	capabilities []string
}

// ErrNotServed means that the cluster has no such kind.
var ErrNotServed = errors.New("the cluster does not serve this kind")

// Discover reads the cluster's version and the kinds that it serves. A failure is reported in the client's
// Cluster.Problem.
func (c *Connection) Discover(ctx context.Context) *Client {
	cluster := c.Identity
	client := &Client{Connection: c, Cluster: &cluster, discovered: &discovered{}}
	if cluster.Problem != nil {
		return client
	}
	var info version.Info
	var versionErr, catalogErr error
	parallel.Do(
		func() { info, versionErr = c.readVersion(ctx) },
		func() { client.catalog, catalogErr = c.readCatalog(ctx) },
	)
	cluster.Version, cluster.Minor = info.GitVersion, info.Minor
	if apierrors.IsUnauthorized(versionErr) || apierrors.IsUnauthorized(catalogErr) {
		cluster.Problem = c.unauthorized()
	} else if err := cmp.Or(versionErr, catalogErr); err != nil {
		cluster.Problem = evidence.RequestProblem(fmt.Sprintf("Cluster %s at %s could not be reached", cluster.Name, cluster.Server), err)
		cluster.Problem.Hint = "Check that kubectl works from here with the same kubeconfig and context."
	}
	return client
}

// Like returns a client that has what another connection to the same cluster has discovered, and shares its caches.
func (c *Connection) Like(other *Client) *Client {
	cluster := c.Identity
	cluster.Version, cluster.Minor = other.Cluster.Version, other.Cluster.Minor
	return &Client{Connection: c, Cluster: &cluster, discovered: other.discovered}
}

func (c *Connection) readVersion(ctx context.Context) (info version.Info, err error) {
	body, err := c.read(ctx, "/version", nil, "application/json")
	if err == nil && (json.Unmarshal(body, &info) != nil || info.GitVersion == "") {
		err = errNotKubernetes
	}
	return info, err
}

// discoveryClient returns client-go's discovery client. Its methods take no context, so ctx is attached to each request.
func (c *Connection) discoveryClient(ctx context.Context) (*discovery.DiscoveryClient, error) {
	withContext := httpx.Func(func(req *http.Request) (*http.Response, error) {
		return c.http.Transport.RoundTrip(req.WithContext(ctx))
	})
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, &http.Client{Transport: withContext})
	if err != nil {
		return nil, err
	}
	return discovery.NewDiscoveryClient(withoutRetries{client.RESTClient()}), nil
}

// withoutRetries turns off client-go's retries. The connection's transport has already retried a request that fails,
// and client-go would repeat all of those attempts ten more times.
type withoutRetries struct{ rest.Interface }

func (w withoutRetries) Get() *rest.Request { return w.Interface.Get().MaxRetries(0) }

func (c *Connection) readCatalog(ctx context.Context) (catalog, error) {
	client, err := c.discoveryClient(ctx)
	if err != nil {
		return catalog{}, err
	}
	// restmapper.GetAPIGroupResources would hide which groups failed.
	groups, lists, err := client.ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return catalog{}, err
	}
	found := newCatalog(groups, lists)
	for groupVersion := range failed {
		found.broken[groupVersion.Group] = true
	}
	// client-go treats a 404 as an empty list of groups, which would make every object look deleted. So check for two
	// kinds that every cluster has.
	for _, kind := range []kubeschema.GroupKind{{Kind: "Namespace"}, {Group: "apps", Kind: "Deployment"}} {
		if _, err := found.mapper.RESTMapping(kind); err != nil {
			return catalog{}, errNotKubernetes
		}
	}
	return found, nil
}

func newCatalog(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) catalog {
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	found := catalog{broken: map[string]bool{}}
	var served []*restmapper.APIGroupResources
	for _, group := range groups {
		versions := map[string][]metav1.APIResource{}
		for _, v := range group.Versions {
			versions[v.Version] = byVersion[v.GroupVersion]
			found.capabilities = append(found.capabilities, v.GroupVersion)
			for _, resource := range byVersion[v.GroupVersion] {
				found.capabilities = append(found.capabilities, v.GroupVersion+"/"+resource.Kind)
			}
		}
		served = append(served, &restmapper.APIGroupResources{Group: *group, VersionedResources: versions})
	}
	found.mapper = restmapper.NewDiscoveryRESTMapper(served)
	return found
}

// Capabilities lists what a chart sees in .Capabilities.APIVersions.
func (c *Client) Capabilities() []string { return c.catalog.capabilities }

// Resource finds a kind at apiVersion. If the cluster does not serve that version, it returns the cluster's preferred
// version.
func (c *Client) Resource(apiVersion, kind string) (Resource, error) {
	gvk := kubeschema.FromAPIVersionAndKind(apiVersion, kind)
	// The result is cached, because the mapper searches every group on each call, and this is called for every object
	// of every manifest.
	return c.resources.Get(gvk, func() (Resource, error) { return c.mapKind(gvk) })
}

func (c *Client) mapKind(gvk kubeschema.GroupVersionKind) (Resource, error) {
	if c.Cluster.Problem != nil {
		return Resource{}, c.Cluster.Problem
	}
	mapping, err := c.catalog.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		mapping, err = c.catalog.mapper.RESTMapping(gvk.GroupKind())
	}
	switch {
	case err == nil:
		return Resource{
			APIVersion: mapping.Resource.GroupVersion().String(),
			Kind:       gvk.Kind,
			Plural:     mapping.Resource.Resource,
			Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace,
		}, nil
	case c.catalog.broken[gvk.Group]:
		return Resource{}, &evidence.Problem{
			Summary: fmt.Sprintf("The API %s of cluster %s does not answer", gvk.Group, c.Cluster.Name),
			Hint:    "Its APIService has no ready backend; `kubectl get apiservices` shows which.",
		}
	}
	return Resource{}, ErrNotServed
}

// Namespaced reports whether a kind's objects live in namespaces. It returns true for a kind that the cluster does not
// serve.
func (c *Client) Namespaced(apiVersion, kind string) bool {
	resource, err := c.Resource(apiVersion, kind)
	return err != nil || resource.Namespaced
}
