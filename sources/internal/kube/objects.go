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
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// wanted is one object of one unit.
type wanted struct {
	ref      evidence.Ref
	declared *evidence.Object
	// marks selects the labels that the unit's tool puts on all its objects.
	marks string
	live  *evidence.LiveObject
	// operated means that a controller made it for one of the unit's custom resources.
	operated bool
}

// undeclared is a workload that a controller made. It is taken to be as the controller wants it.
func undeclared(ref evidence.Ref, live *evidence.LiveObject) wanted {
	return wanted{ref: ref, declared: &evidence.Object{Body: live.Body}, live: live}
}

// ReadLive returns, for each unit, the objects of its history as the cluster has them, with the
// pods of its current workloads and of those that controllers run for it.
func (c *Client) ReadLive(ctx context.Context, units []*evidence.Unit) []map[evidence.Ref]*evidence.LiveObject {
	found := make([]map[evidence.Ref]*evidence.LiveObject, len(units))
	var all, current []wanted
	for i, unit := range units {
		found[i] = map[evidence.Ref]*evidence.LiveObject{}
		marks := labels.Set(unit.Tool.Labels).String()
		for _, version := range unit.History {
			for _, ref := range version.Objects.Refs() {
				if found[i][ref] != nil {
					continue
				}
				object := wanted{ref: ref, declared: version.Objects[ref], marks: marks, live: &evidence.LiveObject{}}
				found[i][ref] = object.live
				all = append(all, object)
				if version == unit.Newest() {
					current = append(current, object)
				}
			}
		}
	}
	c.readBatches(ctx, parallel.Group(all, batchOf))
	current = append(current, c.readUndeclared(ctx, current)...)
	c.readWorkloads(ctx, current)
	return found
}

func namespaceOf(w wanted) string { return w.ref.Namespace }

// whereAny returns a query for each namespace in which some object passes a test.
func whereAny(byNamespace [][]wanted, test func(wanted) bool, query Query) []Query {
	var queries []Query
	for _, objects := range byNamespace {
		if slices.ContainsFunc(objects, test) {
			query.Namespace = objects[0].ref.Namespace
			queries = append(queries, query)
		}
	}
	return queries
}

// readUndeclared returns the workloads that controllers run for some objects.
func (c *Client) readUndeclared(ctx context.Context, objects []wanted) []wanted {
	var mutex sync.Mutex
	var found []wanted
	byNamespace := parallel.Group(objects, namespaceOf)
	ahead := c.ReadAhead(ctx, c.planCanaries(byNamespace), planOwnership(byNamespace))
	parallel.Each(byNamespace, func(sameNamespace []wanted) {
		workloads := append(ahead.readCanaries(ctx, sameNamespace), ahead.readDependents(ctx, sameNamespace)...)
		mutex.Lock()
		defer mutex.Unlock()
		found = append(found, workloads...)
	})
	return found
}

// batch is the objects that one list can bring.
type batch struct{ apiVersion, kind, namespace, marks string }

func batchOf(w wanted) batch {
	return batch{apiVersion: w.declared.APIVersion, kind: w.ref.Kind, namespace: w.ref.Namespace, marks: w.marks}
}

func (c *Client) readBatches(ctx context.Context, batches [][]wanted) {
	var queries []Query
	for _, objects := range batches {
		if resource, err := c.Resource(objects[0].declared.APIVersion, objects[0].ref.Kind); err == nil {
			queries = append(queries, batchQuery(resource, objects))
		}
	}
	ahead := c.ReadAhead(ctx, PlanOf[map[string]any](queries))
	parallel.Each(batches, func(objects []wanted) {
		if err := ahead.readBatch(ctx, objects); err != nil && !errors.Is(err, ErrNotServed) {
			for _, object := range objects {
				object.live.Problem = evidence.AsProblem(err)
			}
		}
	})
}

// batchQuery selects a batch's objects, unless their labels have been edited.
func batchQuery(resource Resource, objects []wanted) Query {
	query := Query{Resource: resource, Namespace: objects[0].ref.Namespace, Labels: selectorFor(objects)}
	// Helm's records are most of a namespace's Secrets by size, and no unit's objects.
	if resource == Secrets && query.Labels == "" {
		query.Fields = "type!=helm.sh/release.v1"
	}
	return query
}

// readBatch reads objects of one kind in one namespace: by a list where there are several, and
// then by name whatever the list did not bring.
func (c *Client) readBatch(ctx context.Context, objects []wanted) error {
	first := objects[0]
	resource, err := c.Resource(first.declared.APIVersion, first.ref.Kind)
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
	parallel.Each(objects, func(object wanted) {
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

// maxSelectorValues keeps a request's URL short.
const maxSelectorValues = 100

// selectorFor narrows a list by the labels that the tool puts on everything, and by the usual label
// for an instance's name where all the objects have it.
func selectorFor(objects []wanted) string {
	const instanceLabel = "app.kubernetes.io/instance"
	marks := objects[0].marks
	var instances []string
	for _, object := range objects {
		instance := nested.String(object.declared.Body, "metadata", "labels", instanceLabel)
		if instance == "" || len(validation.IsValidLabelValue(instance)) > 0 || len(instances) > maxSelectorValues {
			return marks
		}
		if !slices.Contains(instances, instance) {
			instances = append(instances, instance)
		}
	}
	return strings.TrimPrefix(marks+","+In(instanceLabel, instances), ",")
}

// In is the selector for a label that has one of some values.
func In(label string, values []string) string {
	return label + " in (" + strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), ",") + ")"
}
