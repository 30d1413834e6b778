package server

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/verify"
)

const timeout = 5 * time.Minute

// timeline gives a posting one result every few seconds.
type timeline struct {
	postSchedule
	now    time.Time
	writes int
}

// hold returns how long the result took to be posted, or -1 if it was not.
func (l *timeline) hold(found outcome, length time.Duration) time.Duration {
	const step = 5 * time.Second
	took := time.Duration(-1)
	for passed := time.Duration(0); passed < length; passed, l.now = passed+step, l.now.Add(step) {
		if !l.due(l.now, found, timeout).After(l.now) && found != l.posted {
			l.notePosted(l.now, found)
			l.writes, took = l.writes+1, passed
		}
	}
	return took
}

func of(verdict verify.Verdict) outcome {
	return outcome{commit: "a", verdict: verdict, digest: verdict.String()}
}

func TestWhenAResultIsPosted(t *testing.T) {
	l := timeline{now: time.Unix(1, 0)}
	for i, step := range []struct {
		found        outcome
		length, want time.Duration
	}{
		{found: of(verify.Pending), length: time.Hour, want: timeout},
		{found: of(verify.Pass), length: time.Minute, want: 0},
		{found: of(verify.Unknown), length: 30 * time.Second, want: -1},
		{found: of(verify.Pass), length: time.Minute, want: -1},
		{found: of(verify.Fail), length: time.Minute, want: 0},
		{found: of(verify.Pending), length: time.Minute, want: -1},
		{found: of(verify.Pass), length: time.Minute, want: 0},
		{found: of(verify.Unknown), length: 2 * time.Minute, want: outageGrace},
		{found: of(verify.Pass), length: 2 * time.Minute, want: firstFlapPause},
		{found: of(verify.Fail), length: time.Minute, want: 0},
		{found: outcome{commit: "b", verdict: verify.Pass}, length: time.Minute, want: 0},
	} {
		if got := l.hold(step.found, step.length); got != step.want {
			t.Errorf("step %d: posted after %s, want %s", i, got, step.want)
		}
	}
}

func TestFlappingDoesNotFloodGitHubAndHidesNoFailure(t *testing.T) {
	for _, period := range []time.Duration{5 * time.Second, time.Minute, 3 * time.Minute, 10 * time.Minute} {
		for _, other := range []outcome{of(verify.Pass), {commit: "a", verdict: verify.Fail, digest: "other"}} {
			l := timeline{now: time.Unix(1, 0)}
			const hours = 12
			for range hours * time.Hour / (2 * period) {
				l.hold(other, period)
				if l.hold(of(verify.Fail), period); l.posted.verdict != verify.Fail {
					t.Fatalf("every %s: a failure was left posted as %s", period, l.posted.verdict)
				}
			}
			if l.writes > 6*hours {
				t.Errorf("every %s: %d results were posted in %d hours", period, l.writes, hours)
			}
			if l.hold(of(verify.Pass), lastFlapPause+time.Minute) < 0 {
				t.Errorf("every %s: the recovery was not posted", period)
			}
		}
	}
}

func TestTakingTurnsAtPendingAndUnknownIsPostedToo(t *testing.T) {
	l := timeline{now: time.Unix(1, 0)}
	l.hold(of(verify.Pass), time.Minute)
	for range 6 {
		l.hold(of(verify.Pending), 30*time.Second)
		l.hold(of(verify.Unknown), 30*time.Second)
	}
	if !l.posted.verdict.Blocks() {
		t.Error("it stayed green")
	}
}
