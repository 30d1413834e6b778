package verify

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Judge runs every check on the evidence, applies the user's policy to the findings, and returns a report without secrets.
func Judge(ev *evidence.Evidence, policy Policy) Report {
	in := checks.NewInput(ev, checks.Options{
		Name:          policy.Name,
		ExpectRollout: policy.ExpectRollout,
		NodeGrace:     policy.NodeGrace,
		Settle:        policy.Settle,
		Deadline:      policy.Deadline,
	})
	var drafts []*finding.Draft
	for _, c := range chain {
		for _, d := range c.judge(in) {
			d.Check = c.name
			drafts = append(drafts, d)
		}
	}

	// Adjust the drafts by the rules that need to see the findings of all checks together.
	report, changes := newReport(in), effect.Releases(in)
	drafts = requireLive(in, changes, drafts)
	drafts, report.Ignored = applyRules(ev, policy, drafts)
	drafts = finding.List(append(drafts, standingFailure(in, drafts))...)
	allowTimeForApply(in, policy, drafts)
	downgradeConvergingNodes(in, drafts)
	linkCauses(in, drafts)
	slices.SortStableFunc(drafts, func(a, b *finding.Draft) int {
		return cmp.Compare(position(a.Check), position(b.Check))
	})

	secrets := newRedactor(ev, policy)
	report.Findings = redactFindings(secrets, drafts)
	addContext(report.Findings, drafts)
	report.Grants = grants(drafts)
	report.awaited, report.settlesAt = awaitedBy(drafts), settlesAt(drafts)
	report.Change = redactChange(in, changes, drafts, secrets)
	report.foundWith = foundWith(in, drafts)
	report.untraced = secrets.Untraced()
	report.applyPolicy(policy)
	report.addDrift(in, changes, drafts, secrets)
	report.addOrigin(ev, drafts)
	return report
}

// newReport returns a report that says what was verified, and has no findings yet.
func newReport(in checks.Input) Report {
	report := Report{Commit: in.Branch.Commit, Branch: prose.Sanitize(in.Branch.Name), CheckedAt: in.Now.UTC()}
	report.addMerges(in.Evidence)
	report.wasProven = in.Pipeline.AlreadyProven
	workspace := in.Run.Workspace
	if workspace.Name != "" {
		report.Workspace = prose.Sanitize(workspace.Organization + "/" + workspace.Name)
	} else {
		report.Workspace = prose.Sanitize(in.State.Workspace)
	}
	converged := in.ConvergedRun()
	if converged != nil {
		report.RunURL = prose.Sanitize(converged.URL)
	}
	for _, cluster := range in.Clusters {
		if cluster.Name != "" {
			report.Clusters = append(report.Clusters, Cluster{
				Name:    prose.Sanitize(cluster.Name),
				Server:  prose.Sanitize(cluster.Server),
				Version: prose.Sanitize(cluster.Version),
			})
		}
	}
	return report
}

// Interrupted returns the report with an added finding that says why the verification stopped early. The findings so far
// are still valid, but the report cannot pass.
func (r Report) Interrupted(why string) Report {
	stopped := Finding{
		Check:   CheckRollout,
		Code:    finding.Interrupted.Name,
		Verdict: finding.Interrupted.Verdict,
		Summary: why + ", so this report is partial",
		Remedy:  "Run rollcall again.",
	}
	blocking := r.Findings.Where(func(f Finding) bool { return f.Verdict.Blocks() })
	if len(blocking) > 0 {
		stopped.Check = blocking[0].Check
	}
	at := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Check == stopped.Check })
	r.Findings = slices.Insert(slices.Clone(r.Findings), max(at, 0), stopped)
	r.Verdict, r.waiting = r.Findings.Verdict(), nil
	return r
}
