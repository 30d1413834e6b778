package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/slots"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

// keptChanges is how many recent changes of verdict the page shows for a target.
const keptChanges = 10

// status is what the server knows of a target's verdict.
type status struct {
	// report is nil until the first verification has ended.
	report *verify.Report
	// tip is the newest tip of the branch that has been seen. reportTip is the tip when the report's verification
	// began.
	tip, reportTip string
	// changes is newest first. The slice is replaced and never modified, so a copy of the status can be read without a
	// lock.
	changes []verdictChange
	// unsettledSince is when the nodes or Rancher began to hold up the verdict, or zero.
	unsettledSince time.Time
	// postDue is when a result that is being held back will be posted, or zero.
	postDue time.Time
	// postError is the error of the latest attempt to post a result, and gateError that of the latest refresh of the
	// gates.
	postError, gateError string
}

// verdictChange is an entry in a target's history: its verdict or its commit has changed.
type verdictChange struct {
	At              time.Time
	Verdict         verify.Verdict
	Commit, Summary string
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
		if changed {
			newest := verdictChange{At: report.CheckedAt, Verdict: report.Verdict, Commit: report.Commit, Summary: summary}
			t.status.changes = slices.Concat([]verdictChange{newest}, t.status.changes[:min(len(t.status.changes), keptChanges-1)])
		}
		t.status.report, t.status.reportTip = &report, t.location.tip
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
	cause := reporters.Summarize(report, reporters.Links{}, publish.MaxComment).Cause
	if cause == nil || report.Drift != nil {
		return report.Headline()
	}
	if cause.Subject == "" {
		return cause.Summary
	}
	return cause.Subject + ": " + cause.Summary
}

// View is a snapshot of a target's status, as the page, the API and the metrics show it.
type View struct {
	Name    string         `json:"name"`
	Verdict verify.Verdict `json:"verdict"`
	Commit  string         `json:"commit"`
	// CheckedAt is nil until the first verification has ended.
	CheckedAt *time.Time `json:"checkedAt"`

	status
	// caveat says why Verdict is not what the last verification found, if it is not.
	caveat string
	rules  Rules
}

// view returns a snapshot of a target. It does not show a verdict that has gone stale: a very old verdict is marked as
// interrupted, and a pass becomes pending once the branch has moved. That is decided here, and not by a worker, so that
// it holds even if the workers are stuck.
func (s *Server) view(t *target) View {
	v := View{Name: t.Name}
	t.update(func() { v.status, v.rules = t.status, t.location.rules })
	if v.report == nil {
		v.caveat = "It has not been verified yet"
		v.report = new(t.unreadReport(s, &evidence.Problem{Summary: v.caveat}))
		return v
	}
	v.Verdict, v.Commit, v.CheckedAt = v.report.Verdict, v.report.Commit, &v.report.CheckedAt
	switch {
	case s.Clock.Since(v.report.CheckedAt) > 2*s.Interval+s.Poll:
		v.caveat = "The target could not be verified again in time"
		v.report = new(v.report.Interrupted(v.caveat))
		v.Verdict = v.report.Verdict
	case v.tip != v.reportTip && !v.Verdict.Blocks() && t.Sources.Commit == "":
		v.caveat = "The branch has moved, and its new commit has not been verified yet"
		v.Verdict, v.Commit = verify.Pending, v.tip
	}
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
