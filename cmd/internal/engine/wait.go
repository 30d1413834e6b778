package engine

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

const (
	// maxOvertime is how long the settle time of pods that are ready may outlast the timeout.
	maxOvertime = 10 * time.Minute

	// pollInterval is the pause between polls while something is awaited that no watch tells of.
	pollInterval = time.Second
	// idlePollInterval is that pause otherwise. Such a poll asks no cluster: it reads the state, and judges again
	// because time alone can change a finding.
	idlePollInterval = 5 * time.Second

	// changeInterval is the least time between two reads of a cluster that keeps changing. It leaves time for
	// a full read within two seconds of the last change.
	changeInterval = 1250 * time.Millisecond
	// burstPause lets controllers pass a change on, as from a pod to its Deployment, before it is read.
	burstPause = 100 * time.Millisecond
	// maxWatchAge is how long a watch is relied on. It may have gone silent, as behind a proxy that buffers.
	maxWatchAge = 2 * time.Minute
)

// Run reads and judges until nothing is worth waiting for, the timeout has passed, or ctx ends. Pods that became
// ready in time are then given the rest of their settle time, since they have neither failed nor passed.
func (v *Verification) Run(ctx context.Context) Result {
	result := v.wait(ctx, v.first, v.deadline())
	settlesAt := result.Report.SettlesAt()
	isSettling := result.Report.Verdict == verify.Pending && result.Report.Awaited().OnlyRollouts && !settlesAt.IsZero()
	if !isSettling || settlesAt.Sub(v.deadline()) > maxOvertime || v.request.Timeout == 0 || ctx.Err() != nil {
		return result
	}
	return v.wait(ctx, *result.snapshot, settlesAt)
}

// waiter is what one wait remembers between its reads.
type waiter struct {
	*Verification
	deadline time.Time
	retries  *retries
	// watch is nil until a unit is watched.
	watch *runningWatch
}

func (v *Verification) newWaiter(deadline time.Time) *waiter {
	return &waiter{Verification: v, deadline: deadline, retries: &retries{network: v.request.Sources.Network, deadline: deadline}}
}

// wait reads everything, and from then on only what is pending: it watches or polls that, and reads it again.
func (v *Verification) wait(ctx context.Context, previous sources.Snapshot, deadline time.Time) Result {
	reading, cancel := v.limitReading(ctx, deadline.Sub(v.now()))
	defer cancel()
	w := v.newWaiter(deadline)
	var last Result
	for scope := evidence.Everything(); ; {
		result := v.readAndJudge(ctx, reading, previous, scope)
		if reading.Err() != nil {
			// The cancelled read saw only its own cancellation, so an earlier one says more.
			if last.Report.Findings != nil {
				result.Report = last.Report
			}
			return interrupted(reading, result)
		}
		last = result
		following, more := w.plan(last)
		if !more {
			return last
		}
		if last.snapshot == nil {
			// The read did not finish, so what it was to cover is still due.
			following.scope = scope
		} else {
			previous = *last.snapshot
		}
		if len(following.awaited) > 0 && v.request.OnWait != nil {
			v.request.OnWait(following.awaited)
		}
		var err error
		if scope, err = w.pause(reading, last, following); err != nil {
			return interrupted(reading, last)
		}
	}
}

// step is a pause, and the read that follows it.
type step struct {
	pause time.Duration
	scope evidence.Scope
	// watches means that a change to the pending units ends the pause, and has those read instead.
	watches bool
	// awaited is what the pause is for.
	awaited verify.Findings
}

// plan decides what follows a read. more is false when its report is the last.
func (w *waiter) plan(last Result) (following step, more bool) {
	report, next := last.Report, last.Next()
	retryPause, retry := w.retries.next(len(report.Unread()) > 0)
	isPending := next.When == OnChange || next.When == AfterSettling
	switch {
	// The report's own time decides, since that is what the checks go by.
	case !report.CheckedAt.Before(w.deadline):
	case isPending && (retry || w.retries.inOutage()):
		return step{pause: max(pollInterval, retryPause), scope: next.Scope, awaited: report.Waiting()}, true
	case isPending:
		return w.planPoll(report, next), true
	// Even after a failure: what could not be read may be the run that is about to fix it.
	case retry:
		following = step{pause: retryPause, scope: next.Scope}
		if w.retries.inOutage() {
			following.awaited = report.Unread()
		}
		return following, true
	}
	// A verdict must rest on what the last read saw. What passed earlier may have broken while we waited for the rest.
	if last.snapshot == nil || last.snapshot.Scope().Covers(report.Basis()) {
		return step{}, false
	}
	return step{scope: report.Basis().With(last.snapshot.Scope())}, true
}

// planPoll returns the step that follows a pending report if nothing changes in the clusters.
func (w *waiter) planPoll(report verify.Report, next Next) step {
	awaited := report.Awaited()
	poll := step{pause: idlePollInterval, scope: awaited.Polled, watches: awaited.Watched.HasUnits(), awaited: report.Waiting()}
	if awaited.State || awaited.Polled.Runs || awaited.Polled.Infrastructure {
		poll.pause = pollInterval
	}
	left := min(next.SettlesAt.Sub(w.now()), w.timeLeft())
	if next.When == AfterSettling && left <= poll.pause+pollInterval {
		// Another poll would only delay the full read, which should pass.
		poll.pause, poll.scope = left, evidence.Everything()
	}
	return poll
}

// pause waits for a step, and returns what to read then.
func (w *waiter) pause(ctx context.Context, last Result, s step) (evidence.Scope, error) {
	if !s.watches {
		w.stopWatching()
		return s.scope, w.sleep(ctx, s.pause)
	}
	awaited := last.Report.Awaited()
	// A poll leaves the watch as it is. A read of the pending units gives newer resource versions to watch from.
	if last.snapshot.Scope().Covers(awaited.Watched) {
		w.startWatching(ctx, last.snapshot.WatchPending(awaited.Watched, awaited.Kinds), awaited.Watched)
	}
	if w.watch == nil || !w.watch.units.Covers(awaited.Watched) || w.now().Sub(w.watch.started) > maxWatchAge {
		return last.Next().Scope, w.sleep(ctx, min(s.pause, pollInterval))
	}
	if w.sleep(w.watch.unchanged, s.pause) == nil {
		return s.scope, nil
	}
	return last.Next().Scope, w.sleep(ctx, max(burstPause, changeInterval-w.now().Sub(w.watch.started)))
}

// runningWatch is a watch that is being waited on in the background.
type runningWatch struct {
	units   evidence.Scope
	started time.Time
	// unchanged ends at the first change to the units, or when the watch is stopped.
	unchanged context.Context
	stop      context.CancelFunc
}

func (w *waiter) startWatching(ctx context.Context, watch *sources.Watch, units evidence.Scope) {
	w.stopWatching()
	unchanged, stop := context.WithCancel(ctx)
	w.watch = &runningWatch{units: units, started: w.now(), unchanged: unchanged, stop: stop}
	go func() {
		defer stop()
		_, _ = watch.Wait(unchanged) // the read that follows finds out what has changed
	}()
}

func (w *waiter) stopWatching() {
	if w.watch != nil {
		w.watch.stop()
		w.watch = nil
	}
}

func (w *waiter) timeLeft() time.Duration { return w.deadline.Sub(w.now()) }

// sleep pauses, but not past the deadline.
func (w *waiter) sleep(ctx context.Context, pause time.Duration) error {
	return httpx.Sleep(ctx, w.request.Sources.Network.Retry().Clock, min(pause, w.timeLeft()))
}
