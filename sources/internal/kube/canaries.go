package kube

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

func mayHaveCanary(w wanted) bool {
	return w.live.Body != nil && (w.ref.Is("apps", "Deployment") || w.ref.Is("apps", "DaemonSet"))
}

func (c *Client) canaries() (Resource, error) { return c.Resource("flagger.app/v1beta1", "Canary") }

func (c *Client) planCanaries(byNamespace [][]wanted) Plan {
	resource, unserved := c.canaries()
	if unserved != nil {
		return Plan{}
	}
	return PlanOf[map[string]any](whereAny(byNamespace, mayHaveCanary, Query{Resource: resource}))
}

// readCanaries finds which of one namespace's workloads Flagger has taken over, and returns their primaries.
func (c *Client) readCanaries(ctx context.Context, objects []wanted) []wanted {
	candidates := slices.DeleteFunc(slices.Clone(objects), func(w wanted) bool { return !mayHaveCanary(w) })
	resource, unserved := c.canaries()
	if unserved != nil || len(candidates) == 0 {
		return nil
	}
	canaries, err := List[map[string]any](ctx, c, Query{Resource: resource, Namespace: objects[0].ref.Namespace})
	byTarget := map[target]map[string]any{}
	for _, canary := range canaries {
		ref := nested.Value(canary, "spec", "targetRef")
		byTarget[target{kind: nested.String(ref, "kind"), name: nested.String(ref, "name")}] = canary
	}
	parallel.Each(candidates, func(w wanted) {
		// Without the right to list Canaries, a primary's owner still shows that there is one.
		if canary := byTarget[targetOf(w)]; canary != nil || errors.Is(err, ErrForbidden) {
			w.live.Canary = evidence.Fetch(c.readPrimary(ctx, w, canary))
		} else {
			w.live.Canary = evidence.Fetch[*evidence.Canary](nil, err)
		}
	})
	var primaries []wanted
	for _, w := range candidates {
		if canary := w.live.Canary.Value; canary != nil && canary.Primary != nil {
			primaries = append(primaries, undeclared(w.ref.Primary(), canary.Primary))
		}
	}
	return primaries
}

// readPrimary returns Flagger's hold on a workload, or nil if there is none. body is its Canary, if known.
func (c *Client) readPrimary(ctx context.Context, w wanted, body map[string]any) (*evidence.Canary, error) {
	primary, err := c.getWorkload(ctx, w.ref.Primary())
	var canary *evidence.Canary
	if body != nil {
		canary = &evidence.Canary{Name: nested.String(body, "metadata", "name"), Body: body}
	}
	if primary == nil {
		return canary, err
	}
	owner := metav1.GetControllerOf(&unstructured.Unstructured{Object: primary.Body})
	if owner != nil && owner.Kind == "Canary" && GroupOf(owner.APIVersion) == "flagger.app" {
		canary = &evidence.Canary{Name: owner.Name, Body: body, Primary: primary}
	}
	return canary, nil
}
