package release

import (
	"fmt"
	"strconv"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// onResource returns the phrase of a remedy that says where to change an argument, such as "on helm_release.app".
func onResource(resource *evidence.ReleaseInState) string {
	if len(resource.Module) > 0 {
		return "on " + resource.Address + ", through its module's input"
	}
	return "on " + resource.Address
}

// dropCarriedValues returns the remedy for values that Helm kept because an upgrade passed no values.
func dropCarriedValues(in checks.Input, release *evidence.Release) []string {
	return []string{
		"Helm keeps the previous values when an upgrade passes none. Fixes, safest first:",
		remedy.Upgrade(release, "1. Set reset_values = true "+onResource(release.InState)+"."),
		remedy.Upgrade(release, "2. Set any harmless value, such as a pod label."),
		"3. Replace the release. " + remedy.ReplaceRelease(in.Terraform(), release),
	}
}

// resendWriteOnly returns the remedy for values of set_wo that Helm lacks.
func resendWriteOnly(resource *evidence.ReleaseInState) string {
	if !resource.WriteOnly {
		return fmt.Sprintf("The provider ignores set_wo without a revision. Set set_wo_revision = 1 %s, and apply.",
			onResource(resource))
	}
	return fmt.Sprintf("The provider sends set_wo only when set_wo_revision goes up, and any other upgrade drops it. "+
		"Raise set_wo_revision %s, and apply. Raise it with every later change to this release too.", onResource(resource))
}

// rollBack returns the command that restores the newest earlier revision that matches state, or "" if there is none. It
// prefers a revision that Terraform made, because any other revision may differ in values that state does not show.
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

// restore returns the remedy that brings a release back to what Terraform asks for. A plain apply would not do that,
// because the plan is empty. The remedy never suggests rolling back a revision that Terraform made.
func restore(in checks.Input, release *evidence.Release) string {
	const emptyPlan = "Terraform's plan will not show this. "
	back := rollBack(release)
	if back != "" && !release.Newest().ByTerraform() {
		return emptyPlan + "To go back to what Terraform applied:\n" + back
	}
	return emptyPlan + forceUpgrade(release) + "\n" +
		"As a last resort, replace the release. " + remedy.ReplaceRelease(in.Terraform(), release)
}

// forceUpgrade suggests a change to the configuration that makes Terraform upgrade the release, and so send its chart
// and values again.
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

// restoreChart returns the remedy for a release that has the wrong chart. A plain apply is not always enough: with
// reuse_values it keeps the wrong chart's defaults, and it drops the values of set_wo.
func restoreChart(in checks.Input, release *evidence.Release) string {
	// Terraform's plan notices a different chart version, but not a different chart name.
	inPlan := !releasediff.VersionMatches(release, release.Newest())
	if inPlan && !release.InState.Reuses() && !release.InState.WriteOnly {
		return remedy.ApplyDifference(in.Terraform())
	}
	back := rollBack(release)
	if back != "" && madeByHand(release) {
		return "To go back to what Terraform applied:\n" + back
	}
	return forceUpgrade(release)
}
