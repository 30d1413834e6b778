package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

const (
	pollInterval = time.Second
	// tries is how often in a row a look may be unknown, or posting fail, before that is believed.
	tries = 3
	// lastLook is how many request timeouts the look that straddles --timeout may take.
	lastLook = 4
	// unwinding is how long a cancelled look gets to hand over what it has.
	unwinding = time.Second
)

var errOutOfTime = errors.New("time ran out in the middle of a look")

// outcome is the report that a run ends with.
type outcome struct {
	report verify.Report
	// looked is when the last look began.
	looked time.Time
	// cutShort means that the run was stopped, and abandoned that its look is still running.
	cutShort, abandoned bool
}

// waiter looks until nothing is worth waiting for.
type waiter struct {
	*settings
	console  *console
	gatherer *sources.Gatherer
	started  time.Time
	waiting  *atomic.Bool
	said     string
}

func (w *waiter) run(ctx context.Context) outcome {
	deadline := w.started.Add(w.timeout)
	ctx, cancel := context.WithDeadlineCause(ctx, deadline.Add(lastLook*w.requestTimeout), errOutOfTime)
	defer cancel()
	var last outcome
	stale, blind := sources.Stale(sources.Everything), 0
	for {
		next := w.look(ctx, stale)
		if ctx.Err() != nil {
			// The cancelled look saw only its own cancellation, so an earlier one says more.
			if last.report.Findings != nil {
				next.report = last.report
			}
			return next.stopped(ctx)
		}
		last = next
		unknown := last.report.Findings.Where(func(f verify.Finding) bool { return f.Verdict == verify.Unknown })
		if blind++; len(unknown) == 0 {
			blind = 0
		}
		pause := pollInterval
		switch waiting := last.report.Waiting(); {
		case !time.Now().Before(deadline):
			return last
		case len(waiting) > 0:
			w.announce(waiting)
		// Even after a failure: what could not be read may be the run that is about to mend it.
		case len(unknown) > 0 && blind < tries:
			pause = w.backoff(blind)
		default:
			return last
		}
		stale = concerning(slices.Concat(last.report.Waiting(), unknown))
		if httpx.Sleep(ctx, min(pause, time.Until(deadline))) != nil {
			return last.stopped(ctx)
		}
	}
}

func (s *settings) backoff(try int) time.Duration {
	return min(s.requestTimeout/100, pollInterval) * time.Duration(try*try)
}

func (o outcome) stopped(ctx context.Context) outcome {
	why := "The run was cancelled"
	if errors.Is(context.Cause(ctx), errOutOfTime) {
		why = "Time ran out in the middle of a look"
	}
	o.report, o.cutShort = o.report.Interrupted(why), true
	return o
}

func concerning(findings verify.Findings) sources.Stale {
	return func(check, subject string) bool {
		return slices.ContainsFunc(findings, func(f verify.Finding) bool {
			return f.Check == check && (subject == "" || f.Subject == "" || f.Subject == subject)
		})
	}
}

// look does not trust every library to honour ctx: an SSH dial or a credential plugin may not.
func (w *waiter) look(ctx context.Context, stale sources.Stale) outcome {
	result := outcome{looked: time.Now()}
	done := make(chan verify.Report, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				first, _, _ := strings.Cut(fmt.Sprint(cause), "\n")
				if w.verbose {
					w.console.say("%v", cause)
				}
				done <- w.blank(&evidence.Problem{Summary: "rollcall met a fault of its own", Detail: first, Remedy: "Please report it, with the output of --verbose."})
			}
		}()
		done <- verify.Judge(w.gatherer.Look(ctx, stale), w.policy)
	}()
	select {
	case result.report = <-done:
	case <-ctx.Done():
		select {
		case result.report = <-done:
		case <-time.After(unwinding):
			result.report, result.abandoned = w.blank(&evidence.Problem{Summary: "A source did not answer"}), true
		}
	}
	return result
}

// blank is the report of a look that gave nothing.
func (s *settings) blank(problem *evidence.Problem) verify.Report {
	none := evidence.Link{Skipped: "the look did not finish"}
	ev := &evidence.Evidence{Now: time.Now()}
	ev.Branch.Link, ev.Run.Link, ev.Nodes.Link, ev.Rancher.Link, ev.State.Problem = none, none, none, none, problem
	return verify.Judge(ev, s.policy)
}

func (w *waiter) announce(waiting verify.Findings) {
	w.waiting.Store(true)
	first := waiting[max(slices.IndexFunc(waiting, func(f verify.Finding) bool { return f.CausedBy == "" }), 0)]
	if state := fmt.Sprint(first.Code, first.Subject, first.Object, len(waiting)); state != w.said {
		w.said = state
		more := ""
		if len(waiting) > 1 {
			more = fmt.Sprintf(" (and %d more)", len(waiting)-1)
		}
		w.console.say("waiting: %s%s %s", first.Summary, more, first.URL)
	}
}
