package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Renderer renders a release's chart with Terraform's values.
type Renderer struct {
	release *Release
	base    job
	// current reads an object from the cluster, once.
	current func(ref evidence.Ref, apiVersion string) evidence.Current
	// Inputs says which of the values are secret. It is called only to explain a render that fails.
	Inputs func() evidence.Inputs
}

// NewRenderer prepares to render an installed release that has an intent. Without a sandbox, its
// templates run in this process.
func NewRenderer(ctx context.Context, client *kube.Client, release *Release, sandbox *Sandbox) (*Renderer, error) {
	lookups, err := client.Lookups(ctx)
	if err != nil {
		return nil, err
	}
	inputs := func() evidence.Inputs { return release.Unit().Inputs }
	return &Renderer{release: release, current: currentObjects(ctx, client), Inputs: inputs, base: job{
		parser: release.parser, values: release.WantedValues(release.Newest()), capabilities: capabilitiesOf(client), lookups: lookups,
		options: release.optionsOf(release.Newest()), confined: sandbox.confine(ctx),
	}}, nil
}

// optionsOf returns the .Release that a revision's manifest was rendered with.
func (r *Release) optionsOf(revision *evidence.Revision) chartutil.ReleaseOptions {
	// A rollback stores the manifest of the revision that it restores.
	number, install := revision.Number, revision.Install
	for _, each := range r.Revisions {
		if restored := r.Restored(each); each.Number == number && restored > 0 {
			number, install = restored, restored == 1
		}
	}
	return chartutil.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: number, IsInstall: install, IsUpgrade: !install}
}

func capabilitiesOf(client *kube.Client) *chartutil.Capabilities {
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.APIVersions = client.Capabilities()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: client.Cluster.Version, Major: "1", Minor: client.Cluster.Minor}
	return capabilities
}

func (r *Renderer) valuesAgree() bool {
	if !r.release.Installed() {
		return true
	}
	stored := r.release.Newest().Values
	want, _ := json.Marshal(r.base.values) // both came from JSON or YAML
	got, _ := json.Marshal(stored)
	return len(r.base.values)+len(stored) == 0 || string(want) == string(got)
}

// storedWith is a render of Helm's copy of the chart, with the subcharts of source, which may be nil.
func (r *Renderer) storedWith(source *Chart) job {
	stored := r.base
	stored.load = r.release.loader(r.release.Newest(), source)
	if !r.valuesAgree() {
		stored.values = r.release.Newest().Values
	}
	return stored
}

// loader loads a revision's chart, with the subcharts of source, which may be nil.
func (r *Release) loader(revision *evidence.Revision, source *Chart) func() (*chart.Chart, error) {
	return func() (*chart.Chart, error) {
		copied, err := r.chartOf(revision)
		if err != nil {
			return nil, err
		}
		if copied.Metadata.Dependencies = nil; source == nil {
			return copied, nil
		}
		current, err := source.load()
		if err != nil {
			return nil, err
		}
		copied.Metadata.Dependencies = current.Metadata.Dependencies
		copied.SetDependencies(current.Dependencies()...)
		return copied, nil
	}
}

// FromRecord judges a release by Helm's copy of its chart.
func (r *Renderer) FromRecord() evidence.Render {
	render := r.effectOfValues()
	render.Hooks = r.keptHooks(r.release.Newest().Hooks, r.storedWith(nil))
	if stored, err := r.release.storedChart(); err == nil {
		render.CRDs = r.crds(stored.CRDObjects(), nil)
	}
	return render
}

// effectOfValues shows what Terraform's values would do to Helm's copy of the chart.
func (r *Renderer) effectOfValues() evidence.Render {
	render := evidence.Render{Origin: evidence.FromRecord}
	if r.valuesAgree() {
		return render
	}
	have := r.storedWith(nil)
	want := have
	want.values = r.base.values
	var wantErr, haveErr error
	render.Want, wantErr = want.run()
	render.Have, haveErr = have.run()
	if errors.Join(wantErr, haveErr) != nil {
		return evidence.Render{ReadStatus: evidence.ReadStatus{Skipped: "Helm's copy of the chart cannot be rendered without its subcharts"}}
	}
	render.Twins = twinsOf(want)
	return render
}

