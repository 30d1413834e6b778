package httpx

import (
	"context"
	"slices"
	"sync"
	"time"
)

// holdAfterCut is how long the limit stays down. An API server asks for ever longer pauses while it
// keeps having to refuse requests, so its seats must not be probed often.
const holdAfterCut = 10 * time.Second

// Limiter bounds the requests in flight to one server, and finds out how many that server will
// take: it halves the bound at a 429, and later raises it by one after each round of other replies.
// A nil Limiter bounds nothing.
type Limiter struct {
	mutex                    sync.Mutex
	ceiling, limit, inFlight int
	// accepted counts the replies since the limit last changed.
	accepted int
	// cuts counts how often the limit was halved, which was last at cutAt.
	cutAt   time.Time
	cuts    int
	waiting []chan seat
}

// seat is the right to have one request in flight.
type seat struct {
	// cuts is the limiter's count when the request was sent.
	cuts int
	// shared means that other requests were in flight then.
	shared bool
}

// NewLimiter starts at a ceiling, which it never exceeds.
func NewLimiter(ceiling int) *Limiter { return &Limiter{ceiling: ceiling, limit: ceiling} }

func (l *Limiter) acquire(ctx context.Context) (seat, error) {
	if l == nil {
		return seat{}, nil
	}
	turn := make(chan seat, 1)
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
		l.inFlight-- // its turn came at the same moment
		l.admit()
	}
	return seat{}, context.Cause(ctx)
}

// admit hands out the free seats, to whoever has waited longest.
func (l *Limiter) admit() {
	for len(l.waiting) > 0 && l.inFlight < l.limit {
		l.waiting[0] <- seat{cuts: l.cuts, shared: l.inFlight > 0}
		l.waiting, l.inFlight = l.waiting[1:], l.inFlight+1
	}
}

// release gives a seat back. crowded means that our own other requests may have caused its 429.
func (l *Limiter) release(taken seat, throttled bool) (crowded bool) {
	if l == nil {
		return false
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	crowded = throttled && (taken.shared || l.inFlight > 1)
	// A request that was sent before the last cut says nothing about the present limit.
	switch current := taken.cuts == l.cuts; {
	case current && throttled:
		l.limit, l.accepted, l.cuts = max(l.limit/2, 1), 0, l.cuts+1
		l.cutAt = time.Now()
	case current && time.Since(l.cutAt) >= holdAfterCut:
		l.accepted++
	}
	if l.accepted >= l.limit {
		l.limit, l.accepted = min(l.limit+1, l.ceiling), 0
	}
	l.inFlight--
	l.admit()
	return crowded
}
