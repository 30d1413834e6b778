package sources

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// upgrade is the renders behind one forecast of a release.
type upgrade struct {
	releaseForecaster
	forecast *evidence.Forecast
	intent   evidence.ReleaseInState
	// chart is nil for Helm's copy.
	chart     *helm.Chart
	previewer *helm.Previewer
	// deployed is nil for an install.
	deployed *evidence.Revision
	// writeOnly holds the paths of the values in set_wo that are new to Helm.
	writeOnly []fieldpath.Path
}

// lookupNamespace returns the namespace whose objects a release's chart may look up, or "". The commit chooses
// a release's namespace, so that counts only if state has a release there.
func (r releaseForecaster) lookupNamespace(intent evidence.ReleaseInState) string {
	if slices.ContainsFunc(r.snapshot.state.Releases, func(stored *evidence.ReleaseInState) bool { return stored.Namespace == intent.Namespace }) {
		return intent.Namespace
	}
	return ""
}

// render adds to a forecast what the chart makes of the values. edited lists the commit's changes to that.
func (r releaseForecaster) render(ctx context.Context, forecast *evidence.Forecast, intent evidence.ReleaseInState, chart *helm.Chart, edited []string) {
	u := upgrade{releaseForecaster: r, forecast: forecast, intent: intent, chart: chart}
	records, asked := r.installed, askedBy(r.Proposal)
	forecast.Adopts, forecast.MakesNamespace = isOn(asked, "take_ownership"), isOn(asked, "create_namespace")
	if forecast.Action == evidence.Create || forecast.Action == evidence.Replace {
		if records = helm.NewRelease(r.client, intent.Namespace, intent.Name, &intent); u.nameIsTaken(ctx) {
			return
		}
	} else {
		u.deployed = records.Newest()
	}
	u.previewer = helm.NewPreviewer(ctx, r.client, records, r.sandbox, r.lookupNamespace(intent))
	defer func() {
		if u.previewer.Withheld() {
			forecast.NotPreviewed = append(forecast.NotPreviewed,
				"The chart looks up objects that a preview withholds: they are outside the release's namespace, or state has no release there yet.")
		}
	}()
	rebased := r.values(r.variants[0])
	nameUnknowns(forecast, rebased)
	u.writeOnly = u.newWriteOnly(len(edited) > 0)
	if forecast.Problem != nil {
		return
	}

	trial := u.trial(r.variants[0])
	source := u.deployedChart(ctx)
	after, hooks, err := u.previewer.RenderWithHooks(trial)
	if err == nil {
		err = u.validate(trial)
	}
	if err != nil {
		u.explainFailure(err, source, len(rebased.StandIns)+len(rebased.Opaque)+len(u.writeOnly) > 0)
		return
	}
	if !u.setBaseline(source) {
		return
	}
	if forecast.After = after; forecast.Baseline != nil && forecast.Action == evidence.Update && !u.Stored.PostRender {
		forecast.Repeated = helm.Repeat(ctx, r.client, records, source)
	}
	if !intent.SkipCRDs && !isOn(asked, "skip_crds") {
		forecast.CRDs = u.previewer.CRDs(trial, source)
	}
	u.addVariants(trial)
	if forecast.Action == evidence.Keep {
		u.withSameVersion(source, edited)
		return
	}
	if !isOn(asked, "disable_webhooks") {
		operation := "upgrade"
		if u.deployed == nil {
			operation = "install"
		}
		forecast.Hooks = slices.DeleteFunc(hooks.Refs(), func(ref evidence.Ref) bool { return !hooks[ref].RunsOn(operation) })
	}
	if len(rebased.Opaque) == 0 {
		u.addKeptValues(rebased.Values, trial)
	}
	u.judgeValues(trial, rebased)
	if len(edited) > 0 && u.deployed != nil {
		// A hash of the chart's files, in a value that nothing reads, is how many roots get an edit applied.
		forecast.Idle = slices.DeleteFunc(forecast.Idle, func(idle evidence.IdleValue) bool { return idle.Unread && idle.Nearest == nil })
	}
}

