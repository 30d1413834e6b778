// Package predict works out what a Terraform apply writes to a cluster, by the rules of Helm and of the providers.
//
// It answers three questions, which differ only in their inputs. Each answer is an evidence.Renders: the objects before
// an apply, and the objects after it.
//
//   - Does the chart render to what Helm stored? See Release.CompareWithChart and Release.CompareWithStoredChart.
//   - What did a merged commit change? See Effect.
//   - What will a pull request change? See Forecaster.
//
// The package does no I/O. Its caller supplies the cluster, the charts and the engine that runs templates.
package predict

import (
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm/manifest"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// Cluster is what a prediction may ask about the cluster that a release or an object is deployed to.
type Cluster interface {
	// Capabilities returns what a chart's templates are given as .Capabilities.
	Capabilities() *chartutil.Capabilities
	// Namespaced reports whether the objects of a kind have a namespace.
	Namespaced(apiVersion, kind string) bool
	// Lookup returns the objects that a template's call of lookup asks for. The caller must not change them.
	// An error of the type *evidence.Problem means that the cluster did not answer.
	Lookup(render.Query) ([]map[string]any, error)
	// Object returns an object that is in no manifest, such as a hook or a CRD.
	Object(ref evidence.Ref, apiVersion string) evidence.Current
	// HasRelease reports whether Helm has an installed release with this name.
	HasRelease(namespace, name string) bool
}

// Records is what Helm stored about a release, beyond the facts in evidence.Release.
type Records interface {
	// Chart returns Helm's copy of a revision's chart, for reading only. It has no subcharts.
	Chart(*evidence.Revision) (*chart.Chart, error)
	// Parser returns the parser that read the stored manifests.
	Parser() *manifest.Parser
}

// Release renders the applies of one Helm release.
type Release struct {
	facts   *evidence.Release
	records Records
	cluster Cluster
	engine  render.Engine
	// base holds what all of the release's renders share. It has no chart.
	base render.Request
	// applies holds what rendersOf has returned.
	applies []renderedApply
}

// NewRelease prepares to render a release that both Helm and Terraform's state have. Its renders are given the same
// .Release as its newest revision was, and their lookups are answered by the cluster.
func NewRelease(facts *evidence.Release, records Records, cluster Cluster, engine render.Engine) *Release {
	lookup := func(query render.Query) (map[string]any, error) {
		objects, err := cluster.Lookup(query)
		return lookupResult(query, objects, nested.Clone), err
	}
	newest := facts.Newest()
	return &Release{facts: facts, records: records, cluster: cluster, engine: engine, base: render.Request{
		Values: facts.WantedValues(newest), Release: releaseOptions(facts, newest), Capabilities: cluster.Capabilities(), Lookup: lookup,
	}}
}

// releaseOptions returns the .Release that a revision's manifest was rendered with.
func releaseOptions(facts *evidence.Release, revision *evidence.Revision) chartutil.ReleaseOptions {
	// A rollback stores the manifest of the revision that it restores.
	number, install := revision.Number, revision.Install
	for _, each := range facts.Revisions {
		if restored := facts.Restored(each); each.Number == number && restored > 0 {
			number, install = restored, restored == 1
		}
	}
	return revisionOptions(facts, number, install)
}

func revisionOptions(facts *evidence.Release, number int, install bool) chartutil.ReleaseOptions {
	return chartutil.ReleaseOptions{Name: facts.Name, Namespace: facts.Namespace, Revision: number, IsInstall: install, IsUpgrade: !install}
}

// lookupResult returns what Helm's lookup function gives a template, with a copy of each object that was found.
func lookupResult(query render.Query, objects []map[string]any, copyOf func(map[string]any) map[string]any) map[string]any {
	items := make([]any, len(objects))
	for i, object := range objects {
		items[i] = copyOf(object)
	}
	switch {
	case query.Name == "":
		// The API server's list has a resource version too. It changes all the time, so no value is more right than another.
		metadata := map[string]any{"resourceVersion": "1"}
		return map[string]any{"apiVersion": query.APIVersion, "kind": query.Kind + "List", "metadata": metadata, "items": items}
	case len(items) == 0:
		return nil
	}
	return nested.Map(items[0])
}

// storedChart returns Helm's copy of the deployed chart, for reading only.
func (r *Release) storedChart() (*chart.Chart, error) { return r.records.Chart(r.facts.Newest()) }
