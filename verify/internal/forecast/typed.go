package forecast

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// withResets adds the drifted fields that the apply would reset, although the commit does not change them. It also marks
// each planned change that overwrites another manager's edit.
func (o *Outcome) withResets(ref evidence.Ref, fields []Field, partials []evidence.PartialResource) []Field {
	if o.Deployed()[ref] == nil || o.After[ref] == nil || o.Unit.Live[ref] == nil {
		return fields
	}
	drifts := drift.Live(o.Unit, ref, partials)
	writes := !o.Unit.WrittenDirectly() || len(fields) > 0 || slices.ContainsFunc(drifts, o.planSees)
	pending := o.pending(ref, o.After)
	for _, d := range drifts {
		var edit *drift.Drift
		if d.Cause != drift.Exempt && d.Manager != "" {
			edit = &d
		}
		at := slices.IndexFunc(fields, func(f Field) bool { return f.Overlaps(d.Path) })
		switch {
		case at >= 0:
			fields[at].Overwrites = edit
			if !fields[at].Hidden && fields[at].Kind == drift.Changed && d.Kind == drift.Changed && len(d.Path) == len(fields[at].Path) {
				fields[at].Got, fields[at].FromLive = d.Got, true
			}
		case writes && o.resets(ref, d) && pending.Includes(change.Undo(d.Difference)):
			fields = append(fields, Field{Difference: change.Undo(d.Difference), FromLive: true, Overwrites: edit})
		}
	}
	return fields
}

// planSees reports whether Terraform's plan shows a drift, so that the drift alone makes the provider write the object.
func (o *Outcome) planSees(d drift.Drift) bool {
	ref, deployed := o.Unit.SoleObject()
	switch {
	case d.Cause == drift.Exempt || !o.resets(ref, d):
		return false
	case deployed.Refreshed != nil:
		return true
	case o.Unit.Resource.Type == "kubernetes_manifest":
		return d.Path[0].Name != "metadata"
	}
	// State also stores an update that the API server refused, so the plan does not see that the object is outdated.
	return !d.Outdated && d.Kind != drift.Added
}

// resets reports whether writing an object again undoes a drift in a field that the commit leaves alone.
func (o *Outcome) resets(ref evidence.Ref, d drift.Drift) bool {
	live, deployed := o.Unit.Live[ref], o.Deployed()[ref]
	// Helm patches custom resources and CRDs with the difference between two manifests, and does not read the live object.
	if !o.Unit.WrittenDirectly() && (live.Custom || ref.Kind == "CustomResourceDefinition") {
		return false
	}
	switch d.Cause {
	case drift.Edited:
		return true
	case drift.Exempt:
		// The apply also resets replicas that an autoscaler set, unless the resource is configured to ignore some fields.
		return d.Rescaled() && d.Want != nil && len(deployed.Ignored) == 0
	case drift.Inserted, drift.Labelled, drift.Leftover:
		// A list whose items have no keys is written whole.
		inWholeList := d.Path.Last().Kind == fieldpath.Index
		return inWholeList || deployed.Refreshed != nil && !deployed.Partial && !o.providerKeeps(d)
	case drift.Dropped:
	}
	return false
}

// providerKeeps reports whether the provider of a typed resource, such as kubernetes_deployment, leaves a field in place
// that the resource does not set.
func (o *Outcome) providerKeeps(d drift.Drift) bool {
	isInternalKey := d.Cause == drift.Labelled && strings.Contains(d.Path.Last().Name, "kubernetes.io/")
	return isInternalKey || o.Keeps != nil && o.Keeps(d.Path)
}
