package engine

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

const (
	// maxOvertime is how long past the timeout Run may wait for ready pods to finish their settle time.
	maxOvertime = 10 * time.Minute

	// pollInterval is the pause between polls while waiting for something that cannot be watched, such as a run.
	pollInterval = time.Second
	// idlePollInterval is the pause between polls when everything that is pending is being watched. Such a poll does
	// not contact a cluster. It reads the state and judges again, because the passing of time alone can change a
	// finding.
	idlePollInterval = 5 * time.Second

	// changeInterval is the least time between two reads of a cluster that keeps changing. It leaves time for
	// a full read within two seconds of the last change.
	changeInterval = 1250 * time.Millisecond
	// burstPause is the least pause between a change and the next read. It gives controllers time to pass the change
	// on, for example from a pod to its Deployment.
	burstPause = 100 * time.Millisecond
	// maxWatchAge is how long one watch is relied on. A watch can go silent, for example behind a proxy that buffers.
	maxWatchAge = 2 * time.Minute
)

// Run reads and judges until nothing is worth waiting for, the timeout has passed, or ctx ends. Pods that became
// ready in time are then given the rest of their settle time, since they have neither failed nor passed.
func (v *Verification) Run(ctx context.Context) Result {
	result := v.wait(ctx, v.initial, v.deadline())
	settlesAt := result.Report.SettlesAt()
	isSettling := result.Report.Verdict == verify.Pending && result.Report.Awaited().OnlyRollouts && !settlesAt.IsZero()
	mayWaitLonger := v.request.Timeout != 0 && ctx.Err() == nil && settlesAt.Sub(v.deadline()) <= maxOvertime
	if !isSettling || !mayWaitLonger {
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

// wait is the loop that reads, judges and pauses. Its first read covers everything. After that it watches or polls only
// what is pending, and reads only that again.
func (v *Verification) wait(ctx context.Context, previous sources.Snapshot, deadline time.Time) Result {
	reading, cancel := v.limitReading(ctx, deadline.Sub(v.now()))
	defer cancel()
	w := v.newWaiter(deadline)
	var last Result
	for scope := evidence.Everything(); ; {
		result := v.readAndJudge(ctx, reading, previous, scope)
		if reading.Err() != nil {
			// A cancelled read reports only its own cancellation, so the previous report is more useful.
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
			// The read did not finish, so the next read must cover the same scope.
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
	// watches means that the pending units are watched during the pause. A change to them ends the pause early, and
	// those units are then read instead of scope.
	watches bool
	// awaited holds the findings that the pause waits for, to show as progress.
	awaited verify.Findings
}

// plan decides which step follows a read. more is false if the read's report is final.
func (w *waiter) plan(last Result) (following step, more bool) {
	report, next := last.Report, last.Next()
	retryPause, retry := w.retries.next(len(report.Unread()) > 0)
	isPending := next.When == OnChange || next.When == AfterSettling
	switch {
	// The deadline has passed. It is compared with the report's own time, because the checks go by that time too.
	case !report.CheckedAt.Before(w.deadline):
	case isPending && (retry || w.retries.inOutage()):
		return step{pause: max(pollInterval, retryPause), scope: next.Scope, awaited: report.Waiting()}, true
	case isPending:
		return w.planPoll(report, next), true
	// Retry even if something has failed, since what could not be read may be the run that is about to fix the failure.
	case retry:
		following = step{pause: retryPause, scope: next.Scope}
		if w.retries.inOutage() {
			following.awaited = report.Unread()
		}
		return following, true
	}
	// There is nothing left to wait for, but a verdict must rest on what the last read saw. What passed in an earlier
	// read may have broken during the wait, so it is read once more.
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
		// The settle time or the timeout is about to end. Another poll would only delay the full read, which is
		// expected to pass.
		poll.pause, poll.scope = left, evidence.Everything()
	}
	return poll
}

// pause waits for the length of a step, or until a watched object changes, and returns the scope to read next.
func (w *waiter) pause(ctx context.Context, last Result, s step) (evidence.Scope, error) {
	if !s.watches {
		w.stopWatching()
		return s.scope, w.sleep(ctx, s.pause)
	}
	awaited := last.Report.Awaited()
	// After a poll, the existing watch is kept. After a read of the pending units, the watch is restarted from the
	// newer resource versions.
	if last.snapshot.Scope().Covers(awaited.Watched) {
		w.startWatching(ctx, last.snapshot.WatchPending(awaited.Watched, awaited.Kinds), awaited.Watched)
	}
	// Without a watch that can be relied on, poll the pending units instead.
	if w.watch == nil || !w.watch.units.Covers(awaited.Watched) || w.now().Sub(w.watch.started) > maxWatchAge {
		return last.Next().Scope, w.sleep(ctx, min(s.pause, pollInterval))
	}
	if w.sleep(w.watch.unchanged, s.pause) == nil {
		return s.scope, nil
	}
	// The watch saw a change.
	return last.Next().Scope, w.sleep(ctx, max(burstPause, changeInterval-w.now().Sub(w.watch.started)))
}

// runningWatch is a watch that is being waited on in the background.
type runningWatch struct {
	units   evidence.Scope
	started time.Time
	// unchanged is a context that ends at the first change to the units, or when the watch is stopped.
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