// nameIsTaken reports whether Helm has a release that state lacks. Its values are not ours to render.
func (u upgrade) nameIsTaken(ctx context.Context) bool {
	namespace, name := u.intent.Namespace, u.intent.Name
	if u.installed != nil && u.installed.ID() == namespace+"/"+name || !kube.IsName(namespace) {
		return false
	}
	// What may not be read here is found when the objects are.
	index, _ := helm.ReadIndex(ctx, u.client, namespace, []string{name}, false)
	switch records := index[namespace+"/"+name]; {
	case len(records) == 0 || records[0].Status == "uninstalled":
		return false
	case u.Imported || isOn(u.Commit, "upgrade_install"):
		u.forecast.NotPreviewed = append(u.forecast.NotPreviewed, "It takes over a release that state does not have yet.")
	default:
		u.forecast.Refusal = &evidence.Problem{
			Summary: "Helm already has a release " + namespace + "/" + name + ", so the install will be refused",
			Remedy:  "Import it with an import block, or choose another name.",
		}
	}
	return true
}

// deployedChart returns the source of the deployed chart, for its subcharts. It is nil if that is not at hand.
func (u upgrade) deployedChart(ctx context.Context) *helm.Chart {
	if u.deployed == nil {
		return nil
	}
	chart, _, _ := u.localChart(ctx, u.snapshot.branch.proposal.base, u.Stored, u.Base)
	if chart == nil {
		chart, _ = u.charts.pull(ctx, u.Stored) // a repository may have dropped the old version
	}
	return chart
}

// trial applies Helm's rules for which values an upgrade gets.
func (u upgrade) trial(with standIns) helm.Trial {
	t := helm.Trial{Chart: u.chart, Values: u.values(with).Values, StandIns: with.secrets}
	if u.deployed == nil {
		t.Values = u.withWriteOnly(t.Values, with)
		return t
	}
	deployed := u.conceal(u.deployed.Values, with)
	// The values of set_wo are in neither state nor git, so Helm's stand for them.
	if u.Commit != nil && len(u.Commit.WriteOnly) > 0 {
		release := *u.installed.Release
		release.InState, release.WriteOnly = &evidence.ReleaseInState{Values: t.Values}, evidence.Found(u.Commit.WriteOnly)
		t.Values = u.withWriteOnly(release.WantedValues(&evidence.Revision{Values: deployed}), with)
	}
	switch {
	case u.intent.ResetValues:
	case u.intent.ReuseValues:
		t.Values, t.ReusedValues = nested.Merge(deployed, t.Values), deployed
	case len(t.Values) == 0:
		t.Values = deployed
	}
	return t
}

// newWriteOnly returns where set_wo puts the values that Helm does not have yet, and names them as unknown.
func (u upgrade) newWriteOnly(chartEdited bool) []fieldpath.Path {
	if u.Commit == nil || u.deployed != nil && u.intent.WriteOnlyRevision == u.Stored.WriteOnlyRevision {
		return nil
	}
	// Every upgrade needs a new revision to keep the values. One that comes alone is meant to change them.
	rotates := slices.Equal(u.Changed, []string{"set_wo_revision"}) && !chartEdited
	changed := u.Commit.ChangedWriteOnly(u.Base)
	var paths []fieldpath.Path
	for _, name := range u.Commit.WriteOnly {
		var path fieldpath.Path
		for _, key := range evidence.KeysOf(name) {
			path = path.Child(key)
		}
		isHeld := false
		if u.deployed != nil {
			_, isHeld = path.Get(u.deployed.Values)
		}
		switch {
		case (isHeld || name == "" && u.deployed != nil) && !rotates && !slices.Contains(changed, name):
		case name == "" || strings.Contains(name, "["):
			u.forecast.NotPreviewed = append(u.forecast.NotPreviewed, "What set_wo sets is not known.")
		default:
			paths, u.forecast.Unknown = append(paths, path), append(u.forecast.Unknown, path.String()+" (set_wo)")
		}
	}
	return paths
}

func (u upgrade) withWriteOnly(values map[string]any, with standIns) map[string]any {
	for _, path := range u.writeOnly {
		if changed, fits := path.Set(values, with.unknowns.For(path.String()), false); fits {
			values = nested.Map(changed)
		}
	}
	return values
}

func (u upgrade) deployedTrial(source *helm.Chart) helm.Trial {
	with := u.variants[0]
	return helm.Trial{Chart: source, Values: u.conceal(u.deployed.Values, with), StandIns: with.secrets}
}

