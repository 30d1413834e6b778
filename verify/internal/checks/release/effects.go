package release

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/intent"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// noEffect warns of what the commit changed and ignore_changes keeps from being applied.
func noEffect(in checks.Input, release *evidence.Release) *finding.Draft {
	if release.Declared == nil {
		return nil
	}
	var swallowed []evidence.Mismatch
	for _, change := range release.Declared.Changes {
		if change.Ignored && !change.Held {
			swallowed = append(swallowed, change.Mismatch)
		}
	}
	if len(swallowed) == 0 || release.Declared.Reverted {
		return nil
	}
	d := finding.ChangeHadNoEffect.New("Commit %s changed this release, but ignore_changes keeps Terraform from applying that",
		evidence.Short(in.Branch.Commit)).
		WithRemedy("Take the argument out of ignore_changes in the release's lifecycle block, and apply.")
	return intent.Describe(d, swallowed, "before it had")
}

// orphans warns of releases that left the configuration and the state, but not the cluster.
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
			WithRemedy("If another root or tool has taken it over, nothing is wrong. Otherwise import it again, "+
				"or uninstall it, which deletes its objects:", remedy.Helm(release, "uninstall")))
	}
	return drafts
}
