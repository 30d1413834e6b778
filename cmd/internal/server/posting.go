package server

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

const (
	// outageGrace is how long a target may be unreadable before that is posted.
	outageGrace = time.Minute

	// A commit's result may change calmChanges times within flapMemory at no cost. Each further change
	// doubles the pause before the next.
	calmChanges    = 4
	flapMemory     = 2 * time.Hour
	firstFlapPause = time.Minute
	lastFlapPause  = 30 * time.Minute
)

// outcome is what a report says, apart from the passing of time.
type outcome struct {
	commit  string
	verdict verify.Verdict
	digest  string
}

func outcomeOf(report verify.Report) outcome {
	return outcome{commit: report.Commit, verdict: report.Verdict, digest: reporters.Digest(report)}
}

// posting decides when a target's results go to GitHub. It remembers only the newest commit.
type posting struct {
	// seen is the latest result. Its verdict has held since seenSince.
	seen      outcome
	seenSince time.Time
	// undecidedSince is when the verdict last became pending or unknown from anything else, or zero.
	undecidedSince time.Time

	posted outcome
	// changes holds the times at which posted changed, oldest first.
	changes []time.Time
}

// due takes each result, and returns when it may be posted if it lasts.
func (p *posting) due(now time.Time, found outcome, timeout time.Duration) time.Time {
	p.see(now, found)
	// Posting the same again writes nothing, unless GitHub has something else.
	if found == p.posted {
		return now
	}
	due := now
	switch found.verdict {
	case verify.Pending:
		due = p.undecidedSince.Add(timeout)
	case verify.Unknown:
		due = slices.MinFunc([]time.Time{p.seenSince.Add(outageGrace), p.undecidedSince.Add(timeout)}, time.Time.Compare)
	default:
	}
	pause, closed := p.flapPause(now), p.posted.verdict.Blocks()
	switch {
	case pause == 0, found.verdict.Blocks() && !closed:
		return due // closing the gates is never put off
	case closed && !found.verdict.Blocks():
		return p.seenSince.Add(pause) // what flaps stays failed until it has held still
	}
	return slices.MaxFunc([]time.Time{due, p.changes[len(p.changes)-1].Add(pause)}, time.Time.Compare)
}

// movesTo reports whether the latest result was for another commit.
func (p *posting) movesTo(commit string) bool {
	return p.seen.commit != "" && commit != "" && commit != p.seen.commit
}

func (p *posting) see(now time.Time, found outcome) {
	if found.commit != p.seen.commit {
		*p = posting{}
	}
	if p.seenSince.IsZero() || found.verdict != p.seen.verdict {
		p.seenSince = now
	}
	p.seen = found
	if undecided := found.verdict == verify.Pending || found.verdict == verify.Unknown; !undecided {
		p.undecidedSince = time.Time{}
	} else if p.undecidedSince.IsZero() {
		p.undecidedSince = now
	}
}

func (p *posting) flapPause(now time.Time) time.Duration {
	p.changes = slices.DeleteFunc(p.changes, func(at time.Time) bool { return now.Sub(at) > flapMemory })
	if len(p.changes) <= calmChanges {
		return 0
	}
	const maxDoublings = 10
	return min(firstFlapPause<<min(len(p.changes)-calmChanges-1, maxDoublings), lastFlapPause)
}

func (p *posting) sent(now time.Time, found outcome) {
	if found != p.posted {
		p.posted, p.changes = found, append(p.changes, now)
	}
}
