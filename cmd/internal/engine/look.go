package engine

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Look reads everything once, in place of Run, for a caller that does its own waiting. The request's
// timeout only says whether it will wait. Publish or Postpone must follow.
func (v *Verification) Look(ctx context.Context) Result {
	return v.look(ctx, v.first, evidence.Everything())
}

// LookAgain reads the clusters again and takes the rest from an earlier result, so it asks git
// nothing and lists no runs. It shows whether a change matters; publish only what Look returns.
func (v *Verification) LookAgain(ctx context.Context, earlier Result) Result {
	if earlier.snapshot == nil {
		return v.Look(ctx)
	}
	return v.look(ctx, *earlier.snapshot, evidence.Scope{AllUnits: true, Infrastructure: true})
}

func (v *Verification) look(ctx context.Context, from sources.Snapshot, scope evidence.Scope) Result {
	reading, cancel := context.WithTimeoutCause(ctx, finalReadTimeouts*v.request.Sources.Network.IdleTimeout, errTimedOut)
	defer cancel()
	result := v.readAndJudge(ctx, reading, from, func(ctx context.Context, previous sources.Snapshot) sources.Snapshot {
		return v.reader.Read(ctx, previous, scope)
	})
	if reading.Err() != nil {
		return interrupted(reading, result)
	}
	return result
}

// Workspace returns the newest workspace that was read for the gate, or the zero one.
func (v *Verification) Workspace() evidence.Workspace { return *v.workspace.Load() }

// Postpone ends a verification without posting its result. A commit that it marked as pending stays so.
func (v *Verification) Postpone() {
	if v.publisher != nil {
		v.publisher.Postpone()
	}
}

// Unread returns the report of a request that could not be run.
func Unread(request Request, problem *evidence.Problem) verify.Report {
	request.Sources.Network = request.Sources.Network.WithDefaults()
	return request.unread(problem)
}
