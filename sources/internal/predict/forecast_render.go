package predict

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/manifest"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// nextRevision renders the revision that one forecast's apply would create.
type nextRevision struct {
	releaseForecaster
	forecast  *evidence.Forecast
	arguments *evidence.ReleaseInState
	// chart is nil for Helm's copy of the deployed chart.
	chart *helmchart.Chart
	// deployed is nil for an install. deployedChart is the chart that it was made from, or nil if that is not
	// available.
	deployed      *evidence.Revision
	deployedChart *helmchart.Chart
	// newWriteOnly holds the paths of the values in set_wo that Helm does not have yet.
	newWriteOnly []fieldpath.Path
	// release gives templates the .Release of the next revision, and runs them through untrusted.
	release   *Release
	untrusted *untrustedRenders
}

// noRecords is the Records of a release that is not installed.
type noRecords struct{ parser *manifest.Parser }

func (n noRecords) Parser() *manifest.Parser { return n.parser }

func (noRecords) Chart(*evidence.Revision) (*chart.Chart, error) {
	return nil, errors.New("the release is not installed")
}

// addRenders adds to a forecast what the chart makes of the values. edited lists the commit's changes to the chart.
func (r releaseForecaster) addRenders(
	forecast *evidence.Forecast, arguments *evidence.ReleaseInState, source *helmchart.Chart, edited []string,
) {
	forecast.Adopts, forecast.ReplacesObjects = r.isOn("take_ownership"), r.isOn("force_update")
	forecast.MakesNamespace = r.isOn("create_namespace") || !argumentOf(proposed(r.Proposal), "create_namespace").Known()
	forecast.PostRendered = arguments.PostRender
	installs := forecast.Action == evidence.Create || forecast.Action == evidence.Replace
	if installs {
		forecast.InstallsInto = arguments.Namespace
	}
	if installs && chartutil.ValidateReleaseName(arguments.Name) != nil {
		forecast.Refusal = &evidence.Refusal{Reason: evidence.InvalidReleaseName}
		return
	}
	if installs && r.nameIsTaken(arguments) {
		// The existing release is not in state, so its values must not be given to the commit's templates.
		if r.Imported || isTrue(r.Commit, "upgrade_install") {
			forecast.NotPreviewed = append(forecast.NotPreviewed,
				"It takes over an existing Helm release that is not in Terraform's state yet.")
		} else {
			forecast.Refusal = &evidence.Refusal{Reason: evidence.ReleaseNameTaken, Name: arguments.Namespace + "/" + arguments.Name}
		}
		return
	}

	n := &nextRevision{releaseForecaster: r, forecast: forecast, arguments: arguments, chart: source}
	n.untrusted = &untrustedRenders{cluster: r.Cluster, engine: r.Engine}
	// The commit chooses the release's namespace, so its lookups may read there only if state already has a release in it.
	if slices.Contains(r.NamespacesInState, arguments.Namespace) {
		n.untrusted.namespace = arguments.Namespace
	}
	n.release = &Release{facts: r.Installed, records: r.Records, cluster: r.Cluster, engine: n.untrusted.run}
	number := 1
	if installs {
		n.release.facts = &evidence.Release{Namespace: arguments.Namespace, Name: arguments.Name}
		n.release.records = noRecords{parser: manifest.NewParser(arguments.Namespace, r.Cluster.Namespaced)}
	} else {
		n.deployed = r.Installed.Newest()
		number = n.deployed.Number + 1
	}
	n.release.base = render.Request{
		Release: revisionOptions(n.release.facts, number, installs), Capabilities: r.Cluster.Capabilities(),
		Lookup: n.untrusted.lookupWith(r.usual.secrets),
	}

	n.render(edited)
	if n.untrusted.withheldObjects {
		forecast.Caveats = append(forecast.Caveats, "The chart looks up objects that a preview does not give it. "+
			"They are outside the release's namespace, or Terraform's state has no release in that namespace yet.")
	}
}

// nameIsTaken reports whether an install would meet another release of the same name.
func (r releaseForecaster) nameIsTaken(arguments *evidence.ReleaseInState) bool {
	replacesItself := r.Installed != nil && r.Installed.Namespace == arguments.Namespace && r.Installed.Name == arguments.Name
	return !replacesItself && r.Cluster.HasRelease(arguments.Namespace, arguments.Name)
}

