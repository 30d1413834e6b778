package kube

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
)

// unitObject is one object of one unit: its entry in the unit's manifest, and the live object that the read fills in.
type unitObject struct {
	ref        evidence.Ref
	inManifest *evidence.Object
	// toolLabels is a selector for the labels that the unit's tool, such as Helm, puts on all its objects.
	toolLabels string
	live       *evidence.LiveObject
	// ownedByOperator means that an operator created the object for one of the unit's custom resources.
	ownedByOperator bool
}

// createdByController returns the unitObject for a workload that a controller created. No manifest lists such a
// workload, so its live body is used as its manifest entry.
func createdByController(ref evidence.Ref, live *evidence.LiveObject) unitObject {
	return unitObject{ref: ref, inManifest: &evidence.Object{Body: live.Body}, live: live}
}

// ReadLive returns, for each unit, the live state of every object in any version of the unit's history. It also reads
// the pods of the unit's current workloads, and of the workloads that controllers run for the unit.
func (c *Client) ReadLive(ctx context.Context, units []*evidence.Unit) []map[evidence.Ref]*evidence.LiveObject {
	found := make([]map[evidence.Ref]*evidence.LiveObject, len(units))
	var all, current []unitObject
	for i, unit := range units {
		found[i] = map[evidence.Ref]*evidence.LiveObject{}
		toolLabels := labels.Set(unit.Tool.Labels).String()
		for _, version := range unit.History {
			for _, ref := range version.Objects.Refs() {
				if found[i][ref] != nil {
					continue
				}
				object := unitObject{ref: ref, inManifest: version.Objects[ref], toolLabels: toolLabels, live: &evidence.LiveObject{}}
				found[i][ref] = object.live
				all = append(all, object)
				if version == unit.Newest() {
					current = append(current, object)
				}
			}
		}
	}
	c.readBatches(ctx, parallel.Group(all, batchOf))
	current = append(current, c.readCreatedByControllers(ctx, current)...)
	c.readWorkloads(ctx, current)
	return found
}

func namespaceOf(w unitObject) string { return w.ref.Namespace }

// whereAny returns a copy of query for each namespace in which at least one object passes a test.
func whereAny(byNamespace [][]unitObject, test func(unitObject) bool, query Query) []Query {
	var queries []Query
	for _, objects := range byNamespace {
		if slices.ContainsFunc(objects, test) {
			query.Namespace = objects[0].ref.Namespace
			queries = append(queries, query)
		}
	}
	return queries
}

// readCreatedByControllers returns the workloads that Flagger and operators run for the given objects.
func (c *Client) readCreatedByControllers(ctx context.Context, objects []unitObject) []unitObject {
	var mutex sync.Mutex
	var found []unitObject
	byNamespace := parallel.Group(objects, namespaceOf)
	ahead := c.ReadAhead(ctx, c.planCanaries(byNamespace), planOwnership(byNamespace))
	parallel.Each(byNamespace, func(sameNamespace []unitObject) {
		workloads := append(ahead.readCanaries(ctx, sameNamespace), ahead.readDependents(ctx, sameNamespace)...)
		mutex.Lock()
		defer mutex.Unlock()
		found = append(found, workloads...)
	})
	return found
}

// batch is the key that groups the objects which a single list can return.
type batch struct{ apiVersion, kind, namespace, toolLabels string }

func batchOf(w unitObject) batch {
	return batch{apiVersion: w.inManifest.APIVersion, kind: w.ref.Kind, namespace: w.ref.Namespace, toolLabels: w.toolLabels}
}

func (c *Client) readBatches(ctx context.Context, batches [][]unitObject) {
	var queries []Query
	for _, objects := range batches {
		if resource, err := c.Resource(objects[0].inManifest.APIVersion, objects[0].ref.Kind); err == nil {
			queries = append(queries, batchQuery(resource, objects))
		}
	}
	ahead := c.ReadAhead(ctx, PlanOf[map[string]any](queries))
	parallel.Each(batches, func(objects []unitObject) {
		if err := ahead.readBatch(ctx, objects); err != nil && !errors.Is(err, ErrNotServed) {
			for _, object := range objects {
				object.live.Problem = evidence.AsProblem(err)
			}
		}
	})
}

// batchQuery returns the query that lists a batch's objects. It misses any object whose labels have been edited.
func batchQuery(resource Resource, objects []unitObject) Query {
	query := Query{Resource: resource, Namespace: objects[0].ref.Namespace, Labels: selectorFor(objects)}
	// Leave out Helm's release records. They make up most of the size of a namespace's Secrets, and are never part of a
	// manifest.
	if resource == Secrets && query.Labels == "" {
		query.Fields = "type!=helm.sh/release.v1"
	}
	return query
}

// readBatch reads objects of one kind in one namespace. If there are several, it lists them. It then gets by name each
// object that the list did not return.
func (c *Client) readBatch(ctx context.Context, objects []unitObject) error {
	first := objects[0]
	resource, err := c.Resource(first.inManifest.APIVersion, first.ref.Kind)
	if err != nil {
		return err
	}
	node, custom, err := c.schemaOf(ctx, resource)
	if err != nil {
		return err
	}
	query := batchQuery(resource, objects)
	byName := map[string]map[string]any{}
	if len(objects) > 1 {
		listed, err := List[map[string]any](ctx, c, query)
		if err != nil && !errors.Is(err, ErrForbidden) {
			return err
		}
		for _, body := range listed {
			byName[nested.String(body, "metadata", "name")] = body
		}
	}
	parallel.Each(objects, func(object unitObject) {
		live := object.live
		live.Resource, live.Schema, live.Custom, live.Body = resource.Plural, node, custom, byName[object.ref.Name]
		if live.Body == nil {
			body, err := Get[map[string]any](ctx, c, query, object.ref.Name)
			live.Problem = evidence.AsProblem(err)
			if body != nil {
				live.Body = *body
			}
		}
		if live.Body != nil {
			live.Body["apiVersion"], live.Body["kind"] = resource.APIVersion, resource.Kind
		}
	})
	return nil
}

// maxSelectorValues limits the values in one `in` requirement, to keep a request's URL short.
const maxSelectorValues = 100

// selectorFor returns a label selector that matches the objects. It has the labels that the unit's tool puts on
// everything, and also app.kubernetes.io/instance if every object has that label.
func selectorFor(objects []unitObject) string {
	const instanceLabel = "app.kubernetes.io/instance"
	toolLabels := objects[0].toolLabels
	var instances []string
	for _, object := range objects {
		instance := nested.String(object.inManifest.Body, "metadata", "labels", instanceLabel)
		if instance == "" || len(validation.IsValidLabelValue(instance)) > 0 || len(instances) > maxSelectorValues {
			return toolLabels
		}
		if !slices.Contains(instances, instance) {
			instances = append(instances, instance)
		}
	}
	return strings.TrimPrefix(toolLabels+","+In(instanceLabel, instances), ",")
}

// In returns the selector `LABEL in (VALUES)`, with the values sorted and without duplicates.
func In(label string, values []string) string {
	return label + " in (" + strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), ",") + ")"
}
