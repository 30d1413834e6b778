package gate

import (
	"cmp"
	"context"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// RefreshAfter refreshes every gate of a branch after a push, a scheduled run or a manual dispatch. Unlike Refresh, it
// takes all its settings from the branch's configuration file, as Decide does.
//
// It refreshes the branch that the settings name, or else the branch that was pushed, or else the default branch. It
// returns the settings that it used, with that branch filled in, and the gates that it had to leave wrong.
func (g *Gate) RefreshAfter(ctx context.Context, event forge.Event) (Settings, evidence.GateRefresh, error) {
	refreshing, stopRefreshing := context.WithTimeout(ctx, refreshTimeout)
	defer stopRefreshing()
	working, stopWorking := g.withGracePeriod(refreshing, closingGrace)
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
	// An error in the file is ignored here. The refresh reads the file again, and then closes the gates because of it.
	if data, file, err := base.Config(g.Settings.ConfigFile); err == nil {
		_ = g.Configure(&configured.Settings, file, data)
		if listed, _ := g.readList(base, configured.Settings.Policy.Name); len(listed.targets) > 0 {
			configured.Settings.Policy.Name, configured.Settings.Branch = "", ""
		}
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
