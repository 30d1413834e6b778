package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/sources/internal/parallel"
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
	replicaSets         = Resource{"apps/v1", "ReplicaSet", "replicasets", true}
	controllerRevisions = Resource{"apps/v1", "ControllerRevision", "controllerrevisions", true}
	autoscalers         = Resource{"autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true}
)

// catalog is what a cluster serves.
type catalog struct {
	// byKind lists the versions of each group and kind, preferred first.
	byKind map[kubeschema.GroupKind][]Resource
	// broken holds the groups that are registered and do not answer.
	broken       map[string]bool
	capabilities []string
}

// ErrNotServed means that the cluster has no such kind.
var ErrNotServed = errors.New("the cluster does not serve this kind")

// Discover reads the cluster's version and what it serves, and sets Cluster.Problem if it cannot.
func (c *Client) Discover(ctx context.Context) {
	if c.http == nil {
		return
	}
	var versionErr, catalogErr error
	parallel.Do(func() { versionErr = c.readVersion(ctx) }, func() { catalogErr = c.readCatalog(ctx) })
	c.schemas, c.Cluster.Problem = &parallel.Memo[string, *schema.Document]{}, nil
	var failure *StatusError
	switch err := errors.Join(versionErr, catalogErr); {
	case err == nil:
	case apierrors.IsUnauthorized(catalogErr), errors.As(err, &failure) && failure.Code == http.StatusUnauthorized:
		c.Cluster.Problem = c.unauthorized()
	default:
		if versionErr != nil {
			err = versionErr
		}
		c.Cluster.Problem = httpx.Problem(fmt.Sprintf("Cluster %s at %s could not be reached", c.Cluster.Name, c.Cluster.Server), err)
		c.Cluster.Problem.Remedy = "Check that kubectl works from here with the same kubeconfig and context."
	}
}

func (c *Client) readVersion(ctx context.Context) error {
	var info version.Info
	body, err := c.read(ctx, "/version", nil, "application/json")
	if err == nil && (json.Unmarshal(body, &info) != nil || info.GitVersion == "") {
		return errNotKubernetes
	}
	c.Cluster.Version, c.Cluster.Minor = info.GitVersion, info.Minor
	return err
}

func (c *Client) readCatalog(ctx context.Context) error {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.bound(ctx))
	if err != nil {
		return err
	}
	groups, lists, err := client.ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return err
	}
	found := catalog{byKind: map[kubeschema.GroupKind][]Resource{}, broken: map[string]bool{}}
	for groupVersion := range failed {
		found.broken[groupVersion.Group] = true
	}
	for _, group := range groups {
		for _, served := range group.Versions {
			found.capabilities = append(found.capabilities, served.GroupVersion)
			if at := slices.IndexFunc(lists, func(list *metav1.APIResourceList) bool { return list.GroupVersion == served.GroupVersion }); at >= 0 {
				found.add(group.Name, lists[at])
			}
		}
	}
	// client-go takes a 404 for "no groups", which would make every object look deleted.
	if found.byKind[kubeschema.GroupKind{Kind: "Namespace"}] == nil || found.byKind[kubeschema.GroupKind{Group: "apps", Kind: "Deployment"}] == nil {
		return errNotKubernetes
	}
	c.catalog = found
	return nil
}

func (c *catalog) add(group string, list *metav1.APIResourceList) {
	for _, served := range list.APIResources {
		c.capabilities = append(c.capabilities, list.GroupVersion+"/"+served.Kind)
		if !strings.Contains(served.Name, "/") {
			kind := kubeschema.GroupKind{Group: group, Kind: served.Kind}
			c.byKind[kind] = append(c.byKind[kind], Resource{list.GroupVersion, served.Kind, served.Name, served.Namespaced})
		}
	}
}

// Capabilities lists what a chart sees in .Capabilities.APIVersions.
func (c *Client) Capabilities() []string { return c.catalog.capabilities }

// Resource finds a kind at apiVersion or, if that is not served, at the version that the cluster prefers.
func (c *Client) Resource(apiVersion, kind string) (Resource, error) {
	group := GroupOf(apiVersion)
	versions := c.catalog.byKind[kubeschema.GroupKind{Group: group, Kind: kind}]
	if len(versions) > 0 {
		return versions[max(slices.IndexFunc(versions, func(r Resource) bool { return r.APIVersion == apiVersion }), 0)], nil
	}
	if c.catalog.broken[group] {
		return Resource{}, &evidence.Problem{
			Summary: fmt.Sprintf("The API %s of cluster %s does not answer", group, c.Cluster.Name),
			Remedy:  "Its APIService has no ready backend; `kubectl get apiservices` shows which.",
		}
	}
	return Resource{}, ErrNotServed
}

// Namespaced reports whether a kind's objects live in namespaces. A kind that is not served is taken to.
func (c *Client) Namespaced(apiVersion, kind string) bool {
	resource, err := c.Resource(apiVersion, kind)
	return err != nil || resource.Namespaced
}

// schemaOf returns a resource's schema, and whether it is defined outside Kubernetes itself.
func (c *Client) schemaOf(ctx context.Context, resource Resource) (node *schema.Node, custom bool, err error) {
	if node := schema.Builtin(resource.APIVersion, resource.Kind); node != nil {
		return node, false, nil
	}
	document, err := c.schemas.Get(resource.APIVersion, func() (*schema.Document, error) {
		body, err := c.read(ctx, "/openapi/v3/apis/"+resource.APIVersion, nil, "application/json")
		if err != nil {
			return nil, err
		}
		return schema.ParseOpenAPI(body)
	})
	if err != nil {
		return nil, true, httpx.Problem(fmt.Sprintf("Cluster %s could not be asked for the schema of %s", c.Cluster.Name, resource.APIVersion), err)
	}
	return document.Kind(resource.Kind), true, nil
}
