package hcp

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
)

// HCP Terraform allows a user 30 requests a second, and 30 run lists a minute. We leave some to others.
const (
	requestsPerSecond = 20
	runListsPerMinute = 28
	// verificationsPerMinute leaves room for those that list the runs twice.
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

// Admit waits until there is room for a verification's run list. That is read last, and waiting
// there would age the rest of the evidence.
func (l *Limits) Admit(ctx context.Context, target Target, retry httpx.Retry) error {
	return l.of(target).verifications.wait(ctx, retry)
}

// RunListsLeft returns, by host, how many run lists may be read without a wait.
func (l *Limits) RunListsLeft(now time.Time) map[string]int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	left := map[string]int{}
	for host, limits := range l.byHost {
		left[host] = limits.runLists.left(now)
	}
	return left
}

// window allows a number of events in any stretch of time of one length, in the order that they ask.
type window struct {
	limit  int
	length time.Duration

	mutex sync.Mutex
	// turns holds the times of the newest events, some of which may lie ahead.
	turns []time.Time
}

func (w *window) wait(ctx context.Context, retry httpx.Retry) error {
	now := retry.Clock.Now()
	return httpx.Sleep(ctx, retry.Clock, w.reserve(now).Sub(now))
}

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