func (n *nextRevision) notPreviewed(why string) {
	n.forecast.NotPreviewed = append(n.forecast.NotPreviewed, why)
}

func (n *nextRevision) render(edited []string) {
	forecast, wanted := n.forecast, proposed(n.Proposal)
	passed := n.passedValues(n.usual)
	addUnknowns(forecast, passed)
	n.findNewWriteOnly(len(edited) > 0)
	if forecast.Problem != nil {
		return
	}
	next := n.applyWith(n.usual)
	n.deployedChart = n.findDeployedChart()
	output, err := n.release.rendersOf(next).objects()
	if err == nil {
		err = n.validate(next)
	}
	if err != nil {
		n.explainFailure(err, next, len(passed.Placeholders)+len(passed.Opaque)+len(n.newWriteOnly) > 0)
		return
	}
	if !n.setBefore() {
		return
	}
	forecast.After, forecast.Chart = output.manifest, n.chartChange()
	if !n.arguments.SkipCRDs && !isTrue(wanted, "skip_crds") {
		forecast.CRDs = n.changedCRDs(next, output.crds)
	}
	if forecast.Action != evidence.Keep && !n.isOn("disable_webhooks") {
		n.addHooks(output.hooks)
	}
	n.addVariations(next)
	if forecast.Action == evidence.Keep {
		n.recordUnappliedChartEdits(next, edited)
		return
	}
	if len(passed.Opaque) == 0 {
		n.recordKeptValues(passed.Values, next)
	}
	n.checkChangedValues(next, passed)
	if len(edited) > 0 && n.deployed != nil {
		// Many roots get a chart's edits applied by putting a hash of its files in a value that nothing reads.
		forecast.UnusedValues = slices.DeleteFunc(forecast.UnusedValues, func(v evidence.UnusedValue) bool {
			return v.NotInChart && v.Nearest == nil
		})
	}
}

// addHooks adds those of the rendered hooks that Helm would run.
func (n *nextRevision) addHooks(hooks evidence.Objects) {
	operation := "install"
	if n.deployed != nil {
		operation, n.forecast.HookRenders.Before = "upgrade", n.deployed.Hooks
	}
	hooks = maps.Clone(hooks)
	maps.DeleteFunc(hooks, func(_ evidence.Ref, hook *evidence.Object) bool { return !hook.RunsOn(operation) })
	n.forecast.Hooks, n.forecast.HookRenders.After = hooks.Refs(), hooks
}

// findDeployedChart returns the source of the deployed chart, which has the subcharts that Helm's copy lacks.
func (n *nextRevision) findDeployedChart() *helmchart.Chart {
	if n.deployed == nil {
		return nil
	}
	source, _, _ := loadLocal(n.Charts, BeforeCommit, n.Proposal.Release)
	if source == nil {
		source, _ = pull(n.Charts, n.Proposal.Release) // the repository may have dropped the old version
	}
	return source
}

// lacksSubcharts reports whether the apply is rendered without some subcharts that it may have.
func (n *nextRevision) lacksSubcharts() bool { return !n.chart.IsComplete() }

// validate makes Helm's checks before a render. It passes over a schema error that only placeholders have caused.
func (n *nextRevision) validate(next apply) error {
	request := n.release.requestFor(next)
	request.ValidateOnly = true
	_, err := n.release.files(request)
	schemaErr, isSchemaErr := errors.AsType[*render.SchemaError](err)
	if !isSchemaErr || len(schemaErr.Paths) == 0 {
		return err
	}
	withOtherSecrets, withOtherUnknowns := n.applyWith(n.otherSecrets).values, n.applyWith(n.otherUnknowns).values
	for _, keys := range schemaErr.Paths {
		value := valueAt(next.values, keys)
		if reflect.DeepEqual(value, valueAt(withOtherSecrets, keys)) && reflect.DeepEqual(value, valueAt(withOtherUnknowns, keys)) {
			return err
		}
	}
	return nil
}

// valueAt returns the scalar that some keys lead to, or the list that they lead to or into. It is nil for a map.
func valueAt(data any, keys []string) any {
	for _, key := range keys {
		if fields, isMap := data.(map[string]any); isMap {
			data = fields[key]
		}
	}
	if _, isMap := data.(map[string]any); isMap {
		return nil
	}
	return data
}

