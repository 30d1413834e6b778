package kube

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// maxOwnerDepth bounds a chain of owners, which nothing stops from being a cycle.
const maxOwnerDepth = 5

// ownership is who owns the workloads and pods of a namespace. It is for one goroutine.
type ownership struct {
	client    *Client
	workloads []namedMeta
	pods      []*metav1.ObjectMeta
	// owners holds the objects in between, such as ReplicaSets. One that cannot be read is nil.
	owners map[types.UID]*metav1.ObjectMeta
	// partial means that a list was forbidden, and err that an owner could not be read for another reason.
	partial bool
	err     error
}

type namedMeta struct {
	ref  evidence.Ref
	meta *metav1.ObjectMeta
}

func planOwnership(byNamespace [][]wanted) Plan {
	var queries []Query
	for _, resource := range []Resource{deployments, statefulSets, daemonSets, replicaSets, pods} {
		queries = append(queries, whereAny(byNamespace, mayRunPods, Query{Resource: resource, MetadataOnly: true})...)
	}
	return PlanOf[metav1.PartialObjectMetadata](queries)
}

// readOwnership lists metadata only. Across the cluster it leaves out pods, which are too many.
func (c *Client) readOwnership(ctx context.Context, namespace string) (*ownership, error) {
	type listing struct {
		resource Resource
		items    []metav1.PartialObjectMetadata
		err      error
	}
	listings := []*listing{{resource: deployments}, {resource: statefulSets}, {resource: daemonSets}}
	if namespace != "" {
		listings = append(listings, &listing{resource: replicaSets}, &listing{resource: pods})
	}
	parallel.Each(listings, func(l *listing) {
		query := Query{Resource: l.resource, Namespace: namespace, MetadataOnly: true}
		l.items, l.err = List[metav1.PartialObjectMetadata](ctx, c, query)
	})
	graph := &ownership{client: c, owners: map[types.UID]*metav1.ObjectMeta{}}
	for _, l := range listings {
		if errors.Is(l.err, ErrForbidden) {
			graph.partial = true
		} else if l.err != nil {
			return nil, l.err
		}
		for i := range l.items {
			graph.add(l.resource, &l.items[i].ObjectMeta)
		}
	}
	return graph, nil
}

func (o *ownership) add(resource Resource, meta *metav1.ObjectMeta) {
	switch {
	case resource == replicaSets:
		o.owners[meta.UID] = meta
	case meta.DeletionTimestamp != nil:
	case resource == pods:
		o.pods = append(o.pods, meta)
	default:
		ref := evidence.Ref{Group: resource.Group(), Kind: resource.Kind, Namespace: meta.Namespace, Name: meta.Name}
		o.workloads = append(o.workloads, namedMeta{ref: ref, meta: meta})
	}
}

// rootOf returns the nearest of an object's owners, at any remove, that is a root. It is empty when
// there is none, or when the way leads through a workload, which is judged with its own pods.
func (o *ownership) rootOf(ctx context.Context, object *metav1.ObjectMeta, isRoot func(types.UID) bool) types.UID {
	for range maxOwnerDepth {
		references := object.OwnerReferences
		if at := slices.IndexFunc(references, func(r metav1.OwnerReference) bool { return isRoot(r.UID) }); at >= 0 {
			return references[at].UID
		}
		if len(references) == 0 {
			break
		}
		// Not every operator marks itself as the controller.
		controller := slices.IndexFunc(references, func(r metav1.OwnerReference) bool {
			return r.Controller != nil && *r.Controller
		})
		object = o.owner(ctx, object.Namespace, references[max(controller, 0)])
		if object == nil {
			break
		}
	}
	return ""
}

// owner returns the metadata of a ReplicaSet or of a custom resource, or nil.
func (o *ownership) owner(ctx context.Context, namespace string, reference metav1.OwnerReference) *metav1.ObjectMeta {
	known, seen := o.owners[reference.UID]
	if seen || slices.Contains([]string{"", "apps", "batch"}, GroupOf(reference.APIVersion)) {
		return known
	}
	o.owners[reference.UID] = nil
	resource, err := o.client.Resource(reference.APIVersion, reference.Kind)
	if err != nil {
		return nil
	}
	query := Query{Resource: resource, Namespace: namespace, MetadataOnly: true}
	object, err := Get[metav1.PartialObjectMetadata](ctx, o.client, query, reference.Name)
	switch {
	case errors.Is(err, ErrForbidden):
		o.partial = true
	case err != nil:
		o.err = err
	case object != nil && object.UID == reference.UID:
		o.owners[reference.UID] = &object.ObjectMeta
	}
	return o.owners[reference.UID]
}
