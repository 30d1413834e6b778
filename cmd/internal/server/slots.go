package server

import (
	"context"
	"sync"
	"time"
)

// A job is one read of a target, or one piece of work on its gates. A job keeps everything that it reads in memory, so
// these limits on the number of jobs also limit memory.
const (
	// busyAtOnce is how many jobs may run at once, not counting the jobs in slow slots.
	busyAtOnce = 4
	// slowAtOnce is how many more jobs may run if they have been running for longer than slowAfter. Such a job is more
	// likely to be waiting for a server than using the processor.
	slowAtOnce = 8
	slowAfter  = 3 * time.Second
)

// slots limits how many jobs run at once, without letting a few jobs that hang hold up the rest. A job starts in a busy
// slot. After slowAfter it moves to a slow slot as soon as one is free, which lets another job start.
//
// Each channel is a semaphore: a send takes a slot, and a receive frees it.
type slots struct{ busy, slow chan struct{} }

func newSlots(busy, slow int) slots {
	return slots{busy: make(chan struct{}, busy), slow: make(chan struct{}, slow)}
}

// take waits for a busy slot, and returns the function that frees it, which may be called more than once. If ctx ends
// first, take returns without a slot, and release does nothing.
func (s slots) take(ctx context.Context) (release func()) {
	select {
	case s.busy <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	released := make(chan struct{})
	go s.hold(released)
	return sync.OnceFunc(func() { close(released) })
}

// hold frees a job's slot when the job releases it. If the job is still running after slowAfter, hold exchanges its busy
// slot for a slow slot as soon as one is free.
func (s slots) hold(released <-chan struct{}) {
	select {
	case <-released:
		<-s.busy
		return
	case <-time.After(slowAfter):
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

// slotsFor returns the slots in which a target is verified. Targets whose last read hung share separate slots, so that
// they cannot hold up the other targets.
func (s *Server) slotsFor(t *target) slots {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.hung {
		return s.hungSlots
	}
	return s.verifySlots
}
