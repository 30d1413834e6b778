package github

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
)

const (
	// GitHub allows 80 writes a minute. rollcall leaves a few of them for the job's other steps.
	writesPerMinute = 75
	// GitHub also allows only 500 writes an hour, and does not report how much of either limit is left. Writes that are
	// not urgent stop well before both limits, so that rollcall can always close a gate.
	spareWritesPerMinute = 60
	spareWritesPerHour   = 450

	// secondaryLimitWait is how long GitHub's documentation says to wait when a refusal does not give a time.
	secondaryLimitWait = time.Minute

	remainingHeader = "X-RateLimit-Remaining"
	resetHeader     = "X-RateLimit-Reset"
)

// errLimitUsedUp is the error for a rate limit that resets too late to be worth waiting for.
var errLimitUsedUp = limitError(0)

func limitError(wait time.Duration) error { return forge.LimitError{Forge: "GitHub", Wait: wait} }

// limiter is an http.RoundTripper that tracks the rate limits of the REST API. A read that hits a limit waits, and is
// sent again. A write never waits, because its content may be out of date afterwards. It fails with a forge.LimitError
// that says how long to wait.
type limiter struct {
	reading, writing http.RoundTripper
	retry            httpx.Retry
	*budget
}

// budget records how much of its rate limits one account has used. All clients of the account share it.
type budget struct {
	mutex sync.Mutex
	// remaining is the number of requests that are left of the hourly limit, and reset is when that limit starts again.
	remaining int
	reset     time.Time
	// refusedUntil is the end of the wait that the latest refusal asked for.
	refusedUntil time.Time
	// writes holds the times of the past hour's writes, oldest first.
	writes []time.Time
}

// left returns the number of requests that are left of the hourly limit, and whether any reply has reported it.
func (b *budget) left() (remaining int, known bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.remaining, !b.reset.IsZero()
}

func newLimiter(network httpx.Network, spent *budget) *limiter {
	reading, writing := network.Transport(), network.Transport()
	l := &limiter{reading: reading, writing: writing, retry: network.Retry(), budget: spent}
	reading.RateLimit, writing.RateLimit = l.observe, l.observe
	writing.Retry.MaxWait = 0
	return l
}

func (l *limiter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return l.reading.RoundTrip(req)
	}
	if err := l.admitWrite(); err != nil {
		return nil, err
	}
	resp, err := l.writing.RoundTrip(req)
	if errors.Is(err, httpx.ErrRateLimited) {
		return nil, l.refusal()
	}
	return resp, err
}

// admitWrite records a write, or returns a forge.LimitError if the limits do not allow one.
func (l *limiter) admitWrite() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := l.retry.Clock.Now()
	if err := l.checkWrite(now, writesPerMinute); err != nil {
		return err
	}
	l.writes = slices.DeleteFunc(l.writes, func(at time.Time) bool { return now.Sub(at) >= time.Hour })
	l.writes = append(l.writes, now)
	return nil
}

func (l *limiter) spareWrite() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := l.retry.Clock.Now()
	if l.untilFewer(now, spareWritesPerHour, time.Hour) > 0 {
		return errLimitUsedUp
	}
	return l.checkWrite(now, spareWritesPerMinute)
}

func (l *limiter) hasWrittenLess(perMinute, perHour int) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := l.retry.Clock.Now()
	return l.untilFewer(now, perHour, time.Hour) <= 0 && l.checkWrite(now, perMinute) == nil
}

// refusal returns the error for a write that GitHub has just refused because of a rate limit.
func (l *limiter) refusal() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err := l.checkWrite(l.retry.Clock.Now(), writesPerMinute); err != nil {
		return err
	}
	return limitError(time.Second) // the refusal asked for no wait, and 0 would mean "do not wait"
}

// checkWrite returns nil if a write may be sent now, and otherwise a forge.LimitError. The caller holds the mutex.
func (l *limiter) checkWrite(now time.Time, perMinute int) error {
	refusedFor := l.refusedUntil.Sub(now)
	if refusedFor > l.retry.MaxWait {
		return errLimitUsedUp
	}
	if wait := max(refusedFor, l.untilFewer(now, perMinute, time.Minute)); wait > 0 {
		return limitError(wait)
	}
	return nil
}

// untilFewer returns how long it takes until fewer than limit writes lie within the last window of time. The result is
// zero or negative if that is already so.
func (l *limiter) untilFewer(now time.Time, limit int, window time.Duration) time.Duration {
	if len(l.writes) < limit {
		return 0
	}
	return window - now.Sub(l.writes[len(l.writes)-limit])
}

func (l *limiter) hasQuota(reserve int) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.remaining > reserve || !l.retry.Clock.Now().Before(l.reset)
}

// observe records the rate limit headers of a reply. If the reply is a refusal because of a rate limit, it also returns
// how long to wait.
func (l *limiter) observe(resp *http.Response) (wait time.Duration, limited bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := l.retry.Clock.Now()
	remaining, err := strconv.Atoi(resp.Header.Get(remainingHeader))
	if err == nil {
		seconds, _ := strconv.ParseInt(resp.Header.Get(resetHeader), 10, 64) // a missing header gives a time in the past
		reset := time.Unix(seconds+1, 0)                                     // the header is rounded down
		l.remaining, l.reset = remaining, reset
	}
	exhausted := err == nil && remaining == 0
	// Hide these headers from go-github, which would otherwise fail later requests itself instead of letting them wait.
	resp.Header.Del(remainingHeader)
	resp.Header.Del(resetHeader)

	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	seconds, err := strconv.Atoi(resp.Header.Get("Retry-After"))
	switch {
	case err == nil:
		wait = time.Duration(seconds) * time.Second
	case exhausted:
		wait = l.reset.Sub(now)
	case resp.StatusCode == http.StatusTooManyRequests || mentionsRateLimit(resp):
		wait = secondaryLimitWait
	default:
		return 0, false
	}
	l.refusedUntil = now.Add(wait)
	return wait, true
}

// mentionsRateLimit reports whether the body of a 403 blames a rate limit. GitHub uses that status both for its
// secondary rate limits and for a missing permission.
func mentionsRateLimit(resp *http.Response) bool {
	body, _ := io.ReadAll(resp.Body) // cannot fail, since the body is already in memory
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte("rate limit"))
}
