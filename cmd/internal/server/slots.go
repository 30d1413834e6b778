package server

import (
	"context"
	"sync"
	"time"
)

const (
	// busyAtOnce bounds memory, since a verification holds all that it reads.
	busyAtOnce = 4
	// slotLease is how long one job may keep a slot. After that it is more likely waiting than working.
	slotLease = 3 * time.Second
)

// slots bounds the jobs that are at work, without letting one that hangs hold up the rest.
type slots chan struct{}

func newSlots() slots { return make(slots, busyAtOnce) }

// take waits for a slot, or until ctx ends. release may be called more than once.
func (s slots) take(ctx context.Context) (release func()) {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-s })
	lease := time.AfterFunc(slotLease, free)
	return func() {
		lease.Stop()
		free()
	}
}

// takeSlot lets a target that has hung before go without, so that many such cannot fill the slots in turn.
func (s *Server) takeSlot(ctx context.Context, t *target) (release func()) {
	if t.stalls.Load() {
		return func() {}
	}
	return s.slots.take(ctx)
}
