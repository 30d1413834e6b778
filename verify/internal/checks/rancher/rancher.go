// Package rancher checks that Rancher's view of the cluster is accurate, and that Rancher is not stuck. For an EKS
// cluster it compares Rancher's copies of the node groups with the real ones (eks.go). For a cluster that Rancher
// provisions it checks the machines and their plans (machines.go and plans.go). Start at Check.
package rancher

import (
	"cmp"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Check judges an EKS cluster that Rancher imported, or a cluster that it provisions.
func Check(in checks.Input) []*finding.Draft {
	r := in.Rancher
	if !r.WasRead() {
		return finding.List(finding.FromReadStatus(r.ReadStatus))
	}
	var drafts []*finding.Draft
	switch {
	case r.EKS != nil:
		drafts = judgeEKS(in)
	case r.RKE != nil:
		drafts = judgeRKE(in)
	case len(in.Releases)+len(in.Resources) == 0 && in.Nodes.Skipped != "":
		drafts = finding.List(finding.NothingVerified.New(
			"Rancher holds no node groups or machines for %s, and the state no release, so nothing was verified", r.Name))
	default:
		drafts = finding.List(finding.NotChecked.New(
			"%s is a generic import, for which Rancher holds no node groups or machines", r.Name))
	}
	for _, d := range drafts {
		d.On(cmp.Or(d.Subject, r.Name)).In(r.Downstream)
	}
	return drafts
}

func isUpdating(updated evidence.Condition) bool {
	return updated.Status != "" && updated.Status != "True"
}

// stillUpdating reports a cluster whose Updated condition is not True, or returns nil. The finding is pending until
// --node-grace has passed. failure is Rancher's own failure message, which may be empty.
func stillUpdating(in checks.Input, updated evidence.Condition, failure string, fix ...string) *finding.Draft {
	if !isUpdating(updated) {
		return nil
	}
	d := finding.RancherStuck.New("Rancher has been updating %s", in.Rancher.Name).
		WithDetails(updated.Message).WithRemedy(fix...)
	if failure != updated.Message {
		d.WithDetails(failure)
	}
	return in.WithNodeGrace(d, updated.Since, finding.RancherConverging)
}
