package live

import (
	"slices"

	"github.com/rollcall/rollcall/verify/internal/finding"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// undoInResource returns the remedy for edits by hand to an object that Terraform writes directly, without Helm. It
// prefers a patch to an apply, because each provider's plan misses some differences.
func (o object) undoInResource(drifts []drift.Drift, redacted bool) finding.RemedyParts {
	cause, noPatch := drifts[0].Cause, o.whyNoPatch(drifts, redacted)
	// When the API server rejects an update, some resources still store the update in state, so the plan shows nothing.
	// That does not apply to a resource whose refresh reads the object back from the cluster.
	refused := o.unit.Newest().Objects[o.ref].Refreshed == nil &&
		slices.ContainsFunc(drifts, func(d drift.Drift) bool { return d.Outdated })
	replace := remedy.Apply(o.in.Terraform(), o.unit.Address)
	lead := "If the change should stay, make it in the configuration. To undo it:"
	switch {
	case o.isImmutable(drifts) && !o.unit.Newest().Objects[o.ref].Partial:
		return finding.WithoutPatch("The object is immutable, so the API server refuses any update of its data. Replace it:\n" + replace)
	case slices.ContainsFunc(drifts, func(d drift.Drift) bool { return d.Manager == "" && o.unit.NeverUpdates(d.Path) }):
		return finding.WithoutPatch(remedy.Recreate(o.in.Terraform(), o.unit))
	case noPatch != "" && refused:
		return finding.WithoutPatch("State records an update that the cluster never accepted, so the plan shows nothing. " +
			noPatch + " This deletes the object and recreates it:\n" + replace)
	case noPatch != "" && cause != drift.Edited:
		return finding.WithoutPatch(o.editByHand(noPatch))
	case noPatch != "":
		return finding.WithoutPatch("If the change should stay, make it in the configuration. " + o.applyAgain())
	case refused:
		lead = "State records an update that the cluster never accepted, so the plan shows nothing. " +
			"If the API server refuses this patch too, correct the configuration, or apply with -replace:"
	case cause == drift.Leftover:
		lead = "If the newest commit is not yet applied, apply it. " +
			"The provider keeps some arguments after they are deleted from the configuration, and its plan then shows nothing. " +
			"To remove them:"
	case cause != drift.Edited:
		lead = "Applying again may not remove an added field. " +
			"Declare it in the configuration, add an ignore rule for it, or remove it:"
	}
	parts := finding.WithPatch(lead, o.patch(drifts))
	if force := o.unit.Tool.MissingForceSetting; force != "" && cause == drift.Edited {
		parts.Outro = []string{"Terraform's next change to these fields will conflict, unless the resource has " + force + "."}
	}
	return parts
}

// isImmutable reports whether any of the drifts is in the data of a ConfigMap or Secret that has immutable: true.
func (o object) isImmutable(drifts []drift.Drift) bool {
	isConfig := o.ref.Is("", "ConfigMap") || o.ref.Is("", "Secret")
	return isConfig && nested.Value(o.unit.Live[o.ref].Body, "immutable") == true &&
		slices.ContainsFunc(drifts, func(d drift.Drift) bool { return d.Path[0].Name != "metadata" })
}

// applyAgain returns the remedy that has Terraform write the object again, forcing conflicts where that is needed.
func (o object) applyAgain() string {
	lead := "To have Terraform write it again"
	if force := o.unit.Tool.MissingForceSetting; force != "" && o.unit.Live[o.ref].Body != nil {
		lead += ", give the resource " + force + ", and apply"
	}
	return lead + ":\n" + remedy.Apply(o.in.Terraform())
}
