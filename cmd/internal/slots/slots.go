// Package slots limits how many targets are read at once.
package slots

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// SlowAfter is how long a job runs before it is taken to be waiting for a server, rather than using the processor.
const SlowAfter = 3 * time.Second

// Slots limits how many jobs run at once, without letting a few jobs that hang hold up the rest. A job starts in a busy
// slot. After SlowAfter it moves to a slow slot as soon as one is free, which lets another job start.
//
// Each channel is a semaphore: a send takes a slot, and a receive frees it.
type Slots struct{ busy, slow chan struct{} }

// New returns the given numbers of busy and slow slots.
func New(busy, slow int) Slots {
	return Slots{busy: make(chan struct{}, busy), slow: make(chan struct{}, slow)}
}

// Take waits for a busy slot, and returns the function that frees it, which may be called more than once. If ctx ends
// first, Take returns without a slot, and release does nothing.
func (s Slots) Take(ctx context.Context) (release func()) {
	select {
	case s.busy <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	released := make(chan struct{})
	go s.hold(released)
	return sync.OnceFunc(func() { close(released) })
}

// AwaitIdle waits until no job is in a busy slot, but for no longer than limit. It takes no slot, so it holds up no job.
func (s Slots) AwaitIdle(ctx context.Context, limit time.Duration) {
	const checkInterval = 50 * time.Millisecond
	_ = wait.PollUntilContextTimeout(ctx, checkInterval, limit, true, func(context.Context) (bool, error) { return len(s.busy) == 0, nil })
}

// hold frees a job's slot when the job releases it. If the job is still running after SlowAfter, hold exchanges its busy
// slot for a slow slot as soon as one is free.
func (s Slots) hold(released <-chan struct{}) {
	select {
	case <-released:
		<-s.busy
		return
	case <-time.After(SlowAfter):
	}
	select {
	case <-released:
		<-s.busy
	case s.slow <- struct{}{}:
		<-s.busy
		<-released
		<-s.slow
	}
}
