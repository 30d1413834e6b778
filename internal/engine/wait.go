package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

const (
	pollInterval = time.Second
	// finalReadTimeouts is how many idle timeouts the read that straddles the timeout may take.
	finalReadTimeouts = 4
	// cancelGrace is how long a cancelled read gets to hand over what it has.
	cancelGrace = time.Second
)

var errTimedOut = errors.New("timed out while reading")

// Run reads and judges until nothing is worth waiting for, the timeout has passed, or ctx ends.
func (v *Verification) Run(ctx context.Context) Result {
	network := v.request.Sources.Network
	clock, retry := network.Clock, network.Retry()
	deadline := v.started.Add(v.request.Timeout)
	timeLeft := func() time.Duration { return deadline.Sub(clock.Now()) }
	reading, cancel := context.WithTimeoutCause(ctx, timeLeft()+finalReadTimeouts*network.IdleTimeout, errTimedOut)
	defer cancel()

	previous, scope := v.first, evidence.Everything()
	var last Result
	unknownReads := 0
	for {
		next := v.readAndJudge(ctx, reading, previous, scope)
		if reading.Err() != nil {
			// The cancelled read saw only its own cancellation, so an earlier one says more.
			if last.Report.Findings != nil {
				next.Report = last.Report
			}
			return interrupted(reading, next)
		}
		last = next
		if last.snapshot != nil {
			previous, scope = *last.snapshot, verify.Recheck(last.Report)
		}
		if hasUnknown(last.Report) {
			unknownReads++
		} else {
			unknownReads = 0
		}

		pause := pollInterval
		switch waiting := last.Report.Waiting(); {
		case timeLeft() <= 0:
			return last
		case len(waiting) > 0:
			if v.request.OnWait != nil {
				v.request.OnWait(waiting)
			}
		// Even after a failure: what could not be read may be the run that is about to fix it.
		case unknownReads > 0 && unknownReads < httpx.Attempts:
			pause = retry.Backoff(unknownReads)
		default:
			return last
		}
		if retry.Sleep(reading, min(pause, timeLeft())) != nil {
			return interrupted(reading, last)
		}
	}
}

func hasUnknown(report verify.Report) bool {
	return slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Verdict == verify.Unknown })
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
func (v *Verification) readAndJudge(ctx, reading context.Context, previous sources.Snapshot, scope evidence.Scope) Result {
	clock := v.request.Sources.Network.Clock
	readAt := clock.Now()
	done := make(chan Result, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- Result{Report: v.internalError(fmt.Sprint(cause)), readAt: readAt}
			}
		}()
		snapshot := v.reader.Read(reading, v.announce(ctx, reading, previous), scope)
		done <- Result{Report: verify.Judge(snapshot.Evidence(), v.request.Policy), readAt: readAt, snapshot: &snapshot}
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

func (v *Verification) internalError(text string) verify.Report {
	if v.request.OnPanic != nil {
		v.request.OnPanic(text)
	}
	firstLine, _, _ := strings.Cut(text, "\n")
	return v.request.unread(&evidence.Problem{
		Summary: "rollcall had an internal error",
		Detail:  firstLine,
		Remedy:  "Please report it, with the output of --verbose.",
	})
}
