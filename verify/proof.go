package verify

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Unproven says why the report does not prove that the commit was applied. It is empty if there is a proof. Only then may
// a passing report claim that the change reached the cluster.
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
	// An ignore rule or warnOnly can keep one of these findings from blocking, but the commit is still not applied.
	at := first(finding.ChangeReverted, finding.CommitNotApplied, finding.ChangeNotSeen, finding.ConfigurationKept)
	if at >= 0 {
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

// WasProven reports whether an earlier verification has proven the commit or a later one.
func (r Report) WasProven() bool { return r.wasProven }

// A commit status quotes the headline, and later verifications recognise a proven commit by these words. Existing statuses
// contain them, so they must not change.
const (
	reachedHeadline  = "the change reached the cluster"
	deployedHeadline = "deployed, "
)

// ClaimsProof reports whether a headline, or a text that starts with one, says that a commit was proven.
func ClaimsProof(headline string) bool {
	return strings.HasPrefix(headline, reachedHeadline) || strings.HasPrefix(headline, deployedHeadline)
}

// leftOut names the things that may be missing from the cluster although their findings do not block. The headline lists
// them after "deployed, apart from".
func (r Report) leftOut() []string {
	has := func(code finding.Code) bool {
		return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Code == code.Name })
	}
	var names []string
	isNotLive := func(c ChangedRelease) bool { return c.Status == effect.NotLive.String() }
	if r.Change != nil && slices.ContainsFunc(r.Change.Releases, isNotLive) {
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

// Headline says what the verdict means. It starts in lower case, because reporters put it after the verdict.
func (r Report) Headline() string {
	if r.Preview != nil {
		return r.previewHeadline()
	}
	if r.Drift != nil && !r.Verdict.Blocks() {
		return r.headlineApartFromDrift()
	}
	proven, left := r.Unproven() == "", r.leftOut()
	if proven && len(left) > 0 && !r.Verdict.Blocks() {
		return deployedHeadline + "apart from " + prose.List(left)
	}
	switch r.Verdict {
	case Pass:
		if proven {
			return r.provenHeadline()
		}
		return "what was checked is healthy, but it was not tied to a commit"
	case Warn:
		if proven {
			return deployedHeadline + "with warnings"
		}
		return "there are warnings, and the commit is not proven to be live"
	case Fail:
		return r.failedHeadline()
	case Pending:
		return "still converging"
	case Skipped:
		return "nothing was checked"
	case Unknown:
	}
	return "it could not be verified"
}

// provenHeadline is the headline of a pass that is a proof. It names the commit that it speaks of, because the pull requests
// of earlier commits may be shown the same report.
func (r Report) provenHeadline() string {
	switch {
	case r.TouchedBy(r.Commit):
		return reachedHeadline
	case r.Touched():
		return deployedHeadline + "up to and including the change of " + evidence.Short(r.ChangedBy[0])
	}
	return deployedHeadline + "and " + evidence.Short(r.Commit) + " changes no watched file"
}

func (r Report) failedHeadline() string {
	const failed = "what is deployed is not what was merged"
	switch {
	case r.Drift != nil:
		return "the cluster has drifted: " + r.Drift.Summary
	case r.Origin != nil:
		return failed + ", since " + r.Origin.String()
	}
	return failed
}
