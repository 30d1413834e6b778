package live

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// object identifies one Kubernetes object of a unit, together with the input that is needed to judge it.
type object struct {
	in   checks.Input
	unit *evidence.Unit
	ref  evidence.Ref
}

// driftFindings maps each cause of drift to its finding, in the order of the report. Each summary is a format that
// takes the object and the name of the unit's manifest, such as "revision 3".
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

// origin groups the drifts of an object. Drifts with the same origin share one finding, with one verdict and one
// remedy.
type origin struct {
	cause  drift.Cause
	author drift.Author
	// manager is the field manager. It is empty for edits by hand, because one patch undoes them all, whoever made
	// them.
	manager              string
	resource, controller string
	// tolerated means that software made the change, and that it does not alter what runs. The finding is then only a
	// warning.
	tolerated bool
}

func originOf(d drift.Drift) origin {
	from := origin{cause: d.Cause, author: d.Author, resource: d.Resource, controller: d.Controller}
	if d.Author != drift.Hand {
		from.manager = d.Manager
	}
	from.tolerated = d.Author == drift.Software && !d.ChangesWhatRuns()
	return from
}

// judgeFields compares an object that exists with its manifest, and returns one finding for each origin of drift.
func judgeFields(o object) (drafts []*finding.Draft, exemptions []finding.Exemption) {
	autoscaler := o.unit.Live[o.ref].Autoscaler
	var origins []origin
	byOrigin := map[origin][]drift.Drift{}
	for _, found := range drift.Live(o.unit, o.ref, o.in.State.PartialResources) {
		from := originOf(found)
		switch {
		case found.Cause == drift.Exempt:
			exemptions = append(exemptions,
				finding.Exemption{Object: o.ref.String(), Path: found.Path.String(), Reason: found.Reason})
		case found.Rescaled() && !autoscaler.Done && !from.tolerated:
			drafts = append(drafts, finding.FromUnread(autoscaler, "The autoscalers of "+o.ref.String()).WithObject(o.ref))
		default:
			if byOrigin[from] == nil {
				origins = append(origins, from)
			}
			byOrigin[from] = append(byOrigin[from], found)
		}
	}
	for _, kind := range driftFindings {
		for _, from := range origins {
			if from.cause == kind.cause {
				d := kind.code.New(kind.summary, o.ref, o.unit.Newest().Name)
				drafts = append(drafts, o.explain(d, from, byOrigin[from]).WithObject(o.ref))
			}
		}
	}
	return drafts, exemptions
}

// explain adds the drifts and the remedy to a finding, with notes on the innocent causes that could not be ruled out.
func (o object) explain(d *finding.Draft, from origin, drifts []drift.Drift) *finding.Draft {
	d.Drifts, d.Undo, d.Patch = drifts, o.remedy, o.patch
	if from.tolerated {
		d.Verdict = finding.Warn
	}
	mutators := o.unit.Cluster.Mutators
	switch {
	case mutators.Done, slices.ContainsFunc(drifts, func(each drift.Drift) bool { return !each.Unattributed }):
	case mutators.Problem != nil:
		return finding.FromProblem(mutators.Problem)
	default:
		// A role that is limited to one namespace can never list webhooks. rollcall must still catch a removed field
		// with such a role, so this is a note and does not change the verdict.
		d.WithNotes("Admission webhooks were not listed, so one of them may have made this change.")
	}
	at := slices.IndexFunc(drifts, func(each drift.Drift) bool { return each.Abandoned })
	if at >= 0 {
		d.WithNotes(drifts[at].Manager + " wrote this for an autoscaler or a canary that no longer asks for it.")
	}
	if problem := o.unit.Live[o.ref].ControllingResources[from.manager].Problem; problem != nil {
		d.WithNotes(strings.TrimSpace(
			problem.Summary + ", and one of them may put " + from.manager + " in charge of these fields. " + problem.Hint))
	}
	if writers.IsTerraform(from.manager) && !o.in.State.WasRead() {
		d.WithNotes("No state was read, so a Terraform resource such as kubernetes_env may be what manages these fields.")
	}
	return d
}
