package helm

import (
	"context"
	"errors"
	"fmt"

	"helm.sh/helm/v3/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// lookup is a call that a sandbox's worker passes to its parent. It is for a list if it has no name.
type lookup struct{ APIVersion, Kind, Namespace, Name string }

// ask answers a lookup as Helm's engine would. A nil provider finds nothing.
func (l lookup) ask(ctx context.Context, provider engine.ClientProvider) (found map[string]any, err error) {
	if provider == nil {
		return found, nil
	}
	everywhere, namespaced, err := provider.GetClientFor(l.APIVersion, l.Kind)
	if err != nil {
		return nil, err
	}
	var client dynamic.ResourceInterface = everywhere
	if namespaced && l.Namespace != "" {
		client = everywhere.Namespace(l.Namespace)
	}
	var answer interface{ UnstructuredContent() map[string]any }
	if l.Name == "" {
		answer, err = client.List(ctx, metav1.ListOptions{})
	} else {
		answer, err = client.Get(ctx, l.Name, metav1.GetOptions{})
	}
	switch {
	case err == nil:
		found = answer.UnstructuredContent()
	case !apierrors.IsNotFound(err):
		return nil, err
	}
	return found, nil
}

// relay passes a template's lookups to the parent. Helm only gets and lists.
type relay struct {
	dynamic.NamespaceableResourceInterface
	parent channel
	lookup lookup
}

func (r relay) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	r.lookup = lookup{APIVersion: apiVersion, Kind: kind}
	return r, true, nil
}

func (r relay) Namespace(name string) dynamic.ResourceInterface {
	r.lookup.Namespace = name
	return r
}

func (r relay) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	r.lookup.Name = name
	var answer request
	switch err := errors.Join(r.parent.send(reply{Lookup: &r.lookup}), r.parent.receive(&answer)); {
	case err != nil:
		return nil, err
	case answer.LookupError != "":
		return nil, fmt.Errorf("lookup of %s: %s", r.lookup.Kind, answer.LookupError)
	case answer.Found == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return &unstructured.Unstructured{Object: answer.Found}, nil
}

func (r relay) List(ctx context.Context, _ metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := r.Get(ctx, "", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return list.ToList()
}
