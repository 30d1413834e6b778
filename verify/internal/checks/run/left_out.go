package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// judgeLeftOut warns of a recent change to what we cannot evaluate.
func (c comparison) judgeLeftOut(s subject) *finding.Draft {
	changed := slices.DeleteFunc(slices.Clone(s.LeftOut), func(each evidence.LeftOut) bool { return !c.inDoubt(each.LastEdit, s) })
	if len(changed) == 0 || c.proof != nil {
		return nil
	}
	return c.notEvaluated(changed, "this "+s.Noun())
}

// inDoubt reports whether an edit to a resource was made, and nothing shows an apply since. An apply
// need not write that resource, so once other commits have followed, a write of any will do.
func (c comparison) inDoubt(edit evidence.Edit, s subject) bool {
	holdsTheRest := slices.ContainsFunc(s.Changes, func(change evidence.Change) bool { return change.Held })
	written := upgradedSince(s.release, edit) || writtenSince(s.unit, edit)
	followed := edit.Time.Before(c.Branch.Landed)
	return edit.Commit != "" && !holdsTheRest && !written && (!followed || !c.appliedSince(edit))
}

func upgradedSince(release *evidence.Release, edit evidence.Edit) bool {
	return release != nil && release.Installed() && release.Newest().Created.After(edit.Time) &&
		!release.Newest().OutsideTerraform()
}

func writtenSince(unit *evidence.Unit, edit evidence.Edit) bool {
	return unit != nil && unit.Direct() && len(unit.History) > 0 && unit.Newest().Created.After(edit.Time)
}

// appliedSince reports whether Terraform has written the state, or any release or object, since an edit.
func (c comparison) appliedSince(edit evidence.Edit) bool {
	return c.State.Written.After(edit.Time) ||
		slices.ContainsFunc(c.Releases, func(release *evidence.Release) bool { return upgradedSince(release, edit) }) ||
		slices.ContainsFunc(c.Resources, func(unit *evidence.Unit) bool { return writtenSince(unit, edit) })
}

// notEvaluated calls what is unknown as a whole by the given name.
func (c comparison) notEvaluated(changed []evidence.LeftOut, whole string) *finding.Draft {
	var names, details []string
	for _, each := range changed {
		name := cmp.Or(each.Address, each.String(), whole)
		names = append(names, name)
		details = append(details, fmt.Sprintf("%s: %s", name, prose.List(each.Reasons)))
	}
	d := finding.ChangeNotProven.New("Commit %s changed %s, which cannot be evaluated, and nothing shows an apply since",
		evidence.Short(changed[0].LastEdit.Commit), prose.List(distinct(names)))
	d.Location = changed[0].Location
	return d.WithDetails(distinct(details)...).WithRemedy(c.howToProve(changed[0]))
}

func (c comparison) howToProve(unknown evidence.LeftOut) string {
	const orPlan = ", or pass a plan of the commit with --plan."
	switch {
	case unknown.Needs == evidence.NeedsSupport:
		return "Check that Terraform's plan of the commit is empty."
	case unknown.Needs == evidence.NeedsFix:
		return "Terraform would refuse this too, unless its run has files that git lacks. Check that with a plan, " +
			"and if there is one, pass it with --plan."
	case c.config.Planned:
		return "Apply, and verify with a plan made afterwards."
	case unknown.Needs == evidence.NeedsVariable:
		return "To prove it, give " + unknown.Variable + " with --var or --var-file" + orPlan
	case unknown.Needs == evidence.NeedsModules:
		return "To prove it, give rollcall the access that `init` has to that module" + orPlan
	case unknown.Needs == evidence.NeedsWorkspaceName:
		return "To prove it, set TF_WORKSPACE" + orPlan
	}
	return "To prove it, pass the output of `terraform show -json` for a plan of the commit with --plan."
}
