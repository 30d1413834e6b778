package server

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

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
	find(verify.Pass, nil)
	clock.Step(time.Hour)
	expect(verify.Unknown, 7*time.Minute+2*options.Interval+options.Poll)
	if changes := s.view(prod).changes; len(changes) != 7 {
		t.Errorf("got %+v", changes)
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
