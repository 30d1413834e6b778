package sources

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// readClusters completes the forecasts of a preview. So far only what is already deployed has been read from the
// clusters. This reads what decides whether the cluster will accept the apply: the objects that may be in its way, and
// the schemas of those that it writes. If the apply would have pods scheduled, it also reads the cluster's Nodes and
// Karpenter NodePools.
func (f *forecasts) readClusters(ctx context.Context) {
	preview := f.ev.Preview
	preview.Pools = map[*evidence.Cluster]evidence.Fetched[[]evidence.NodePool]{}
	for cluster, client := range f.clients {
		var forecasts []*evidence.Forecast
		for _, withCommit := range preview.Forecasts {
			// WithoutCommit is what an apply would do to the same resource if the pull request were not merged.
			for _, forecast := range []*evidence.Forecast{withCommit, withCommit.WithoutCommit} {
				if forecast != nil && forecast.Unit.Cluster == cluster && forecast.After != nil {
					forecasts = append(forecasts, forecast)
				}
			}
		}
		for i, live := range client.ReadLive(ctx, parallel.Map(forecasts, objectsToRead)) {
			forecasts[i].Live = live
		}
		redefined, added := redefinedKinds(forecasts), addedKinds(forecasts)
		parallel.Each(forecasts, func(forecast *evidence.Forecast) {
			readKinds(ctx, client, forecast, redefined)
			added.addDefinitions(forecast)
		})
		if slices.ContainsFunc(forecasts, changesPodPlacement) {
			cluster.Nodes, preview.Pools[cluster] = evidence.Fetch(client.Nodes(ctx)), evidence.Fetch(client.Pools(ctx))
		}
	}
}

// readKinds adds what the cluster says about the kinds of a forecast's objects: whether it serves them, and their schemas.
func readKinds(ctx context.Context, client *kube.Client, forecast *evidence.Forecast, redefined map[evidence.Ref]bool) {
	written := evidence.Objects{}
	maps.Copy(written, forecast.HookRenders.After)
	maps.Copy(written, forecast.After)
	forecast.Unserved = unserved(written, client)
	if !forecast.Unit.WrittenDirectly() {
		forecast.NoLongerServed = unserved(forecast.LastApplied(), client)
	}
	forecast.Definitions, forecast.Redefined = map[evidence.Ref]evidence.Fetched[*schema.Definition]{}, map[evidence.Ref]bool{}
	for ref, object := range written {
		resource, err := client.Resource(object.APIVersion, ref.Kind)
		if err == nil && resource.APIVersion == object.APIVersion && needsSchema(forecast, ref, object) {
			forecast.Definitions[ref] = client.Definition(ctx, resource)
			forecast.Redefined[ref] = redefined[evidence.Ref{Group: ref.Group, Kind: ref.Kind}]
		}
	}
}

// needsSchema reports whether the cluster's schema is needed to predict a write. An object that the API server has already
// accepted as it is needs none, unless it is written with server-side apply, which merges by the schema.
func needsSchema(forecast *evidence.Forecast, ref evidence.Ref, object *evidence.Object) bool {
	isSame := func(deployed evidence.Objects) bool { return reflect.DeepEqual(deployed.Body(ref), object.Body) }
	lastSucceeded := len(forecast.Unit.History) > 0 && forecast.Unit.Newest().Applied
	wasAccepted := lastSucceeded && (isSame(forecast.Before) || isSame(forecast.HookRenders.Before))
	return !wasAccepted || forecast.Unit.WrittenDirectly() && forecast.Unit.Tool.ServerSide
}

// redefinedKinds returns the groups and kinds whose CRD the apply changes, as references without a name.
func redefinedKinds(forecasts []*evidence.Forecast) map[evidence.Ref]bool {
	kinds := map[evidence.Ref]bool{}
	for _, forecast := range forecasts {
		for _, renders := range []evidence.Renders{forecast.Renders, forecast.HookRenders} {
			for ref, object := range renders.After {
				spec := object.Body["spec"]
				if ref.Is("apiextensions.k8s.io", "CustomResourceDefinition") && !reflect.DeepEqual(spec, renders.Before.Body(ref)["spec"]) {
					kinds[evidence.Ref{Group: nested.String(spec, "group"), Kind: nested.String(spec, "names", "kind")}] = true
				}
			}
		}
	}
	return kinds
}

// unserved lists the objects whose kind or API version the cluster does not serve.
func unserved(objects evidence.Objects, client *kube.Client) []evidence.Ref {
	return slices.DeleteFunc(objects.Refs(), func(ref evidence.Ref) bool {
		resource, err := client.Resource(objects[ref].APIVersion, ref.Kind)
		isUnserved := errors.Is(err, kube.ErrNotServed) || err == nil && resource.APIVersion != objects[ref].APIVersion
		return !isUnserved
	})
}

// objectsToRead returns the objects that belong in a forecast's Live. They are wrapped in a unit only because ReadLive
// takes units. An object whose name is not safe in a URL is left out, since the name comes from a pull request.
func objectsToRead(forecast *evidence.Forecast) *evidence.Unit {
	unread := evidence.Objects{}
	add := func(ref evidence.Ref, object *evidence.Object) {
		if forecast.Unit.Live[ref] == nil && kube.IsName(ref.Name) && kube.IsName(ref.Namespace) {
			unread[ref] = object
		}
	}
	if forecast.InstallsInto != "" {
		add(evidence.Ref{Kind: "Namespace", Name: forecast.InstallsInto}, &evidence.Object{APIVersion: "v1"})
	}
	for ref, object := range forecast.After {
		add(ref, object)
		if ref.Namespace != "" && forecast.Unit.Live[ref] == nil && !deploysTo(forecast.Unit, ref.Namespace) {
			add(evidence.Ref{Kind: "Namespace", Name: ref.Namespace}, &evidence.Object{APIVersion: "v1"})
		}
		spec := nested.Map(object.Body, "spec")
		if reflect.DeepEqual(spec, nested.Map(forecast.LastApplied().Body(ref), "spec")) {
			continue
		}
		if class, hasClass := evidence.StorageClassOf(ref, forecast.LiveObject(ref).Body); hasClass {
			add(class, &evidence.Object{APIVersion: "storage.k8s.io/v1"})
		}
		if ref.Is("", "Service") && (spec["ipFamilies"] != nil || spec["ipFamilyPolicy"] != nil) {
			add(evidence.DefaultServiceCIDR, &evidence.Object{APIVersion: "networking.k8s.io/v1"})
		}
	}
	for ref, hook := range forecast.HookRenders.After {
		if !hook.DeletedBeforeRun() {
			add(ref, hook)
		}
	}
	return &evidence.Unit{History: []*evidence.Manifest{{Objects: unread}}}
}

// deploysTo reports whether a unit has a live object in a namespace, which shows that the namespace exists.
func deploysTo(unit *evidence.Unit, namespace string) bool {
	for ref, live := range unit.Live {
		if ref.Namespace == namespace && live.Body != nil {
			return true
		}
	}
	return false
}

// changesPodPlacement reports whether a forecast adds a workload, or changes which Nodes a workload's pods
// may run on.
func changesPodPlacement(forecast *evidence.Forecast) bool {
	for ref, object := range forecast.After {
		after, before := evidence.PodSpec(object.Body), evidence.PodSpec(forecast.Deployed().Body(ref))
		differs := func(key string) bool { return !reflect.DeepEqual(after[key], before[key]) }
		if after != nil && (before == nil || slices.ContainsFunc(evidence.PlacementFields, differs)) {
			return true
		}
	}
	return false
}
