package sources

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// readTargets reads the parts of the clusters that the apply would write to and that no stage has read yet: new
// objects, their namespaces, and the Nodes that their pods would need.
func (f *forecasts) readTargets(ctx context.Context) {
	preview := f.ev.Preview
	preview.Pools = map[*evidence.Cluster]evidence.Fetched[[]evidence.NodePool]{}
	for cluster, client := range f.clients {
		var forecasts []*evidence.Forecast
		var wanted []*evidence.Unit
		for _, own := range preview.Forecasts {
			for _, forecast := range []*evidence.Forecast{own, own.WithoutCommit} {
				if forecast != nil && forecast.Unit.Cluster == cluster && len(forecast.After) > 0 {
					forecasts, wanted = append(forecasts, forecast), append(wanted, objectsToRead(forecast))
				}
			}
		}
		for i, live := range client.ReadLive(ctx, wanted) {
			forecasts[i].Live, forecasts[i].Unserved = live, unserved(forecasts[i].After, client)
		}
		if slices.ContainsFunc(forecasts, placesPods) {
			cluster.Nodes, preview.Pools[cluster] = evidence.Fetch(client.Nodes(ctx)), evidence.Fetch(client.Pools(ctx))
		}
	}
}

// unserved lists the objects whose kind or API version the cluster does not serve.
func unserved(objects evidence.Objects, client *kube.Client) []evidence.Ref {
	return slices.DeleteFunc(objects.Refs(), func(ref evidence.Ref) bool {
		resource, err := client.Resource(objects[ref].APIVersion, ref.Kind)
		isUnserved := errors.Is(err, kube.ErrNotServed) || err == nil && resource.APIVersion != objects[ref].APIVersion
		return !isUnserved
	})
}

// objectsToRead returns a unit that holds the objects which still have to be read for a forecast.
func objectsToRead(forecast *evidence.Forecast) *evidence.Unit {
	unread := evidence.Objects{}
	for ref, object := range forecast.After {
		if forecast.Unit.Live[ref] != nil || !kube.IsName(ref.Name) || !kube.IsName(ref.Namespace) {
			continue
		}
		unread[ref] = object
		if ref.Namespace != "" && !deploysTo(forecast.Unit, ref.Namespace) {
			unread[evidence.Ref{Kind: "Namespace", Name: ref.Namespace}] = &evidence.Object{APIVersion: "v1"}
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

// placesPods reports whether a forecast adds a workload, or changes where one may run.
func placesPods(forecast *evidence.Forecast) bool {
	for ref, object := range forecast.After {
		after, before := evidence.PodSpec(object.Body), evidence.PodSpec(forecast.Deployed().Body(ref))
		differs := func(key string) bool { return !reflect.DeepEqual(after[key], before[key]) }
		if after != nil && (before == nil || slices.ContainsFunc(evidence.PlacementFields, differs)) {
			return true
		}
	}
	return false
}
