package server

import (
	"slices"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rollcall/rollcall/cmd/internal/server/page"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

func TestSinceFollowsTheVerdictThatIsShown(t *testing.T) {
	start := time.Now().UTC()
	clock, options := clocktesting.NewFakeClock(start), optionsFor(&lab.Log{}, nil, Target{Name: "prod", Configure: noRules})
	options.Clock = clock
	s, err := New(options)
	lab.Must(t, err)
	prod := s.targets[0]
	find := func(verdict verify.Verdict, drift *verify.Drift) {
		clock.Step(time.Minute)
		prod.location.tip = prod.status.tip
		findings := verify.Findings{{Check: "live", Verdict: verdict}}
		s.saveReport(prod, verify.Report{Verdict: verdict, Commit: prod.status.tip, CheckedAt: clock.Now(), Findings: findings, Drift: drift}, 0)
	}
	expect := func(verdict verify.Verdict, since time.Duration) {
		t.Helper()
		v := s.view(prod)
		if v.Verdict != verdict || v.report.Verdict != verdict || v.report.Commit != v.Commit || v.Since.Sub(start) != since {
			t.Errorf("got %s of %s since %s, and a report with %s of %s", v.Verdict, v.Commit, v.Since.Sub(start), v.report.Verdict, v.report.Commit)
		}
	}
	prod.status.tip = "a"
	find(verify.Unknown, nil)
	expect(verify.Unknown, time.Minute)
	drift := &verify.Drift{Time: start.Add(-time.Hour)}
	find(verify.Fail, drift)
	expect(verify.Fail, -time.Hour)
	find(verify.Pass, nil)
	find(verify.Pass, nil)
	expect(verify.Pass, 3*time.Minute)
	prod.status.tip = "b"
	expect(verify.Pending, 4*time.Minute)
	find(verify.Pending, nil)
	expect(verify.Pending, 4*time.Minute)
	find(verify.Fail, drift)
	expect(verify.Fail, 6*time.Minute)
	find(verify.Unknown, nil)
	expect(verify.Unknown, 7*time.Minute)
	find(verify.Fail, drift)
	expect(verify.Fail, 6*time.Minute)
	find(verify.Pass, nil)
	clock.Step(time.Hour)
	expect(verify.Unknown, 9*time.Minute+2*options.Interval+options.Poll)
	newestFirst := func(a, b page.Change) int { return b.At.Compare(a.At) }
	if changes := s.view(prod).changes; len(changes) != 9 || !slices.IsSortedFunc(changes, newestFirst) {
		t.Errorf("got %+v", changes)
	}
}

func TestStatusesCorrectTheDateThatTheClusterGives(t *testing.T) {
	// Times are in hours from the start. The cluster dates each verdict at -10, and the service finds it at 2.
	started := time.Now().UTC()
	at := func(hours int) time.Time { return started.Add(time.Duration(hours) * time.Hour) }
	posted := func(verdict verify.Verdict, hours int) publish.Status {
		return publish.Status{Posted: true, Verdict: verdict, Status: forge.Status{CreatedAt: at(hours)}}
	}
	const pass, fail, unknown, pending = verify.Pass, verify.Fail, verify.Unknown, verify.Pending
	for name, row := range map[string]struct {
		found    verify.Verdict
		statuses publish.History
		want     date
	}{
		"a first start":                    {pass, publish.History{posted(pass, 2), posted(pending, 1)}, date{since: at(-10)}},
		"a failure came and went":          {pass, publish.History{posted(pass, -3), posted(fail, -4), posted(pass, -9)}, date{since: at(-3)}},
		"a failure ended meanwhile":        {pass, publish.History{posted(pass, 2), posted(fail, -4)}, date{since: at(2), sinceMayBeOlder: true}},
		"it has posted an outage":          {pass, publish.History{posted(unknown, 1), posted(pass, -9)}, date{since: at(2)}},
		"drift from before the last merge": {fail, publish.History{posted(fail, -3), posted(pending, -4)}, date{since: at(-10)}},
		"drift that once passed":           {fail, publish.History{posted(fail, -3), posted(pass, -4)}, date{since: at(-3)}},
		"drift during an outage":           {fail, publish.History{posted(unknown, -9)}, date{since: at(-10)}},
	} {
		report := verify.Report{
			Verdict: row.found, Drift: &verify.Drift{Time: at(-10)}, Releases: []verify.Release{{Revision: &verify.Moment{Time: at(-10)}}},
		}
		var h history
		h.note(report, "", at(2))
		h.useStatuses([]publish.History{row.statuses}, report, started)
		if h.date != row.want || h.changes[0].At != row.want.since {
			t.Errorf("%s: got %s and %v", name, h.since.Sub(started), h.sinceMayBeOlder)
		}
	}
}

func TestThePullRequestInATitle(t *testing.T) {
	for title, want := range map[string]int{
		"Merge pull request #12 from acme/a": 12, "Scale up (#7)": 7, `Revert "Scale up (#7)" (#8)`: 8, `Revert "Scale up (#7)"`: 0, "Fix #3": 0,
	} {
		if got := pullRequestInTitle(title); got != want {
			t.Errorf("%s: got %d", title, got)
		}
	}
}