// validate passes over a schema that only a stand-in does not fit.
func (u upgrade) validate(t helm.Trial) error {
	err := u.previewer.Validate(t)
	paths, isSchema := helm.Misfits(err)
	others := []map[string]any{u.trial(u.variants[1]).Values, u.trial(u.variants[2]).Values}
	isReal := func(keys []string) bool {
		return !slices.ContainsFunc(others, func(other map[string]any) bool {
			return !reflect.DeepEqual(valueAt(t.Values, keys), valueAt(other, keys))
		})
	}
	if isSchema && !slices.ContainsFunc(paths, isReal) {
		return nil
	}
	return err
}

// valueAt returns the scalar or list that some keys lead to or into. It is nil for a map.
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

// explainFailure blames the commit only if what is deployed renders in the same conditions.
func (u upgrade) explainFailure(err error, source *helm.Chart, hasUnknowns bool) {
	unrendered := func(why string) { u.forecast.NotPreviewed = append(u.forecast.NotPreviewed, why) }
	isPartial := u.chart == nil || len(u.chart.Missing) > 0
	rendersDeployed := func() bool {
		_, err := u.previewer.Deployed(u.deployedTrial(source))
		return err == nil
	}
	switch {
	case u.sandbox.Problem() != nil:
		u.forecast.Problem = u.sandbox.Problem()
	case u.previewer.LookupProblem() != nil:
		u.forecast.Problem = u.previewer.LookupProblem()
	case u.previewer.Withheld():
		unrendered("The chart cannot be rendered without what it looks up.")
	case isPartial && (u.deployed == nil || !rendersDeployed()):
		unrendered("The chart cannot be rendered without its subcharts, which were not pulled.")
	case hasUnknowns:
		unrendered("The chart cannot be rendered without the values that are not known.")
	case u.deployed != nil && !rendersDeployed():
		unrendered("The chart cannot be rendered without the release's secrets, which a commit is not given.")
	default:
		u.forecast.Unrenderable = true
		u.forecast.Refusal = &evidence.Problem{Summary: "The chart does not render", Detail: err.Error()}
	}
}

// setBaseline renders what is deployed as the commit was rendered, wherever that is not how Helm did.
// It reports false if the two cannot be compared.
func (u upgrade) setBaseline(source *helm.Chart) bool {
	if u.intent.PostRender {
		u.forecast.NotPreviewed = append(u.forecast.NotPreviewed, "The post-renderer is not run, so what it does is left out.")
	}
	if u.deployed == nil {
		if u.chart != nil && len(u.chart.Missing) > 0 {
			u.forecast.NotPreviewed = append(u.forecast.NotPreviewed, subchartsMissing)
		}
		return true
	}
	trial := u.deployedTrial(source)
	concealed := !reflect.DeepEqual(trial.Values, nested.Merge(u.deployed.Values, nil))
	isPartial := u.chart == nil || len(u.chart.Missing) > 0
	if isPartial {
		trial.Chart = nil
	}
	baseline, err := u.previewer.Deployed(trial)
	switch {
	case !concealed && !isPartial && !u.Stored.PostRender && !u.previewer.LookedUp():
	case err != nil:
		u.forecast.NotPreviewed = append(u.forecast.NotPreviewed, "What is deployed cannot be rendered again, to compare the commit with.")
		return false
	case !maps.Equal(baseline, u.deployed.Objects):
		u.forecast.Baseline = baseline
	}
	return true
}

const subchartsMissing = "Subcharts may be involved, which were not pulled."

func (u upgrade) addVariants(t helm.Trial) {
	forecast := u.forecast
	if maps.Equal(forecast.After, forecast.Before()) {
		return
	}
	forecast.Twins = u.previewer.Twins(t)
	variant := func(with standIns, lookupsDiffer bool) evidence.Objects {
		other := u.trial(with)
		if !lookupsDiffer && reflect.DeepEqual(other.Values, t.Values) {
			return nil
		}
		objects, err := u.previewer.Render(other)
		if err != nil {
			return evidence.Objects{}
		}
		return objects
	}
	forecast.OtherSecrets, forecast.OtherUnknowns = variant(u.variants[1], u.previewer.LookedUp()), variant(u.variants[2], false)
	if !sameRefs(forecast.After, forecast.OtherSecrets, forecast.OtherUnknowns) {
		forecast.NotPreviewed = append(forecast.NotPreviewed, "Some of its objects depend on a secret, or on a value that is not known.")
	}
	if problem := u.sandbox.Problem(); problem != nil {
		u.forecast.Problem = problem
	}
}

