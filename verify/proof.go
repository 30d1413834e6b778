package verify

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Unproven says why the report does not tie a commit to Terraform's state. It is empty if it does,
// and only then may a pass be called the change reaching the cluster.
func (r Report) Unproven() string {
	if r.Preview != nil {
		return ""
	}
	run := r.Findings.Where(func(f Finding) bool { return f.Check == CheckRun })
	first := func(codes ...finding.Code) int {
		return slices.IndexFunc(run, func(f Finding) bool {
			return slices.ContainsFunc(codes, func(code finding.Code) bool { return code.Name == f.Code })
		})
	}
	// A rule or warnOnly keeps a finding from blocking. It does not make the commit applied.
	if at := first(finding.ChangeReverted, finding.CommitNotApplied, finding.ChangeNotSeen, finding.ConfigurationKept); at >= 0 {
		return run[at].Summary
	}
	if first(finding.Ignored) >= 0 {
		return "A rule ignores a finding of the run check"
	}
	if first(finding.Applied, finding.ApplyRecorded, finding.RunNotNeeded, finding.CommitInState) >= 0 {
		return ""
	}
	const nothing = "Nothing ties what is deployed to a commit"
	if len(run) == 0 {
		return nothing
	}
	return nothing + ": " + run[0].Summary
}

// A status repeats the headline, and later runs tell a proof by these words. They are a released format.
const (
	reachedHeadline  = "the change reached the cluster"
	deployedHeadline = "deployed, "
)

// ClaimsProof reports whether a headline, or a text that starts with one, says that a commit was proven.
func ClaimsProof(headline string) bool {
	return strings.HasPrefix(headline, reachedHeadline) || strings.HasPrefix(headline, deployedHeadline)
}

// leftOut names what may be missing from the cluster, although it only warns.
func (r Report) leftOut() []string {
	has := func(code finding.Code) bool {
		return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Code == code.Name })
	}
	var names []string
	if r.Change != nil && slices.ContainsFunc(r.Change.Releases, func(c ChangedRelease) bool { return c.Status == effect.NotLive.String() }) {
		switch {
		case has(finding.ChangeHadNoEffect):
			names = append(names, "what ignore_changes covers")
		case r.Ignored > 0:
			names = append(names, "what an ignore rule covers")
		default:
			names = append(names, "what warnOnly covers")
		}
	}
	for _, each := range []struct {
		code finding.Code
		name string
	}{
		{finding.CRDOutdated, "CRDs"}, {finding.HookOutdated, "hooks"},
		{finding.RolloutPartitioned, "the pods below a partition"}, {finding.ConfigMayBeStale, "pods that may have old configuration"},
	} {
		if has(each.code) {
			names = append(names, each.name)
		}
	}
	return names
}

// Headline says what the verdict means, in words that follow it in a sentence.
func (r Report) Headline() string {
	if r.Preview != nil {
		return r.previewHeadline()
	}
	proven := r.Unproven() == ""
	if left := r.leftOut(); proven && len(left) > 0 && !r.Verdict.Blocks() {
		return deployedHeadline + "apart from " + prose.List(left)
	}
	switch r.Verdict {
	case Pass:
		if proven {
			return reachedHeadline
		}
		return "what was checked is healthy, but it was not tied to a commit"
	case Warn:
		if proven {
			return deployedHeadline + "with warnings"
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
