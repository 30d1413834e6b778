package engine

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// finalReadTimeouts limits the read that is still under way when the timeout passes. That read gets this many times
// --request-timeout to finish.
const finalReadTimeouts = 4

var errTimedOut = errors.New("timed out while reading")

// ReadOnce reads and judges everything once. A caller that does its own waiting uses it instead of Run. ReadOnce never
// waits, so the request's timeout only tells the checks whether the caller will. The caller must then call Publish or
// Postpone.
func (v *Verification) ReadOnce(ctx context.Context) Result {
	return v.readOnce(ctx, v.initial, evidence.Everything())
}

// ReadClustersAgain reads the clusters again, and takes the rest of the evidence from an earlier result, so it does not
// contact git and lists no runs. Use it to learn whether a change in a cluster matters. Part of its evidence is old, so
// publish only what ReadOnce returns.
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

// interrupted marks a result's report as incomplete, and says whether ctx timed out or was cancelled.
func interrupted(ctx context.Context, result Result) Result {
	why := "The run was cancelled"
	if errors.Is(context.Cause(ctx), errTimedOut) {
		why = "Timed out while reading"
	}
	result.Report = result.Report.Interrupted(why)
	return result
}

// readAndJudge reads the evidence in scope, takes the rest from the previous snapshot, and judges it. The context named
// reading limits the read. ctx is the caller's context, and limits the work that the publisher does in the background.
func (v *Verification) readAndJudge(ctx, reading context.Context, previous sources.Snapshot, scope evidence.Scope) Result {
	defer v.takeSlot(reading)()
	result, err := Guard(reading, v.request.Sources.Network.Clock, func() Result {
		snapshot := v.reader.Read(reading, v.beginPublishing(ctx, reading, previous), scope)
		report := verify.Judge(snapshot.Evidence(), v.request.Policy)
		// Tracing where secret values ended up in a chart's output takes extra renders, so it is done only when the
		// report has values to print.
		untraced := report.Untraced()
		if len(untraced.Units) > 0 {
			snapshot = snapshot.Trace(reading, untraced)
			report = verify.Judge(snapshot.Evidence(), v.request.Policy)
		}
		return Result{Report: report, snapshot: &snapshot}
	}, nil)
	if err != nil {
		result.Report = v.request.unreadReport(v.problemOfGuardError(err))
	}
	return result
}

// beginPublishing finds the commit before anything else is read, and gives it to the publisher. The publisher marks the
// commit as pending, so that the gates are closed for as long as the verification takes.
func (v *Verification) beginPublishing(ctx, reading context.Context, previous sources.Snapshot) sources.Snapshot {
	if v.publisher == nil {
		return previous
	}
	located := v.reader.Locate(reading, previous)
	v.workspace.Store(new(located.Workspace()))
	commit, branch, found := located.Commit()
	if found {
		v.publisher.Begin(ctx, commit, branch)
	}
	return located
}

// Workspace returns the HCP Terraform workspace as it was last read for the gate, or the zero value.
func (v *Verification) Workspace() evidence.Workspace { return *v.workspace.Load() }

// Postpone ends a verification without posting its result. If the verification marked its commit as pending, the commit
// stays pending.
func (v *Verification) Postpone() {
	if v.publisher != nil {
		v.publisher.Postpone()
	}
}

// UnreadReport returns the report of a request that could not be run.
func UnreadReport(request Request, problem *evidence.Problem) verify.Report {
	request.Sources.Network = request.Sources.Network.WithDefaults()
	return request.unreadReport(problem)
}
