package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

const (
	// finalReadTimeouts is how many idle timeouts the read that straddles the timeout may take.
	finalReadTimeouts = 4
	// cancelGrace is how long a cancelled read gets to hand over what it has.
	cancelGrace = time.Second
	// maxOvertime is how long the settle time of pods that are ready may outlast the timeout.
	maxOvertime = 10 * time.Minute
)

var errTimedOut = errors.New("timed out while reading")

// Run reads and judges until nothing is worth waiting for, the timeout has passed, or ctx ends. Pods that became
// ready in time are then given the rest of their settle time, since they have neither failed nor passed.
func (v *Verification) Run(ctx context.Context) Result {
	result := v.wait(ctx)
	settled := result.Report.SettlesAt()
	onlyPods := !slices.ContainsFunc(result.Report.Waiting(), func(f verify.Finding) bool { return f.Check != verify.CheckRollout })
	isDue := result.Report.Verdict == verify.Pending && onlyPods && !settled.IsZero() && settled.Sub(v.deadline) <= maxOvertime
	if !isDue || v.request.Timeout == 0 || result.snapshot == nil || ctx.Err() != nil {
		return result
	}
	v.first, v.deadline = *result.snapshot, settled
	return v.wait(ctx)
}

func (v *Verification) wait(ctx context.Context) Result {
	limit := v.timeLeft() + finalReadTimeouts*v.request.Sources.Network.IdleTimeout
	reading, cancel := context.WithTimeoutCause(ctx, limit, errTimedOut)
	defer cancel()

	previous, retries := v.first, v.newRetries()
	watcher := &watcher{Verification: v, ctx: reading}
	defer watcher.close()
	var last Result
	for current := (step{scope: evidence.Everything()}); ; {
		next := v.readAndJudge(ctx, reading, previous, watcher.reading(current, previous))
		if reading.Err() != nil {
			// The cancelled read saw only its own cancellation, so an earlier one says more.
			if last.Report.Findings != nil {
				next.Report = last.Report
			}
			return interrupted(reading, next)
		}
		last = next
		watcher.note(last)
		following, more := v.plan(last, retries)
		if !more {
			return last
		}
		if last.snapshot == nil {
			// The read did not finish, so what it was to cover is still due.
			following.scope = current.scope
		} else {
			previous = *last.snapshot
		}
		if len(following.awaited) > 0 && v.request.OnWait != nil {
			v.request.OnWait(following.awaited)
		}
		if watcher.pause(following) != nil {
			return interrupted(reading, last)
		}
		current = following
	}
}

// step is one read, with the pause before it and what that pause is for.
type step struct {
	pause time.Duration
	// patience is how long the pause may last while nothing changes in the clusters. A step that has
	// some is a poll, which need not ask them.
	patience time.Duration
	scope    evidence.Scope
	awaited  verify.Findings
}

// plan decides what follows a read. more is false when its report is the last.
func (v *Verification) plan(last Result, retries *retries) (next step, more bool) {
	report := last.Report
	unknown := report.Unread()
	retryPause, retry := retries.next(len(unknown) > 0)
	// The report's own time decides, since that is what the checks go by.
	inTime := report.CheckedAt.Before(v.deadline)
	next = step{scope: verify.Recheck(report), awaited: report.Waiting()}
	switch {
	case inTime && len(next.awaited) > 0:
		next.pause, next.patience = minPollPause, maxPollPause
		// No watch tells of a run, of AWS, or of the return of what could not be read.
		if next.scope.Runs || next.scope.Infrastructure || len(unknown) > 0 {
			next.pause, next.patience = max(pollInterval, retryPause), pollInterval
		} else if slices.ContainsFunc(next.awaited, func(f verify.Finding) bool { return f.Object == "" }) {
			next.patience = pollInterval
		}
		if left, known := v.settleLeft(report); known && len(unknown) == 0 {
			next.patience = min(next.patience, left-pollInterval)
			if nextPollEnds := pollInterval + report.CheckedAt.Sub(last.readAt); left <= nextPollEnds {
				// Another poll would only delay the full read, which should pass.
				return step{pause: left, scope: evidence.Everything(), awaited: next.awaited}, true
			}
		}
		return next, true
	// Even after a failure: what could not be read may be the run that is about to fix it.
	case inTime && retry:
		next.pause = retryPause
		if retries.inOutage() {
			next.awaited = unknown
		}
		return next, true
	case !report.Verdict.Blocks() && !last.whole():
		// What passed earlier may have broken while we waited for the rest.
		return step{scope: evidence.Everything()}, true
	case last.polled():
		// One watch may have been ahead of another, and shown a state that the cluster was never in.
		// Any read that is not a poll takes in what the polls have read.
		return step{}, true
	}
	return step{}, false
}

