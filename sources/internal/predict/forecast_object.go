package predict

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/typed"
)

// ProposedObject is a resource that writes one object itself, such as a kubernetes_deployment or a kubectl_manifest.
type ProposedObject struct {
	tfcompare.Proposal
	// Unit is the resource as it is deployed. If it has a Problem, Cluster is not used.
	Unit    evidence.Unit
	Cluster Cluster
	// StateAttributes returns the resource's attributes in state, or nil. It is slow, and is called only when needed.
	StateAttributes func() map[string]any
}

// objectForecaster applies the providers' rules to one ProposedObject.
type objectForecaster struct {
	*Forecaster
	tfcompare.Proposal
	unit            *evidence.Unit
	cluster         Cluster
	stateAttributes func() map[string]any
}

// Object returns what the apply would do to a resource's object.
func (f *Forecaster) Object(p ProposedObject) *evidence.Forecast {
	o := objectForecaster{Forecaster: f, Proposal: p.Proposal, unit: &p.Unit, cluster: p.Cluster, stateAttributes: p.StateAttributes}
	if o.unit.Problem != nil {
		return unreadable(o.unit, p.Touched(), o.unit.Problem)
	}
	o.useProposedTool()
	existsWithBase, existsWithCommit := existence(p.Proposal)
	forecast := o.forecast(existsWithCommit)
	forecast.ChangedByCommit = p.Touched()
	if forecast.ChangedByCommit && (existsWithBase || p.InState != nil) {
		o.Proposal = withoutCommit(p.Proposal)
		forecast.WithoutCommit = o.forecast(existsWithBase)
	}
	return forecast
}

func (o objectForecaster) forecast(existsAfterApply bool) *evidence.Forecast {
	forecast := evidence.NewForecast(o.unit)
	forecast.Protected = o.Protected
	// With apply_only the provider leaves the object alone, but to Terraform the resource is destroyed all the same.
	if !existsAfterApply && (o.Forgotten || isTrue(o.Base, "apply_only") && !o.Protected) {
		return forecast
	}
	forecast.Action = evidence.Update
	ref, deployed := o.unit.SoleObject()
	wanted := proposed(o.Proposal)
	switch {
	case !existsAfterApply:
		forecast.Action, forecast.After = evidence.Delete, evidence.Objects{}
		return forecast
	case wanted == nil && deployed == nil:
		forecast.Action, forecast.NotPreviewed = evidence.Create, []string{needsSecret}
		return forecast
	case slices.Contains(o.Changed, "provider"):
		forecast.NotPreviewed = []string{otherProvider}
		return forecast
	case o.Touched() && wanted.Problem != nil:
		forecast.NotPreviewed = []string{"Its object cannot be read: " + wanted.Problem.Error() + "."}
		return forecast
	}

	// If the commit changes the object's kind, start from nothing. The data of a Secret in state must not
	// pass into an object whose fields are shown.
	var current map[string]any
	if deployed != nil && (wanted == nil || wanted.Kind == "" || wanted.Kind == ref.Kind || !o.Touched()) {
		current = withUnapplied(o.Proposal, deployed.Body)
	}
	rebased := rebase(o.Proposal, current, o.usual)
	addUnknowns(forecast, rebased)
	written := o.write(rebased.Values, current)
	forecast.After, forecast.Lost = o.objectsOf(written.body), written.lost
	if written.replaces {
		forecast.Action = evidence.Replace
	}
	if o.Touched() || deployed == nil {
		objectsWith := func(with masks) evidence.Objects {
			return o.objectsOf(o.write(rebase(o.Proposal, current, with).Values, current).body)
		}
		forecast.OtherSecrets, forecast.OtherUnknowns = objectsWith(o.otherSecrets), objectsWith(o.otherUnknowns)
		if len(forecast.After) == 0 || !haveSameObjects(forecast.After, forecast.OtherSecrets, forecast.OtherUnknowns) {
			forecast.After = nil
			forecast.NotPreviewed = append(forecast.NotPreviewed, "The kind, name or namespace of its object is not known.")
		}
	}
	if slices.Contains(o.Changed, "ignore_changes") && wanted != nil && wanted.Refreshed() {
		forecast.NotPreviewed = append(forecast.NotPreviewed,
			"The commit takes fields out of ignore_changes, so the apply will undo any edit to them.")
	}
	o.addHowItIsWritten(forecast, ref, deployed)
	if forecast.Action == evidence.Update && forecast.After[ref] != nil && provider.Interchangeable(o.Type, "kubernetes_secret") {
		o.addWriteOnlyData(forecast, ref)
	}
	return forecast
}

// objectWrite is what a provider would write for an object.
type objectWrite struct {
	body map[string]any
	// lost lists the changes that the commit asks for but that the provider would not write.
	lost []evidence.Loss
	// replaces means that the provider deletes the object first.
	replaces bool
}

