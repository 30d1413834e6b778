// Package preview judges what applying a commit will do, before the commit is merged. It reports an apply that will
// fail (refusals.go and plan_refusals.go), objects that will be invalid or not as the commit asks (faults.go), changes
// that the apply will silently not make (losses.go), and harmful side effects (hazards.go, deletions.go and
// placement.go). Each finding is filed under the check that would report the problem after the apply. Start at Check.
package preview

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// Input is the input of the other checks, together with the predicted outcome for each resource.
type Input struct {
	checks.Input
	Outcomes []*forecast.Outcome

	// Check fills in the index.
	index
}

// under files the drafts that are not nil under a check, and returns them.
func under(check finding.Check, drafts ...*finding.Draft) []*finding.Draft {
	drafts = finding.List(drafts...)
	for _, d := range drafts {
		d.Check = check
	}
	return drafts
}

// Check returns the problems that applying the commit will cause. A problem that applying the base branch would cause
// too is only a warning, and is left out altogether if the commit changes nothing in the cluster.
func Check(in Input) []*finding.Draft {
	if problem := in.Preview.Problem; problem != nil {
		return under(finding.CheckRelease, finding.FromProblem(problem))
	}
	in.index = newIndex(in)
	var own, inherited []*finding.Draft
	for _, o := range in.Outcomes {
		var inBase []*finding.Draft
		if o.Base != nil {
			inBase = judge(in, o.Base)
		}
		for _, d := range judge(in, o) {
			same := func(other *finding.Draft) bool {
				return other.Code == d.Code && other.Ref == d.Ref && other.Summary == d.Summary
			}
			// If rollcall cannot tell what the commit does, that counts against the commit even when the base has the
			// same finding.
			unpredictable := d.Verdict == finding.Unknown || d.Is(finding.NotPreviewed)
			if o.ChangedByCommit && (unpredictable || !slices.ContainsFunc(inBase, same)) {
				own = append(own, d)
			} else {
				inherited = append(inherited, asInherited(in, d))
			}
		}
	}
	if len(own) > 0 || slices.ContainsFunc(in.Outcomes, (*forecast.Outcome).Changes) {
		own = append(own, inherited...)
	}
	return slices.Concat(under(finding.CheckBranch, uncommitted(in.Preview)), own)
}

// asInherited turns a finding into a warning, because the base branch has the same problem.
func asInherited(in Input, d *finding.Draft) *finding.Draft {
	d.Verdict = finding.Warn
	return d.WithNotes("This problem is already on " + in.Branch.Name + ". The commit did not cause it.")
}

func uncommitted(preview *evidence.Preview) *finding.Draft {
	if len(preview.Uncommitted) == 0 {
		return nil
	}
	return finding.LocalChanges.New("Uncommitted changes are not previewed").
		WithDetails(prose.List(preview.Uncommitted)).WithRemedy("Commit them, and preview again.")
}

// judge returns every finding about the outcome for one resource.
func judge(in Input, o *forecast.Outcome) []*finding.Draft {
	var drafts []*finding.Draft
	if problem := unread(in, o); problem != nil {
		drafts = under(finding.CheckRelease, finding.FromProblem(problem))
	} else {
		drafts = slices.Concat(
			under(finding.CheckRelease, losses(in, o)...),
			under(finding.CheckRelease, unusedValues(o), notPreviewed(o)),
			under(finding.CheckManifest, brokenChart(o.Refusal), outdatedCRDs(o)),
			under(finding.CheckLive, refusals(in, o)...),
			faults(o),
			under(finding.CheckLive, sharedManager(in, o)),
			under(finding.CheckLive, overwritten(o)...),
			under(finding.CheckLive, deletions(o)),
			under(finding.CheckRollout, podFaults(in, o)...),
		)
	}
	for _, d := range drafts {
		d.About(o.Unit)
	}
	return drafts
}

// unread returns the problem that keeps rollcall from predicting the effect on a resource, or nil.
func unread(in Input, o *forecast.Outcome) *evidence.Problem {
	if o.Problem != nil {
		return o.Problem
	}
	if in.Identity.Misplaced(o.Unit) || len(o.Unit.History) == 0 && o.Unit.Cluster != nil && in.Identity.IsWrongCluster(o.Unit.Cluster) {
		return &evidence.Problem{
			Summary: "Cluster " + o.Unit.Cluster.Name + " does not look like the one that this state manages",
			Hint:    "`rollcall verify` says why. Check --context, and contexts in .rollcall.yaml.",
		}
	}
	if o.After == nil {
		return nil
	}
	for _, ref := range o.Deployed().Refs() {
		if problem := o.LiveObject(ref).Problem; problem != nil {
			return problem
		}
	}
	for _, ref := range change.Refs(o.After, o.HookRenders.After) {
		if problem := o.Definitions[ref].Problem; problem != nil {
			return problem
		}
	}
	return nil
}

// notPreviewed reports the parts of the apply that could not be predicted, or returns nil. That is only a warning if the
// commit's change does show in the objects, and rollcall merely cannot promise that they are exact.
func notPreviewed(o *forecast.Outcome) *finding.Draft {
	reasons := slices.Clone(o.NotPreviewed)
	for _, ref := range o.After.Refs() {
		if o.LiveObject(ref).Problem != nil {
			reasons = append(reasons, "Whether "+ref.String()+" already exists could not be read.")
		}
	}
	if len(reasons)+len(o.Caveats) == 0 {
		return nil
	}
	summary := "Part of what the apply will do to this %s is not previewed"
	if o.After == nil {
		summary = "What the apply will do to this %s is not previewed"
	}
	d := finding.NotPreviewed.New(summary, o.Unit.Noun).WithNotes(slices.Compact(slices.Concat(reasons, o.Caveats))...).
		WithRemedy("Read Terraform's plan for it. Where a value is not known, --var, --var-file or --plan may supply it.",
			"To let such changes pass, add an ignore rule with the code not-previewed.")
	if len(reasons) == 0 && slices.ContainsFunc(o.Objects, func(object forecast.Object) bool { return !object.FromBase }) {
		d.Verdict = finding.Warn
	}
	return d
}
