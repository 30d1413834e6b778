package verify

import (
	"slices"

	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// outwaitNodes makes a warning of node groups that are still in flux when a wait ends, if nothing that has changed
// is about them and no pod suffers. Nodes come and go all day, and no later run may come to open the gates.
func outwaitNodes(in checks.Input, drafts []*finding.Draft) {
	hasWaited := in.Deadline.After(in.Started) && !in.Now.Before(in.Deadline)
	blocksOtherwise := func(d *finding.Draft) bool { return d.Verdict.Blocks() && !d.Is(finding.NodeGroupConverging) }
	if !hasWaited || !in.Configuration.Compared() || in.Configuration.ChangesInfrastructure || slices.ContainsFunc(drafts, blocksOtherwise) {
		return
	}
	for _, d := range drafts {
		if d.Verdict == Pending {
			d.Verdict = Warn
			d.WithNotes("Nothing that the nodes depend on has changed in git, and the pods are healthy, so this does not hold up the commit.")
		}
	}
}
