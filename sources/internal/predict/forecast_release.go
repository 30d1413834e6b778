package predict

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// ProposedRelease is a helm_release, with all that its forecast needs to know.
type ProposedRelease struct {
	tfcompare.Proposal
	// Unit is the release as it is deployed, and Problem says why that could not be read.
	Unit    *evidence.Unit
	Problem *evidence.Problem
	// Installed and Records are nil unless both state and Helm have the release.
	Installed *evidence.Release
	Records   Records
	// Classifier tells the secrets among the deployed values. It and StateAttributes, which returns the resource's
	// attributes in state, are slow. They are called only when needed, and only for a release that state has.
	Classifier      func() secrecy.Classifier
	StateAttributes func() map[string]any
	// NamespacesInState lists the namespaces of all the releases in state.
	NamespacesInState []string

	Charts  Charts
	Cluster Cluster
	// Engine runs the commit's templates, which are not trusted.
	Engine render.Engine
}

// NewReleaseID returns NAMESPACE/NAME for a release that state lacks, or its address if those are not known.
func NewReleaseID(p tfcompare.Proposal) string {
	wanted := proposed(p)
	if wanted != nil && wanted.Name.Value != "" && wanted.Namespace.Value != "" {
		return wanted.Namespace.Value + "/" + wanted.Name.Value
	}
	return p.Address
}

// releaseForecaster applies the Helm provider's rules to one ProposedRelease.
type releaseForecaster struct {
	*Forecaster
	ProposedRelease
	// side says whose files the apply reads. It is BeforeCommit for an apply of the base branch.
	side Side
}

// Release returns what the apply would do to a release. It is nil if the commit does not change the release,
// and no apply would write it.
func (f *Forecaster) Release(p ProposedRelease) *evidence.Forecast {
	r := releaseForecaster{Forecaster: f, ProposedRelease: p, side: AfterCommit}
	changedByCommit := p.Touched() || len(r.editedFiles()) > 0
	if p.Problem != nil {
		return unreadable(p.Unit, changedByCommit, p.Problem)
	}
	existsWithBase, existsWithCommit := existence(p.Proposal)
	forecast := r.forecast(existsWithCommit)
	forecast.ChangedByCommit = changedByCommit
	switch {
	case changedByCommit && (existsWithBase || p.InState != nil):
		r.Proposal, r.side = withoutCommit(p.Proposal), BeforeCommit
		forecast.WithoutCommit = r.forecast(existsWithBase)
	case !changedByCommit && forecast.Action == evidence.Keep && forecast.Problem == nil:
		return nil
	}
	return forecast
}

// arguments returns the release's arguments in state, with what the base branch and the commit change. unknown has
// a sentence for each argument that the commit changes to something that cannot be evaluated.
func (r releaseForecaster) arguments() (arguments evidence.ReleaseInState, unknown []string) {
	if r.Proposal.Release != nil {
		arguments = *r.Proposal.Release
	}
	for _, m := range unapplied(r.Proposal) {
		setArgument(&arguments, m.Argument, m.Want, m.Sensitive)
	}
	wanted := proposed(r.Proposal)
	if wanted == nil {
		return arguments, nil
	}
	fields := map[string]desired.Field[string]{
		"name": wanted.Name, "namespace": wanted.Namespace, "chart": wanted.Chart, "repository": wanted.Repository,
		"version": wanted.Version, "postrender": wanted.PostRenderer, "set_wo_revision": wanted.WriteOnlyRevision,
		"reset_values": {Value: strconv.FormatBool(wanted.ResetValues.Value), Unknown: wanted.ResetValues.Unknown},
		"reuse_values": {Value: strconv.FormatBool(wanted.ReuseValues.Value), Unknown: wanted.ReuseValues.Unknown},
	}
	onlyChanged := r.Proposal.Release != nil && r.Base != nil && r.Planned == nil
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fields[name]
		switch {
		case onlyChanged && !slices.Contains(r.Changed, name):
		case field.Unknown != nil && (name != "chart" || wanted.Resource.LocalChart == ""):
			unknown = append(unknown, name+" is not known: "+reasonsOf(field.Unknown)+".")
		default:
			setArgument(&arguments, name, field.Value, field.Provenance.Sensitive())
		}
	}
	return arguments, unknown
}

