package gate

import (
	"cmp"
	"context"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// RefreshAfter is Refresh for a push, a schedule or a dispatch. It takes its settings from the branch, as Decide does, and
// returns them with the branch that it refreshed. Unless the settings name one, that is the one that was pushed, else the default.
func (g *Gate) RefreshAfter(ctx context.Context, event forge.Event) (Settings, evidence.GateRefresh, error) {
	refreshing, stopRefreshing := context.WithTimeout(ctx, refreshTimeout)
	defer stopRefreshing()
	working, stopWorking := g.outlive(refreshing, closingGrace)
	defer stopWorking()

	pushed, isBranch := strings.CutPrefix(event.Ref, "refs/heads/")
	if !isBranch || event.After == "" {
		pushed = ""
	}
	base, err := g.OpenBase(working, cmp.Or(g.Settings.Branch, pushed))
	if err != nil {
		return g.Settings, evidence.GateRefresh{Unconfirmed: true, Problem: evidence.AsProblem(err)}, err
	}
	configured := *g
	// A file that cannot be used is met again in the refresh, where it closes the gates.
	if data, file, err := base.Config(g.Settings.ConfigFile); err == nil {
		_ = g.Configure(&configured.Settings, file, data)
	}
	configured.Settings.Branch = cmp.Or(configured.Settings.Branch, base.Name())
	refresh := configured.newRefresh(configured.Settings.Branch, finalRefreshReserve)
	refresh.needsRoot = true
	if refresh.branch == base.Name() {
		refresh.base = base
	} else {
		base.Close()
	}
	left, err := refresh.run(refreshing, working)
	return configured.Settings, left, err
}
