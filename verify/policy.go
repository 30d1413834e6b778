package verify

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Policy is the user's settings for how evidence is judged.
type Policy struct {
	Name               string
	Strict, ReportOnly bool
	// Narrowed means that --release was given, so a rule for a state's other releases may match nothing.
	Narrowed      bool
	ExpectRollout []string
	// NodeGrace is how long nodes and machines may be in flux before that is a failure.
	NodeGrace time.Duration
	// Settle is how long new pods must stay up without a restart.
	Settle time.Duration
	// Deadline is when the caller stops waiting. Zero means that it does not wait, and Settle is then not asked for.
	Deadline time.Time
	// ApplyGrace is how long after the commit landed its apply is waited for, where no run tells of one.
	ApplyGrace time.Duration
	// Landed is when the caller saw the commit land. If it is zero, the commit's own date is taken.
	Landed   time.Time
	Ignore   []IgnoreRule
	WarnOnly []Check
	// HideValues has the report show paths and never values.
	HideValues bool
	// Tokens are credentials that the report must not show, besides those in the evidence.
	Tokens []string
	// GateGrace is how long a merged change may stay undeployed before the gate closes.
	GateGrace time.Duration
}

// applyPolicy gives the report its final verdicts. It notes first what is worth waiting for,
// because a check that only warns should still get the time to pass.
func (r *Report) applyPolicy(policy Policy) {
	r.SchemaVersion, r.Name, r.ReportOnly = SchemaVersion, policy.Name, policy.ReportOnly
	warnsOnly := func(f Finding) bool { return slices.Contains(policy.WarnOnly, f.Check) }
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Verdict == Fail && !warnsOnly(f) }) {
		r.waiting = r.Findings.Where(func(f Finding) bool { return f.Verdict == Pending })
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		// Unknown is never lowered: that would pass what could not be read.
		if warnsOnly(*f) && (f.Verdict == Fail || f.Verdict == Pending) {
			f.Verdict = Warn
		}
		if policy.Strict && f.Verdict == Warn {
			f.Verdict = Fail
		}
	}
	r.Verdict = r.Findings.Verdict()
}

// IgnoreRule ignores the findings or changes that match every part of it that is set.
type IgnoreRule struct {
	Line int
	// Release, Object and Manager are globs.
	Release, Object, Manager string
	Code                     string
	Path                     fieldpath.Path
	Reason                   string
	// Expires is the first moment at which the rule no longer holds, or zero.
	Expires time.Time
}