// forecast decides whether the provider installs, upgrades, replaces or deletes the release, and goes on to render it.
func (r releaseForecaster) forecast(existsAfterApply bool) *evidence.Forecast {
	forecast, wanted, inState := evidence.NewForecast(r.Unit), proposed(r.Proposal), r.Proposal.Release
	forecast.Protected = r.Protected
	arguments, unknown := r.arguments()
	switch {
	case !existsAfterApply && r.Forgotten:
		return forecast
	case !existsAfterApply:
		forecast.Action, forecast.After = evidence.Delete, evidence.Objects{}
		return forecast
	case wanted == nil && inState == nil:
		unknown = []string{needsSecret}
	case slices.Contains(r.Changed, "provider"):
		unknown = []string{otherProvider}
	case r.Renamed != "":
		forecast.Refusal = &evidence.Refusal{Reason: evidence.RenamedWithoutMove, Name: r.Renamed}
	case r.Touched() && errors.Is(wanted.Problem, tfstate.ErrTooDeep):
		unknown = []string{"Its " + wanted.Problem.Error() + "."}
	case r.Touched() && wanted.Problem != nil:
		forecast.Refusal = &evidence.Refusal{Reason: evidence.InvalidValues, Detail: wanted.Problem.Error()}
	}
	switch {
	case r.Installed == nil:
		forecast.Action = evidence.Create
	case arguments.Name != inState.Name || arguments.Namespace != inState.Namespace || arguments.Tainted || r.Replaced:
		forecast.Action = evidence.Replace
	case len(unknown) > 0 || r.upgrades(arguments):
		forecast.Action = evidence.Update
		if r.takesNewestChart(&arguments) {
			arguments.Version = ""
		}
	}
	forecast.NotPreviewed = unknown
	if forecast.Refusal == nil && len(unknown) == 0 {
		r.addChart(forecast, &arguments)
	}
	r.addRecreatePods(forecast)
	return forecast
}

// addRecreatePods records whether Helm deletes the release's pods after an upgrade.
func (r releaseForecaster) addRecreatePods(forecast *evidence.Forecast) {
	const name = "recreate_pods"
	switch {
	case forecast.Action != evidence.Update:
	case r.isOn(name):
		forecast.DeletesPods = true
		forecast.Notes = append(forecast.Notes, "With recreate_pods, Helm deletes every pod of "+r.Unit.ID+
			" at once after any upgrade, and any other pod that its Services select.")
	case slices.Contains(r.Changed, name) && !argumentOf(proposed(r.Proposal), name).Known():
		forecast.Caveats = append(forecast.Caveats, "recreate_pods is not known. If it is true, Helm deletes every pod of the release at once.")
	}
}

// isOn reports whether the apply has an argument set to true. State decides if ignore_changes covers the argument, or if the
// commit leaves it alone and its value is not certain.
func (r releaseForecaster) isOn(name string) bool {
	wanted := proposed(r.Proposal)
	if r.Installed == nil || r.Planned != nil {
		return isTrue(wanted, name)
	}
	configured := argumentOf(wanted, name)
	isDoubtful := !slices.Contains(r.Changed, name) && (!configured.Known() || !configured.Provenance().Certain())
	if wanted == nil || wanted.Resource.Ignores(name) || isDoubtful {
		return r.StateAttributes()[name] == true
	}
	return isTrue(wanted, name)
}

