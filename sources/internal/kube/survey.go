package kube

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/schema"
)

// surveyed are the kinds that Survey lists: those that decide what runs in a namespace and how it is reached. Secrets
// are deliberately left out.
var surveyed = []Resource{
	deployments, daemonSets, statefulSets, ConfigMaps,
	{APIVersion: "v1", Kind: "Service", Plural: "services", Namespaced: true},
	{APIVersion: "v1", Kind: "ServiceAccount", Plural: "serviceaccounts", Namespaced: true},
}

// Survey holds a namespace's workloads, ConfigMaps, Services and ServiceAccounts. It is used to find the objects of a
// unit that has no manifest, such as an EKS add-on.
type Survey struct {
	Objects map[evidence.Ref]*evidence.LiveObject
	// Unread holds the error for each kind that could not be listed.
	Unread map[string]*evidence.Problem
}

// Survey lists the surveyed kinds in a namespace, with one request for each kind.
func (c *Client) Survey(ctx context.Context, namespace string) Survey {
	lists := parallel.Map(surveyed, func(resource Resource) evidence.Fetched[[]map[string]any] {
		return evidence.Fetch(List[map[string]any](ctx, c, Query{Resource: resource, Namespace: namespace}))
	})
	found := Survey{Objects: map[evidence.Ref]*evidence.LiveObject{}, Unread: map[string]*evidence.Problem{}}
	for i, resource := range surveyed {
		if lists[i].Problem != nil {
			found.Unread[resource.Kind] = lists[i].Problem
		}
		node := schema.Builtin(resource.APIVersion, resource.Kind)
		for _, body := range lists[i].Value {
			body["apiVersion"], body["kind"] = resource.APIVersion, resource.Kind
			name := nested.String(body, "metadata", "name")
			ref := evidence.Ref{Group: resource.Group(), Kind: resource.Kind, Namespace: namespace, Name: name}
			found.Objects[ref] = &evidence.LiveObject{Body: body, Resource: resource.Plural, Schema: node}
		}
	}
	return found
}

// ReadPods does the rest of ReadLive's work for units whose live objects have already been read, such as by Survey. It
// reads their workloads' pods, autoscalers, events and configuration.
func (c *Client) ReadPods(ctx context.Context, units []*evidence.Unit) {
	var objects []unitObject
	for _, unit := range units {
		for _, ref := range unit.Newest().Objects.Refs() {
			objects = append(objects, unitObject{ref: ref, inManifest: unit.Newest().Objects[ref], live: unit.Live[ref]})
		}
	}
	c.readWorkloads(ctx, objects)
}
