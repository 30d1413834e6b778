package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/declared"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// releaseForecaster decides what the provider would do with a helm_release at one commit.
type releaseForecaster struct {
	*forecaster
	declared.Proposal
	commit string
	unit   *evidence.Unit
	client *kube.Client
	// installed is nil unless state has the release, and Helm too.
	installed *helm.Release
	inputs    func() evidence.Inputs
}

func (f *forecaster) release(ctx context.Context, p declared.Proposal) *evidence.Forecast {
	inBase, inCommit := existence(p)
	if p.Held == nil && !inCommit {
		return nil
	}
	r := releaseForecaster{forecaster: f, Proposal: p, commit: f.snapshot.branch.proposal.merged}
	if problem := r.locate(ctx); problem != nil {
		return &evidence.Forecast{Unit: r.unit, Own: p.Touched() || r.editsChart(ctx), Problem: problem}
	}
	forecast := r.predict(ctx, inCommit)
	if forecast.Own = p.Touched() || r.editsChart(ctx); forecast.Own && (inBase || p.Held != nil) {
		r.Proposal, r.commit = withoutCommit(p), f.snapshot.branch.proposal.base
		forecast.Without = r.predict(ctx, inBase)
	}
	if !forecast.Own && forecast.Action == evidence.Keep && forecast.Problem == nil {
		return nil
	}
	return forecast
}

// locate finds the release as it is deployed, and says why it could not be read.
func (r *releaseForecaster) locate(ctx context.Context) *evidence.Problem {
	at := slices.IndexFunc(r.snapshot.releases, func(each release) bool { return r.Stored != nil && each.intent == r.Stored })
	if at < 0 {
		r.unit = &evidence.Unit{ID: r.Address, Address: r.Address, Noun: "release", Block: r.Block}
		if asked := askedBy(r.Proposal); asked != nil && asked.Name.Value != "" && asked.Namespace.Value != "" {
			r.unit.ID = asked.Namespace.Value + "/" + asked.Name.Value
		}
		r.client, r.unit.Cluster = r.connect(ctx, r.options.Contexts[r.Alias])
		return r.client.Cluster.Problem
	}
	target, facts := r.snapshot.releases[at], r.ev.Releases[at]
	r.unit, r.client = facts.Unit(), target.client
	r.unit.Block = r.Block
	if facts.Installed() {
		r.installed = target.records
	}
	r.inputs = sync.OnceValue(func() evidence.Inputs { return r.snapshot.accountedInputs(ctx, facts) })
	return cmp.Or(facts.Problem, r.Stored.ValuesProblem)
}

// localChart returns the chart that an intent names at a commit, or nil if that is not a local one.
func (r releaseForecaster) localChart(ctx context.Context, commit string, intent *evidence.ReleaseInState, declaration *desired.Intent) (*helm.Chart, string, error) {
	known := ""
	if declaration != nil && !declaration.Resource.Ignores("chart") {
		known = declaration.Resource.LocalChart
	}
	return r.charts.load(ctx, commit, intent, known, r.installed)
}

// editedFiles lists what the commit changes in the release's local chart.
func (r releaseForecaster) editedFiles(ctx context.Context) []string {
	intent, _ := r.arguments()
	before, dir, beforeErr := r.localChart(ctx, r.snapshot.branch.proposal.base, &intent, r.Base)
	after, _, err := r.localChart(ctx, r.commit, &intent, r.Commit)
	switch {
	case before == after && fmt.Sprint(err) == fmt.Sprint(beforeErr) && (err == nil || !r.editsFilesOf(dir)):
		return nil
	case before == nil || after == nil:
		return []string{cmp.Or(dir, intent.Chart)}
	}
	return editedFiles(before, after, dir)
}

// editsFilesOf is for a chart that cannot be loaded on either side of the commit.
func (r releaseForecaster) editsFilesOf(dir string) bool {
	b := r.snapshot.branch
	changed, err := b.repo.Changed(b.proposal.base, r.commit)
	return err != nil || len(evidence.Paths{dir}.Filter(changed)) > 0
}

func (r releaseForecaster) editsChart(ctx context.Context) bool { return len(r.editedFiles(ctx)) > 0 }

