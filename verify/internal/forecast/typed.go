package forecast

import (
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// providerResets reports whether the provider of a typed resource, such as kubernetes_deployment, undoes a drift when it
// writes the object. It refreshes its state from the live object first, so it undoes whatever it has an argument for.
func (o *Outcome) providerResets(ref evidence.Ref, d drift.Drift) bool {
	deployed := o.Deployed()[ref]
	switch d.Cause {
	case drift.Edited:
		return true
	case drift.Exempt:
		// It also resets replicas that an autoscaler set, unless the resource is configured to ignore some fields.
		return d.Rescaled() && d.Want != nil && len(deployed.Ignored) == 0
	case drift.Inserted, drift.Labelled, drift.Leftover:
		// A list whose items have no keys is written whole.
		inWholeList := d.Path.Last().Kind == fieldpath.Index
		return inWholeList || deployed.Refreshed != nil && !deployed.Partial && !o.providerKeeps(d)
	case drift.Dropped:
	}
	return false
}

// providerKeeps reports whether the provider leaves a field in place that the resource does not set.
func (o *Outcome) providerKeeps(d drift.Drift) bool {
	isInternalKey := d.Cause == drift.Labelled && strings.Contains(d.Path.Last().Name, "kubernetes.io/")
	return isInternalKey || o.Keeps != nil && o.Keeps(d.Path)
}
