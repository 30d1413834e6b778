package gate

import (
	"cmp"
	"context"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// RefreshAfter is Refresh for a push, a schedule or a dispatch. It takes its settings from the branch, as Decide does,
// and returns the branch that it refreshed. Unless the settings name one, that is the one that was pushed, else the default.
func (g *Gate) RefreshAfter(ctx context.Context, event forge.Event) (branch string, _ evidence.GateRefresh, _ error) {
	refreshing, stopRefreshing := context.WithTimeout(ctx, refreshTimeout)
	defer stopRefreshing()
	working, stopWorking := g.outlive(refreshing, closingGrace)
	defer stopWorking()

	if pushed, isBranch := strings.CutPrefix(event.Ref, "refs/heads/"); isBranch && event.After != "" {
		branch = pushed
	}
	base, err := g.OpenBase(working, cmp.Or(g.Settings.Branch, branch))
	if err != nil {
		return branch, evidence.GateRefresh{Unconfirmed: true, Problem: evidence.AsProblem(err)}, err
	}
	configured := *g
	// A file that cannot be used is met again in the refresh, where it closes the gates.
	if data, file, err := base.Config(g.Settings.ConfigFile); err == nil {
		_ = g.Configure(&configured.Settings, file, data)
	}
	refresh := configured.newRefresh(cmp.Or(configured.Settings.Branch, base.Name()), finalRefreshReserve)
	refresh.needsRoot = true
	if refresh.branch == base.Name() {
		refresh.base = base
	} else {
		base.Close()
	}
	left, err := refresh.run(refreshing, working)
	return refresh.branch, left, err
}