// settleLeft returns how long the wait has to go, if time is all that it is for.
func (v *Verification) settleLeft(report verify.Report) (left time.Duration, known bool) {
	at := report.SettlesAt()
	return min(at.Sub(v.now()), v.timeLeft()), !at.IsZero()
}

func (v *Verification) now() time.Time { return v.request.Sources.Network.Clock.Now() }

func (v *Verification) timeLeft() time.Duration { return v.deadline.Sub(v.now()) }

// sleep pauses, but not past the timeout.
func (v *Verification) sleep(ctx context.Context, pause time.Duration) error {
	return v.request.Sources.Network.Retry().Sleep(ctx, min(pause, v.timeLeft()))
}

func interrupted(ctx context.Context, result Result) Result {
	why := "The run was cancelled"
	if errors.Is(context.Cause(ctx), errTimedOut) {
		why = "Timed out while reading"
	}
	result.Report = result.Report.Interrupted(why)
	return result
}

// readAndJudge does not trust every library to stop when reading ends: an SSH dial or a credential
// plugin may not. ctx is the caller's, which the publisher's work in the background outlives Run on.
func (v *Verification) readAndJudge(ctx, reading context.Context, previous sources.Snapshot, read readFunc) Result {
	clock := v.request.Sources.Network.Clock
	readAt := clock.Now()
	done := make(chan Result, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- Result{Report: v.request.unread(v.panicProblem(fmt.Sprintf("%v\n%s", cause, debug.Stack()))), readAt: readAt}
			}
		}()
		snapshot := read(reading, v.announce(ctx, reading, previous))
		report := verify.Judge(snapshot.Evidence(), v.request.Policy)
		// Finding where secrets went takes renders, so it waits until a report has values to print.
		if untraced := report.Untraced(); len(untraced.Units) > 0 {
			snapshot = snapshot.Trace(reading, untraced)
			report = verify.Judge(snapshot.Evidence(), v.request.Policy)
		}
		done <- Result{Report: report, readAt: readAt, snapshot: &snapshot}
	}()
	select {
	case result := <-done:
		return result
	case <-reading.Done():
	}
	select {
	case result := <-done:
		return result
	case <-clock.After(cancelGrace):
		return Result{Report: v.request.unread(&evidence.Problem{Summary: "A source did not answer"}), readAt: readAt}
	}
}

// announce finds the commit ahead of the rest and tells the publisher, so that the gate is closed
// for as long as the verification takes.
func (v *Verification) announce(ctx, reading context.Context, previous sources.Snapshot) sources.Snapshot {
	if v.publisher == nil {
		return previous
	}
	located := v.reader.Locate(reading, previous)
	v.workspace.Store(new(located.Workspace()))
	if commit, branch, found := located.Commit(); found {
		v.publisher.Begin(ctx, commit, branch)
	}
	return located
}

func (v *Verification) panicProblem(text string) *evidence.Problem {
	text = verify.RedactPanic(text, v.request.Policy.Tokens)
	if v.request.OnPanic != nil {
		v.request.OnPanic(text)
	}
	firstLine, _, _ := strings.Cut(text, "\n")
	return &evidence.Problem{
		Summary: "rollcall had an internal error",
		Detail:  firstLine,
		Remedy:  "Please report it, with the output of --verbose.",
	}
}
