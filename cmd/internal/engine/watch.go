package engine

import (
	"context"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

const (
	// pollInterval is the pause between polls of what is outside the clusters.
	pollInterval = time.Second
	// unwatchedPause is that for a cluster that refuses watches. It leaves time for a full read within two seconds.
	unwatchedPause = 1250 * time.Millisecond
	// minPollPause spaces the polls of what keeps changing.
	minPollPause = 400 * time.Millisecond
	// maxPollPause is the pause while nothing changes, since time alone can end a wait.
	maxPollPause = 5 * time.Second
	// burstPause lets controllers pass a change on, as from a pod to its Deployment, before the poll.
	burstPause = 100 * time.Millisecond
	// mirrorLifetime bounds the delay from what a mirror misses: a kind that it may not watch, or a
	// watch that has gone silent, as behind a proxy that buffers.
	mirrorLifetime = 2 * time.Minute
)

// Watch returns a watch on what the result's read saw in the clusters, for a caller that verifies
// again when that changes. It outlives the verification. After a read that did not finish, it
// waits only for its context.
func (r Result) Watch(scope evidence.Scope) *sources.Watch {
	if r.snapshot == nil {
		return sources.Snapshot{}.Watch(scope)
	}
	return r.snapshot.Watch(scope)
}

func (r Result) polled() bool { return r.snapshot != nil && r.snapshot.Polled() }

func (r Result) whole() bool { return r.snapshot != nil && r.snapshot.Whole() }

// watcher holds the mirror that one run's polls share.
type watcher struct {
	*Verification
	ctx context.Context
	// mirror is nil until the first poll after a read.
	mirror  *sources.Mirror
	stop    context.CancelFunc
	expires time.Time
	// polled is what polls have read since the last read that asked the clusters.
	polled evidence.Scope
}

// note takes each result. The mirror would be behind one that did not come from it.
func (w *watcher) note(result Result) {
	if result.snapshot != nil && !result.polled() {
		w.close()
		w.polled = evidence.Scope{}
	}
}

func (w *watcher) close() {
	if w.mirror != nil {
		w.stop()
		w.mirror = nil
	}
}

// readFunc reads on from a snapshot.
type readFunc func(context.Context, sources.Snapshot) sources.Snapshot

// reading returns how to take a step from a snapshot.
func (w *watcher) reading(s step, from sources.Snapshot) readFunc {
	expired := w.mirror != nil && w.now().After(w.expires)
	scope := s.scope.With(w.polled)
	// The read at the timeout is the last, so it asks the clusters.
	if s.patience <= 0 || expired || w.timeLeft() <= 0 {
		return func(ctx context.Context, previous sources.Snapshot) sources.Snapshot {
			return w.reader.Read(ctx, previous, scope)
		}
	}
	if w.mirror == nil {
		watching, stop := context.WithCancel(w.ctx)
		w.mirror, w.stop, w.expires = from.Mirror(watching), stop, w.now().Add(mirrorLifetime)
	}
	mirror := w.mirror
	w.polled = scope
	return func(ctx context.Context, previous sources.Snapshot) sources.Snapshot {
		return w.reader.Poll(ctx, previous, s.scope, mirror, awaitedKinds(s.awaited))
	}
}

// awaitedKinds returns the kinds whose change would end the wait for some findings.
func awaitedKinds(findings verify.Findings) []string {
	var kinds []string
	for _, f := range findings {
		switch kind, _, _ := strings.Cut(f.Object, "/"); {
		case kind != "":
			kinds = append(kinds, kind)
		case f.Check == verify.CheckRelease:
			kinds = append(kinds, "Secret", "ConfigMap") // Helm's records
		case f.Check == verify.CheckNodes:
			kinds = append(kinds, "Node")
		}
	}
	return kinds
}

// pause waits before a step. A poll is put off until something changes, or its patience is over.
func (w *watcher) pause(s step) error {
	if err := w.sleep(w.ctx, s.pause); err != nil || w.mirror == nil {
		return err
	}
	patience := s.patience
	if !w.mirror.Watching() {
		patience = min(patience, unwatchedPause)
	}
	rest := min(patience-s.pause, w.timeLeft())
	if rest <= 0 {
		return nil
	}
	select {
	case <-w.mirror.Changed():
		return nil // it came during the pause
	default:
	}
	timer := w.request.Sources.Network.Clock.NewTimer(rest)
	defer timer.Stop()
	select {
	case <-w.mirror.Changed():
		return w.sleep(w.ctx, burstPause)
	case <-timer.C():
		return nil
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	}
}
