package predict

import (
	"maps"
	"slices"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/manifest"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// fakeCluster has no objects, unless a test gives it some for lookups to find.
type fakeCluster struct {
	objects     []map[string]any
	lookupErr   error
	releases    []string
	objectReads int
}

func (*fakeCluster) Capabilities() *chartutil.Capabilities { return chartutil.DefaultCapabilities }
func (*fakeCluster) Namespaced(_, kind string) bool        { return kind != "CustomResourceDefinition" }

func (c *fakeCluster) Lookup(render.Query) ([]map[string]any, error) { return c.objects, c.lookupErr }

func (c *fakeCluster) Object(evidence.Ref, string) evidence.Current {
	c.objectReads++
	return evidence.Current{Done: true}
}

func (c *fakeCluster) HasRelease(namespace, name string) bool {
	return slices.Contains(c.releases, namespace+"/"+name)
}

// fakeRecords has one chart for all revisions.
type fakeRecords struct {
	parser *manifest.Parser
	chart  *chart.Chart
}

func (r *fakeRecords) Parser() *manifest.Parser                       { return r.parser }
func (r *fakeRecords) Chart(*evidence.Revision) (*chart.Chart, error) { return r.chart, nil }

// recordsOf returns records with a chart as Helm stores it: without its subcharts.
func recordsOf(tb testing.TB, source *helmchart.Chart) *fakeRecords {
	stored, err := source.Copy()
	if err != nil {
		tb.Fatal(err)
	}
	stored.SetDependencies()
	return &fakeRecords{parser: manifest.NewParser(et.Namespace, (&fakeCluster{}).Namespaced), chart: stored}
}

// chartOf loads a chart from layers of files. An empty text deletes a file.
func chartOf(tb testing.TB, layers ...tree.Memory) *helmchart.Chart {
	files := tree.Memory{"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}"}
	for _, layer := range layers {
		for name, text := range layer {
			files["chart/"+name] = text
		}
	}
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	loaded, err := helmchart.Load(tb.Context(), files, "chart", helmchart.Dependencies{})
	if err != nil {
		tb.Fatal(err)
	}
	return loaded
}

// install returns a release whose one revision Helm's engine has rendered from a chart and values.
func install(tb testing.TB, source *helmchart.Chart, values map[string]any) *Release {
	revision := &evidence.Revision{Number: 1, Status: "deployed", Install: true, ChartVersion: source.Version, Values: values}
	facts := &evidence.Release{
		Namespace: et.Namespace, Name: "app", Cluster: &evidence.Cluster{},
		InState: &evidence.ReleaseInState{Values: values}, Revisions: []*evidence.Revision{revision},
	}
	r := NewRelease(facts, recordsOf(tb, source), &fakeCluster{}, render.InProcess)
	output, err := r.render(r.requestFor(apply{chart: source, values: values}))
	if err != nil {
		tb.Fatal(err)
	}
	revision.Objects, revision.Hooks = output.manifest, output.hooks
	return r
}

func noSecrets() evidence.Inputs { return evidence.Inputs{} }
