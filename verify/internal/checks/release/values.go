package release

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/intent"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// notAsIntended says why the newest revision lacks the chart or values that Terraform asks for.
func notAsIntended(in checks.Input, release *evidence.Release) *finding.Draft {
	newest, version := release.Newest(), intent.ChartVersion(release)
	changes := intent.ValueChanges(release, newest)
	var d *finding.Draft
	switch {
	case newest.RollbackTo() > 0:
		d = finding.RolledBack.New("Revision %d rolled the release back to revision %d, %s, undoing what Terraform applied",
			newest.Number, newest.RollbackTo(), in.Ago(newest.Created)).
			WithRemedy("If the rollback should stay, revert the change in git. " + restore(in, release))
	case len(changes) == 0:
		d = finding.WrongChartVersion.New("Revision %d has chart %s %s, but Terraform asks for %s",
			newest.Number, newest.Chart, newest.ChartVersion, strings.TrimSpace(release.Intent.ChartName+" "+version)).
			WithRemedy(remedy.ApplyDifference(in.Run.Workspace))
	case valuesCarriedOver(release):
		d = finding.ValuesCarriedOver.New("Revision %d still has values that Terraform no longer sets", newest.Number).
			WithRemedy(dropCarriedValues(in, release)...)
	case upgradedByHand(release):
		d = finding.UpgradedByHand.New("Revision %d was made outside Terraform, %s, with other values",
			newest.Number, in.Ago(newest.Created)).
			WithRemedy("If the change should stay, make it in the configuration. " + restore(in, release))
	default:
		d = finding.ValuesDiffer.New("Revision %d does not have the values that Terraform's state records", newest.Number).
			WithRemedy("An apply failed after writing state, or the release was changed outside Terraform. " +
				restore(in, release))
	}
	if len(changes) > 0 && !intent.ChartMatches(release, newest) {
		d.WithDetails(fmt.Sprintf("Its chart is %s %s, where Terraform asks for %s.",
			newest.Chart, newest.ChartVersion, version))
	}
	d.OfValues = true
	return d.WithDifferences(changes)
}

// newerThanState reports whether Helm has made a revision since Terraform last applied or refreshed.
func newerThanState(release *evidence.Release) bool {
	return release.Intent.Revision > 0 && release.Newest().Number > release.Intent.Revision
}

// valuesCarriedOver recognises Helm's rule that an upgrade which passes no values at all, and does
// not reset them, keeps those of the previous revision.
func valuesCarriedOver(release *evidence.Release) bool {
	newest := release.Newest()
	previous := release.Before(newest)
	passedNoValues := len(release.Intent.Values) == 0 && !release.Intent.ResetValues
	upgradedByTerraform := !newest.Install && !newerThanState(release)
	keptPrevious := previous == nil || len(drift.Values(previous.Values, newest.Values)) == 0
	return passedNoValues && upgradedByTerraform && keptPrevious
}

// upgradedByHand allows for a refresh, after which only the previous revision shows what Terraform applied.
func upgradedByHand(release *evidence.Release) bool {
	previous := release.Before(release.Newest())
	return newerThanState(release) || previous != nil && intent.Matches(release, previous)
}

func dropCarriedValues(in checks.Input, release *evidence.Release) []string {
	reset := "1. Set reset_values = true on " + release.Intent.Address
	if len(release.Intent.Module) > 0 {
		reset += ", through its module's input"
	}
	return []string{
		"Helm keeps the previous values when an upgrade passes none. Fixes, safest first:",
		reset + ".",
		"2. Set any harmless value, such as a pod label.",
		"3. Replace the release. " + remedy.ReplaceRelease(in.Run.Workspace, release),
	}
}

// restore says how to get back to what Terraform asked for, which an empty plan will not do.
func restore(in checks.Input, release *evidence.Release) string {
	const emptyPlan = "Terraform's plan will not show this. "
	for _, revision := range release.Revisions[1:] {
		if revision.Applied() && intent.Matches(release, revision) {
			return emptyPlan + "To go back to what it applied:\n" +
				remedy.Helm(release, "rollback", strconv.Itoa(revision.Number))
		}
	}
	return emptyPlan + "Set reset_values = true on " + release.Intent.Address + ", or change any value, and apply.\n" +
		"As a last resort, replace the release. " + remedy.ReplaceRelease(in.Run.Workspace, release)
}
