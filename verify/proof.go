package verify

import (
	"slices"

	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Unproven says why the report does not tie a commit to Terraform's state. It is empty if it does,
// and only then may a pass be called the change reaching the cluster.
func (r Report) Unproven() string {
	if r.Preview != nil {
		return ""
	}
	run := r.Findings.Where(func(f Finding) bool { return f.Check == checkRun })
	first := func(codes ...finding.Code) int {
		return slices.IndexFunc(run, func(f Finding) bool {
			return slices.ContainsFunc(codes, func(code finding.Code) bool { return code.Name == f.Code })
		})
	}
	if at := first(finding.ChangeNotProven, finding.CommitClaimed, finding.ChangeReverted); at >= 0 {
		return run[at].Summary
	}
	// A rule or warnOnly keeps a finding from blocking. It does not make the commit applied.
	if at := first(finding.CommitNotApplied, finding.ConfigurationKept); at >= 0 {
		return run[at].Summary
	}
	if first(finding.Ignored) >= 0 {
		return "A rule ignores a finding of the run check"
	}
	if first(finding.Applied, finding.RunNotNeeded, finding.CommitInState) >= 0 {
		if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Code == finding.RightMissing.Name }) {
			return "Some of what Terraform deploys may not be read"
		}
		return ""
	}
	const nothing = "Nothing ties what is deployed to a commit"
	if len(run) == 0 {
		return nothing
	}
	return nothing + ": " + run[0].Summary
}

// Headline says what the verdict means, in words that follow it in a sentence.
func (r Report) Headline() string {
	if r.Preview != nil {
		return r.previewHeadline()
	}
	proven := r.Unproven() == ""
	switch r.Verdict {
	case Pass:
		if proven {
			return "the change reached the cluster"
		}
		return "what was checked is healthy, but it was not tied to a commit"
	case Warn:
		if proven {
			return "deployed, with warnings"
		}
		return "there are warnings, and the commit is not proven to be live"
	case Fail:
		return "what is deployed is not what was merged"
	case Pending:
		return "still converging"
	case Skipped:
		return "nothing was checked"
	case Unknown:
	}
	return "it could not be verified"
}