// FromSource compares a chart's source with what Helm stored.
func (r *Renderer) FromSource(source *Chart) evidence.Render {
	render := evidence.Render{ChartVersion: source.Version}
	if len(source.Missing) > 0 {
		render = r.FromRecord()
		render.ChartVersion, render.EditedFiles, render.Skipped = source.Version, r.Edited(source), ""
		render.NotRendered = "the chart's dependencies are not vendored; its own files are as Helm has them"
		render.Limits = []string{fmt.Sprintf(
			"Its dependencies %s are not vendored, and %v. So only the chart's own templates and defaults were compared.",
			strings.Join(source.Missing, ", "), source.WhyMissing)}
		return render
	}
	want, stored := r.base, r.storedWith(source)
	want.load = source.load
	out, err := want.render()
	if err != nil {
		lookupErr := err
		want.lookups, stored.lookups = nil, nil
		if out, err = want.render(); err != nil {
			render.Problem = &evidence.Problem{Summary: "The chart cannot be rendered with Terraform's values", Detail: want.failure(err, r.Inputs())}
			return render
		}
		render.LookupProblem = httpx.Problem("The chart calls lookup, which the cluster did not answer", lookupErr)
		render.LookupProblem.Remedy = "Give us the right to get and list what the chart looks up."
	}
	render.Want, render.Have = out.manifest, r.release.Newest().Objects
	render.Hooks, render.CRDs = r.keptHooks(out.hooks, want), r.crds(out.crds, source)
	// With the same inputs, a render of Helm's copy would only repeat this one.
	sameInputs := r.hasStoredInputs(source)
	if r.release.InState.PostRender {
		render.Limits = []string{"The post-renderer was not run. Helm's copy of the chart was compared instead, which leaves out changes to the post-renderer and to subcharts."}
		if sameInputs {
			render.Have = render.Want
		} else if render.Have, err = stored.run(); err != nil {
			render.EditedFiles, render.Have = r.Edited(source), render.Want
		}
	}
	if maps.Equal(render.Want, render.Have) {
		render.Want, render.Have = nil, nil
		if len(r.release.Newest().Hooks) > 0 {
			if edited := r.Edited(source); len(edited) > 0 {
				render.Limits = append(render.Limits, "Helm has other copies of "+strings.Join(edited, ", ")+
					". That changes nothing in its manifest. Hooks that leave no object are not compared.")
			}
		}
		return render
	}
	render.Edited = len(r.Edited(source)) > 0
	render.Twins = twinsOf(want)
	if r.release.InState.PostRender {
		return render
	}
	if render.Stored = render.Want; !sameInputs {
		render.Stored, _ = stored.run() // without it, every difference counts
	}
	explain(&render, want)
	return render
}

// explain adds the renders that tell an edit from a change in the cluster.
func explain(render *evidence.Render, want job) {
	loaded, err := want.load()
	if err != nil {
		return
	}
	render.HasSubcharts = len(loaded.Dependencies()) > 0
	blind, looksUp := want, mentions(loaded, "lookup")
	blind.lookups = nil
	if looksUp && hasOtherChecksum(render) {
		first, firstErr := blind.run()
		second, secondErr := blind.run()
		if errors.Join(firstErr, secondErr) == nil {
			render.Blind = []evidence.Objects{first, second}
		}
	}
	if !render.HasSubcharts && render.Stored != nil {
		return
	}
	var probes []job
	if render.Blind != nil {
		render.Probes = append(render.Probes, render.Blind[0])
	} else if looksUp {
		probes = append(probes, blind)
	}
	if mentions(loaded, "Capabilities") {
		probes = append(probes, want.olderCluster(1), want.olderCluster(5), want.plainCluster())
	}
	for _, probe := range probes {
		if objects, err := probe.run(); err == nil {
			render.Probes = append(render.Probes, objects)
		}
	}
}

// twinsOf renders again to find what varies by itself. One twin shows a password or a date, but
// a small random number or the order of a map's keys may take many.
func twinsOf(want job) []evidence.Objects {
	loaded, _ := want.load() // it has been rendered already
	rounds := 1
	switch {
	case mentions(loaded, "randInt", "randNumeric", "shuffle"):
		rounds = 32
	// Many charts sort the keys that they take, and a large one is slow to render.
	case mentions(loaded, "keys ", "(values ", "| values", "| keys"):
		if rounds = 32; mentions(loaded, costlyWords...) || len(loaded.Dependencies()) > 0 {
			rounds = 6
		}
	}
	var twins []evidence.Objects
	for range rounds {
		twin, err := want.later().run()
		if err != nil {
			twin, err = want.run()
		}
		if err == nil && !slices.ContainsFunc(twins, func(other evidence.Objects) bool { return maps.Equal(other, twin) }) {
			twins = append(twins, twin)
		}
	}
	return twins
}

// StoredFiles returns the templates and other files in Helm's copy of the chart, for reading only.
func (r *Renderer) StoredFiles() map[string][]byte {
	stored, err := r.release.storedChart()
	if err != nil {
		return nil
	}
	return byName(slices.Concat(stored.Templates, stored.Files))
}

// Reproduces reports whether a render is exactly what Helm stored, of the same version.
func (r *Renderer) Reproduces(render evidence.Render) bool {
	return render.Problem == nil && render.Want == nil && render.EditedFiles == nil && render.ChartVersion == r.release.Newest().ChartVersion
}

// Edited lists the files in which a chart's own templates and defaults are not Helm's copy of them.
func (r *Renderer) Edited(source *Chart) []string {
	current, err := source.shared()
	stored, storedErr := r.release.storedChart()
	if errors.Join(err, storedErr) != nil {
		return []string{"Chart.yaml"}
	}
	return editedFiles(current, stored, r.base.values)
}
