package release

import (
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/helmvalues"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
)

// explainMismatch reports why Helm's newest revision does not have the chart or values in state.
func explainMismatch(in checks.Input, release *evidence.Release) *finding.Draft {
	newest, version := release.Newest(), releasediff.ChartVersion(release)
	changes := releasediff.ValueChanges(release, newest)
	var d *finding.Draft
	restored := release.Restored(newest)
	switch {
	case restored > 0:
		d = finding.RolledBack.New("Revision %d rolled the release back to revision %d, %s, undoing what Terraform applied",
			newest.Number, restored, in.Ago(newest.Created)).
			WithRemedy("If the rollback should stay, revert the change in git. " + restore(in, release))
	case len(changes) == 0:
		d = finding.WrongChartVersion.New("Revision %d has chart %s %s, but Terraform asks for %s",
			newest.Number, newest.Chart, newest.ChartVersion, strings.TrimSpace(release.InState.ChartName+" "+version)).
			WithRemedy(restoreChart(in, release))
	case len(changes) == len(releasediff.DroppedWriteOnly(release, newest)) && !madeByHand(release):
		d = finding.WriteOnlyDropped.New("Revision %d lacks %s that set_wo should set",
			newest.Number, prose.Count(len(changes), "value")).WithRemedy(resendWriteOnly(release.InState))
	case valuesCarriedOver(release):
		d = finding.ValuesCarriedOver.New("Revision %d still has values that Terraform no longer sets", newest.Number).
			WithRemedy(dropCarriedValues(in, release)...)
	case upgradedByHand(release):
		d = finding.UpgradedByHand.New("Revision %d was made outside Terraform, %s, with other values",
			newest.Number, in.Ago(newest.Created)).
			WithRemedy("If the change should stay, make it in the configuration. " + restore(in, release))
	default:
		d = valuesDiffer(in, release)
	}
	if len(changes) > 0 && !releasediff.ChartMatches(release, newest) {
		d.WithDetails(fmt.Sprintf("Its chart is %s %s, where Terraform asks for %s.",
			newest.Chart, newest.ChartVersion, version))
	}
	d.DriftsInValues = true
	return d.WithDifferences(changes)
}

// newerThanState reports whether Helm has made a revision since Terraform last applied or refreshed.
func newerThanState(release *evidence.Release) bool {
	return release.InState.Revision > 0 && release.Newest().Number > release.InState.Revision
}

// madeByHand reports whether the newest revision was made outside Terraform. It goes by the field manager that wrote
// Helm's record. If that is not known, a revision that is newer than the one in state counts as made by hand.
func madeByHand(release *evidence.Release) bool {
	newest := release.Newest()
	return newest.OutsideTerraform() || !newest.ByTerraform() && newerThanState(release)
}

// valuesCarriedOver reports whether the newest revision is explained by this rule of Helm's: an upgrade that passes no
// values at all, and does not reset them, keeps the values of the previous revision.
func valuesCarriedOver(release *evidence.Release) bool {
	newest := release.Newest()
	previous := release.Before(newest)
	upgradedByTerraform := !newest.Install && !newest.OutsideTerraform() && !newerThanState(release)
	keptPrevious := previous == nil || len(drift.Values(previous.Values, newest.Values)) == 0
	return release.InState.ValuesRule() == helmvalues.CarryOver && upgradedByTerraform && keptPrevious
}

// upgradedByHand is like madeByHand, and also covers a revision whose writer is not known and whose number a refresh
// has already copied into state. The only remaining sign is then that the previous revision matches state.
func upgradedByHand(release *evidence.Release) bool {
	if madeByHand(release) {
		return true
	}
	previous := release.Before(release.Newest())
	return !release.Newest().ByTerraform() && previous != nil && releasediff.Matches(release, previous)
}

// valuesDiffer returns the finding for values that differ from state for no reason that rollcall recognises.
func valuesDiffer(in checks.Input, release *evidence.Release) *finding.Draft {
	newest := release.Newest()
	d := finding.ValuesDiffer.New("Revision %d does not have the values that Terraform's state records", newest.Number)
	if release.WriteOnlyUnnamed() {
		d.WithNotes("set_wo may be overriding them. Point --dir at the configuration, so that rollcall can read which keys it sets.")
	}
	if newest.ByTerraform() && newerThanState(release) {
		return d.WithRemedy("That revision was made by a Terraform run that this state does not record. " +
			"Check that the state is the newest, and that no other configuration manages this release. Then apply again.")
	}
	return d.WithRemedy("An apply failed after writing state, or something else changed the release. " +
		restore(in, release))
}
