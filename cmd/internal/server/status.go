package server

import (
	"cmp"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/slots"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// status is what the server knows of a target's verdict.
type status struct {
	// report is nil until the first verification has ended.
	report *verify.Report
	// tip is the newest tip of the branch that has been seen. reportTip is the tip when the report's verification
	// began.
	tip, reportTip string
	history
	// unsettledSince is when the nodes or Rancher began to hold up the verdict, or zero.
	unsettledSince time.Time
	// postDue is when a result that is being held back will be posted, or zero.
	postDue time.Time
	// postError is the error of the latest attempt to post a result, and gateError that of the latest refresh of the
	// gates.
	postError, gateError string
}

// saveReport stores a report as the target's newest, and logs and counts it. It returns the report with the commit
// filled in.
func (s *Server) saveReport(t *target, report verify.Report, took time.Duration) verify.Report {
	summary := summarize(report)
	changed := false
	t.update(func() {
		report.Commit = cmp.Or(report.Commit, t.location.commit)
		t.location.commit = report.Commit
		last := t.status.report
		changed = last == nil || last.Verdict != report.Verdict || last.Commit != report.Commit
		s.viewLocked(t) // a verdict that went stale before this report belongs in the history
		t.status.report, t.status.reportTip = &report, t.location.tip
		s.viewLocked(t)
		t.status.unsettledSince = unsettledSince(t.status.unsettledSince, report)
		t.hung = report.Verdict == verify.Unknown && took > slots.SlowAfter
	})
	s.metrics.countVerification(t, report.Verdict, took)
	log := t.log.Debug
	if changed {
		log = t.log.Info
	}
	log("verified", "verdict", report.Verdict.String(), "commit", report.Commit, "summary", summary,
		"seconds", took.Round(time.Millisecond).Seconds())
	return report
}

// unsettledSince carries the start of --node-grace from one verification to the next. A Node that has been deleted
// leaves no timestamp behind, so each verification would otherwise start the grace period again.
func unsettledSince(earlier time.Time, report verify.Report) time.Time {
	switch {
	case report.InfrastructureUnsettled():
		return cmp.Or(earlier, report.CheckedAt)
	case report.Verdict == verify.Unknown:
		return earlier
	}
	return time.Time{}
}

// summarize returns a report's main cause in one line, or its headline if nothing needs attention.
func summarize(report verify.Report) string {
	cause := reporters.Cause(report)
	if cause == nil || report.Drift != nil {
		return report.Headline()
	}
	if cause.Subject == "" {
		return cause.Summary
	}
	return cause.Subject + ": " + cause.Summary
}

// View is a snapshot of a target's status, as the page, the API and the metrics show it. Verdict and Commit are always
// those of its report.
type View struct {
	Name    string         `json:"name"`
	Verdict verify.Verdict `json:"verdict"`
	Commit  string         `json:"commit"`
	// CheckedAt is nil until the first verification has ended.
	CheckedAt *time.Time `json:"checkedAt"`
	// Since is when the target got its verdict. It is nil when CheckedAt is.
	Since *time.Time `json:"since"`

	status
	// caveat says why Verdict is not what the last verification found, if it is not.
	caveat string
	// isBehindBranch means that the branch has moved since the last verification began.
	isBehindBranch bool
	rules          Rules
}

// view returns a snapshot of a target. It does not show a verdict that has gone stale: a very old verdict is marked as
// interrupted, and a pass becomes pending once the branch has moved. That is decided here, and not by a worker, so that
// it holds even if the workers are stuck.
func (s *Server) view(t *target) (v View) {
	t.update(func() { v = s.viewLocked(t) })
	if v.report == nil {
		v.caveat = "It has not been verified yet"
		v.report = new(t.unreadReport(s, &evidence.Problem{Summary: v.caveat}))
		v.Commit = v.report.Commit
	}
	return v
}

// viewLocked is view for a caller that holds the target's mutex. It notes what it shows in the target's history. The report is nil
// until the first verification has ended.
func (s *Server) viewLocked(t *target) View {
	v := View{Name: t.Name, status: t.status, rules: t.location.rules}
	if v.report == nil {
		return v
	}
	v.CheckedAt, v.isBehindBranch = &v.report.CheckedAt, v.tip != v.reportTip && t.Sources.Commit == ""
	foundAt, staleAt := v.report.CheckedAt, v.report.CheckedAt.Add(2*s.Interval+s.Poll)
	switch now := s.Clock.Now().UTC(); {
	case now.After(staleAt):
		v.caveat, foundAt = "The target could not be verified again in time", staleAt
		v.report = new(v.report.Interrupted(v.caveat))
	case v.isBehindBranch && !v.report.Verdict.Blocks():
		v.report, foundAt = new(v.report.Superseded(v.tip)), now
	}
	t.status.note(*v.report, v.sentence(), foundAt)
	v.history = t.status.history
	v.Verdict, v.Commit, v.Since = v.report.Verdict, v.report.Commit, new(v.since)
	return v
}

// Summary is the target's state in one line.
func (v View) Summary() string { return cmp.Or(v.caveat, summarize(*v.report)) }

// Views returns a snapshot of every target, in the order of the targets file.
func (s *Server) Views() []View {
	targets := s.active()
	views := make([]View, len(targets))
	for i, t := range targets {
		views[i] = s.view(t)
	}
	return views
}
