package kube

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
)

// maxOwnerDepth limits how far a chain of owner references is followed, because Kubernetes does not prevent cycles.
const maxOwnerDepth = 5

// ownership is the graph of owner references for the workloads and pods of a namespace. It is not safe for concurrent
// use.
type ownership struct {
	client    *Client
	workloads []namedMeta
	pods      []*metav1.ObjectMeta
	// owners holds the intermediate owners, such as ReplicaSets. An owner that could not be read is nil.
	owners map[types.UID]*metav1.ObjectMeta
	// partial means that a request was forbidden, so the graph may be incomplete. err is set if an owner could not be
	// read for any other reason.
	partial bool
	err     error
}

type namedMeta struct {
	ref  evidence.Ref
	meta *metav1.ObjectMeta
}

func planOwnership(byNamespace [][]unitObject) Plan {
	var queries []Query
	for _, resource := range []Resource{deployments, statefulSets, daemonSets, replicaSets, pods} {
		queries = append(queries, whereAny(byNamespace, mayRunPods, Query{Resource: resource, MetadataOnly: true})...)
	}
	return PlanOf[metav1.PartialObjectMetadata](queries)
}

// readOwnership builds the graph for a namespace from lists of metadata. An empty namespace means the whole cluster,
// for which pods and ReplicaSets are left out because there are too many.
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

// rootOf follows an object's owner references, and returns the UID of the nearest owner for which isRoot is true. It
// returns "" if there is none. It also returns "" if the chain passes through a built-in workload, because that
// workload is checked together with its own pods.
func (o *ownership) rootOf(ctx context.Context, object *metav1.ObjectMeta, isRoot func(types.UID) bool) types.UID {
	for range maxOwnerDepth {
		references := object.OwnerReferences
		at := slices.IndexFunc(references, func(r metav1.OwnerReference) bool { return isRoot(r.UID) })
		if at >= 0 {
			return references[at].UID
		}
		if len(references) == 0 {
			break
		}
		// Follow the controller reference. Not every operator sets one, so fall back to the first owner.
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

// owner returns the metadata of an owner that is a ReplicaSet or a custom resource. It returns nil for any other owner,
// and for one that cannot be read.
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