// write takes out of the object that the commit asks for whatever the provider would not deliver.
func (o objectForecaster) write(wanted, current map[string]any) objectWrite {
	w := objectWrite{body: withoutIgnoredChanges(o.Proposal, wanted, current), lost: lostToIgnoreChanges(o.Proposal)}
	if !o.Touched() {
		return w
	}
	documents := proposed(o.Proposal).UnappliedDocuments()
	if len(documents) > 0 {
		w.lost = append(w.lost, evidence.Loss{Obstacle: evidence.LaterDocuments, Names: documents})
	}
	mapping, isTyped := typed.Lookup(o.Type)
	if !isTyped {
		return w
	}
	withKept := mapping.WithKept(w.body, current)
	_, deployed := o.unit.SoleObject()
	if current != nil && deployed.Refreshed != nil {
		// State has the server's defaults for the arguments that are left out. Spelling one of those out replaces nothing.
		inState := deployed.Refreshed.InState
		// A plan says for itself whether it replaces the resource.
		w.replaces = o.Replaced || o.Actions == nil && mapping.Replaces(mapping.WithKept(withKept, inState), mapping.WithKept(current, inState))
		if w.replaces {
			return w
		}
	}
	if !reflect.DeepEqual(withKept, w.body) {
		w.lost = append(w.lost, evidence.Loss{Obstacle: evidence.KeptByProvider, Intended: o.objectsOf(w.body)})
	}
	w.body = mapping.WithoutUpdates(withKept, current)
	if !reflect.DeepEqual(w.body, withKept) {
		w.lost = append(w.lost, evidence.Loss{Obstacle: evidence.NeverUpdated, Intended: o.objectsOf(withKept)})
	}
	return w
}

// objectsOf returns a set of the one object with this body. The set is empty if the body has no kind or no name.
func (o objectForecaster) objectsOf(body map[string]any) evidence.Objects {
	object := &evidence.Object{APIVersion: nested.String(body, "apiVersion"), Body: body, Partial: provider.IsPartial(o.Type)}
	kind, name := nested.String(body, "kind"), nested.String(body, "metadata", "name")
	if kind == "" || name == "" {
		return evidence.Objects{}
	}
	ref := evidence.Ref{Group: schema.FromAPIVersionAndKind(object.APIVersion, kind).Group, Kind: kind, Name: name}
	if o.cluster.Namespaced(object.APIVersion, kind) {
		ref.Namespace = cmp.Or(nested.String(body, "metadata", "namespace"), "default")
	}
	o.addComputedFields(object)
	live := o.unit.Live[ref]
	if live != nil && live.Body != nil && o.Type == provider.Manifest {
		object.Body = nested.Map(provider.TypedLike(body, live.Body))
	}
	return evidence.Objects{ref: object}
}

// addHowItIsWritten says how the provider would get from the deployed object, which may be nil, to the new one.
func (o objectForecaster) addHowItIsWritten(forecast *evidence.Forecast, ref evidence.Ref, deployed *evidence.Object) {
	wanted := proposed(o.Proposal)
	forecast.Adopts = o.Type == provider.Kubectl || o.Imported || provider.IsPartial(o.Type) ||
		provider.Interchangeable(o.Type, "kubernetes_default_service_account")
	if mapping, isTyped := typed.Lookup(o.Type); isTyped && wanted != nil {
		// For these kinds the provider also looks at the values. It replaces an immutable Secret, or a claim that would shrink.
		forecast.Recreates = slices.Contains([]string{"Secret", "ConfigMap", "PersistentVolumeClaim", "PersistentVolume"}, mapping.Kind)
		forecast.Keeps = func(path fieldpath.Path) bool { return mapping.Keeps(path) || mapping.NeverUpdates(path) }
	}
	switch {
	case deployed == nil:
		forecast.Action = evidence.Create
	case forecast.After == nil:
	case o.TypeChange != nil && !o.TypeChange.Imported:
		forecast.Refusal = &evidence.Refusal{Reason: evidence.TypeChanged, TypeChange: o.TypeChange}
	case o.Renamed != "":
		forecast.Refusal = &evidence.Refusal{Reason: evidence.RenamedWithoutMove, Name: o.Renamed}
	case forecast.After[ref] == nil, o.Resource.Tainted, o.Replaced, isTrue(wanted, "force_new") && slices.Contains(o.Changed, "yaml_body"):
		forecast.Action = evidence.Replace
	case forecast.After[ref].APIVersion != deployed.APIVersion && o.Actions == nil && !isTrue(wanted, "upgrade_api_version") &&
		(o.Type == provider.Manifest || o.Type == provider.Kubectl):
		forecast.Action = evidence.Replace
	}
}

// writerArguments lists the arguments that decide how a provider sends its object.
var writerArguments = []string{"server_side_apply", "force", "force_conflicts", "field_manager"}

// useProposedTool gives the unit the way of writing that the commit asks for, if state has another or none. It leaves the unit
// as it is if that is not known.
func (o objectForecaster) useProposedTool() {
	wanted, isNew := proposed(o.Proposal), len(o.unit.History) == 0
	isChanged := func(name string) bool { return slices.Contains(o.Changed, name) }
	if wanted == nil || !isNew && !slices.ContainsFunc(writerArguments, isChanged) || !argumentOf(wanted, "server_side_apply").Known() {
		return
	}
	tool := provider.WriterOf(o.Type, wanted.Resource.Object()).Tool
	if !isNew {
		// These tell who wrote the live object.
		tool.Managers = o.unit.Tool.Managers
	}
	if !argumentOf(wanted, "force").Known() || !argumentOf(wanted, "force_conflicts").Known() || !argumentOf(wanted, "field_manager").Known() {
		tool.MissingForceSetting = ""
	}
	o.unit.Tool = tool
}

// addComputedFields tells the object of a kubernetes_manifest which of its fields the API server may store in another form.
func (o objectForecaster) addComputedFields(object *evidence.Object) {
	switch wanted := proposed(o.Proposal); {
	case o.Type != provider.Manifest:
	case wanted == nil || !argumentOf(wanted, "computed_fields").Known():
		object.Ignored = []evidence.IgnoredField{{By: "computed_fields"}}
	default:
		object.Ignored = provider.WriterOf(o.Type, wanted.Resource.Object()).Ignored
	}
}