// withSameVersion turns a render into what the commit's edits to the chart were meant to do.
func (u upgrade) withSameVersion(source *helm.Chart, edited []string) {
	forecast := u.forecast
	forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.SameVersion, Names: edited, Intended: forecast.After})
	trial := u.trial(u.variants[0])
	trial.Chart = source
	// The base's own edits may be waiting for a new version too.
	if unedited, err := u.previewer.Render(trial); err == nil && source != nil {
		forecast.Baseline = unedited
	}
	forecast.After = nil
}

// addKeptValues finds the values and defaults that Helm would keep against the commit's will.
func (u upgrade) addKeptValues(asked map[string]any, t helm.Trial) {
	if u.deployed == nil || u.intent.ResetValues || !u.intent.ReuseValues && (len(asked) > 0 || len(t.Values) == 0) {
		return
	}
	loss := evidence.Loss{Obstacle: evidence.CarriedOver, Names: slices.Sorted(maps.Keys(t.Values))}
	intended := helm.Trial{Chart: t.Chart, Values: asked, StandIns: t.StandIns}
	if u.intent.ReuseValues {
		loss, intended.Values = evidence.Loss{Obstacle: evidence.Reused}, t.Values
		for _, d := range u.changedValues() {
			if _, isKept := d.Path.Get(t.Values); d.WantAbsent && isKept {
				without, _ := d.Path.Set(intended.Values, nil, true) // Get has found the path
				loss.Names, intended.Values = append(loss.Names, d.Path.String()), nested.Map(without)
			}
		}
	} else if u.Commit != nil && len(u.Commit.WriteOnly) > 0 {
		return
	}
	loss.Intended, _ = u.previewer.Render(intended) // the names say enough without it
	u.forecast.Lost = append(u.forecast.Lost, loss)
}

// changedValues returns the known changes that the commit makes to the values.
func (u upgrade) changedValues() []desired.Difference {
	if u.Base == nil || u.Commit == nil {
		return nil
	}
	return slices.DeleteFunc(desired.Compare(u.Commit, u.Base).Differences, func(d desired.Difference) bool {
		return d.Argument != evidence.ValuesArgument || d.Ignored
	})
}

// judgeValues finds the changed values that a subchart may take, and those that nothing does.
func (u upgrade) judgeValues(t helm.Trial, rebased desired.Rebased) {
	outline, err := u.previewer.Outline(t)
	if err != nil {
		return
	}
	var paths []fieldpath.Path
	for _, d := range u.changedValues() {
		paths = append(paths, d.Path)
	}
	for _, unknown := range rebased.StandIns {
		paths = append(paths, unknown.Path)
	}
	otherChart := u.deployed != nil && u.chart != nil && !sameVersion(u.chart.Version, u.deployed.ChartVersion)
	uncovered := slices.ContainsFunc(paths, func(path fieldpath.Path) bool { return !outline.Covers(path) })
	if u.deployed != nil && (uncovered || otherChart && outline.Partial()) {
		u.forecast.NotPreviewed = append(u.forecast.NotPreviewed, subchartsMissing)
	}
	if !u.Touched() || len(rebased.Opaque) > 0 || u.intent.PostRender {
		return
	}
	before, edits := u.baseValues(u.variants[0]), []helm.Edit{{New: t.Values, Added: true}}
	if before != nil {
		edits = nil
	}
	for _, d := range u.changedValues() {
		old, had := d.Path.Get(before)
		if now, has := d.Path.Get(t.Values); before != nil && has && !d.WantAbsent && !strings.Contains(fmt.Sprint(d.Want), desired.HoleText) {
			edits = append(edits, helm.Edit{Path: d.Path, Old: old, New: now, Added: !had})
		}
	}
	u.forecast.Idle = u.previewer.IdleValues(t, outline, before, edits)
}
