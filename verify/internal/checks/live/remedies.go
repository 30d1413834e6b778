package live

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// remedy is for drifts that have one origin. It has a patch only where nothing would write the
// fields again, since undoing software's work can break what depends on it.
func (o object) remedy(drifts []drift.Drift, redacted bool) string {
	switch from := originOf(drifts[0]); {
	case from.cause == drift.Dropped:
		return "The API server discarded them, so they have no effect. " +
			"Correct their spelling or indentation, or upgrade the CRD and run rollcall again to put them back."
	case from.resource != "":
		return from.resource + " manages these fields, and its plan shows the difference. " +
			"Set force = true on it, so that it can take them back, and apply:\n" + remedy.Apply(o.in.Terraform())
	case from.controller != "":
		return from.controller + " is in charge of these fields, and puts its own values back. " +
			"If they stay as they are, check that it is running."
	case from.author != drift.Hand:
		return o.settle(from, drifts)
	case o.unit.Direct():
		return o.undoInResource(drifts, redacted)
	}
	return o.undo(drifts, redacted)
}

// settle is the remedy for fields that another program writes.
func (o object) settle(from origin, drifts []drift.Drift) string {
	source := o.unit.Tool.Source
	stop := "If " + from.manager + " should not write them, stop it, or it will write them again."
	if from.author == drift.Deployer {
		stop = from.manager + " deploys to this object too. Let only one of the two set these fields."
	}
	if from.cause == drift.Edited && !from.tolerated && o.reapplyRestores() {
		return stop + " If its values should stay, put them in " + source + ", or give them an ignore rule. " +
			o.reapply()
	}
	return stop + " If it is meant to write them, add this to .rollcall.yaml:\n" + ignoreRules(o.ref, drifts)
}

// maxPatch keeps a command far below the 128 KiB that Linux allows one argument, and lets several
// fit in one comment.
const maxPatch = 8 << 10

func (o object) patch(drifts []drift.Drift) string {
	return o.kubectl("patch", "--type=json", "-p", drift.Patch(o.unit.Live[o.ref].Body, drifts))
}

// whyNoPatch is a sentence that says why a patch cannot be printed, or empty if it can.
func (o object) whyNoPatch(drifts []drift.Drift, redacted bool) string {
	switch {
	case redacted:
		return "A patch would show a secret."
	case len(o.patch(drifts)) > maxPatch:
		return "A patch would be too long to paste."
	}
	return ""
}

// undo is the remedy for edits by hand, and for leftovers.
func (o object) undo(drifts []drift.Drift, redacted bool) string {
	tool, cause, noPatch := o.unit.Tool, drifts[0].Cause, o.whyNoPatch(drifts, redacted)
	toKeep := "If the change should stay, make it in " + tool.Source + ". "
	switch {
	// A patch would leave the fields with a manager that the tool's next apply conflicts with.
	case cause == drift.Edited && tool.ServerSide:
		return toKeep + o.reapply()
	case noPatch != "" && cause == drift.Edited && o.reapplyRestores() && len(o.overriders()) == 0:
		return toKeep + o.reapply()
	case noPatch != "":
		return o.editByHand(noPatch)
	}
	lead := toKeep + "To undo it:"
	switch cause {
	case drift.Inserted, drift.Labelled:
		lead = "Applying again will not remove an added field. " +
			"Declare it in " + tool.Source + ", give it an ignore rule, or remove it:"
	case drift.Leftover:
		lead = tool.Name + " will not remove them. To do so:"
	default:
	}
	return lead + "\n" + o.patch(drifts)
}

// reapplyRestores reports whether writing the same version again puts declared fields back. A
// client-side apply may leave a custom resource alone when its manifest has not changed.
func (o object) reapplyRestores() bool { return o.unit.Tool.ServerSide || !o.unit.Live[o.ref].Custom }

func (o object) reapply() string {
	if o.unit.Direct() {
		return o.applyAgain()
	}
	lead := "To have " + o.unit.Tool.Name + " write " + o.unit.Newest().Name + " again"
	if others := o.overriders(); len(others) > 0 {
		lead += ", which like any upgrade also resets the declared fields that " + prose.List(others) + " changed"
	}
	return lead + ":\n" + remedy.Reapply(o.in.Terraform(), o.unit)
}

// overriders names the managers that have rightly changed a declared field anywhere in the unit.
func (o object) overriders() []string {
	var names []string
	for ref := range o.unit.Newest().Objects {
		if o.unit.Live[ref].Body == nil {
			continue
		}
		for _, d := range drift.Live(o.unit, ref, o.in.State.PartialResources) {
			if d.Kind != drift.Added && d.Manager != "" && (d.Cause == drift.Exempt || originOf(d).tolerated) {
				names = append(names, d.Manager)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (o object) editByHand(why string) string {
	lines := []string{why + " Compare the object with " + o.unit.Newest().Name + ", and put the fields back:"}
	if o.unit.HelmRevision != nil {
		lines = append(lines, remedy.GetManifest(o.unit))
	}
	return strings.Join(append(lines, o.kubectl("edit")), "\n")
}

func (o object) kubectl(verb string, args ...string) string {
	return remedy.Kubectl(o.unit.Cluster, o.ref.Namespace, append([]string{verb, o.ref.Resource()}, args...)...)
}
