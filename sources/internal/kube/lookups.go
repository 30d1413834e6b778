package kube

import (
	"context"
	"strings"

	"k8s.io/client-go/dynamic"
)

// Lookups answers a chart's lookup calls. It implements Helm's engine.ClientProvider.
type Lookups struct {
	client  *Client
	dynamic dynamic.Interface
}

// Lookups returns a provider whose requests end with ctx.
func (c *Client) Lookups(ctx context.Context) (Lookups, error) {
	client, err := dynamic.NewForConfigAndClient(c.config, c.bound(ctx))
	return Lookups{client: c, dynamic: client}, err
}

// GetClientFor returns a client for a kind, and whether the kind is namespaced.
func (l Lookups) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	resource, err := l.client.Resource(apiVersion, kind)
	if err != nil {
		return nil, false, err
	}
	return l.dynamic.Resource(resource.gvr()), resource.Namespaced, nil
}

// IsName reports whether a text from outside is one step of a URL's path, or empty. With a slash it
// could reach a subresource, such as a pod's log or a proxy.
func IsName(text string) bool {
	return text != "." && text != ".." && !strings.ContainsAny(text, "/%?#")
}
