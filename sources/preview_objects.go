package sources

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/declared"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/typed"
)

// objectForecaster works on a resource that writes one object itself.
type objectForecaster struct {
	declared.Proposal
	unit     *evidence.Unit
	client   *kube.Client
	variants [3]standIns
}

func (f *forecaster) object(ctx context.Context, p declared.Proposal) *evidence.Forecast {
	inBase, inCommit := existence(p)
	if p.Held == nil && !inCommit {
		return nil
	}
	o := objectForecaster{Proposal: p, variants: f.variants}
	if at := slices.IndexFunc(f.ev.Resources, func(unit *evidence.Unit) bool { return unit.Resource == p.Resource }); at >= 0 && p.Resource != nil {
		o.unit = new(*f.ev.Resources[at])
		o.client = f.clients[o.unit.Cluster]
	} else {
		resource := &evidence.Resource{Address: p.Address, Type: p.Type, Alias: p.Alias}
		o.unit = &evidence.Unit{ID: p.Address, Address: p.Address, Noun: "resource", Resource: resource}
		o.client, o.unit.Cluster = f.connect(ctx, f.options.contextOf(resource))
		o.unit.Problem = o.client.Cluster.Problem
	}
	o.unit.Block = cmp.Or(p.Block, o.unit.Block)
	if o.unit.Problem != nil {
		return &evidence.Forecast{Unit: o.unit, Own: p.Touched(), Problem: o.unit.Problem}
	}
	forecast := o.forecast(inCommit)
	if forecast.Own = p.Touched(); forecast.Own && (inBase || p.Held != nil) {
		o.Proposal = withoutCommit(p)
		forecast.Without = o.forecast(inBase)
	}
	return forecast
}

// withoutCommit returns the proposal of a commit that changes nothing.
func withoutCommit(p declared.Proposal) declared.Proposal {
	p.Commit, p.Changed, p.Ignored, p.Renamed, p.Planned, p.Actions = p.Base, nil, nil, "", nil, nil
	p.Lifted, p.Replaced, p.TypeChange = nil, false, nil
	return p
}

func (o objectForecaster) forecast(exists bool) *evidence.Forecast {
	forecast := &evidence.Forecast{Unit: o.unit, Action: evidence.Update}
	ref, deployed := o.unit.SoleObject()
	asked := askedBy(o.Proposal)
	switch {
	case !exists && (o.Forgotten || isOn(o.Base, "apply_only")):
		return &evidence.Forecast{Unit: o.unit}
	case !exists:
		forecast.Action, forecast.After = evidence.Delete, evidence.Objects{}
		return forecast
	case asked == nil && deployed == nil:
		forecast.Action, forecast.NotPreviewed = evidence.Create, []string{"Its declaration cannot be evaluated without a secret."}
		return forecast
	case slices.Contains(o.Changed, "provider"):
		forecast.NotPreviewed = []string{"The commit gives it another provider, which may be of another cluster."}
		return forecast
	case o.Touched() && asked.Problem != nil:
		forecast.NotPreviewed = []string{"Its object cannot be read: " + asked.Problem.Error() + "."}
		return forecast
	}

	var current map[string]any
	// What state has of a Secret must not pass into an object whose values are shown.
	if deployed != nil && (asked == nil || asked.Kind == "" || asked.Kind == ref.Kind || !o.Touched()) {
		current = withUnapplied(o.Proposal, deployed.Body)
	}
	rebased := rebase(o.Proposal, current, o.variants[0])
	nameUnknowns(forecast, rebased)
	forecast.After = o.objectsOf(o.deliverable(forecast, rebased.Values, current))
	if o.Touched() || deployed == nil {
		variant := func(with standIns) evidence.Objects {
			return o.objectsOf(o.deliverable(&evidence.Forecast{}, rebase(o.Proposal, current, with).Values, current))
		}
		forecast.OtherSecrets, forecast.OtherUnknowns = variant(o.variants[1]), variant(o.variants[2])
		if len(forecast.After) == 0 || !sameRefs(forecast.After, forecast.OtherSecrets, forecast.OtherUnknowns) {
			forecast.After, forecast.NotPreviewed = nil, append(forecast.NotPreviewed, "Which object it makes is not known.")
		}
	}
	if slices.Contains(o.Changed, "ignore_changes") && asked != nil && asked.Refreshed() {
		forecast.NotPreviewed = append(forecast.NotPreviewed, "The commit takes fields out of ignore_changes, so the apply will undo any edit to them.")
	}
	o.describeWrite(forecast, ref, deployed)
	return forecast
}

