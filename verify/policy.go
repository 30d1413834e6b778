package verify

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Policy is the user's settings for how evidence is judged.
type Policy struct {
	// Name identifies the environment, if the repository deploys to several.
	Name string
	// Strict turns warnings into failures. ReportOnly is copied to the report, and changes no verdict.
	Strict, ReportOnly bool
	// OnlySomeReleases means that --release was given. An ignore rule for one of the other releases in state is then
	// not reported as unused.
	OnlySomeReleases bool
	// ExpectRollout holds the patterns of --expect-rollout, which select the units whose pods the commit must have replaced.
	ExpectRollout []string
	// NodeGrace is how long nodes and machines may keep changing before that is a failure.
	NodeGrace time.Duration
	// Settle is how long new pods must stay up without a restart.
	Settle time.Duration
	// Deadline is when the caller stops waiting. It is zero if the caller does not wait, and Settle then does not apply.
	Deadline time.Time
	// ApplyGrace is how long after the merge rollcall waits for an apply, if no run shows that one is coming.
	ApplyGrace time.Duration
	// Landed is when the caller saw the commit arrive on the branch. ApplyGrace counts from then, or from Branch.Landed in
	// the evidence if this is zero. --expect-rollout always uses Branch.Landed.
	Landed time.Time
	Ignore []IgnoreRule
	// WarnOnly lists the checks whose failures and pending findings become warnings.
	WarnOnly []Check
	// HideValues makes the report show only the paths of changed fields, and never their values.
	HideValues bool
	// Tokens are credentials that the report must not show, besides those in the evidence.
	Tokens []string
	// GateGrace is how long a merged change may stay undeployed before the gate closes.
	GateGrace time.Duration
	// Service is set if the report is for `rollcall serve`.
	Service *Service
}

// applyPolicy gives the report its final verdicts. It records the pending findings before WarnOnly turns them into
// warnings, because a check that only warns should still get the time to pass.
func (r *Report) applyPolicy(policy Policy) {
	r.SchemaVersion, r.Name, r.ReportOnly = SchemaVersion, policy.Name, policy.ReportOnly
	r.adviseFor(policy.Service)
	warnsOnly := func(f Finding) bool { return slices.Contains(policy.WarnOnly, f.Check) }
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Verdict == Fail && !warnsOnly(f) }) {
		r.waiting = r.Findings.Where(func(f Finding) bool { return f.Verdict == Pending })
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		// Unknown never becomes a warning, because the report would then pass something that could not be read.
		if warnsOnly(*f) && (f.Verdict == Fail || f.Verdict == Pending) {
			f.Verdict = Warn
		}
		if policy.Strict && f.Verdict == Warn {
			f.Verdict = Fail
		}
	}
	r.Verdict = r.Findings.Verdict()
}

// IgnoreRule is one entry of `ignore` in .rollcall.yaml. It ignores the findings or drifts that match all of its fields
// that are set.
type IgnoreRule struct {
	// Line is the rule's line in .rollcall.yaml.
	Line int
	// Release, Object and Manager are globs.
	Release, Object, Manager string
	Code                     string
	Path                     fieldpath.Path
	Reason                   string
	// Expires is the first moment at which the rule no longer holds, or zero.
	Expires time.Time

	// Value pins the rule to one live value of the field, and Declared to one value in the manifest. WrittenAt pins it to one write
	// by Manager, for a value that must not be written down. Each is unset in a rule that holds whatever the value is.
	Value, Declared *Pin
	WrittenAt       time.Time
}

// Pin is the value that a field must have for a rule to hold, as JSON decodes it. A nil Value means that the field must be absent.
type Pin struct{ Value any }

// LastDay returns the date of the last day on which a rule with an expiry holds.
func (r IgnoreRule) LastDay() string { return r.Expires.AddDate(0, 0, -1).Format(time.DateOnly) }
