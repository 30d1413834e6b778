package sources

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// readClusters completes the forecasts of a preview. So far only what is already deployed has been read from the
// clusters. This reads each object that the apply would add, to see whether it exists already, and its namespace. If
// the apply would have pods scheduled, it also reads the cluster's Nodes and Karpenter NodePools.
func (f *forecasts) readClusters(ctx context.Context) {
	preview := f.ev.Preview
	preview.Pools = map[*evidence.Cluster]evidence.Fetched[[]evidence.NodePool]{}
	for cluster, client := range f.clients {
		var forecasts []*evidence.Forecast
		var toRead []*evidence.Unit
		for _, withCommit := range preview.Forecasts {
			// WithoutCommit is what an apply would do to the same resource if the pull request were not merged.
			for _, forecast := range []*evidence.Forecast{withCommit, withCommit.WithoutCommit} {
				if forecast != nil && forecast.Unit.Cluster == cluster && len(forecast.After) > 0 {
					forecasts = append(forecasts, forecast)
					toRead = append(toRead, objectsToRead(forecast))
				}
			}
		}
		for i, live := range client.ReadLive(ctx, toRead) {
			forecasts[i].Live, forecasts[i].Unserved = live, unserved(forecasts[i].After, client)
		}
		if slices.ContainsFunc(forecasts, changesPodPlacement) {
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

// objectsToRead returns the objects and namespaces that still have to be read for a forecast. They are wrapped in a
// unit only because ReadLive takes units. An object whose name is not safe in a URL is left out, since the name comes
// from a pull request.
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
