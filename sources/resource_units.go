package sources

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/typed"
)

// manifestName is what messages call any version of a resource's object. Unlike Helm revisions, these versions have no
// numbers.
const manifestName = "Terraform"

// newUnit builds the unit for a resource: the object that it should have written, and the versions of that object in
// earlier commits. It does not read the live object.
func (in resourcesInput) newUnit(inState tfcompare.ResourceInState, client *kube.Client) *evidence.Unit {
	declaration := in.comparison.Written[inState.Resource]
	unit := &evidence.Unit{
		ID: inState.Address, Address: inState.Address, Noun: "resource", Resource: inState.Resource,
		Block: declaration.Block, Problem: client.Cluster.Problem, HistoryMayBeIncomplete: true,
	}
	if unit.Problem == nil && inState.Spec.Problem != nil {
		unit.Problem = unreadableResource(inState)
	}
	if unit.Problem != nil {
		return unit
	}

	writer := in.state.writerOf(inState.Resource)
	stateBody := inState.Spec.Body()
	object := &evidence.Object{
		APIVersion: nested.String(stateBody.Object, "apiVersion"), Body: stateBody.Object, Partial: provider.IsPartial(inState.Type),
		UID: writer.UID, Ignored: writer.Ignored, WriteOnly: writer.WriteOnly, DroppedDocuments: inState.Spec.UnappliedDocuments(),
	}
	if inState.Spec.Refreshed() {
		object.Refreshed = &evidence.Refreshed{InState: stateBody.Object}
		if mapping, isTyped := typed.Lookup(inState.Type); isTyped {
			object.Refreshed.NeverUpdates = mapping.NeverUpdates
		}
	}
	bodies := append([]desired.Body{stateBody}, declaration.Sensitive...)
	if declaration.Spec != nil {
		bodies = append(bodies, applyDeclaration(object, declaration.Spec, inState.Spec)...)
	}

	ref := evidence.Ref{Group: kube.GroupOf(object.APIVersion), Kind: inState.Spec.Kind, Name: inState.Spec.Name.Value}
	if client.Namespaced(object.APIVersion, ref.Kind) {
		ref.Namespace = cmp.Or(inState.Spec.Namespace.Value, "default")
	}
	object.Partial = object.Partial || writer.Tool.ServerSide && onlyPatches(ref, stateBody.Object)
	only := func(body map[string]any) evidence.Objects {
		return evidence.Objects{ref: {APIVersion: object.APIVersion, Body: body}}
	}
	unit.Tool = writer.Tool
	unit.History = []*evidence.Manifest{{Name: manifestName, Applied: true, Objects: evidence.Objects{ref: object}}}

	if len(declaration.Past) > 0 {
		unit.History[0].Committed = declaration.Past[0].Since
		unit.HistoryMayBeIncomplete = object.WriteOnly || slices.ContainsFunc(declaration.Past, func(past tfcompare.EarlierSpec) bool {
			return !past.Spec.IsLiteral("data", "binaryData", "stringData")
		})
		for _, past := range declaration.Past[1:] {
			body := past.Spec.OverlayOn(inState.Spec, desired.TrustKnown)
			// A field that has since been removed is no longer in state, but may still be in the cluster. So keep the
			// earlier commit's own body too.
			bodies = append(bodies, body, past.Spec.Body())
			unit.History = append(unit.History, &evidence.Manifest{
				Name: manifestName, Applied: true, Created: past.Since, Committed: past.Since, Objects: only(body.Object),
			})
		}
	}
	// The kubectl provider marks every yaml_body as sensitive, so only the configuration can tell which part holds a
	// secret.
	unit.Inputs.Opaque = inState.Type == provider.Kubectl && !declaration.Evaluated
	for _, body := range bodies {
		if body.Masked != nil {
			unit.Inputs.Masked = append(unit.Inputs.Masked, evidence.MaskedRender{Original: only(body.Object), Masked: only(body.Masked)})
		}
	}
	return unit
}

// onlyPatches reports whether a manifest can only be a patch to an existing workload. A workload cannot be created
// without a selector.
func onlyPatches(ref evidence.Ref, body map[string]any) bool {
	isWorkload := ref.Is("apps", "Deployment") || ref.Is("apps", "DaemonSet") || ref.Is("apps", "StatefulSet")
	return isWorkload && nested.Value(body, "spec", "selector") == nil
}

// applyDeclaration updates an object from state with what the configuration says. For some resource types a refresh
// copies the live object into state, drift included, so the configured values are put back. It also adds the fields of
// ignore_changes. It returns every body that it built, so that their sensitive values can be masked.
func applyDeclaration(object *evidence.Object, configured, inState *desired.Spec) []desired.Body {
	if object.Refreshed == nil {
		// This resource's state is not refreshed from the cluster. So only ignore_changes = all tolerates drift. A list
		// of arguments just ignores changes to the configuration.
		if slices.ContainsFunc(configured.Resource.IgnoreChanges, func(path []string) bool { return len(path) == 0 }) {
			object.Ignored = append(object.Ignored, evidence.IgnoredField{By: "ignore_changes"})
		}
		return []desired.Body{configured.OverlayOn(inState, desired.TrustNone)}
	}
	certain, known := configured.OverlayOn(inState, desired.TrustCertain), configured.OverlayOn(inState, desired.TrustKnown)
	object.Body, object.Refreshed.Configured = certain.Object, known.Object
	for _, path := range configured.IgnoredPaths() {
		object.Ignored = append(object.Ignored, evidence.IgnoredField{Path: strings.Join(path.Keys(), "."), By: "ignore_changes"})
	}
	return []desired.Body{certain, known}
}

// completeFromLive adds to a unit what only the live object can tell, such as when Terraform last wrote it.
func completeFromLive(unit *evidence.Unit) {
	ref, _ := unit.SoleObject()
	newest, live := unit.Newest(), unit.Live[ref].Body
	if live == nil {
		return
	}
	created, _ := time.Parse(time.RFC3339, nested.String(live, "metadata", "creationTimestamp"))
	newest.Created = created
	all := writers.Of(live, unit.Tool)
	own := slices.IndexFunc(all, func(w writers.Writer) bool { return w.Role == writers.Tool })
	if own >= 0 && all[own].Time.After(created) {
		newest.Created = all[own].Time
	}
	// An object that looks newly created may have replaced another, whose data is not recorded anywhere.
	newest.First = newest.Created.Equal(created) && len(unit.History) == 1
	unit.HistoryMayBeIncomplete = unit.HistoryMayBeIncomplete || newest.First

	object := newest.Objects[ref]
	switch unit.Resource.Type {
	case provider.Manifest:
		object.Body, _ = provider.TypedLike(object.Body, live).(map[string]any)
	case provider.Kubectl:
		// The kubectl provider stores an update in state even if the API server refused it. The last-applied annotation
		// has the last version that the server accepted.
		var accepted map[string]any
		annotation := nested.String(live, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		if !unit.Tool.ServerSide && kubejson.Unmarshal([]byte(annotation), &accepted) == nil && !reflect.DeepEqual(accepted, object.Body) {
			unit.History = append(unit.History, &evidence.Manifest{
				Name: manifestName, Aborted: true, Objects: evidence.Objects{ref: {APIVersion: object.APIVersion, Body: accepted}},
			})
		}
	}
}
