package live

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// object is one of a unit's objects.
type object struct {
	workspace evidence.Workspace
	unit      *evidence.Unit
	ref       evidence.Ref
}

// driftFindings gives each cause of drift its finding. A summary takes the object and the version.
var driftFindings = []struct {
	cause   drift.Cause
	code    finding.Code
	summary string
}{
	{cause: drift.Edited, code: finding.FieldChanged, summary: "%s differs from %s"},
	{cause: drift.Inserted, code: finding.FieldAdded, summary: "%s has fields that %s does not declare"},
	{cause: drift.Leftover, code: finding.FieldLeftOver, summary: "%s still has fields that %s no longer declares"},
	{cause: drift.Labelled, code: finding.MetadataAdded, summary: "%s has labels or annotations that %s does not declare"},
	{
		cause: drift.Dropped, code: finding.FieldNotInSchema,
		summary: "%s lacks fields that %s declares, because its kind has no such fields",
	},
}

func judgeFields(o object) (drafts []*finding.Draft, exemptions []finding.Exemption) {
	autoscaler, mutators := o.unit.Live[o.ref].Autoscaler, o.unit.Cluster.Mutators
	byCause := map[drift.Cause][]drift.Drift{}
	for _, found := range drift.Live(o.unit, o.ref) {
		switch {
		case found.Cause == drift.Exempt:
			exemptions = append(exemptions,
				finding.Exemption{Object: o.ref.String(), Path: found.Path.String(), Reason: found.Reason})
		case found.Rescaled() && !autoscaler.Done:
			drafts = append(drafts, finding.FromUnread(autoscaler, "The autoscalers of "+o.ref.String()).WithObject(o.ref))
		default:
			byCause[found.Cause] = append(byCause[found.Cause], found)
		}
	}
	for _, kind := range driftFindings {
		drifts := byCause[kind.cause]
		if len(drifts) == 0 {
			continue
		}
		d := kind.code.New(kind.summary, o.ref, o.unit.Newest().Name)
		d.Drifts, d.Undo = drifts, o.undo
		switch {
		case mutators.Done, slices.ContainsFunc(drifts, func(each drift.Drift) bool { return !each.Unattributed }):
		case mutators.Problem != nil:
			d = finding.FromProblem(mutators.Problem)
		default:
			// Rights to one namespace never include listing webhooks, and must still catch a removed field.
			d.WithNotes("Admission webhooks were not listed, so one of them may have made this change.")
		}
		drafts = append(drafts, d.WithObject(o.ref))
	}
	return drafts, exemptions
}

// undo is the remedy for drifts that have one cause.
func (o object) undo(drifts []drift.Drift, redacted bool) string {
	tool, live, cause := o.unit.Tool, o.unit.Live[o.ref], drifts[0].Cause
	toKeep := "If the change should stay, make it in " + tool.Source + ". "
	// A patch would leave the fields with a manager that the tool's next apply conflicts with.
	patchConflicts := cause == drift.Edited && tool.ServerSide
	switch {
	case cause == drift.Dropped:
		return "The API server discarded them, so they have no effect. " +
			"Correct their spelling or indentation, or upgrade the CRD."
	// A client-side apply may leave a custom resource alone when its manifest has not changed.
	case patchConflicts, redacted && !live.Custom:
		return toKeep + o.reapply()
	case redacted:
		return o.editByHand()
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
	return lead + "\n" + o.kubectl("patch", "--type=json", "-p", drift.Patch(live.Body, drifts))
}

func (o object) reapply() string {
	return "To have " + o.unit.Tool.Name + " write " + o.unit.Newest().Name + " again:\n" +
		remedy.Reapply(o.workspace, o.unit)
}

func (o object) editByHand() string {
	lines := []string{
		"A patch would show a secret. Compare the object with " + o.unit.Newest().Name + ", and put the fields back:",
	}
	if show := o.unit.Tool.Show; len(show) > 0 {
		lines = append(lines, remedy.Command(show...))
	}
	return strings.Join(append(lines, o.kubectl("edit")), "\n")
}

func (o object) kubectl(verb string, args ...string) string {
	return remedy.Kubectl(o.unit.Cluster, o.ref.Namespace, append([]string{verb, o.ref.Resource()}, args...)...)
}
