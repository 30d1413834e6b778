package render

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// Query is the arguments of a template's call of lookup. A query with no name asks for a list.
type Query struct{ APIVersion, Kind, Namespace, Name string }

// Lookup answers a query with an object, or with a list that has its objects under "items". It returns nil for what does not exist.
type Lookup func(Query) (map[string]any, error)

func (l Lookup) find(query Query) (found map[string]any, err error) {
	if l != nil {
		found, err = l(query)
	}
	return found, err
}

// MayLookUp reports whether a render could call lookup, from a template or from a value or a file that it passes to tpl.
func (r Request) MayLookUp() bool {
	loaded, err := r.Chart()
	return err != nil || helmchart.Mentions(loaded, "lookup") ||
		helmchart.AnyData(loaded, r.Values, func(text string) bool { return strings.Contains(text, "lookup") })
}

// lookupClient presents a Lookup as the client that Helm's engine expects. Helm only gets and lists.
type lookupClient struct {
	dynamic.NamespaceableResourceInterface
	lookup Lookup
	query  Query
}

// GetClientFor reports every kind as namespaced, so that Helm passes on the namespace that the template gave.
func (c lookupClient) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	c.query = Query{APIVersion: apiVersion, Kind: kind}
	return c, true, nil
}

func (c lookupClient) Namespace(name string) dynamic.ResourceInterface {
	c.query.Namespace = name
	return c
}

func (c lookupClient) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	c.query.Name = name
	found, err := c.lookup.find(c.query)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return &unstructured.Unstructured{Object: found}, nil
}

func (c lookupClient) List(ctx context.Context, _ metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := c.Get(ctx, "", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return list.ToList()
}
