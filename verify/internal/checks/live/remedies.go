package live

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/verify/internal/finding"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// remedy returns the remedy for drifts that have the same origin. It offers a patch only if no controller would write
// the fields again, because undoing a controller's work can break whatever depends on it. redacted means that a patch
// would show a secret.
func (o object) remedy(drifts []drift.Drift, redacted bool) finding.RemedyParts {
	from := originOf(drifts[0])
	switch {
	case from.cause == drift.Dropped:
		return finding.WithoutPatch("The API server discarded them, so they have no effect. " +
			"Correct their spelling or indentation, or upgrade the CRD and run rollcall again to put them back.")
	case from.resource != "":
		return finding.WithoutPatch(from.resource + " manages these fields, and its plan shows the difference. " +
			"Set force = true on it, so that it can take them back, and apply:\n" + remedy.Apply(o.in.Terraform()))
	case from.controller != "":
		return finding.WithoutPatch(from.controller + " is in charge of these fields, and puts its own values back. " +
			"If it does not, check that it is running.")
	case from.author != drift.Hand:
		return finding.WithoutPatch(o.otherWriterRemedy(from, drifts, redacted))
	case o.unit.WrittenDirectly():
		return o.undoInResource(drifts, redacted)
	}
	return o.undo(drifts, redacted)
}

// otherWriterRemedy returns the remedy for fields that another program writes: stop the program, or ignore the fields.
func (o object) otherWriterRemedy(from origin, drifts []drift.Drift, redacted bool) string {
	source := o.unit.Tool.Source
	stop := "If " + from.manager + " should not write these fields, stop it first, or it will write them again."
	if from.author == drift.Deployer {
		stop = from.manager + " deploys to this object too. Let only one of the two set these fields."
	}
	if from.cause == drift.Edited && !from.tolerated && o.reapplyRestores() {
		return stop + " If its values should stay, put them in " + source + ", or add an ignore rule for them. " +
			o.reapply()
	}
	return stop + " If it is meant to write them, " + ignoreRules(o.ref, drifts, redacted)
}

// maxPatch is the length of the longest patch command that is printed. It is far below the 128 KiB that Linux allows
// for one argument, and lets several commands fit in one pull request comment.
const maxPatch = 8 << 10

// patch returns the kubectl command that undoes the drifts.
func (o object) patch(drifts []drift.Drift) string {
	return o.kubectl("patch", "--type=json", "-p", drift.Patch(o.unit.Live[o.ref].Body, drifts))
}

// whyNoPatch returns a sentence that says why a patch cannot be printed, or "" if it can.
func (o object) whyNoPatch(drifts []drift.Drift, redacted bool) string {
	switch {
	case redacted:
		return "A patch would show a secret."
	case len(o.patch(drifts)) > maxPatch:
		return "A patch would be too long to paste."
	}
	return ""
}

// undo returns the remedy for edits by hand, and for fields that an earlier version left behind.
func (o object) undo(drifts []drift.Drift, redacted bool) finding.RemedyParts {
	tool, cause, noPatch := o.unit.Tool, drifts[0].Cause, o.whyNoPatch(drifts, redacted)
	toKeep := "If the change should stay, make it in " + tool.Source + ". "
	switch {
	// After a patch, kubectl would own the fields, and the tool's next server-side apply would conflict with it.
	case cause == drift.Edited && tool.ServerSide:
		return finding.WithoutPatch(toKeep + o.reapply())
	case noPatch != "" && cause == drift.Edited && o.reapplyRestores() && len(o.overriders()) == 0:
		return finding.WithoutPatch(toKeep + o.reapply())
	case noPatch != "":
		return finding.WithoutPatch(o.editByHand(noPatch))
	}
	lead := toKeep + "To undo it:"
	switch cause {
	case drift.Inserted, drift.Labelled:
		lead = "Applying again will not remove an added field. " +
			"Declare it in " + tool.Source + ", add an ignore rule for it, or remove it:"
	case drift.Leftover:
		lead = tool.Name + " will not remove these fields. To remove them:"
	default:
	}
	return finding.WithPatch(lead, o.patch(drifts))
}

// reapplyRestores reports whether deploying the same manifest again restores the fields that it declares. A client-side
// apply may leave a custom resource alone when its manifest has not changed.
func (o object) reapplyRestores() bool { return o.unit.Tool.ServerSide || !o.unit.Live[o.ref].Custom }

// reapply returns the remedy that deploys the unit's newest manifest again.
func (o object) reapply() string {
	if o.unit.WrittenDirectly() {
		return o.applyAgain()
	}
	lead := "To have " + o.unit.Tool.Name + " write " + o.unit.Newest().Name + " again"
	if others := o.overriders(); len(others) > 0 {
		lead += ", which like any upgrade also resets the declared fields that " + prose.List(others) + " changed"
	}
	return lead + ":\n" + remedy.Reapply(o.in.Terraform(), o.unit)
}

// overriders names the field managers that have changed a declared field of any of the unit's objects, where the change
// is exempt or tolerated. Deploying the unit again would undo their changes too.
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

// editByHand returns the remedy for when no patch can be printed. why is the sentence from whyNoPatch.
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
