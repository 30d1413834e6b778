package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
)

// Kube is an administrator's access to a cluster, for setting a scene.
type Kube struct {
	Dynamic   dynamic.Interface
	discovery discovery.DiscoveryInterface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
}

func connect(kubeconfig string) (*Kube, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	k := &Kube{}
	if k.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	k.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(k.discovery))
	k.Dynamic, err = dynamic.NewForConfig(config)
	return k, err
}

func (k *Kube) ready() error {
	return k.discovery.RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error()
}

// OpenAPI returns the cluster's OpenAPI document for a group and version, such as apps/v1.
func (k *Kube) OpenAPI(apiVersion string) ([]byte, error) {
	prefix := "/openapi/v3/apis/"
	if !strings.Contains(apiVersion, "/") {
		prefix = "/openapi/v3/api/"
	}
	return k.discovery.RESTClient().Get().AbsPath(prefix + apiVersion).DoRaw(context.Background())
}

// Objects returns a client for a kind, waiting for a CRD that was just created.
func (k *Kube) Objects(apiVersion, kind, namespace string) (dynamic.ResourceInterface, error) {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	var mapping *meta.RESTMapping
	err := Eventually(func() (err error) {
		if mapping, err = k.mapper.RESTMapping(gvk.GroupKind(), gvk.Version); err != nil {
			k.mapper.Reset()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return k.Dynamic.Resource(mapping.Resource).Namespace(namespace), nil
}

// Everything returns the objects of every kind that have some labels. It leaves out an API that does not answer.
func (k *Kube) Everything(selector string) (bodies []map[string]any, err error) {
	lists, err := k.discovery.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists))
	if err != nil {
		return nil, err
	}
	for resource := range resources {
		list, err := k.Dynamic.Resource(resource).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			bodies = append(bodies, item.Object)
		}
	}
	return bodies, nil
}

// Apply applies YAML documents, with their status where they have one.
func (k *Kube) Apply(namespace, documents string) error {
	return k.ApplyAs("lab", namespace, documents)
}

// ApplyAs is Apply under a field manager's name.
func (k *Kube) ApplyAs(manager, namespace, documents string) error {
	ctx, options := context.Background(), metav1.ApplyOptions{FieldManager: manager, Force: true}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents)); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w in:\n%s", err, documents)
		} else if object.Object == nil {
			continue
		}
		where := namespace
		if object.GetNamespace() != "" {
			where = object.GetNamespace()
		}
		client, err := k.Objects(object.GetAPIVersion(), object.GetKind(), where)
		if err != nil {
			return err
		}
		applied, err := client.Apply(ctx, object.GetName(), &object, options)
		if status := object.Object["status"]; err == nil && status != nil && fmt.Sprint(applied.Object["status"]) != fmt.Sprint(status) {
			_, err = client.ApplyStatus(ctx, object.GetName(), &object, options)
		}
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

// Settled returns an error until every workload in a namespace has only current, ready pods.
func (k *Kube) Settled(namespace string) error {
	for kind, counts := range map[string][]string{
		"Deployment":  {"replicas", "updatedReplicas", "readyReplicas"},
		"StatefulSet": {"replicas", "updatedReplicas", "readyReplicas"},
		"DaemonSet":   {"desiredNumberScheduled", "updatedNumberScheduled", "numberReady"},
	} {
		client, err := k.Objects("apps/v1", kind, namespace)
		if err != nil {
			return err
		}
		list, err := client.List(context.Background(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			number := func(path ...string) int64 {
				n, _, _ := unstructured.NestedInt64(item.Object, path...)
				return n
			}
			wanted := max(number("spec", "replicas"), number("status", "desiredNumberScheduled"))
			for _, count := range counts {
				if number("status", count) != wanted || number("status", "observedGeneration") < item.GetGeneration() {
					return fmt.Errorf("%s %s has not settled: %v", kind, item.GetName(), item.Object["status"])
				}
			}
		}
	}
	return nil
}
