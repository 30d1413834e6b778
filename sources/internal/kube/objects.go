package kube

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// wanted is one object of one release.
type wanted struct {
	ref      evidence.Ref
	declared *evidence.Object
	live     *evidence.LiveObject
}

// ReadLive fills in Live for each release: its objects, and the pods of its workloads.
func (c *Client) ReadLive(ctx context.Context, releases []*evidence.Release) {
	var all, current []wanted
	for _, release := range releases {
		release.Live = map[evidence.Ref]*evidence.LiveObject{}
		for _, revision := range release.Revisions {
			for _, ref := range revision.Objects.Refs() {
				if release.Live[ref] != nil {
					continue
				}
				release.Live[ref] = &evidence.LiveObject{}
				all = append(all, wanted{ref, revision.Objects[ref], release.Live[ref]})
				if revision == release.Newest() {
					current = append(current, all[len(all)-1])
				}
			}
		}
	}
	type batch struct{ apiVersion, kind, namespace string }
	parallel.Each(parallel.Group(all, func(w wanted) batch { return batch{w.declared.APIVersion, w.ref.Kind, w.ref.Namespace} }), func(objects []wanted) {
		if err := c.readBatch(ctx, objects); err != nil && !errors.Is(err, ErrNotServed) {
			for _, object := range objects {
				object.live.Problem = evidence.AsProblem(err)
			}
		}
	})
	parallel.Each(parallel.Group(current, func(w wanted) string { return w.ref.Namespace }), func(objects []wanted) { c.readWorkloads(ctx, objects) })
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
	query := Query{Resource: resource, Namespace: first.ref.Namespace}
	byName := map[string]map[string]any{}
	if len(objects) > 1 {
		query.Labels = selectorFor(objects)
		listed, err := List[map[string]any](ctx, c, query)
		if err != nil && !errors.Is(err, ErrForbidden) {
			return err
		}
		for _, body := range listed {
			byName[evidence.DigString(body, "metadata", "name")] = body
		}
	}
	parallel.Each(objects, func(object wanted) {
		live := object.live
		live.Resource, live.Schema, live.Custom, live.Body = resource.Plural, node, custom, byName[object.ref.Name]
		if live.Body == nil {
			body, err := Get[map[string]any](ctx, c, query, object.ref.Name)
			if live.Problem = evidence.AsProblem(err); body != nil {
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

// selectorFor narrows a list by the label that Helm puts on everything, and by the usual label for
// the release's name where all the objects have it.
func selectorFor(objects []wanted) string {
	const byHelm, instanceLabel = "app.kubernetes.io/managed-by=Helm", "app.kubernetes.io/instance"
	var instances []string
	for _, object := range objects {
		instance := evidence.DigString(object.declared.Body, "metadata", "labels", instanceLabel)
		if instance == "" || len(validation.IsValidLabelValue(instance)) > 0 || len(instances) > maxSelectorValues {
			return byHelm
		}
		if !slices.Contains(instances, instance) {
			instances = append(instances, instance)
		}
	}
	return byHelm + "," + In(instanceLabel, instances)
}

// In is the selector for a label that has one of some values.
func In(label string, values []string) string {
	return label + " in (" + strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), ",") + ")"
}
