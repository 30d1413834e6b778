package preview

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// brokenChart reports a chart that Helm cannot load or render. It is nil for any other refusal.
func brokenChart(refusal *evidence.Refusal) *finding.Draft {
	var d *finding.Draft
	switch {
	case refusal == nil:
		return nil
	case refusal.Reason == evidence.ChartDoesNotLoad:
		d = finding.ChartDoesNotRender.New("The chart %s cannot be loaded", refusal.Name)
	case refusal.Reason == evidence.ChartDoesNotRender:
		d = finding.ChartDoesNotRender.New("The chart does not render")
	default:
		return nil
	}
	return d.WithDetails(refusal.Detail).WithRemedy("Correct the chart, or its values.")
}

// refusedPlan reports why Terraform or a provider will stop before writing any object, or returns nil. A chart that
// does not load or render is reported by brokenChart instead.
func refusedPlan(o *forecast.Outcome) *finding.Draft {
	refusal := o.Refusal
	if refusal == nil {
		return nil
	}
	switch refusal.Reason {
	case evidence.InvalidValues:
		return finding.ApplyRefused.New("The provider will reject this release's values").
			WithDetails(refusal.Detail).WithRemedy("Correct the values.")
	case evidence.ChartVersionDiffers:
		return finding.ApplyRefused.New("The chart %s has version %s, and the provider refuses a plan whose version argument differs",
			refusal.Name, refusal.Detail).WithRemedy("Set the version argument to the chart's version, or remove the argument.")
	case evidence.ReleaseNameTaken:
		return finding.ApplyRefused.New("Helm already has a release %s, so the install will be refused", refusal.Name).
			WithRemedy("Import it with an import block, or choose another name.")
	case evidence.InvalidReleaseName:
		return finding.ApplyRefused.New("Helm will refuse the name of this release").
			WithRemedy("Use at most 53 lower-case letters, digits, dashes and dots.")
	case evidence.RenamedWithoutMove:
		return finding.ApplyRefused.New(
			"The commit renames this resource to %s with no moved block, so Terraform will delete and create it at the same time",
			refusal.Name).WithRemedy("Add a moved block, with from = " + o.Unit.Address + " and to = " + refusal.Name + ".")
	case evidence.TypeChanged:
		change := *refusal.TypeChange
		return finding.ApplyRefused.New("%s", remedy.TypeChangeOutcome(change)).WithRemedy(remedy.ChangeType(change))
	case evidence.ChartNotInRepository:
		fix := "Correct the chart's name or its repository, or publish the chart before you merge."
		if len(refusal.Nearest) > 0 {
			fix = "Did you mean " + refusal.Nearest[0] + "? " + fix
		}
		return finding.ApplyRefused.New("The chart %s does not exist: the repository has no chart of that name", refusal.Name).WithRemedy(fix)
	case evidence.VersionNotInRepository:
		d := finding.ApplyRefused.New("The chart %s does not exist: the repository has no such version", refusal.Name)
		if len(refusal.Nearest) > 0 {
			d.WithNotes("The repository has " + prose.List(refusal.Nearest) + ".")
		}
		return d.WithRemedy("Choose a version that exists, or publish this one before you merge.")
	default:
		return refusedConfiguration(refusal)
	}
}

// keepProtected is the remedy for a plan that prevent_destroy stops.
const keepProtected = "Revert the change that replaces or removes it. If you do mean to destroy it, remove prevent_destroy."

// preventedDestroy reports a resource with prevent_destroy that the apply would delete or replace, or returns nil.
func preventedDestroy(o *forecast.Outcome) *finding.Draft {
	recreatesObject := o.Unit.WrittenDirectly() && slices.ContainsFunc(o.Objects, func(object forecast.Object) bool {
		return object.Kind == forecast.Replaced
	})
	destroys := o.Action == evidence.Delete || o.Action == evidence.Replace || recreatesObject
	if !o.Protected || !destroys {
		return nil
	}
	return finding.ApplyRefused.New("Terraform will refuse a plan that destroys this %s, since it has prevent_destroy", o.Unit.Noun).
		WithRemedy(keepProtected)
}
