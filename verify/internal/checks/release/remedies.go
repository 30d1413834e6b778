package release

import (
	"fmt"
	"strconv"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// onResource names the resource whose argument is to be changed.
func onResource(resource *evidence.ReleaseInState) string {
	if len(resource.Module) > 0 {
		return "on " + resource.Address + ", through its module's input"
	}
	return "on " + resource.Address
}

func dropCarriedValues(in checks.Input, release *evidence.Release) []string {
	return []string{
		"Helm keeps the previous values when an upgrade passes none. Fixes, safest first:",
		remedy.Upgrade(release, "1. Set reset_values = true "+onResource(release.InState)+"."),
		remedy.Upgrade(release, "2. Set any harmless value, such as a pod label."),
		"3. Replace the release. " + remedy.ReplaceRelease(in.Terraform(), release),
	}
}

func resendWriteOnly(resource *evidence.ReleaseInState) string {
	if !resource.WriteOnly {
		return fmt.Sprintf("The provider ignores set_wo without a revision. Set set_wo_revision = 1 %s, and apply.",
			onResource(resource))
	}
	return fmt.Sprintf("The provider sends set_wo only when set_wo_revision goes up, and any other upgrade drops it. "+
		"Raise set_wo_revision %s, and apply. Raise it with every later change to this release too.", onResource(resource))
}

// rollBack is the command that restores the last revision that is as Terraform asks, or is empty.
// One that Terraform made comes first, since another may differ in values that state cannot show.
func rollBack(release *evidence.Release) string {
	var target *evidence.Revision
	for _, revision := range release.Revisions[1:] {
		if !revision.Applied() || !releasediff.Matches(release, revision) {
			continue
		}
		if target == nil || target.OutsideTerraform() && !revision.OutsideTerraform() {
			target = revision
		}
	}
	if target == nil {
		return ""
	}
	return remedy.Helm(release, "rollback", strconv.Itoa(target.Number))
}

// restore says how to get back to what Terraform asked for, which an empty plan will not do. It
// never rolls back a revision that Terraform made.
func restore(in checks.Input, release *evidence.Release) string {
	const emptyPlan = "Terraform's plan will not show this. "
	if back := rollBack(release); back != "" && !release.Newest().ByTerraform() {
		return emptyPlan + "To go back to what it applied:\n" + back
	}
	return emptyPlan + forceUpgrade(release) + "\n" +
		"As a last resort, replace the release. " + remedy.ReplaceRelease(in.Terraform(), release)
}

// forceUpgrade names a change that makes Terraform upgrade the release to all that it asks for.
func forceUpgrade(release *evidence.Release) string {
	resource := release.InState
	switch {
	case resource.Reuses() && !releasediff.ChartMatches(release, release.Newest()):
		return remedy.StopReusing(release)
	case resource.WriteOnly:
		return "Raise set_wo_revision " + onResource(resource) + ", and apply."
	case resource.ResetValues || resource.ReuseValues:
		return "Change any value " + onResource(resource) + ", and apply."
	}
	return "Set reset_values = true " + onResource(resource) + ", or change any value, and apply."
}

// restoreChart says how to get the chart that Terraform asks for. A plain apply would keep the
// other chart's defaults with reuse_values, and would drop the values of set_wo.
func restoreChart(in checks.Input, release *evidence.Release) string {
	// A plan compares the version alone, and not the chart's name.
	inPlan := !releasediff.VersionMatches(release, release.Newest())
	if inPlan && !release.InState.Reuses() && !release.InState.WriteOnly {
		return remedy.ApplyDifference(in.Terraform())
	}
	if back := rollBack(release); back != "" && madeByHand(release) {
		return "To go back to what Terraform applied:\n" + back
	}
	return forceUpgrade(release)
}