// deliverable takes out of an object what the apply would not deliver, and tells the forecast of it.
func (o objectForecaster) deliverable(forecast *evidence.Forecast, asked, current map[string]any) map[string]any {
	body, ignored := withoutIgnored(o.Proposal, asked, current)
	if len(ignored) > 0 {
		forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.IgnoreChanges, Names: ignored})
	}
	intent := askedBy(o.Proposal)
	if !o.Touched() {
		return body
	}
	if documents := intent.UnappliedDocuments(); len(documents) > 0 {
		forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.LaterDocuments, Names: documents})
	}
	mapping, isTyped := typed.Lookup(o.Type)
	if !isTyped {
		return body
	}
	kept := mapping.WithKept(body, current)
	if _, deployed := o.unit.SoleObject(); current != nil && deployed.Refreshed != nil {
		// State has what the server chose for the arguments that are left out, and to write that out changes nothing.
		held := deployed.Refreshed.InState
		if o.Replaced || mapping.Replaces(mapping.WithKept(kept, held), mapping.WithKept(current, held)) {
			forecast.Action = evidence.Replace
			return body
		}
	}
	if !reflect.DeepEqual(kept, body) {
		forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.KeptByProvider, Intended: o.objectsOf(body)})
	}
	sent := mapping.WithoutUpdates(kept, current)
	if !reflect.DeepEqual(sent, kept) {
		forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.NeverUpdated, Intended: o.objectsOf(kept)})
	}
	return sent
}

func (o objectForecaster) objectsOf(body map[string]any) evidence.Objects {
	object := &evidence.Object{APIVersion: nested.String(body, "apiVersion"), Body: body, Partial: provider.IsPartial(o.Type)}
	ref := evidence.Ref{
		Group: kube.GroupOf(object.APIVersion), Kind: nested.String(body, "kind"), Name: nested.String(body, "metadata", "name"),
	}
	if ref.Kind == "" || ref.Name == "" {
		return evidence.Objects{}
	}
	if o.client.Namespaced(object.APIVersion, ref.Kind) {
		ref.Namespace = cmp.Or(nested.String(body, "metadata", "namespace"), "default")
	}
	if live := o.unit.Live[ref]; live != nil && live.Body != nil && o.Type == provider.Manifest {
		object.Body = nested.Map(provider.TypedLike(body, live.Body))
	}
	return evidence.Objects{ref: object}
}

// describeWrite says how the provider would get from the deployed object, which may be nil, to the new one.
func (o objectForecaster) describeWrite(forecast *evidence.Forecast, ref evidence.Ref, deployed *evidence.Object) {
	asked := askedBy(o.Proposal)
	isKubectl := o.Type == provider.Kubectl
	forecast.Adopts = isKubectl || o.Imported || provider.IsPartial(o.Type) || provider.Interchangeable(o.Type, defaultAccount)
	if mapping, isTyped := typed.Lookup(o.Type); isTyped && asked != nil {
		// For these it also looks at the values, and replaces an immutable Secret or a claim that would shrink.
		forecast.Recreates = slices.Contains([]string{"Secret", "ConfigMap", "PersistentVolumeClaim", "PersistentVolume"}, mapping.Kind)
		forecast.Keeps = func(path fieldpath.Path) bool { return mapping.Keeps(path) || mapping.NeverUpdates(path) }
	}
	switch {
	case deployed == nil:
		forecast.Action = evidence.Create
	case forecast.After == nil:
	case o.TypeChange != nil && !o.TypeChange.Imported:
		forecast.Refusal = &evidence.Problem{Summary: o.TypeChange.Outcome(), Remedy: o.TypeChange.Remedy()}
	case o.Renamed != "":
		forecast.Refusal = renamedProblem(o.Proposal)
	case forecast.After[ref] == nil, o.Resource.Tainted, o.Replaced, isOn(asked, "force_new") && slices.Contains(o.Changed, "yaml_body"):
		forecast.Action = evidence.Replace
	}
	if deployed != nil && o.unit.Tool.Force != "" && slices.ContainsFunc(o.Changed, isForceArgument) {
		// The commit may be what lets it win a conflict.
		o.unit.Tool.Force = provider.WriterOf(o.Type, asked.Resource.Object()).Tool.Force
	}
}

const defaultAccount = "kubernetes_default_service_account"

func isForceArgument(name string) bool {
	return name == "force" || name == "force_conflicts" || name == "field_manager"
}

func renamedProblem(p declared.Proposal) *evidence.Problem {
	return &evidence.Problem{
		Summary: "The commit renames it to " + p.Renamed + " with no moved block, so Terraform will delete it and create it at once",
		Remedy:  "Add a moved block, with from = " + p.Address + " and to = " + p.Renamed + ".",
	}
}

// sameRefs reports whether some renders, of which any may be nil, have the objects of the first.
func sameRefs(first evidence.Objects, others ...evidence.Objects) bool {
	return !slices.ContainsFunc(others, func(other evidence.Objects) bool { return other != nil && !slices.Equal(other.Refs(), first.Refs()) })
}
