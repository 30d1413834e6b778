package hcp

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
)

// HCP Terraform allows each user 30 requests a second, and 30 run lists a minute. rollcall stays below both limits, to
// leave room for other clients.
const (
	requestsPerSecond = 20
	runListsPerMinute = 28
	// verificationsPerMinute is lower than runListsPerMinute because some verifications list the runs twice.
	verificationsPerMinute = 24
)

// Limits keeps the clients of one process within each host's rate limits. Its zero value is usable.
type Limits struct {
	mutex  sync.Mutex
	byHost map[string]*hostLimits
}

type hostLimits struct{ requests, runLists, verifications window }

func (l *Limits) of(target Target) *hostLimits {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	host := target.Address.Host
	if l.byHost == nil {
		l.byHost = map[string]*hostLimits{}
	}
	if l.byHost[host] == nil {
		l.byHost[host] = &hostLimits{
			requests:      window{limit: requestsPerSecond, length: time.Second},
			runLists:      window{limit: runListsPerMinute, length: time.Minute},
			verifications: window{limit: verificationsPerMinute, length: time.Minute},
		}
	}
	return l.byHost[host]
}

// Admit waits until a verification can start without exceeding the limit on run lists. The run list is read last, so
// waiting at that point would let the rest of the evidence go stale.
func (l *Limits) Admit(ctx context.Context, target Target, retry httpx.Retry) error {
	return l.of(target).verifications.wait(ctx, retry)
}

// RunListsLeft returns, for each host, how many run lists can be read without waiting.
func (l *Limits) RunListsLeft(now time.Time) map[string]int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	left := map[string]int{}
	for host, limits := range l.byHost {
		left[host] = limits.runLists.left(now)
	}
	return left
}

// window is a sliding-window rate limiter. It allows limit events in any period of the given length, first come, first
// served.
type window struct {
	limit  int
	length time.Duration

	mutex sync.Mutex
	// turns holds the times of the newest events. A time in the future is a reservation.
	turns []time.Time
}

func (w *window) wait(ctx context.Context, retry httpx.Retry) error {
	now := retry.Clock.Now()
	return httpx.Sleep(ctx, retry.Clock, w.reserve(now).Sub(now))
}

// reserve books the earliest time at which another event is allowed, and returns that time.
func (w *window) reserve(now time.Time) time.Time {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	turn := now
	if len(w.turns) == w.limit {
		if free := w.turns[0].Add(w.length); free.After(turn) {
			turn = free
		}
		w.turns = slices.Delete(w.turns, 0, 1)
	}
	w.turns = append(w.turns, turn)
	return turn
}

func (w *window) left(now time.Time) int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	left := w.limit
	for _, turn := range w.turns {
		if now.Sub(turn) < w.length {
			left--
		}
	}
	return left
}
