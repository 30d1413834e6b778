package verify

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/redact"
	"github.com/rollcall/rollcall/verify/internal/remedy"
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
	report.RunURL = runURL(in, drafts)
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
	report.CommitTitle, report.CommitAuthor = redactCommitText(in.Branch.Title, secrets), redactCommitText(in.Branch.Author, secrets)
	report.applyPolicy(policy)
	if policy.Service != nil {
		report.addReleases(ev, secrets, policy.Service.lastReleases)
	}
	report.untraced = secrets.Untraced()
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

// runURL returns the page of the run that the run check is about. If the check names no run, that is the last one to have applied
// the workspace, unless the check blocks: the commit then has no run.
func runURL(in checks.Input, drafts []*finding.Draft) string {
	ofCheck := slices.DeleteFunc(slices.Clone(drafts), func(d *finding.Draft) bool { return d.Check != CheckRun })
	for _, d := range ofCheck {
		isNamed := func(run *evidence.TerraformRun) bool { return run != nil && run.URL == d.URL }
		if d.URL != "" && (isNamed(in.Run.Requested) || in.FindRun(isNamed) != nil) {
			return prose.Sanitize(d.URL)
		}
	}
	if converged := in.ConvergedRun(); converged != nil && (checks.HasCommit(converged) || !finding.AnyBlocks(ofCheck)) {
		return prose.Sanitize(converged.URL)
	}
	return ""
}

// maxCommitText limits the length of a commit's title, and of its author's name.
const maxCommitText = 200

func redactCommitText(text string, secrets *redact.Redactor) string {
	return prose.Truncate(prose.Sanitize(secrets.ExternalText(text)), maxCommitText)
}

// Superseded returns the report to show once the branch has moved to a commit that has not been verified yet. It is pending,
// and keeps only what the report says about the deployment, as opposed to the earlier commit.
func (r Report) Superseded(tip string) Report {
	code := finding.CommitNotVerified
	r.Commit, r.CommitTitle, r.CommitAuthor, r.RunURL = tip, "", "", ""
	r.Untouched, r.ChangedBy, r.Change, r.Ignored, r.Grants, r.wasProven = false, nil, nil, 0, nil, false
	r.Verdict, r.Findings = code.Verdict, Findings{{
		Check: CheckBranch, Code: code.Name, Verdict: code.Verdict,
		Summary: "The branch has moved, and its new commit has not been verified yet",
		Remedy:  r.Advise(remedy.Wait),
	}}
	return r
}

// Interrupted returns the report with an added finding that says why the verification stopped early. The findings so far
// are still valid, but the report cannot pass.
func (r Report) Interrupted(why string) Report {
	stopped := Finding{
		Check:   CheckRollout,
		Code:    finding.Interrupted.Name,
		Verdict: finding.Interrupted.Verdict,
		Summary: why + ", so this report is partial",
		Remedy:  r.Advise(remedy.RunAgain),
	}
	blocking := r.Findings.Where(func(f Finding) bool { return f.Verdict.Blocks() })
	if len(blocking) > 0 {
		stopped.Check = blocking[0].Check
	}
	at := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Check == stopped.Check })
	r.Findings = slices.Insert(slices.Clone(r.Findings), max(at, 0), stopped)
	r.Verdict, r.waiting = r.Findings.Verdict(), nil
	r.Releases = slices.Clone(r.Releases)
	for i, release := range r.Releases {
		if Unknown.Worse(release.Verdict) {
			r.Releases[i].Verdict = Unknown
		}
	}
	return r
}