// arguments returns state's arguments with what the base and the commit change. unknown names those
// that the commit changes to something that cannot be evaluated.
func (r releaseForecaster) arguments() (intent evidence.ReleaseInState, unknown []string) {
	if r.Stored != nil {
		intent = *r.Stored
	}
	set := func(argument, text string, sensitive bool) {
		setAddress(&intent, argument, text, sensitive)
		switch argument {
		case "name":
			intent.Name = text
		case "namespace":
			intent.Namespace = text
		case "reset_values":
			intent.ResetValues = text == "true"
		case "reuse_values":
			intent.ReuseValues = text == "true"
		case "postrender":
			intent.PostRenderer, intent.PostRender = text, text != ""
		case "set_wo_revision":
			intent.WriteOnlyRevision, _ = strconv.Atoi(text) // 0 is as good as any for one that is not a number
		}
	}
	for _, m := range unapplied(r.Proposal) {
		set(m.Argument, fmt.Sprint(m.Want), m.Sensitive)
	}
	asked := askedBy(r.Proposal)
	if asked == nil {
		return intent, nil
	}
	fields := map[string]desired.Field[string]{
		"name": asked.Name, "namespace": asked.Namespace, "chart": asked.Chart, "repository": asked.Repository,
		"version": asked.Version, "postrender": asked.PostRenderer, "set_wo_revision": asked.WriteOnlyRevision,
		"reset_values": {Value: strconv.FormatBool(asked.ResetValues.Value), Unknown: asked.ResetValues.Unknown},
		"reuse_values": {Value: strconv.FormatBool(asked.ReuseValues.Value), Unknown: asked.ReuseValues.Unknown},
	}
	takesAll := r.Stored == nil || r.Base == nil || r.Planned != nil
	for _, argument := range slices.Sorted(maps.Keys(fields)) {
		switch field := fields[argument]; {
		case !takesAll && !slices.Contains(r.Changed, argument):
		case field.Unknown != nil && (argument != "chart" || asked.Resource.LocalChart == ""):
			unknown = append(unknown, argument+" is not known: "+reasonsOf(field.Unknown)+".")
		default:
			set(argument, field.Value, field.Provenance.Sensitive())
		}
	}
	return intent, unknown
}

func (r releaseForecaster) predict(ctx context.Context, exists bool) *evidence.Forecast {
	forecast := &evidence.Forecast{Unit: r.unit}
	asked := askedBy(r.Proposal)
	intent, unknown := r.arguments()
	switch {
	case !exists && r.Forgotten:
		return forecast
	case !exists:
		forecast.Action, forecast.After = evidence.Delete, evidence.Objects{}
		return forecast
	case asked == nil && r.Stored == nil:
		unknown = []string{"Its declaration cannot be evaluated without a secret."}
	case slices.Contains(r.Changed, "provider"):
		unknown = []string{"The commit gives it another provider, which may be of another cluster."}
	case r.Renamed != "":
		forecast.Refusal = renamedProblem(r.Proposal)
	case r.Touched() && asked.Problem != nil:
		forecast.Refusal = &evidence.Problem{Summary: "The provider will refuse its values", Detail: asked.Problem.Error(), Remedy: "Correct them."}
	}
	switch {
	case r.installed == nil:
		forecast.Action = evidence.Create
	case intent.Name != r.Stored.Name || intent.Namespace != r.Stored.Namespace || intent.Tainted || r.Replaced:
		forecast.Action = evidence.Replace
	case len(unknown) > 0 || r.upgrades(intent):
		forecast.Action = evidence.Update
	}
	if forecast.Action == evidence.Update {
		if forecast.DeletesPods = isOn(asked, "recreate_pods"); forecast.DeletesPods {
			forecast.Notes = append(forecast.Notes, "With recreate_pods, Helm deletes every pod of "+r.unit.ID+" at once after any upgrade.")
		}
		if r.takesNewestChart(intent) {
			intent.Version = ""
		}
	}
	forecast.NotPreviewed = unknown
	if forecast.Refusal == nil && len(unknown) == 0 {
		r.withChart(ctx, forecast, intent)
	}
	return forecast
}