// takesNewestChart reports whether an upgrade also moves to the newest chart in the repository. If no version is given,
// version 3 of the provider looks for the newest at each upgrade, and version 2 keeps the one in state.
func (r releaseForecaster) takesNewestChart(arguments *evidence.ReleaseInState) bool {
	return !hasLocalPath(arguments) && r.usesProviderVersion3() && r.Planned == nil && r.Commit != nil &&
		r.Commit.Resource.Arguments["version"].Value.IsNull() && !r.Commit.Resource.Ignores("version")
}

// usesProviderVersion3 reports whether the release was last applied by version 3 of the Helm provider. It tells from
// the name of the field manager that wrote Helm's newest record.
func (r releaseForecaster) usesProviderVersion3() bool {
	return r.Installed != nil && strings.Contains(r.Installed.Newest().Writer, "_v3")
}

// upgrades reports whether the provider would upgrade the release, which it does if any argument differs from state.
func (r releaseForecaster) upgrades(arguments evidence.ReleaseInState) bool {
	if r.Actions != nil {
		return slices.Contains(r.Actions, "update")
	}
	inState := r.Proposal.Release
	if !reflect.DeepEqual(arguments, *inState) || !r.Installed.Newest().Applied() {
		return true
	}
	if len(unapplied(r.Proposal)) == 0 {
		return slices.ContainsFunc(r.Changed, r.differsFromState)
	}
	// The commit may take back a change of the base branch that was never applied.
	return !reflect.DeepEqual(r.passedValues(r.usual).Values, r.masked(inState.Values, r.usual))
}

// differsFromState reports whether an argument that the commit changes ends up different from state. It is false if the
// commit only spells out a default, and for set_wo, which state never has. It is also false for version, which the
// caller has already compared.
func (r releaseForecaster) differsFromState(argument string) bool {
	if argument == "set_wo" || argument == "version" {
		return false
	}
	text, isScalar := r.Commit.Resource.Arguments[argument].Value.Text()
	return !isScalar || text != fmt.Sprint(r.StateAttributes()[argument])
}

// masked returns values of state or of Helm with a placeholder for each one that the commit may not see.
func (r releaseForecaster) masked(values map[string]any, with masks) map[string]any {
	masked := r.Classifier().Masked(values, with.secrets)
	if r.Base != nil && r.Planned == nil {
		masked = r.Base.MaskWithheld(masked, with.secrets.Value)
	}
	return nested.Merge(masked, nil)
}

// baseValues returns the values that an apply of the base branch would pass to Helm. It is nil if state lacks the release.
func (r releaseForecaster) baseValues(with masks) map[string]any {
	if r.Proposal.Release == nil {
		return nil
	}
	return r.masked(withUnapplied(r.Proposal, r.Proposal.Release.Values), with)
}

// passedValues returns the values that an apply of the commit would pass to Helm.
func (r releaseForecaster) passedValues(with masks) desired.Rebased {
	current := r.baseValues(with)
	rebased := rebase(r.Proposal, current, with)
	rebased.Values = withoutIgnoredChanges(r.Proposal, rebased.Values, current)
	return rebased
}

// lostArguments returns what the commit changes in the arguments, and the provider would not pass on to Helm.
func (r releaseForecaster) lostArguments(action evidence.Action, arguments *evidence.ReleaseInState) []evidence.Loss {
	if r.Installed == nil {
		return nil
	}
	lost := lostToIgnoreChanges(r.Proposal)
	// The provider sends the values in set_wo only when set_wo_revision changes.
	switch {
	case r.Commit == nil || len(r.Commit.WriteOnly) == 0 || arguments.WriteOnlyRevision != r.Proposal.Release.WriteOnlyRevision:
	case action == evidence.Update:
		lost = append(lost, evidence.Loss{Obstacle: evidence.WriteOnlyDropped, Argument: "set_wo", Names: r.Commit.WriteOnly})
	case action == evidence.Keep && slices.Contains(r.Changed, "set_wo"):
		lost = append(lost, evidence.Loss{Obstacle: evidence.WriteOnlyUnsent, Argument: "set_wo", Names: r.Commit.WriteOnly})
	}
	return lost
}
