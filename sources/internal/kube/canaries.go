package kube

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
)

func mayHaveCanary(w unitObject) bool {
	return w.live.Body != nil && (w.ref.Is("apps", "Deployment") || w.ref.Is("apps", "DaemonSet"))
}

func (c *Client) canaries() (Resource, error) { return c.Resource("flagger.app/v1beta1", "Canary") }

func (c *Client) planCanaries(byNamespace [][]unitObject) Plan {
	resource, notServed := c.canaries()
	if notServed != nil {
		return Plan{}
	}
	return PlanOf[map[string]any](whereAny(byNamespace, mayHaveCanary, Query{Resource: resource}))
}

// readCanaries finds the workloads in one namespace that Flagger has taken over. Flagger copies each of them to a
// workload named NAME-primary, which serves the traffic. readCanaries returns those primary workloads.
func (c *Client) readCanaries(ctx context.Context, objects []unitObject) []unitObject {
	candidates := slices.DeleteFunc(slices.Clone(objects), func(w unitObject) bool { return !mayHaveCanary(w) })
	resource, notServed := c.canaries()
	if notServed != nil || len(candidates) == 0 {
		return nil
	}
	canaries, err := List[map[string]any](ctx, c, Query{Resource: resource, Namespace: objects[0].ref.Namespace})
	byTarget := map[scaleTarget]map[string]any{}
	for _, canary := range canaries {
		ref := nested.Value(canary, "spec", "targetRef")
		byTarget[scaleTarget{kind: nested.String(ref, "kind"), name: nested.String(ref, "name")}] = canary
	}
	parallel.Each(candidates, func(w unitObject) {
		// If rollcall may not list Canaries, the owner reference of the primary workload still shows that a Canary
		// exists.
		canary := byTarget[targetOf(w)]
		if canary != nil || errors.Is(err, ErrForbidden) {
			w.live.Canary = evidence.Fetch(c.readPrimary(ctx, w, canary))
		} else {
			w.live.Canary = evidence.Fetch[*evidence.Canary](nil, err)
		}
	})
	var primaries []unitObject
	for _, w := range candidates {
		canary := w.live.Canary.Value
		if canary != nil && canary.Primary != nil {
			primaries = append(primaries, createdByController(w.ref.Primary(), canary.Primary))
		}
	}
	return primaries
}

// readPrimary reads a workload's primary copy, and returns the Canary that controls the workload, or nil if there is
// none. body is the Canary object, or nil if it could not be listed.
func (c *Client) readPrimary(ctx context.Context, w unitObject, body map[string]any) (*evidence.Canary, error) {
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
