package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// Preview says what applying the commit would do, in place of Run. The request's sources must have
// Preview set. It waits for nothing, so the timeout only bounds its work.
func (v *Verification) Preview(ctx context.Context) verify.Report {
	limit := v.timeLeft() + finalReadTimeouts*v.request.Sources.Network.IdleTimeout
	reading, cancel := context.WithTimeoutCause(ctx, limit, errTimedOut)
	defer cancel()
	done := make(chan verify.Report, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- v.unpreviewed(v.panicProblem(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
			}
		}()
		done <- verify.JudgePreview(v.reader.Preview(reading, v.first), v.request.Policy)
	}()
	var report verify.Report
	select {
	case report = <-done:
	case <-reading.Done():
		select {
		case report = <-done:
		case <-v.request.Sources.Network.Clock.After(cancelGrace):
			report = v.unpreviewed(&evidence.Problem{Summary: "A source did not answer"})
		}
	}
	if reading.Err() != nil {
		return interrupted(reading, Result{Report: report}).Report
	}
	return report
}

func (v *Verification) unpreviewed(problem *evidence.Problem) verify.Report {
	return UnreadPreview(v.request, problem)
}

// UnreadPreview is the report of a preview that could read nothing.
func UnreadPreview(request Request, problem *evidence.Problem) verify.Report {
	now := request.Sources.Network.WithDefaults().Clock.Now()
	request.Policy.Tokens = slices.Concat(request.Policy.Tokens, request.Sources.Tokens())
	return verify.JudgePreview(&evidence.Evidence{Now: now, Preview: &evidence.Preview{Problem: problem}}, request.Policy)
}
