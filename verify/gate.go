package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks/gate"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// Gate decides whether a pull request may merge into a branch whose deployment is as given.
func Gate(deployment evidence.Deployment, pull evidence.GatedPullRequest, policy Policy) Report {
	d := gate.Check(deployment, pull, gate.Options{Name: policy.Name, Grace: policy.GateGrace})
	d.Check = CheckGate
	report := Report{
		Commit:    pull.Head,
		Branch:    prose.Sanitize(deployment.Branch),
		CheckedAt: deployment.Now.UTC(),
		Findings:  publish(newRedactor(&evidence.Evidence{}, policy), finding.List(d)),
	}
	report.applyPolicy(policy)
	return report
}

// WithGateRefresh adds the gates that publishing the report left wrong. No policy applies to them:
// they say nothing of the deployment, and a gate that is wrongly open must not be ignored.
func (r Report) WithGateRefresh(refresh evidence.GateRefresh) Report {
	drafts := gate.CheckRefresh(refresh)
	for _, d := range drafts {
		d.Check = CheckGate
		if d.Verdict.Worse(r.Verdict) {
			r.Verdict = d.Verdict
		}
	}
	r.Findings = slices.Concat(r.Findings, publish(newRedactor(&evidence.Evidence{Tokens: refresh.Tokens}, Policy{}), drafts))
	return r
}
