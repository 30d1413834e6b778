package predict

import (
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
)

// LeavesAlone reports whether an apply of the commit certainly does nothing to a release in state, provided that Helm's newest
// revision of it is deployed. It needs neither Helm's records nor the whole chart, so a preview can leave those unread.
// For such a release, Forecaster.Release would return nil.
func LeavesAlone(p tfcompare.Proposal, charts Charts) bool {
	_, stillExists := existence(p)
	planWritesIt := p.Actions != nil && !slices.Equal(p.Actions, []string{"no-op"})
	if p.Release == nil || p.Touched() || p.ExistenceUnknown || p.Replaced || planWritesIt || !stillExists || len(unapplied(p)) > 0 {
		return false
	}
	arguments, unknown := releaseForecaster{ProposedRelease: ProposedRelease{Proposal: p}}.arguments()
	if len(unknown) > 0 || arguments.Tainted || arguments.ValuesProblem != nil || !reflect.DeepEqual(arguments, *p.Release) {
		return false
	}
	before, beforeErr := charts.Local(BeforeCommit, &arguments)
	after, afterErr := charts.Local(AfterCommit, &arguments)
	if beforeErr != nil || afterErr != nil || before.ID != after.ID {
		return false
	}
	// The provider upgrades a release whose local chart has another version than state.
	return after.Dir == "" || sameVersion(after.Version(), arguments.Version)
}
