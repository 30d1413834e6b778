package engine

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// finalReadTimeouts is how many idle timeouts the read that straddles the timeout may take.
const finalReadTimeouts = 4

var errTimedOut = errors.New("timed out while reading")

// ReadOnce reads everything once, in place of Run, for a caller that does its own waiting. The request's
// timeout only says whether it will wait. Publish or Postpone must follow.
func (v *Verification) ReadOnce(ctx context.Context) Result {
	return v.readOnce(ctx, v.first, evidence.Everything())
}

// ReadClustersAgain reads the clusters again and takes the rest from an earlier result, so it asks git
// nothing and lists no runs. It shows whether a change matters; publish only what Look returns.
func (v *Verification) ReadClustersAgain(ctx context.Context, earlier Result) Result {
	if earlier.snapshot == nil {
		return v.ReadOnce(ctx)
	}
	return v.readOnce(ctx, *earlier.snapshot, evidence.Scope{AllUnits: true, Infrastructure: true})
}

func (v *Verification) readOnce(ctx context.Context, from sources.Snapshot, scope evidence.Scope) Result {
	reading, cancel := v.limitReading(ctx, 0)
	defer cancel()
	result := v.readAndJudge(ctx, reading, from, scope)
	if reading.Err() != nil {
		return interrupted(reading, result)
	}
	return result
}

// limitReading returns a context that lasts for a wait, and for one more read after it.
func (v *Verification) limitReading(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, wait+finalReadTimeouts*v.request.Sources.Network.IdleTimeout, errTimedOut)
}

func interrupted(ctx context.Context, result Result) Result {
	why := "The run was cancelled"
	if errors.Is(context.Cause(ctx), errTimedOut) {
		why = "Timed out while reading"
	}
	result.Report = result.Report.Interrupted(why)
	return result
}

// readAndJudge reads until reading ends. ctx is the caller's, and bounds the work that the publisher does in the background.
func (v *Verification) readAndJudge(ctx, reading context.Context, previous sources.Snapshot, scope evidence.Scope) Result {
	result, err := Guard(reading, v.request.Sources.Network.Clock, func() Result {
		snapshot := v.reader.Read(reading, v.announce(ctx, reading, previous), scope)
		report := verify.Judge(snapshot.Evidence(), v.request.Policy)
		// Finding where secrets went takes renders, so it waits until a report has values to print.
		if untraced := report.Untraced(); len(untraced.Units) > 0 {
			snapshot = snapshot.Trace(reading, untraced)
			report = verify.Judge(snapshot.Evidence(), v.request.Policy)
		}
		return Result{Report: report, snapshot: &snapshot}
	}, nil)
	if err != nil {
		result.Report = v.request.unread(v.guardProblem(err))
	}
	return result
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