// takesNewestChart reports whether an upgrade is also one to the repository's newest chart. Provider 3 works out anew a
// version that is not given, where provider 2 keeps state's.
func (r releaseForecaster) takesNewestChart(intent evidence.ReleaseInState) bool {
	_, isLocal := localPath(&intent)
	return !isLocal && r.hasProvider3() && r.Planned == nil && r.Commit != nil &&
		r.Commit.Resource.Arguments["version"].Value.IsNull() && !r.Commit.Resource.Ignores("version")
}

func (r releaseForecaster) hasProvider3() bool {
	return r.installed != nil && strings.Contains(r.installed.Newest().Writer, "_v3")
}

// upgrades reports whether an argument would differ from state's. Any that does has the provider upgrade.
func (r releaseForecaster) upgrades(intent evidence.ReleaseInState) bool {
	if r.Actions != nil {
		return slices.Contains(r.Actions, "update")
	}
	differs := !reflect.DeepEqual(intent, *r.Stored) || !r.installed.Newest().Applied()
	if len(unapplied(r.Proposal)) == 0 {
		return differs || slices.ContainsFunc(r.Changed, r.differsFromState)
	}
	// The commit may take back what the base changed.
	with := r.variants[0]
	return differs || !reflect.DeepEqual(r.values(with).Values, r.conceal(r.Stored.Values, with))
}

// differsFromState is false for an argument that only spells out a default, and for one that state never has.
func (r releaseForecaster) differsFromState(argument string) bool {
	text, isScalar := r.Commit.Resource.Arguments[argument].Value.Text()
	at := slices.IndexFunc(r.snapshot.state.instances, func(instance *tfstate.Instance) bool { return instance.Address == r.Address })
	isStored := isScalar && at >= 0 && text == fmt.Sprint(r.snapshot.state.instances[at].Attributes()[argument])
	return argument != "set_wo" && argument != "version" && !isStored
}

// conceal gives values of state or of Helm a stand-in for each that the commit may not see.
func (r releaseForecaster) conceal(values map[string]any, with standIns) map[string]any {
	concealed, _ := r.inputs().Replace(values, func(secret any, _ evidence.Secrecy) any { return with.secrets.For(secret) })
	if r.Base != nil && r.Planned == nil {
		concealed = r.Base.Conceal(concealed, with.secrets.For)
	}
	return nested.Merge(concealed, nil)
}

// baseValues returns those that an apply of the base would pass to Helm, or nil if state has no release.
func (r releaseForecaster) baseValues(with standIns) map[string]any {
	if r.Stored == nil {
		return nil
	}
	return r.conceal(withUnapplied(r.Proposal, r.Stored.Values), with)
}

// values returns those that the provider would pass to Helm.
func (r releaseForecaster) values(with standIns) desired.Rebased {
	current := r.baseValues(with)
	rebased := rebase(r.Proposal, current, with)
	rebased.Values, _ = withoutIgnored(r.Proposal, rebased.Values, current)
	return rebased
}

