package server

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

const (
	// changePace is the least time between two reads of a cluster that keeps changing.
	changePace = 5 * time.Second
	// burstPause lets one command finish its edits before they are read.
	burstPause = 500 * time.Millisecond
)

// follow watches what a result has read, and has the target verified when that changes.
//
// With keepOpen it takes over the session. It then first reads only the cluster again, so that an
// autoscaler's status or a renewed lease costs nothing of any rate limit.
func (s *Server) follow(ctx context.Context, t *target, n *session, result engine.Result, keepOpen bool) {
	ctx, t.stopFollowing = context.WithCancel(ctx)
	f := &follower{Server: s, target: t, watch: result.Watch(), readAt: s.Clock.Now()}
	if keepOpen {
		f.session, f.last = n, result
	}
	s.followers.Go(func() {
		if f.session != nil {
			defer f.session.close()
		}
		_ = s.catch(t, func() { f.awaitRelevantChange(ctx) }) // a verification follows either way
		if ctx.Err() == nil {
			s.queue.Add(job{t, verifyTarget})
		}
	})
}

type follower struct {
	*Server
	target *target
	watch  *sources.Watch
	readAt time.Time
	// session is nil unless it was kept open. last is then its newest result.
	session *session
	last    engine.Result
}

func (f *follower) awaitRelevantChange(ctx context.Context) {
	for {
		change, err := f.watch.Wait(ctx)
		if err != nil {
			return
		}
		f.target.update(func() { f.target.clusterChanged = true })
		f.target.log.Debug("the cluster changed", "object", change.Object.String())
		pause := max(min(burstPause, f.Poll), min(changePace, f.Poll)-f.Clock.Since(f.readAt))
		if httpx.Sleep(ctx, f.network(f.target).Retry().Clock, pause) != nil || f.session == nil || f.readAgain(ctx) {
			return
		}
	}
}

// readAgain reports whether the cluster now gives another result.
func (f *follower) readAgain(ctx context.Context) (differs bool) {
	defer f.slotsFor(f.target).take(ctx)()
	before := f.last.Report
	f.last = f.session.verification.ReadClustersAgain(ctx, f.last)
	f.watch, f.readAt = f.last.Watch(), f.Clock.Now()
	after := f.last.Report
	if before.Verdict != verify.Pending || after.Verdict != verify.Pending {
		return outcomeOf(before) != outcomeOf(after)
	}
	// Each step of a rollout has other findings, and none is a verdict.
	if at := f.last.Next().SettlesAt; !at.IsZero() && ctx.Err() == nil {
		f.queue.AddAfter(job{f.target, verifyTarget}, at.Sub(f.Clock.Now()))
	}
	return false
}
