package forecast

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// withResets adds to an object's planned changes those that only put back what the cluster has lost.
func (o *Outcome) withResets(ref evidence.Ref, fields []Field, partials []evidence.PartialResource) []Field {
	if o.Deployed()[ref] == nil || o.After[ref] == nil || o.Unit.Live[ref] == nil {
		return fields
	}
	drifts := drift.Live(o.Unit, ref, partials)
	writes := !o.Unit.Direct() || len(fields) > 0 || slices.ContainsFunc(drifts, o.planSees)
	pending := o.pending(ref, o.After)
	for _, d := range drifts {
		var edit *drift.Drift
		if d.Cause != drift.Exempt && d.Manager != "" {
			edit = &d
		}
		switch at := slices.IndexFunc(fields, func(f Field) bool { return f.Overlaps(d.Path) }); {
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

// planSees reports whether a drift by itself has the provider of a resource write its object.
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
	// State keeps an update that was refused.
	return !d.Outdated && d.Kind != drift.Added
}

// resets reports whether writing an object again undoes a drift in a field that the commit leaves alone.
func (o *Outcome) resets(ref evidence.Ref, d drift.Drift) bool {
	live, deployed := o.Unit.Live[ref], o.Deployed()[ref]
	// Helm patches these by what changed between two manifests, without a look at the object.
	if !o.Unit.Direct() && (live.Custom || ref.Kind == "CustomResourceDefinition") {
		return false
	}
	switch d.Cause {
	case drift.Edited:
		return true
	case drift.Exempt:
		// An autoscaler's work is undone too, unless the provider was told to leave it.
		return d.Rescaled() && d.Want != nil && len(deployed.Ignored) == 0
	case drift.Inserted, drift.Labelled, drift.Leftover:
		// A list whose items have no keys is written whole.
		inWholeList := d.Path.Last().Kind == fieldpath.Index
		return inWholeList || deployed.Refreshed != nil && !deployed.Partial && !o.providerKeeps(d)
	case drift.Dropped:
	}
	return false
}

// providerKeeps is for a field that a typed resource does not declare.
func (o *Outcome) providerKeeps(d drift.Drift) bool {
	isInternalKey := d.Cause == drift.Labelled && strings.Contains(d.Path.Last().Name, "kubernetes.io/")
	return isInternalKey || o.Keeps != nil && o.Keeps(d.Path)
}
