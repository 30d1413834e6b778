// Package live checks that the objects in the cluster match the manifest of each unit. It reports objects that are
// missing or left over and fields that have drifted, says who changed them, and gives a command that undoes the change.
//
// Start at Check. Package drift finds the differences and their causes, and this package turns them into findings and
// remedies. EKS add-ons have no manifest, and are judged in the files addon*.go.
package live

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// Check compares each unit's newest manifest with the cluster.
func Check(in checks.Input) []*finding.Draft {
	drafts, unread := in.EachUnit(judge), slices.Concat(unreadResources(in), unreadAddons(in))
	if len(unread) > 0 && drafts[0].Is(finding.NotChecked) {
		drafts = nil
	}
	drafts = append(drafts, unread...)
	return slices.Concat(drafts, collisions(in), finding.List(nothingReadable(in, drafts)))
}

// judge compares one unit with the cluster. If nothing blocks, the first draft is the unit's pass.
func judge(in checks.Input, unit *evidence.Unit) []*finding.Draft {
	if unit.Addon != nil {
		return judgeAddon(in, unit)
	}
	newest := unit.Newest()
	var drafts []*finding.Draft
	var exemptions []finding.Exemption
	reported := map[string]bool{}
	for _, ref := range newest.Objects.Refs() {
		live := unit.Live[ref]
		switch {
		case live.Problem != nil:
			if !reported[live.Problem.Summary] {
				reported[live.Problem.Summary] = true
				drafts = append(drafts, finding.FromProblem(live.Problem))
			}
		case live.Body != nil:
			found, exempt := judgeFields(object{in: in, unit: unit, ref: ref})
			drafts, exemptions = append(drafts, found...), append(exemptions, exempt...)
		case deletesItself(ref, newest.Objects.Body(ref)):
			exemptions = append(exemptions, finding.Exemption{
				Object: ref.String(), Reason: "the Job deletes itself once finished, so its result is not verified",
			})
		default:
			drafts = append(drafts, missing(object{in: in, unit: unit, ref: ref}))
		}
		if declared := newest.Objects[ref]; declared.DuplicateKeys {
			drafts = append(drafts,
				finding.DuplicateKey.New("%s has a duplicate YAML key; %s keeps the last value", ref, unit.Tool.Name).
					WithObject(ref).
					WithRemedy("Remove the repeated key from "+cmp.Or(declared.Template, unit.Tool.Source)+"."))
		}
	}
	found, exempt := leftovers(in, unit)
	drafts, exemptions = slices.Concat(drafts, found, resourceFaults(in, unit)), append(exemptions, exempt...)
	if !finding.AnyBlocks(drafts) {
		inSync := finding.InSync.New("%s as %s declares", prose.Count(len(newest.Objects), "object"), newest.Name)
		drafts = slices.Insert(drafts, 0, inSync)
	}
	drafts[0].Exemptions = exemptions
	return drafts
}

// deletesItself reports whether an object is a Job that Kubernetes deletes some time after it has finished.
func deletesItself(ref evidence.Ref, declared map[string]any) bool {
	return ref.Is("batch", "Job") && nested.Value(declared, "spec", "ttlSecondsAfterFinished") != nil
}

// missing reports an object that is in the unit's manifest and not in the cluster.
func missing(o object) *finding.Draft {
	fix := o.reapply()
	switch {
	case o.unit.Live[o.ref].Resource == "":
		var release *evidence.Release
		at := slices.IndexFunc(o.in.Releases, func(r *evidence.Release) bool {
			return r.Installed() && r.Unit().Key() == o.unit.Key()
		})
		if at >= 0 {
			release = o.in.Releases[at]
		}
		fix = remedy.Unserved(o.in.Terraform(), o.unit, release, o.ref, fix)
	case o.unit.Newest().Objects[o.ref].Partial:
		fix = "This resource only adds fields to an object that something else creates, so restore that object first. " + fix
	case o.unit.HelmRevision != nil || o.unit.Addon != nil:
		fix = "Terraform's plan will not show this. " + fix
	}
	return finding.ObjectMissing.New("%s is in %s, but not in the cluster", o.ref, o.unit.Newest().Name).
		WithObject(o.ref).WithRemedy(fix)
}
