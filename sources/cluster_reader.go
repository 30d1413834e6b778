package sources

import (
	"context"
	"errors"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// clusterReader answers the questions that package predict asks about a cluster.
type clusterReader struct {
	ctx     context.Context
	client  *kube.Client
	objects parallel.Memo[evidence.Ref, *map[string]any]
	// lookups holds the answers so far. A chart often asks the same thing in many templates, and is rendered several times.
	lookups parallel.Memo[render.Query, []map[string]any]
}

// newClusterReader returns a reader whose requests end with ctx.
func newClusterReader(ctx context.Context, client *kube.Client) *clusterReader {
	return &clusterReader{ctx: ctx, client: client}
}

func (c *clusterReader) Capabilities() *chartutil.Capabilities {
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.APIVersions = c.client.Capabilities()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: c.client.Cluster.Version, Major: "1", Minor: c.client.Cluster.Minor}
	return capabilities
}

func (c *clusterReader) Namespaced(apiVersion, kind string) bool {
	return c.client.Namespaced(apiVersion, kind)
}

func (c *clusterReader) Lookup(query render.Query) ([]map[string]any, error) {
	objects, err := c.lookups.Get(query, func() ([]map[string]any, error) {
		return c.client.Lookup(c.ctx, query.APIVersion, query.Kind, query.Namespace, query.Name)
	})
	switch {
	case errors.Is(err, kube.ErrNotServed):
		// This is not a failure to read the cluster: the chart asked for a kind that does not exist. Return a plain
		// error, so that it is reported as the chart's.
		return nil, errors.New(err.Error())
	case err != nil:
		return nil, evidence.AsProblem(err)
	}
	return objects, nil
}

func (c *clusterReader) Object(ref evidence.Ref, apiVersion string) evidence.Current {
	body, err := c.objects.Get(ref, func() (*map[string]any, error) {
		resource, err := c.client.Resource(apiVersion, ref.Kind)
		if err != nil {
			return nil, err
		}
		return kube.Get[map[string]any](c.ctx, c.client, kube.Query{Resource: resource, Namespace: ref.Namespace}, ref.Name)
	})
	switch {
	case errors.Is(err, kube.ErrForbidden):
		return evidence.Current{}
	case errors.Is(err, kube.ErrNotServed):
		return evidence.Current{Done: true}
	case body == nil:
		return evidence.Fetch[map[string]any](nil, err)
	}
	return evidence.Found(*body)
}

func (c *clusterReader) HasRelease(namespace, name string) bool {
	if !kube.IsName(namespace) {
		return false
	}
	// A permission error is ignored here. It is reported when the release's objects are read.
	index, _ := storage.ReadIndex(c.ctx, c.client, namespace, []string{name}, false)
	records := index[namespace+"/"+name]
	return len(records) > 0 && records[0].Status != "uninstalled"
}
