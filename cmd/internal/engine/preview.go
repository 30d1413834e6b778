package engine

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// Preview reports what applying the commit would do. Call it instead of Run, on a request whose Sources.Preview is set.
// A preview waits for nothing, so the timeout only limits how long its work may take.
func (v *Verification) Preview(ctx context.Context) verify.Report {
	reading, cancel := v.limitReading(ctx, v.deadline().Sub(v.now()))
	defer cancel()
	defer v.takeSlot(reading)()
	report, err := Guard(reading, v.request.Sources.Network.Clock, func() verify.Report {
		return verify.JudgePreview(v.reader.Preview(reading, v.initial), v.request.Policy)
	}, nil)
	if err != nil {
		report = UnreadPreview(v.request, v.problemOfGuardError(err))
	}
	if reading.Err() != nil {
		return interrupted(reading, Result{Report: report}).Report
	}
	return report
}

// UnreadPreview is the report of a preview that could read nothing.
func UnreadPreview(request Request, problem *evidence.Problem) verify.Report {
	now := request.Sources.Network.WithDefaults().Clock.Now()
	request.Policy.Tokens = slices.Concat(request.Policy.Tokens, request.Sources.Tokens())
	return verify.JudgePreview(&evidence.Evidence{Now: now, Preview: &evidence.Preview{Problem: problem}}, request.Policy)
}
