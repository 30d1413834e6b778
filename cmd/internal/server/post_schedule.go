package server

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/verify"
)

const (
	// outageGrace is how long a target's verdict may be unknown before that is posted. Messages wait just as long.
	outageGrace = notify.OutageGrace

	// These constants slow down the posting of a result that flaps. A commit's result may change toleratedChanges times
	// within flapWindow with no delay. Each further change doubles the pause before the next one is posted, from
	// firstFlapPause up to lastFlapPause.
	toleratedChanges = 4
	flapWindow       = 2 * time.Hour
	firstFlapPause   = time.Minute
	lastFlapPause    = 30 * time.Minute
)

// outcome identifies a report's result. Two reports that differ only by the passing of time have the same outcome.
type outcome struct {
	commit  string
	verdict verify.Verdict
	digest  string
}

func outcomeOf(report verify.Report) outcome {
	return outcome{commit: report.Commit, verdict: report.Verdict, digest: reporters.Digest(report)}
}

// postSchedule decides when a target's results are posted to GitHub. It holds back results that may be temporary, and
// results that flap. It remembers only the newest commit.
type postSchedule struct {
	// latest is the latest result. Its verdict has been the same since verdictSince.
	latest       outcome
	verdictSince time.Time
	// undecidedSince is when the verdict last changed from a decided one to pending or unknown. It is zero while the
	// verdict is decided.
	undecidedSince time.Time

	posted outcome
	// changes holds the times at which posted changed, oldest first.
	changes []time.Time
}

// due is called with every result, and returns when the result may be posted if it stays the same until then. A pending
// result is held back for the timeout, and an unknown result for outageGrace at most.
func (p *postSchedule) due(now time.Time, found outcome, timeout time.Duration) time.Time {
	p.observe(now, found)
	// Posting the same result again writes nothing, unless GitHub shows something else.
	if found == p.posted {
		return now
	}
	due := now
	switch found.verdict {
	case verify.Pending:
		due = p.undecidedSince.Add(timeout)
	case verify.Unknown:
		due = slices.MinFunc([]time.Time{p.verdictSince.Add(outageGrace), p.undecidedSince.Add(timeout)}, time.Time.Compare)
	default:
	}
	pause, closed := p.flapPause(now), p.posted.verdict.Blocks()
	switch {
	case pause == 0, found.verdict.Blocks() && !closed:
		return due // closing the gates is never put off
	case closed && !found.verdict.Blocks():
		return p.verdictSince.Add(pause) // a result that flaps stays failed until it has passed for a whole pause
	}
	return slices.MaxFunc([]time.Time{due, p.changes[len(p.changes)-1].Add(pause)}, time.Time.Compare)
}

// isOtherCommit reports whether the latest result was for a commit other than the given one.
func (p *postSchedule) isOtherCommit(commit string) bool {
	return p.latest.commit != "" && commit != "" && commit != p.latest.commit
}

// observe makes a result the latest one. A result for a new commit resets the schedule.
func (p *postSchedule) observe(now time.Time, found outcome) {
	if found.commit != p.latest.commit {
		*p = postSchedule{}
	}
	if p.verdictSince.IsZero() || found.verdict != p.latest.verdict {
		p.verdictSince = now
	}
	p.latest = found
	undecided := found.verdict == verify.Pending || found.verdict == verify.Unknown
	if !undecided {
		p.undecidedSince = time.Time{}
	} else if p.undecidedSince.IsZero() {
		p.undecidedSince = now
	}
}

// flapPause returns the pause that the recent changes of the posted result call for, which is 0 if they were few.
func (p *postSchedule) flapPause(now time.Time) time.Duration {
	p.changes = slices.DeleteFunc(p.changes, func(at time.Time) bool { return now.Sub(at) > flapWindow })
	if len(p.changes) <= toleratedChanges {
		return 0
	}
	const maxDoublings = 10
	return min(firstFlapPause<<min(len(p.changes)-toleratedChanges-1, maxDoublings), lastFlapPause)
}

func (p *postSchedule) notePosted(now time.Time, found outcome) {
	if found != p.posted {
		p.posted, p.changes = found, append(p.changes, now)
	}
}