// withChart finds the chart, which may itself call for an upgrade, and goes on to render it.
func (r releaseForecaster) withChart(ctx context.Context, forecast *evidence.Forecast, intent evidence.ReleaseInState) {
	chart, dir, err := r.localChart(ctx, r.commit, &intent, r.Commit)
	if dir = displayDir(dir); err != nil && !helm.IsUnknownContent(err) {
		forecast.Refusal, forecast.Unrenderable = &evidence.Problem{Summary: "The chart " + dir + " cannot be loaded", Detail: err.Error()}, true
		return
	}
	if chart != nil && forecast.Action == evidence.Keep && !sameVersion(chart.Version, r.Stored.Version) {
		forecast.Action = evidence.Update
	}
	r.addLosses(forecast, intent)
	if chart != nil && r.pinsOtherVersion(chart) {
		forecast.Refusal = &evidence.Problem{
			Summary: "The chart " + dir + " has version " + chart.Version + ", and the provider refuses a plan in which version says otherwise",
			Remedy:  "Give version the same value, or remove it.",
		}
		return
	}
	edited := r.editedFiles(ctx)
	if forecast.Action == evidence.Keep && len(edited) == 0 {
		return
	}
	if len(edited) > 0 && forecast.Action != evidence.Create {
		before, _, _ := r.localChart(ctx, r.snapshot.branch.proposal.base, &intent, r.Base)
		switch {
		case !helm.ChangesMissing(before, chart):
		case forecast.Action == evidence.Keep:
			forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.SameVersion, Names: edited})
			return
		default:
			lackChart(forecast, "A subchart that the commit changes", cmp.Or(chart.WhyMissing, before.WhyMissing))
		}
	}
	if chart == nil && err == nil {
		chart, err = r.charts.pull(ctx, &intent)
	}
	name := cmp.Or(dir, addressOf(&intent).String())
	switch {
	case chart == nil && !r.keepsChart(forecast, intent, len(edited) > 0):
		lackChart(forecast, "The chart "+name, err)
		return
	case chart == nil && !errors.Is(err, helm.ErrNotPulled):
		forecast.Notes = append(forecast.Notes, fmt.Sprintf("Helm's copy of the chart %s was used, since the chart itself is not at hand: %v.", name, err))
	case chart != nil && chart.WhyMissing != nil && !errors.Is(chart.WhyMissing, helm.ErrNotPulled):
		forecast.Notes = append(forecast.Notes, fmt.Sprintf("The chart %s was rendered without its subcharts: %v.", name, chart.WhyMissing))
	}
	r.render(ctx, forecast, intent, chart, edited)
}

// lackChart records that what an apply will do cannot be told without a chart. A download that failed is a
// problem, which may pass. A chart that we did not try to download is only left out.
func lackChart(forecast *evidence.Forecast, what string, why error) {
	if errors.Is(why, helm.ErrNotPulled) || errors.Is(why, errChartNotFound) || tree.IsFiltered(why) {
		forecast.NotPreviewed = append(forecast.NotPreviewed, fmt.Sprintf("%s is not at hand: %v.", what, why))
		return
	}
	forecast.Problem = &evidence.Problem{Summary: what + " could not be pulled", Detail: why.Error()}
}

func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }

// pinsOtherVersion is for a local chart. Provider 2.x takes that as it is, whatever version says.
func (r releaseForecaster) pinsOtherVersion(chart *helm.Chart) bool {
	if r.Commit == nil || !r.hasProvider3() {
		return false
	}
	pinned := r.Commit.Version
	return pinned.Value != "" && pinned.Provenance.Certain() && !r.Commit.Resource.Ignores("version") && !sameVersion(pinned.Value, chart.Version)
}

// keepsChart reports whether the apply keeps the deployed chart, so that Helm's copy can stand for it.
func (r releaseForecaster) keepsChart(forecast *evidence.Forecast, intent evidence.ReleaseInState, edited bool) bool {
	return forecast.Action == evidence.Update && (r.Commit == nil || r.Base != nil && !edited &&
		intent.Chart == r.Stored.Chart && intent.Repository == r.Stored.Repository && sameVersion(intent.Version, r.Stored.Version))
}

// addLosses names what the commit changes in the arguments, and the provider would not pass on.
func (r releaseForecaster) addLosses(forecast *evidence.Forecast, intent evidence.ReleaseInState) {
	lose := func(obstacle evidence.Obstacle, names []string) {
		forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: obstacle, Names: names})
	}
	if r.installed == nil {
		return
	}
	if _, ignored := withoutIgnored(r.Proposal, nil, nil); len(ignored) > 0 {
		lose(evidence.IgnoreChanges, ignored)
	}
	if r.Commit == nil || len(r.Commit.WriteOnly) == 0 || intent.WriteOnlyRevision != r.Stored.WriteOnlyRevision {
		return
	}
	if forecast.Action == evidence.Update {
		lose(evidence.WriteOnlyDropped, r.Commit.WriteOnly)
	} else if forecast.Action == evidence.Keep && slices.Contains(r.Changed, "set_wo") {
		lose(evidence.WriteOnlyUnsent, r.Commit.WriteOnly)
	}
}
