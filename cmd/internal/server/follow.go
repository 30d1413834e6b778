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
	// changeInterval is the least time between two reads of a cluster that keeps changing.
	changePace = 5 * time.Second
	// burstPause is the least pause after a change, so that a command which makes several edits can finish before they
	// are read.
	burstPause = 500 * time.Millisecond
)

// watchCluster watches, in the background, the objects that a result was read from, and queues a verification of the
// target when they change.
//
// With keepOpen it takes over the session, and closes it when done. After a change it then reads only the clusters
// again, and queues a verification only if the result differs. That way a harmless change, such as an autoscaler's
// status or a renewed lease, uses none of GitHub's or HCP Terraform's rate limit.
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
	// session is nil unless it was kept open. If it was, last is the session's newest result.
	session *session
	last    engine.Result
}

// awaitRelevantChange returns when the target should be verified again, or when ctx ends.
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

// readAgain reads the clusters again, and reports whether the result differs from the last one.
func (f *follower) readAgain(ctx context.Context) (differs bool) {
	defer f.slotsFor(f.target).take(ctx)()
	before := f.last.Report
	f.last = f.session.verification.ReadClustersAgain(ctx, f.last)
	f.watch, f.readAt = f.last.Watch(), f.Clock.Now()
	after := f.last.Report
	if before.Verdict != verify.Pending || after.Verdict != verify.Pending {
		return outcomeOf(before) != outcomeOf(after)
	}
	// The rollout is still pending. Its findings change at every step, which is not worth a full verification. Only
	// schedule one for when the pods will have settled.
	if at := f.last.Next().SettlesAt; !at.IsZero() && ctx.Err() == nil {
		f.queue.AddAfter(job{f.target, verifyTarget}, at.Sub(f.Clock.Now()))
	}
	return false
}
