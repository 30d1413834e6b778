package verify

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

func (j *judge) releases() []*draft {
	if j.State.Problem != nil && j.State.Problem == j.Run.Problem {
		return []*draft{codeSkipped.say("the workspace could not be read")}
	} else if j.State.Problem != nil {
		return unread(j.State.Link)
	}
	drafts := j.placeReleases()
	said := map[*evidence.Problem]bool{}
	for _, release := range j.Releases {
		switch {
		case release.Problem != nil && release.Problem == release.Cluster.Problem:
			if !said[release.Problem] {
				said[release.Problem] = true
				drafts = append(drafts, unreadable(release.Problem).in(release.Cluster))
			}
		case !j.misplaced[release]:
			for _, d := range j.release(release) {
				drafts = append(drafts, d.about(release))
			}
		}
	}
	for _, pattern := range j.Unmatched {
		drafts = append(drafts, codeNothingChecked.say("--release %s matches no release", pattern).
			mend("Write it as NAMESPACE/NAME, where either part may be a glob, and check that this is the right cluster."))
	}
	if len(j.Releases) == 0 && len(j.Unmatched) == 0 {
		drafts = append(drafts, j.noReleases())
	}
	if len(j.State.Unverified) > 0 {
		drafts = append(drafts, codeNotVerified.say("Not verified: %s in state that also reach the cluster", count(len(j.State.Unverified), "other resource")).
			detail(j.State.Unverified...))
	}
	return drafts
}

func (j *judge) noReleases() *draft {
	if j.Nodes.Skipped == "" || j.Rancher.Skipped == "" {
		return codeSkipped.say("the state holds no helm_release")
	}
	return codeNothingChecked.say("The state holds no helm_release and no node group, so nothing was verified").
		mend("Check that this is the right workspace or state file.")
}

func (j *judge) release(release *evidence.Release) []*draft {
	if release.Problem != nil {
		return []*draft{unreadable(release.Problem)}
	}
	if !release.Installed() {
		return []*draft{codeReleaseMissing.say("Terraform's state has this release, but Helm has none in cluster %s", release.Cluster.Name).
			mend("If this is the right cluster, the release was uninstalled. Terraform will install it again:", j.applyCommand())}
	}
	if release.Newest().Status != "deployed" {
		return []*draft{j.unfinished(release)}
	}
	intent := release.Intent
	if intent == nil {
		return []*draft{deployed(release)}
	}
	if intent.ValuesProblem != nil {
		return []*draft{unreadable(intent.ValuesProblem)}
	}
	if d := j.departure(release); d != nil {
		return []*draft{d}
	}
	return append([]*draft{deployed(release)}, j.releaseWarnings(release)...)
}

func deployed(release *evidence.Release) *draft {
	newest, intent := release.Newest(), release.Intent
	d := codeDeployed.say("revision %d of %s %s is deployed", newest.Number, newest.Chart, newest.ChartVersion)
	if intent == nil {
		d.Summary += "; there is no state to compare it with"
		return d
	}
	d.Summary += " with Terraform's values"
	if intent.WriteOnly {
		d.note("Values from set_wo are not in state, so they and any other extra values were not verified.")
	} else if intent.Partial() {
		d.note("With reuse_values, state does not show all the values, so extra ones were not verified.")
	}
	if intent.Revision > 0 && newest.Number > intent.Revision {
		d.note(fmt.Sprintf("Revision %d was made outside Terraform, but has the chart and values that Terraform asks for.", newest.Number))
	}
	if intent.Deposed {
		d.note("State also holds a deposed copy of " + intent.Address + ", which was not judged.")
	}
	return d
}

// timeoutsPerOperation is how often one operation may spend its timeout: on the hooks before, on
// the wait, and on the hooks after.
const timeoutsPerOperation = 3

func (j *judge) unfinished(release *evidence.Release) *draft {
	newest := release.Newest()
	limit := 5 * time.Minute
	if release.Intent != nil && release.Intent.Timeout > 0 {
		limit = release.Intent.Timeout
	}
	pending := strings.HasPrefix(newest.Status, "pending") || newest.Status == "uninstalling"
	switch {
	case !pending:
		return codeReleaseFailed.say("Helm's newest revision, %d, is %s", newest.Number, newest.Status).detail(newest.Description).
			mend("Mend the cause in the configuration, then apply again. Until then the cluster may hold parts of two revisions.")
	case j.Now.Sub(newest.Created) < timeoutsPerOperation*limit:
		return codeReleaseBusy.say("Helm is still working on revision %d (%s, since %s)", newest.Number, newest.Status, j.ago(newest.Created)).
			mend("Wait for it, or raise --timeout.")
	}
	d := codeReleaseStuck.say("Revision %d has been %s for %s, which blocks every later upgrade", newest.Number, newest.Status, span(j.Now.Sub(newest.Created)))
	if good := release.Before(newest); good != nil {
		return d.mend("Helm was interrupted. Go back to the last complete revision, then apply again:", helm(release, "rollback", strconv.Itoa(good.Number)))
	}
	return d.mend("Helm was interrupted, and no revision is complete. Remove the release and what it created, then apply again:",
		helm(release, "uninstall"), j.applyCommand())
}

