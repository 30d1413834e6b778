package verify

import (
	"slices"

	"github.com/rollcall/rollcall/verify/internal/finding"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks/gate"
)

// GateDecision says whether the head commit of a pull request may merge. The embedded Report holds that commit and the
// verdict.
type GateDecision struct {
	Report
	// Reason is the code of the rule that decided. If something could not be read, it is the code of that problem.
	Reason Code
	// Summary gives the reason in one line, and URL links to the evidence if there is any. Neither holds a secret.
	Summary, URL string
}

// Gate decides whether a pull request may merge, given the state of its base branch's deployment.
func Gate(deployment evidence.BranchDeployment, pull evidence.GatedPullRequest, policy Policy) GateDecision {
	d := gate.Check(deployment, pull, gate.Options{Name: policy.Name, Grace: policy.GateGrace})
	d.Check = CheckGate
	findings := redactFindings(newRedactor(&evidence.Evidence{}, policy), finding.List(d))
	report := Report{
		Commit:    pull.Head,
		Branch:    prose.Sanitize(deployment.Branch),
		CheckedAt: deployment.Now.UTC(),
		Findings:  findings,
	}
	report.applyPolicy(policy)
	return GateDecision{Report: report, Reason: d.Code, Summary: findings[0].Summary, URL: findings[0].URL}
}

// IsGateDecision reports whether the report is a gate decision, rather than a verification or a preview.
func (r Report) IsGateDecision() bool {
	return len(r.Findings) > 0 && !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Check != CheckGate })
}

// WithGateRefresh adds findings for the gates that could not be updated when the report was published. The user's policy
// does not apply to these findings: they are not about the deployment, and a gate that is wrongly open must not be
// ignored.
func (r Report) WithGateRefresh(refresh evidence.GateRefresh) Report {
	drafts := gate.CheckRefresh(refresh)
	for _, d := range drafts {
		d.Check = CheckGate
		if d.Verdict.Worse(r.Verdict) {
			r.Verdict = d.Verdict
		}
	}
	r.Findings = slices.Concat(r.Findings, redactFindings(newRedactor(&evidence.Evidence{Tokens: refresh.Tokens}, Policy{}), drafts))
	return r
}
