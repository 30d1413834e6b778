package engine

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// ReadToAccept reads everything once. It returns a function that says what can be accepted, given the ignore rules that are in force.
// That function reads nothing, so new rules can be tried on the very evidence that they were made from.
// The request must have no gate.
func (v *Verification) ReadToAccept(ctx context.Context) func([]verify.IgnoreRule) verify.Acceptance {
	reading, cancel := v.limitReading(ctx, 0)
	defer cancel()
	result := v.readAndJudge(ctx, reading, v.initial, evidence.Everything())
	// A read that was cut short may not have traced the secrets, so none of its values is safe to write down.
	isComplete := reading.Err() == nil && result.snapshot != nil
	if reading.Err() != nil {
		result = interrupted(reading, result)
	}
	return func(rules []verify.IgnoreRule) verify.Acceptance {
		if !isComplete {
			return verify.AcceptNothing(result.Report)
		}
		policy := v.request.Policy
		policy.Ignore = rules
		return verify.Accept(result.snapshot.Evidence(), policy)
	}
}
