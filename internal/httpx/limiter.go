package httpx

import (
	"context"
	"slices"
	"sync"
	"time"
)

// holdAfterCut is how long the limit stays low after it was halved. A Kubernetes API server asks for longer and longer
// pauses while it keeps having to refuse requests, so the limiter must not test its capacity often.
const holdAfterCut = 10 * time.Second

// Limiter limits the number of concurrent requests to one server, and adapts the limit to what the server accepts. It
// halves the limit when the server answers 429. After holdAfterCut, it raises the limit by one each time that as many
// requests as the limit allows have completed without a 429. A nil Limiter imposes no limit.
type Limiter struct {
	mutex                    sync.Mutex
	ceiling, limit, inFlight int
	// accepted counts the replies since the limit last changed.
	accepted int
	// cutAt is when the limit was last halved, and cuts is how many times it has been halved.
	cutAt time.Time
	cuts  int
	// waiting has a channel for each request that is waiting for a slot, oldest first.
	waiting []chan slot
}

// slot is the permission to have one request in flight.
type slot struct {
	// cuts is the value of Limiter.cuts when the request was sent.
	cuts int
	// shared means that other requests were in flight when this one was sent.
	shared bool
}

// NewLimiter returns a limiter whose limit starts at ceiling, and never exceeds it.
func NewLimiter(ceiling int) *Limiter { return &Limiter{ceiling: ceiling, limit: ceiling} }

// acquire waits until a slot is free or ctx ends.
func (l *Limiter) acquire(ctx context.Context) (slot, error) {
	if l == nil {
		return slot{}, nil
	}
	turn := make(chan slot, 1)
	l.mutex.Lock()
	l.waiting = append(l.waiting, turn)
	l.admit()
	l.mutex.Unlock()
	select {
	case taken := <-turn:
		return taken, nil
	case <-ctx.Done():
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if at := slices.Index(l.waiting, turn); at >= 0 {
		l.waiting = slices.Delete(l.waiting, at, at+1)
	} else {
		l.inFlight-- // it was given a slot just as ctx ended
		l.admit()
	}
	return slot{}, context.Cause(ctx)
}

// admit gives the free slots to the requests that have waited longest. The caller holds the mutex.
func (l *Limiter) admit() {
	for len(l.waiting) > 0 && l.inFlight < l.limit {
		l.waiting[0] <- slot{cuts: l.cuts, shared: l.inFlight > 0}
		l.waiting, l.inFlight = l.waiting[1:], l.inFlight+1
	}
}

// release frees a slot and adjusts the limit. throttled means that the reply was a 429. selfInflicted means that other
// requests of this limiter were in flight, and so may have caused the 429.
func (l *Limiter) release(taken slot, throttled bool) (selfInflicted bool) {
	if l == nil {
		return false
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	selfInflicted = throttled && (taken.shared || l.inFlight > 1)
	// A request that was sent before the limit was last halved says nothing about the present limit.
	sentAtThisLimit := taken.cuts == l.cuts
	switch {
	case sentAtThisLimit && throttled:
		l.limit, l.accepted, l.cuts = max(l.limit/2, 1), 0, l.cuts+1
		l.cutAt = time.Now()
	case sentAtThisLimit && time.Since(l.cutAt) >= holdAfterCut:
		l.accepted++
	}
	if l.accepted >= l.limit {
		l.limit, l.accepted = min(l.limit+1, l.ceiling), 0
	}
	l.inFlight--
	l.admit()
	return selfInflicted
}
