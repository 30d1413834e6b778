package kube

import (
	"context"
	"strings"
)

// Lookup reads what a chart's lookup function asks for: the object with a name, or all objects if the name is empty.
// An empty namespace means every namespace. The requests are not recorded in the client's session, so they are never watched.
func (c *Client) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) ([]map[string]any, error) {
	resource, err := c.Resource(apiVersion, kind)
	if err != nil || !IsName(namespace) || !IsName(name) {
		return nil, err
	}
	unrecorded, query := c.WithSession(nil), Query{Resource: resource, Namespace: namespace}
	if name == "" {
		objects, err := List[map[string]any](ctx, unrecorded, query)
		// The items of a list have no apiVersion or kind, so add them.
		for _, object := range objects {
			object["apiVersion"], object["kind"] = resource.APIVersion, resource.Kind
		}
		return objects, err
	}
	// Helm finds nothing when a template names a namespaced object without its namespace.
	if resource.Namespaced && namespace == "" {
		return nil, nil
	}
	object, err := Get[map[string]any](ctx, unrecorded, query, name)
	if object == nil {
		return nil, err
	}
	return []map[string]any{*object}, nil
}

// IsName reports whether untrusted text is empty or is safe to use as one segment of a URL path. Text with a slash
// could reach a subresource, such as a pod's log or proxy.
func IsName(text string) bool {
	return text != "." && text != ".." && !strings.ContainsAny(text, "/%?#")
}
