package release

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// ignoredChanges warns about changes in the commit that Terraform did not apply because of ignore_changes.
func ignoredChanges(in checks.Input, release *evidence.Release) *finding.Draft {
	if release.Configured == nil {
		return nil
	}
	var ignored []evidence.Mismatch
	for _, change := range release.Configured.Changes {
		if change.Ignored && !change.InState {
			ignored = append(ignored, change.Mismatch)
		}
	}
	if len(ignored) == 0 || release.Configured.Reverted {
		return nil
	}
	d := finding.ChangeHadNoEffect.New("Commit %s changed this release, but ignore_changes keeps Terraform from applying that",
		evidence.Short(in.Branch.Commit)).
		WithRemedy("Take the argument out of ignore_changes in the release's lifecycle block, and apply.")
	return releasediff.Describe(d, ignored, "before it had")
}

// overridden warns about a change to the argument values that has no effect, because a set block overrides the same
// key.
func overridden(in checks.Input, release *evidence.Release) *finding.Draft {
	if release.Configured == nil || len(release.Configured.Overridden) == 0 || release.Configured.Reverted {
		return nil
	}
	var names []string
	for _, each := range release.Configured.Overridden {
		names = append(names, each.Path.String())
	}
	first := release.Configured.Overridden[0]
	d := finding.ChangeHadNoEffect.New("Commit %s changed %s in values, but the release's %s overrides that",
		evidence.Short(in.Branch.Commit), prose.List(names), first.Argument)
	d.Location = first.Location
	return d.WithRemedy("Change the value in " + first.Argument + ", or take " + names[0] + " out of it, and apply.")
}

// reusedValues reports values that were removed from the configuration, but that Helm still has because of
// reuse_values.
func reusedValues(release *evidence.Release) *finding.Draft {
	if release.Configured == nil {
		return nil
	}
	newest := release.Newest()
	d := finding.ValuesCarriedOver.New("Revision %d still has values that Terraform no longer sets", newest.Number)
	for _, removed := range release.Configured.Removed {
		if kept, found := removed.Path.Get(newest.Values); found && kept != nil {
			d.DriftsInValues, d.Location = true, cmp.Or(d.Location, removed.Location)
			d.WithDifferences([]drift.Difference{{Path: removed.Path, Kind: drift.Added, Got: kept}})
		}
	}
	if len(d.Drifts) == 0 {
		return nil
	}
	return d.WithRemedy("With reuse_values, Helm keeps every value that it has ever been given. Fixes, safest first:",
		remedy.Upgrade(release, "1. Give each of them the value that it should have, such as [] for a list. "+
			"Setting it to null does not work."),
		remedy.Upgrade(release, "2. Replace reuse_values with reset_values = true. That also drops any value that was set by hand."))
}

// orphans warns about releases that are gone from the configuration and from state, but are still installed in the
// cluster.
func orphans(in checks.Input) []*finding.Draft {
	var drafts []*finding.Draft
	for _, orphan := range in.Configuration.Orphans {
		release := orphan.Release
		if slices.ContainsFunc(in.Releases, func(managed *evidence.Release) bool { return managed.ID() == release.ID() }) {
			continue
		}
		drafts = append(drafts, finding.ReleaseOrphaned.New(
			"Commit %s stopped declaring %s, and state no longer has it, but the release is still installed",
			evidence.Short(orphan.DroppedBy), orphan.Address).
			On(release.ID()).In(release.Cluster).
			WithRemedy("If another root or tool has taken it over, say so with a removed block that has destroy = false. "+
				"Otherwise import it again, or uninstall it, which deletes its objects:", remedy.Helm(release, "uninstall")))
	}
	return drafts
}
