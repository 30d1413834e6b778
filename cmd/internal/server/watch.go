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
	changeInterval = 5 * time.Second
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
func (s *Server) watchCluster(ctx context.Context, t *target, sess *session, result engine.Result, keepOpen bool) {
	ctx, t.stopWatching = context.WithCancel(ctx)
	w := &clusterWatcher{Server: s, target: t, watch: result.Watch(), readAt: s.Clock.Now()}
	if keepOpen {
		w.session, w.last = sess, result
	}
	s.watchers.Go(func() {
		if w.session != nil {
			defer w.session.close()
		}
		_ = s.recoverPanic(t, func() { w.awaitRelevantChange(ctx) }) // a verification follows either way
		if ctx.Err() == nil {
			s.queue.Add(job{t, verifyTarget})
		}
	})
}

// clusterWatcher waits for a change in the clusters of one target.
type clusterWatcher struct {
	*Server
	target *target
	watch  *sources.Watch
	readAt time.Time
	// session is nil unless it was kept open. If it was, last is the session's newest result.
	session *session
	last    engine.Result
}

// awaitRelevantChange returns when the target should be verified again, or when ctx ends.
func (w *clusterWatcher) awaitRelevantChange(ctx context.Context) {
	for {
		change, err := w.watch.Wait(ctx)
		if err != nil {
			return
		}
		w.target.update(func() { w.target.clusterChanged = true })
		w.target.log.Debug("the cluster changed", "object", change.Object.String())
		pause := max(min(burstPause, w.Poll), min(changeInterval, w.Poll)-w.Clock.Since(w.readAt))
		if httpx.Sleep(ctx, w.network(w.target).Retry().Clock, pause) != nil {
			return
		}
		if w.session == nil || w.readAgain(ctx) {
			return
		}
	}
}

// readAgain reads the clusters again, and reports whether the result differs from the last one.
func (w *clusterWatcher) readAgain(ctx context.Context) (differs bool) {
	defer w.slotsFor(w.target).Take(ctx)()
	if ctx.Err() != nil {
		return true // it may have no slot
	}
	before := w.last.Report
	w.last = w.session.verification.ReadClustersAgain(ctx, w.last)
	w.watch, w.readAt = w.last.Watch(), w.Clock.Now()
	after := w.last.Report
	if before.Verdict != verify.Pending || after.Verdict != verify.Pending {
		return outcomeOf(before) != outcomeOf(after)
	}
	// The rollout is still pending. Its findings change at every step, which is not worth a full verification. Only
	// schedule one for when the pods will have settled.
	at := w.last.Next().SettlesAt
	if !at.IsZero() && ctx.Err() == nil {
		w.queue.AddAfter(job{w.target, verifyTarget}, at.Sub(w.Clock.Now()))
	}
	return false
}
