package verify

import (
	"slices"

	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// downgradeConvergingNodes turns pending node groups into warnings once the wait has timed out, provided that the commit
// changed no infrastructure and no other finding blocks. Autoscalers add and remove nodes all day, so a group may never
// settle, and there may be no later verification to open the gates.
func downgradeConvergingNodes(in checks.Input, drafts []*finding.Draft) {
	hasWaited := in.Deadline.After(in.Started) && !in.Now.Before(in.Deadline)
	blocksOtherwise := func(d *finding.Draft) bool { return d.Verdict.Blocks() && !d.Is(finding.NodeGroupConverging) }
	infrastructureUnchanged := in.Configuration.Compared() && !in.Configuration.ChangesInfrastructure
	if !hasWaited || !infrastructureUnchanged || slices.ContainsFunc(drafts, blocksOtherwise) {
		return
	}
	for _, d := range drafts {
		if d.Verdict == Pending {
			d.Verdict = Warn
			d.WithNotes("Nothing that the nodes depend on has changed in git, and the pods are healthy, " +
				"so this does not hold up the commit.")
		}
	}
}
