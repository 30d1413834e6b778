package release

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

func upgradeReverted(release *evidence.Release) *finding.Draft {
	revisions := release.Revisions
	if len(revisions) < 2 || revisions[0].RollbackTo() == 0 || revisions[1].Status != "failed" {
		return nil
	}
	return finding.UpgradeReverted.New(
		"Revision %d failed and was rolled back, so the last change to this release is not deployed", revisions[1].Number).
		WithDetails(revisions[1].Description).
		WithRemedy("Fix the cause in the configuration, then apply again.")
}

func tainted(resource *evidence.Intent) *finding.Draft {
	if !resource.Tainted {
		return nil
	}
	return finding.ReleaseTainted.New("%s is tainted, so the next apply will uninstall and reinstall it", resource.Address).
		WithRemedy("The release is as Terraform asks. To keep it:",
			remedy.Command("terraform", "untaint", resource.Address))
}

// noEffect warns when the commit edited a release's block and no release under that block moved.
func noEffect(in checks.Input, release *evidence.Release) *finding.Draft {
	changed := changedBlock(release)
	if changed == nil || !commitWasApplied(in) {
		return nil
	}
	for _, other := range in.Releases {
		theirs := changedBlock(other)
		untouched := other.Installed() && other.Newest().Created.Before(in.Branch.Landed)
		if theirs != nil && *theirs == *changed && !untouched {
			return nil
		}
	}
	d := finding.ChangeHadNoEffect.New(
		"Commit %s changed the block that makes this release, but Helm has made no revision since",
		evidence.Short(in.Branch.Commit)).
		WithRemedy("If the change was meant for this release, " +
			"look for a misspelled key in a module's input, or for ignore_changes.")
	d.Location = changed
	return d
}

func changedBlock(release *evidence.Release) *evidence.Block {
	if release.Block == nil {
		return nil
	}
	return release.Block.Changed
}

// commitWasApplied takes a merged commit as applied when there is no workspace to ask.
func commitWasApplied(in checks.Input) bool {
	return in.Branch.OnBranch && (in.Run.Skipped != "" || checks.HasCommit(in.ConvergedRun()))
}
