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
	// GitHub allows 80 writes a minute; the rest is left for the job's other steps.
	writesPerMinute = 75
	// GitHub also allows 500 an hour, and says of neither limit how much is left. Writes that can wait
	// stop short of both, so that there is room to close a gate.
	spareWritesPerMinute = 60
	spareWritesPerHour   = 450

	// secondaryLimitWait is the least that GitHub asks for when a refusal names no time.
	secondaryLimitWait = time.Minute

	remainingHeader = "X-RateLimit-Remaining"
	resetHeader     = "X-RateLimit-Reset"
)

// errLimitUsedUp is a limit that is not worth waiting for.
var errLimitUsedUp = limitError(0)

func limitError(wait time.Duration) error { return forge.LimitError{Forge: "GitHub", Wait: wait} }

// limiter keeps count of the REST API's limits. A read waits out a refusal. A write never waits,
// since what it says may not be true afterwards: it fails with the time to wait.
type limiter struct {
	reading, writing http.RoundTripper
	retry            httpx.Retry
	*budget
}

// budget is what one account has spent. All of its clients share it.
type budget struct {
	mutex sync.Mutex
	// remaining is what is left of the hourly limit. It holds until reset.
	remaining int
	reset     time.Time
	// refusedUntil is the end of the wait that the latest refusal asked for.
	refusedUntil time.Time
	// writes holds the times of the past hour's writes, oldest first.
	writes []time.Time
}

// left returns the remainder of the hourly limit, if any reply has told it.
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

// admitWrite counts a write, if there is room for it.
func (l *limiter) admitWrite() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := l.retry.Clock.Now()
	if err := l.room(now, writesPerMinute); err != nil {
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
	return l.room(now, spareWritesPerMinute)
}

// refusal is the error of a write that GitHub has just refused.
func (l *limiter) refusal() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err := l.room(l.retry.Clock.Now(), writesPerMinute); err != nil {
		return err
	}
	return limitError(time.Second) // it asked for no wait at all
}

// room returns nil if a write may be sent now. The caller holds the mutex.
func (l *limiter) room(now time.Time, perMinute int) error {
	refusedFor := l.refusedUntil.Sub(now)
	if refusedFor > l.retry.MaxWait {
		return errLimitUsedUp
	}
	if wait := max(refusedFor, l.untilFewer(now, perMinute, time.Minute)); wait > 0 {
		return limitError(wait)
	}
	return nil
}

// untilFewer returns how long until the window holds fewer than limit writes.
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

// observe records the quota that a reply shows, and says how long it asks us to wait if it is a refusal.
func (l *limiter) observe(resp *http.Response) (wait time.Duration, limited bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := l.retry.Clock.Now()
	remaining, err := strconv.Atoi(resp.Header.Get(remainingHeader))
	if err == nil {
		seconds, _ := strconv.ParseInt(resp.Header.Get(resetHeader), 10, 64) // without it, the reset has passed
		reset := time.Unix(seconds+1, 0)                                     // the header is rounded down
		l.remaining, l.reset = remaining, reset
	}
	exhausted := err == nil && remaining == 0
	// With these headers go-github would refuse later requests by itself, without waiting.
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

// mentionsRateLimit tells a secondary limit's 403 from a missing permission's.
func mentionsRateLimit(resp *http.Response) bool {
	body, _ := io.ReadAll(resp.Body) // already in memory
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte("rate limit"))
}