// renderDeployed renders the deployed revision in the way that the commit is rendered: with placeholders for its secrets
// and with masked lookups. source, which may be nil, supplies the subcharts.
func (n *nextRevision) renderDeployed(source *helmchart.Chart) (evidence.Objects, error) {
	request := n.release.requestForRevision(n.deployed, source)
	request.Values = n.masked(n.deployed.Values, n.usual)
	request.Release = revisionOptions(n.Installed, n.deployed.Number, n.deployed.Install)
	return n.release.renderManifest(request)
}

// explainFailure records why the commit's chart did not render. It blames the commit only if the deployed revision
// does render under the same conditions.
func (n *nextRevision) explainFailure(err error, next apply, hasUnknowns bool) {
	deployedRenders := func() bool {
		_, err := n.renderDeployed(n.deployedChart)
		return err == nil
	}
	problem := cmp.Or(n.untrusted.engineProblem, n.untrusted.lookupProblem)
	switch {
	case problem != nil:
		n.forecast.Problem = problem
	case n.untrusted.withheldObjects:
		n.notPreviewed("The chart cannot be rendered without the objects that it looks up.")
	// Helm's copy has the defaults of the subcharts, which the chart's own templates may read. The chart's source does not.
	case n.lacksSubcharts() && (n.chart != nil || n.deployed == nil || !deployedRenders()):
		n.notPreviewed("The chart cannot be rendered without its subcharts, which were not pulled.")
	case hasUnknowns:
		n.notPreviewed("The chart cannot be rendered without the values that are not known.")
	case n.deployed != nil && !deployedRenders():
		n.notPreviewed("The chart cannot be rendered without the release's secrets, which a preview is not given.")
	case n.hasNewSecrets(next) && n.validate(next) == nil:
		n.notPreviewed("The chart cannot be rendered with a placeholder for its new secrets. It may check their format: " +
			n.usual.secrets.Redact(err.Error()))
	default:
		n.forecast.Refusal = &evidence.Refusal{Reason: evidence.ChartDoesNotRender, Detail: err.Error()}
	}
}

// hasNewSecrets reports whether the values have a secret under a key that the deployed revision lacks. Nothing shows that the
// chart accepts a placeholder there.
func (n *nextRevision) hasNewSecrets(next apply) bool {
	var deployed map[string]any
	if n.deployed != nil {
		deployed = n.deployed.Values
	}
	return differInNewKey(next.values, n.applyWith(n.otherSecrets).values, deployed)
}

func differInNewKey(a, b, old map[string]any) bool {
	for key, value := range a {
		isNew := old[key] == nil && !reflect.DeepEqual(value, b[key])
		if isNew || differInNewKey(nested.Map(value), nested.Map(b, key), nested.Map(old, key)) {
			return true
		}
	}
	return false
}

const subchartsMissing = "The change may affect subcharts that were not pulled."

// setBefore makes the forecast's Before comparable with its After. Helm's manifest cannot be used as Before if it has
// something that the commit's render lacks: real secrets, subcharts, or the changes of a post-renderer. The deployed
// revision is then rendered again in the same way as the commit. setBefore returns false if that render fails.
func (n *nextRevision) setBefore() bool {
	if n.arguments.PostRender {
		n.forecast.Caveats = append(n.forecast.Caveats, "rollcall does not run the post-renderer, so the preview leaves out its changes.")
	}
	if n.deployed == nil {
		if n.lacksSubcharts() {
			n.notPreviewed(subchartsMissing)
		}
		return true
	}
	subcharts := n.deployedChart
	if n.lacksSubcharts() {
		subcharts = nil
	}
	hasSecrets := !reflect.DeepEqual(n.masked(n.deployed.Values, n.usual), nested.Merge(n.deployed.Values, nil))
	wasPostRendered := n.Proposal.Release.PostRender
	needsRender := func() bool { return hasSecrets || n.lacksSubcharts() || wasPostRendered || n.untrusted.foundObjects }
	// The render of the deployed revision may be the only one whose lookups find something.
	if !needsRender() && !n.release.requestForRevision(n.deployed, subcharts).MayLookUp() {
		return true
	}
	before, err := n.renderDeployed(subcharts)
	switch {
	case !needsRender():
	case err != nil:
		n.notPreviewed("The deployed revision cannot be rendered again, so the commit cannot be compared with it.")
		return false
	case !maps.Equal(before, n.deployed.Objects):
		n.forecast.Before = before
		if n.forecast.Action == evidence.Update && !wasPostRendered {
			n.forecast.UpgradeWithoutChanges = n.upgradeWithoutChanges()
		}
	}
	return true
}

