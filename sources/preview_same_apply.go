package sources

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chartutil"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/predict"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
)

// This file lets the forecast for one resource see what the same apply creates, such as the CRDs of an operator. It takes the
// resource that creates something to be applied before those that use it.

// newKind is a kind whose CRD the apply creates.
type newKind struct {
	namespaced bool
	schema     map[string]any
	// inManifestOf is the forecast that has the CRD among its objects. It is nil for a file in crds/, which Helm creates before
	// it renders the chart.
	inManifestOf *evidence.Forecast
}

type newKinds map[kubeschema.GroupVersionKind]newKind

// addedKinds returns the kinds that the CRDs which some forecasts create define.
func addedKinds(forecasts []*evidence.Forecast) newKinds {
	kinds := newKinds{}
	add := func(crd map[string]any, inManifestOf *evidence.Forecast) {
		for _, version := range nested.List(crd, "spec", "versions") {
			gvk := kubeschema.GroupVersionKind{
				Group: nested.String(crd, "spec", "group"), Version: nested.String(version, "name"), Kind: nested.String(crd, "spec", "names", "kind"),
			}
			if nested.Value(version, "served") == true {
				kinds[gvk] = newKind{nested.String(crd, "spec", "scope") != "Cluster", nested.Map(version, "schema", "openAPIV3Schema"), inManifestOf}
			}
		}
	}
	for _, forecast := range forecasts {
		for _, ref := range forecast.After.Refs() {
			if ref.Is("apiextensions.k8s.io", "CustomResourceDefinition") {
				add(forecast.After.Body(ref), forecast)
			}
		}
		for _, crd := range forecast.CRDs {
			if forecast.InstallsInto != "" && crd.Live.Value == nil {
				add(crd.Want, nil)
			}
		}
	}
	return kinds
}

// addDefinitions gives each object of a forecast whose kind is not served yet the schema from its new CRD.
func (kinds newKinds) addDefinitions(forecast *evidence.Forecast) {
	for _, ref := range forecast.Unserved {
		if forecast.After[ref] == nil {
			continue
		}
		// Like an embedded object, the object itself has apiVersion, kind and metadata whether or not its schema says so.
		declared := kinds[kubeschema.FromAPIVersionAndKind(forecast.After[ref].APIVersion, ref.Kind)].schema
		text, err := json.Marshal(nested.Merge(declared, map[string]any{"x-kubernetes-embedded-resource": true}))
		if root := (&spec.Schema{}); declared != nil && err == nil && root.UnmarshalJSON(text) == nil {
			delete(root.Properties, "metadata")
			forecast.Definitions[ref] = evidence.Found(&schema.Definition{Root: ref.Kind, Schemas: map[string]*spec.Schema{ref.Kind: root}})
		}
	}
}

// futureCluster is a cluster with the kinds that the apply adds to it. It remembers the lookups that it was asked.
type futureCluster struct {
	predict.Cluster
	added   newKinds
	lookups sync.Map
}

// reading makes c a view of a client's cluster, and returns it.
func (c *futureCluster) reading(ctx context.Context, client *kube.Client) *futureCluster {
	c.Cluster = newClusterReader(ctx, client)
	return c
}

func (c *futureCluster) Capabilities() *chartutil.Capabilities {
	capabilities := c.Cluster.Capabilities()
	for gvk := range c.added {
		version := gvk.GroupVersion().String()
		capabilities.APIVersions = append(slices.Clip(capabilities.APIVersions), version, version+"/"+gvk.Kind)
	}
	return capabilities
}

func (c *futureCluster) Namespaced(apiVersion, kind string) bool {
	if added, isAdded := c.added[kubeschema.FromAPIVersionAndKind(apiVersion, kind)]; isAdded {
		return added.namespaced
	}
	return c.Cluster.Namespaced(apiVersion, kind)
}

func (c *futureCluster) Lookup(query render.Query) ([]map[string]any, error) {
	c.lookups.Store(query, true)
	if _, isAdded := c.added[kubeschema.FromAPIVersionAndKind(query.APIVersion, query.Kind)]; isAdded {
		return nil, nil
	}
	return c.Cluster.Lookup(query)
}

// wasAskedFor reports whether a lookup would have found an object, had it existed.
func (c *futureCluster) wasAskedFor(ref evidence.Ref) bool {
	for key := range c.lookups.Range {
		q, _ := key.(render.Query)
		inNamespace := q.Namespace == "" || ref.Namespace == "" || q.Namespace == ref.Namespace
		if q.Kind == ref.Kind && (q.Name == "" || q.Name == ref.Name) && inNamespace {
			return true
		}
	}
	return false
}

// forResources returns the forecasts for the resources that the apply would write. If it adds kinds to a cluster, the resources
// that it writes there are forecast a second time, with those kinds.
func (f *forecasts) forResources(ctx context.Context) []*evidence.Forecast {
	var all []*evidence.Forecast
	var proposals []tfcompare.Proposal
	var views []*futureCluster
	byCluster := map[*evidence.Cluster][]*evidence.Forecast{}
	for _, p := range f.snapshot.proposals.All {
		view := &futureCluster{}
		if forecast := f.forResource(ctx, p, view); forecast != nil {
			all, proposals, views = append(all, forecast), append(proposals, p), append(views, view)
			byCluster[forecast.Unit.Cluster] = append(byCluster[forecast.Unit.Cluster], forecast)
		}
	}
	unservedKinds := map[*evidence.Cluster]newKinds{}
	for cluster, client := range f.clients {
		unservedKinds[cluster] = addedKinds(byCluster[cluster])
		maps.DeleteFunc(unservedKinds[cluster], func(gvk kubeschema.GroupVersionKind, _ newKind) bool {
			return slices.Contains(client.Capabilities(), gvk.GroupVersion().String()+"/"+gvk.Kind)
		})
	}
	for i, first := range all {
		added := maps.Clone(unservedKinds[first.Unit.Cluster])
		maps.DeleteFunc(added, func(_ kubeschema.GroupVersionKind, kind newKind) bool { return kind.inManifestOf == first })
		if len(added) > 0 && first.Action != evidence.Delete {
			views[i] = &futureCluster{added: added}
			all[i] = f.forResource(ctx, proposals[i], views[i])
		}
		excuseFailedLookup(all[i], views[i], byCluster[first.Unit.Cluster])
	}
	return all
}

// excuseFailedLookup withdraws the refusal of a chart that does not render, if the chart looked for an object that the apply creates.
func excuseFailedLookup(forecast *evidence.Forecast, view *futureCluster, inCluster []*evidence.Forecast) {
	if forecast.Refusal == nil || forecast.Refusal.Reason != evidence.ChartDoesNotRender {
		return
	}
	for _, other := range inCluster {
		for _, ref := range other.After.Refs() {
			if other.Deployed()[ref] == nil && view.wasAskedFor(ref) {
				forecast.Refusal = nil
				forecast.NotPreviewed = append(forecast.NotPreviewed,
					"The chart cannot be rendered without an object that it looks up, and that "+other.Unit.Address+" creates in the same apply.")
				return
			}
		}
	}
}
