package release

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// upgradeReverted warns that the last upgrade failed and was rolled back, as happens with atomic = true. Otherwise it
// returns nil.
func upgradeReverted(release *evidence.Release) *finding.Draft {
	revisions := release.Revisions
	if len(revisions) < 2 || release.Restored(revisions[0]) == 0 || revisions[1].Status != "failed" {
		return nil
	}
	// If the failed upgrade was made by hand, no change of Terraform's was lost.
	if revisions[1].OutsideTerraform() {
		return nil
	}
	return finding.UpgradeReverted.New(
		"Revision %d failed and was rolled back, so the last change to this release is not deployed", revisions[1].Number).
		WithDetails(revisions[1].Description).
		WithRemedy(remedy.Upgrade(release, "Fix the cause in the configuration, then apply again."))
}

// tainted warns that the next apply will replace a release because state marks it as tainted. Otherwise it returns nil.
func tainted(terraform evidence.Terraform, resource *evidence.ReleaseInState) *finding.Draft {
	if !resource.Tainted {
		return nil
	}
	return finding.ReleaseTainted.New("%s is tainted, so the next apply will uninstall and reinstall it", resource.Address).
		WithRemedy("The release already has the right chart and values. To keep it:",
			remedy.State(terraform, "untaint", resource.Address))
}
