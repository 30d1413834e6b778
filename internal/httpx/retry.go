package httpx

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/clock"
)

// Attempts is how many times a request, or an operation that consists of requests, is tried.
const Attempts = 3

// ErrRateLimited means that a service asks for a longer wait than the policy allows.
var ErrRateLimited = errors.New("its rate limit is used up")

// Retry is the retry policy that all of rollcall uses. Transport applies it to a single request that failed with a
// transient error. Callers apply it to a whole operation with Do, for failures that do not look transient in any single
// reply.
type Retry struct {
	Clock clock.Clock
	// FirstPause is the pause after the first attempt.
	FirstPause time.Duration
	// MaxWait is the longest pause that rollcall accepts. If a server asks for more, the request fails instead.
	MaxWait time.Duration
}

// Backoff returns how long to pause after the given number of failed attempts.
func (r Retry) Backoff(attempts int) time.Duration {
	return r.FirstPause * time.Duration(attempts*attempts)
}

// Do runs an operation until it succeeds, at most Attempts times. It does not retry after ErrRateLimited, because
// Transport has already waited as long as the policy allows.
func (r Retry) Do(ctx context.Context, operation func() error) error {
	for attempt := 1; ; attempt++ {
		err := operation()
		if err == nil || attempt == Attempts || errors.Is(err, ErrRateLimited) {
			return err
		}
		if Sleep(ctx, r.Clock, r.Backoff(attempt)) != nil {
			return err
		}
	}
}

// Sleep waits until d has passed on a clock, or until ctx ends.
func Sleep(ctx context.Context, on clock.Clock, d time.Duration) error {
	if d <= 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	timer := on.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// canWait reports whether a pause fits both the policy and the time that ctx has left.
func (r Retry) canWait(ctx context.Context, pause time.Duration) bool {
	deadline, bounded := ctx.Deadline()
	return pause <= r.MaxWait && (!bounded || pause < time.Until(deadline))
}
