package release

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

const (
	// defaultTimeout is the default timeout of both Helm and its Terraform provider.
	defaultTimeout = 5 * time.Minute
	// timeoutsPerOperation is how many times one Helm operation can use up its timeout: once for the hooks that run
	// before it, once waiting for the objects, and once for the hooks that run after it.
	timeoutsPerOperation = 3
)

// missing reports a release that is in state and is not installed.
func missing(in checks.Input, release *evidence.Release) *finding.Draft {
	d := finding.ReleaseMissing.New("Terraform's state has this release, but Helm has none in cluster %s",
		release.Cluster.Name)
	if release.Newest() != nil {
		return d.WithRemedy("The release was uninstalled with --keep-history. "+
			"Terraform cannot upgrade such a release, so remove the history and install it again:",
			remedy.Helm(release, "uninstall"), remedy.Apply(in.Terraform()))
	}
	return d.WithRemedy("If this is the right cluster, the release was uninstalled. Terraform will install it again:",
		remedy.Apply(in.Terraform()))
}

// unfinished judges a release whose newest revision does not have the status "deployed". The revision has failed, is in
// progress, or is stuck because it has been pending for longer than Helm could still be working on it.
func unfinished(in checks.Input, release *evidence.Release) *finding.Draft {
	newest := release.Newest()
	timeout := defaultTimeout
	if release.InState != nil && release.InState.Timeout > 0 {
		timeout = release.InState.Timeout
	}
	age := in.Now.Sub(newest.Created)
	pending := strings.HasPrefix(newest.Status, "pending") || newest.Status == "uninstalling"
	switch {
	case !pending:
		return finding.ReleaseFailed.New("Helm's newest revision, %d, is %s", newest.Number, newest.Status).
			WithDetails(newest.Description).
			WithRemedy(afterFailure(release))
	case age < timeoutsPerOperation*timeout:
		return finding.ReleaseInProgress.New("Helm is still working on revision %d (%s, since %s)",
			newest.Number, newest.Status, in.Ago(newest.Created)).WithRemedy(remedy.Wait)
	}
	d := finding.ReleaseStuck.New("Revision %d has been %s for %s, which blocks every later upgrade",
		newest.Number, newest.Status, prose.Duration(age))
	return d.WithRemedy(afterInterruption(in, release)...)
}

// afterFailure returns the remedy for a revision that failed.
func afterFailure(release *evidence.Release) string {
	if release.InState != nil && release.Newest().OutsideTerraform() {
		if back := rollBack(release); back != "" {
			return "That upgrade was made outside Terraform. To go back to what Terraform applied:\n" + back
		}
	}
	return remedy.Upgrade(release, "Fix the cause in the configuration, then apply again.") +
		" Until then the cluster may hold parts of two revisions."
}

// afterInterruption returns the remedy for a revision that is stuck because Helm was interrupted.
func afterInterruption(in checks.Input, release *evidence.Release) []string {
	newest := release.Newest()
	reinstall := []string{remedy.Helm(release, "uninstall"), remedy.Apply(in.Terraform())}
	complete := release.Before(newest)
	switch {
	// An uninstall changes the status of the deployed revision instead of adding a new one, so rolling back to the
	// revision before it would deploy an outdated version.
	case newest.Status == "uninstalling":
		return slices.Insert(reinstall, 0, "An uninstall was interrupted. Finish it, then install the release again:")
	case complete == nil || newest.Install:
		return slices.Insert(reinstall, 0,
			"Helm was interrupted, and no revision is complete. Remove the release and what it created, then apply again:")
	}
	return []string{
		"Helm was interrupted. Go back to the last complete revision, then apply again:",
		remedy.Helm(release, "rollback", strconv.Itoa(complete.Number)),
	}
}
