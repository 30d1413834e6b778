package httpx

import (
	"context"
	"slices"
	"sync"
	"time"
)

// holdAfterHalving is how long the limiter waits after halving the limit before it starts to raise the limit again. A
// Kubernetes API server lengthens its Retry-After for as long as it has to refuse requests, so the limiter must not
// run into the server's capacity often.
const holdAfterHalving = 10 * time.Second

// Limiter limits the number of concurrent requests to one server, and adapts the limit to what the server accepts. It
// halves the limit when the server answers 429. After holdAfterHalving, it raises the limit step by step: a limit of
// 4 becomes 5 once 4 requests have ended without a 429. A nil Limiter imposes no limit.
type Limiter struct {
	mutex sync.Mutex
	// limit is how many requests may be in flight at present. It stays between 1 and ceiling.
	ceiling, limit, inFlight int
	// accepted counts the requests that have ended without a 429, towards the next raise of the limit. Requests that
	// end within holdAfterHalving of a halving do not count.
	accepted int
	// halvedAt is when the limit was last halved, and halvings is how many times it has been halved.
	halvedAt time.Time
	halvings int
	// waiting has a channel for each request that is waiting for a slot, oldest first.
	waiting []chan slot
}

// slot is the permission to have one request in flight.
type slot struct {
	// halvings is the value of Limiter.halvings when the request was sent.
	halvings int
	// overlapped means that other requests were in flight when this one was sent.
	overlapped bool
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
		l.waiting[0] <- slot{halvings: l.halvings, overlapped: l.inFlight > 0}
		l.waiting, l.inFlight = l.waiting[1:], l.inFlight+1
	}
}

// release frees a slot and adjusts the limit. throttled means that the reply was a 429. The result, selfInflicted, is
// true for a 429 that other requests of this limiter may have caused, because they were in flight at the same time.
func (l *Limiter) release(taken slot, throttled bool) (selfInflicted bool) {
	if l == nil {
		return false
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	selfInflicted = throttled && (taken.overlapped || l.inFlight > 1)
	// A request that was sent before the limit was last halved says nothing about the present limit.
	sentAtThisLimit := taken.halvings == l.halvings
	switch {
	case sentAtThisLimit && throttled:
		l.limit, l.accepted, l.halvings = max(l.limit/2, 1), 0, l.halvings+1
		l.halvedAt = time.Now()
	case sentAtThisLimit && time.Since(l.halvedAt) >= holdAfterHalving:
		l.accepted++
	}
	if l.accepted >= l.limit {
		l.limit, l.accepted = min(l.limit+1, l.ceiling), 0
	}
	l.inFlight--
	l.admit()
	return selfInflicted
}