// upgradeWithoutChanges returns what an upgrade with the deployed chart and values would write, or nil if that is not known.
// Those are trusted, so they are rendered in this process and with the real secrets.
func (n *nextRevision) upgradeWithoutChanges() evidence.Objects {
	trusted, deployed := NewRelease(n.Installed, n.Records, n.Cluster, render.InProcess), apply{}
	if n.deployedChart.IsComplete() {
		deployed.chart = n.deployedChart
	}
	if o, err := trusted.outlineOf(deployed); err != nil || o.lacksSubcharts() {
		return nil
	}
	request := trusted.requestForRevision(n.deployed, deployed.chart)
	request.Release = n.release.base.Release
	objects, _ := trusted.renderManifest(request)
	return objects
}

// changedCRDs returns the definitions in the chart's crds/ files that the deployed chart lacks, or has with other text.
func (n *nextRevision) changedCRDs(next apply, files []chart.CRD) []evidence.CRD {
	if n.deployed != nil && len(files) > 0 {
		next.chart = n.deployedChart
		var deployedFiles []chart.CRD
		loaded, err := n.release.requestFor(next).Chart()
		if err == nil && chartutil.ProcessDependenciesWithMerge(loaded, nested.Clone(next.values)) == nil {
			deployedFiles = loaded.CRDObjects()
		}
		files = slices.DeleteFunc(files, func(file chart.CRD) bool {
			return slices.ContainsFunc(deployedFiles, func(other chart.CRD) bool { return bytes.Equal(file.File.Data, other.File.Data) })
		})
	}
	return n.release.crds(files, n.chart)
}

// addVariations renders the apply again, to find the fields that depend on chance, on a secret, or on an unknown value.
func (n *nextRevision) addVariations(next apply) {
	forecast := n.forecast
	hooks := &forecast.HookRenders
	hookChanges := func(ref evidence.Ref) bool { return hooks.After[ref] != hooks.Before[ref] }
	if maps.Equal(forecast.After, forecast.Deployed()) && !slices.ContainsFunc(forecast.Hooks, hookChanges) {
		return
	}
	forecast.Repeats = n.release.rendersOf(next).repeats(manifestOf)
	renderWith := func(with masks, lookupsDiffer bool) (objects, hooks evidence.Objects) {
		other := n.applyWith(with)
		if !lookupsDiffer && reflect.DeepEqual(other.values, next.values) {
			return nil, nil
		}
		request := n.release.requestFor(other)
		request.Lookup = n.untrusted.lookupWith(with.secrets)
		output, err := n.release.render(request)
		if err != nil {
			return evidence.Objects{}, evidence.Objects{}
		}
		return output.manifest, output.hooks
	}
	forecast.OtherSecrets, hooks.OtherSecrets = renderWith(n.otherSecrets, n.untrusted.foundObjects)
	forecast.OtherUnknowns, hooks.OtherUnknowns = renderWith(n.otherUnknowns, false)
	if !haveSameObjects(forecast.After, forecast.OtherSecrets, forecast.OtherUnknowns) {
		n.notPreviewed("Some of its objects depend on a secret, or on a value that is not known.")
	}
	forecast.Problem = cmp.Or(n.untrusted.engineProblem, forecast.Problem)
}

// recordUnappliedChartEdits handles a commit that edits a chart, but changes nothing that would make the provider
// upgrade. The render in After then shows what the commit was meant to do, not what will happen, so it is recorded as a
// lost change.
func (n *nextRevision) recordUnappliedChartEdits(next apply, edited []string) {
	forecast := n.forecast
	forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.SameVersion, Names: edited, Intended: forecast.After})
	forecast.After = nil
	if n.deployedChart == nil {
		return
	}
	// Earlier edits on the base branch may be waiting for an upgrade too. They are not this commit's.
	next.chart = n.deployedChart
	if unedited, err := n.release.renderManifest(n.release.requestFor(next)); err == nil {
		forecast.Before = unedited
	}
}