// valueChanges compares a revision's values with Terraform's, as far as state shows them.
func valueChanges(intent *evidence.Intent, revision *evidence.Revision) []drift.Difference {
	var changes []drift.Difference
	for _, change := range drift.Values(intent.Values, revision.Values) {
		if change.Kind != drift.Added || !intent.Partial() {
			changes = append(changes, change)
		}
	}
	return changes
}

// wantedVersion prefers the configuration to state, whose version a refresh copies from the cluster.
func wantedVersion(release *evidence.Release) string {
	switch render := release.Render; {
	case (render.Origin == evidence.FromGit || render.Origin == evidence.FromDisk) && render.ChartVersion != "":
		return render.ChartVersion
	case release.Block != nil && release.Block.Version != "":
		return release.Block.Version
	}
	return release.Intent.Version
}

func rightChart(release *evidence.Release, revision *evidence.Revision) bool {
	if name := release.Intent.ChartName; name != "" && name != revision.Chart {
		return false
	}
	wanted := wantedVersion(release)
	constraint, err := semver.NewConstraint(wanted)
	version, versionErr := semver.NewVersion(revision.ChartVersion)
	return wanted == "" || wanted == revision.ChartVersion || err == nil && versionErr == nil && constraint.Check(version)
}

// asIntended reports whether a revision has the chart and values that Terraform asks for.
func asIntended(release *evidence.Release, revision *evidence.Revision) bool {
	return rightChart(release, revision) && len(valueChanges(release.Intent, revision)) == 0
}

// departure names the reason why the newest revision is not what Terraform asked for, or is nil.
func (j *judge) departure(release *evidence.Release) *draft {
	newest, intent := release.Newest(), release.Intent
	if asIntended(release, newest) {
		return nil
	}
	changes := valueChanges(intent, newest)
	outsideTerraform := intent.Revision > 0 && newest.Number > intent.Revision
	previous := release.Before(newest)
	var d *draft
	switch {
	case newest.RollbackTo() > 0:
		d = codeRolledBack.say("Revision %d rolled the release back to revision %d, %s, undoing what Terraform applied", newest.Number, newest.RollbackTo(), j.ago(newest.Created)).
			mend(j.restore(release, "If the rollback should stay, revert the change in git.")...)
	case len(changes) == 0:
		d = codeChartVersion.say("Revision %d has chart %s %s, but Terraform asks for %s", newest.Number, newest.Chart, newest.ChartVersion, strings.TrimSpace(intent.ChartName+" "+wantedVersion(release))).
			mend("Terraform sees this difference, so an apply mends it:", j.applyCommand())
	case len(intent.Values) == 0 && !intent.ResetValues && !outsideTerraform && !newest.Install &&
		(previous == nil || len(drift.Values(previous.Values, newest.Values)) == 0):
		d = codeCarriedOver.say("Revision %d still has values that Terraform no longer sets", newest.Number).mend(j.cureCarriedOver(release)...)
	case outsideTerraform || previous != nil && asIntended(release, previous):
		d = codeUpgradedByHand.say("Revision %d was made outside Terraform, %s, with other values", newest.Number, j.ago(newest.Created)).
			mend(j.restore(release, "If the change should stay, make it in the configuration.")...)
	default:
		d = codeValuesDiffer.say("Revision %d does not have the values that Terraform's state records", newest.Number).
			mend(j.restore(release, "An apply failed after writing state, or the release was changed outside Terraform.")...)
	}
	if len(changes) > 0 && !rightChart(release, newest) {
		d.detail(fmt.Sprintf("Its chart is %s %s, where Terraform asks for %s.", newest.Chart, newest.ChartVersion, wantedVersion(release)))
	}
	d.ofValues = true
	return d.differences(changes)
}

func (j *judge) releaseWarnings(release *evidence.Release) []*draft {
	var drafts []*draft
	newest, intent := release.Newest(), release.Intent
	if revisions := release.Revisions; newest.RollbackTo() > 0 && len(revisions) > 1 && revisions[1].Status == "failed" {
		drafts = append(drafts, codeUpgradeUndone.say("Revision %d failed and was rolled back, so the last change to this release is not deployed", revisions[1].Number).
			detail(revisions[1].Description).mend("Mend the cause in the configuration, then apply again."))
	}
	if intent.Tainted {
		drafts = append(drafts, codeTainted.say("%s is tainted, so the next apply will uninstall and reinstall it", intent.Address).
			mend("The release is as Terraform asks. To keep it:", command("terraform", "untaint", intent.Address)))
	}
	if d := j.noEffect(release); d != nil {
		drafts = append(drafts, d)
	}
	return drafts
}

// noEffect warns when the commit edited a release's block and no release under that block moved.
func (j *judge) noEffect(release *evidence.Release) *draft {
	run := j.converged()
	if release.Block == nil || release.Block.Changed == nil || !j.Branch.OnBranch || j.Run.Skipped == "" && (run == nil || !carries(run)) {
		return nil
	}
	changed := *release.Block.Changed
	for _, other := range j.Releases {
		if other.Block != nil && other.Block.Changed != nil && *other.Block.Changed == changed &&
			(!other.Installed() || !other.Newest().Created.Before(j.Branch.Landed)) {
			return nil
		}
	}
	d := codeNoEffect.say("Commit %s changed the block that makes this release, but Helm has made no revision since", evidence.Short(j.Branch.Commit)).
		mend("If the change was meant for this release, look for a misspelled key in a module's input, or for ignore_changes.")
	d.Location = &Location{File: changed.File, Line: changed.Line}
	return d
}
