package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

const keptChanges = 10

// status is what the server knows of a target's verdict.
type status struct {
	// report is nil until the first verification has ended.
	report *verify.Report
	// tip is the newest that was seen of the branch, and reportTip the one that the report began with.
	tip, reportTip string
	// changes is newest first. The slice is replaced, never changed.
	changes []change
	// unsettledSince is when the nodes or Rancher began to hold up the verdict, or zero.
	unsettledSince time.Time
	// postDue is when a result that is being held back will be posted, or zero.
	postDue time.Time
	// postError and gateError are those of the latest attempts to bring GitHub up to date.
	postError, gateError string
}

// change is a new verdict, or a new commit.
type change struct {
	At              time.Time
	Verdict         verify.Verdict
	Commit, Summary string
}

// record makes a report the target's newest, and returns it.
func (s *Server) record(t *target, report verify.Report, took time.Duration) verify.Report {
	summary := summarize(report)
	changed := false
	t.update(func() {
		report.Commit = cmp.Or(report.Commit, t.place.commit)
		t.place.commit = report.Commit
		last := t.status.report
		changed = last == nil || last.Verdict != report.Verdict || last.Commit != report.Commit
		if changed {
			newest := change{At: report.CheckedAt, Verdict: report.Verdict, Commit: report.Commit, Summary: summary}
			t.status.changes = slices.Concat([]change{newest}, t.status.changes[:min(len(t.status.changes), keptChanges-1)])
		}
		t.status.report, t.status.reportTip = &report, t.place.tip
		t.status.unsettledSince = unsettledSince(t.status.unsettledSince, report)
		t.hung = report.Verdict == verify.Unknown && took > slowAfter
	})
	s.metrics.countVerification(t, report.Verdict, took)
	log := t.log.Debug
	if changed {
		log = t.log.Info
	}
	log("verified", "verdict", report.Verdict.String(), "commit", report.Commit, "summary", summary, "seconds", took.Round(time.Millisecond).Seconds())
	return report
}

// unsettledSince carries the start of a node's grace from one verification to the next. A Node that is
// gone leaves no date, so each would otherwise begin that grace again.
func unsettledSince(earlier time.Time, report verify.Report) time.Time {
	switch {
	case report.InfrastructureUnsettled():
		return cmp.Or(earlier, report.CheckedAt)
	case report.Verdict == verify.Unknown:
		return earlier
	}
	return time.Time{}
}

// summarize is a report in one line.
func summarize(report verify.Report) string {
	cause := reporters.Summarize(report, reporters.Links{}, publish.MaxComment).Cause
	if cause == nil {
		return report.Headline()
	}
	if cause.Subject == "" {
		return cause.Summary
	}
	return cause.Subject + ": " + cause.Summary
}

// View is a target at one moment.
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

// view is where a verdict goes stale, so that it does so whatever has become of the workers.
func (s *Server) view(t *target) View {
	v := View{Name: t.Name}
	t.update(func() { v.status, v.rules = t.status, t.place.rules })
	if v.report == nil {
		v.caveat = "It has not been verified yet"
		v.report = new(t.unread(s, &evidence.Problem{Summary: v.caveat}))
		return v
	}
	v.Verdict, v.Commit, v.CheckedAt = v.report.Verdict, v.report.Commit, &v.report.CheckedAt
	switch {
	case s.Clock.Since(v.report.CheckedAt) > 2*s.Interval+s.Poll:
		v.caveat = "The verdict could not be renewed in time"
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

// Views returns every target, in the order of the file.
func (s *Server) Views() []View {
	views := make([]View, len(s.targets))
	for i, t := range s.targets {
		views[i] = s.view(t)
	}
	return views
}
