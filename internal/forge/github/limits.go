package github

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

const (
	// GitHub allows 80 writes a minute; the rest is left for the job's other steps.
	writesPerMinute = 75
	// secondaryLimitWait is the least that GitHub asks for when a refusal names no time.
	secondaryLimitWait = time.Minute
	unknownQuota       = -1

	remainingHeader = "X-RateLimit-Remaining"
	resetHeader     = "X-RateLimit-Reset"
)

// rateLimitError is a Problem to a report, and httpx.ErrRateLimited to the retry policy.
type rateLimitError struct{}

func (rateLimitError) Error() string { return "GitHub's rate limit is used up" }

func (e rateLimitError) Unwrap() []error {
	problem := &evidence.Problem{Summary: e.Error(), Remedy: "Run again when it has reset."}
	return []error{problem, httpx.ErrRateLimited}
}

// limiter paces writes and keeps count of the hourly limit. Waiting out a refusal is left to the
// transport beneath it, which it tells how long.
type limiter struct {
	next  http.RoundTripper
	retry httpx.Retry

	mutex sync.Mutex
	// remaining is what is left of the hourly limit, or unknownQuota before the first reply.
	remaining int
	// writes holds the times of the latest writes, oldest first.
	writes []time.Time
}

func newLimiter(network httpx.Network) *limiter {
	transport := network.Transport()
	l := &limiter{next: transport, retry: network.Retry(), remaining: unknownQuota}
	transport.RateLimit = l.observe
	return l
}

func (l *limiter) RoundTrip(req *http.Request) (*http.Response, error) {
	// This wait comes before the transport, which would take it for a silent server.
	if req.Method != http.MethodGet {
		if err := l.retry.Sleep(req.Context(), l.reserveWrite()); err != nil {
			return nil, err
		}
	}
	return l.next.RoundTrip(req)
}

// reserveWrite returns how long the next write must wait.
func (l *limiter) reserveWrite() time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := l.retry.Clock.Now()
	var wait time.Duration
	if len(l.writes) == writesPerMinute {
		wait = max(time.Minute-now.Sub(l.writes[0]), 0)
		l.writes = l.writes[1:]
	}
	l.writes = append(l.writes, now.Add(wait))
	return wait
}

func (l *limiter) hasQuota(reserve int) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.remaining == unknownQuota || l.remaining > reserve
}

// observe records the quota that a reply shows, and says how long it asks us to wait if it is a refusal.
func (l *limiter) observe(resp *http.Response) (wait time.Duration, limited bool) {
	remaining, err := strconv.Atoi(resp.Header.Get(remainingHeader))
	exhausted := err == nil && remaining == 0
	if err == nil {
		l.mutex.Lock()
		l.remaining = remaining
		l.mutex.Unlock()
	}
	reset, _ := strconv.ParseInt(resp.Header.Get(resetHeader), 10, 64) // without it, the wait is none
	// With these headers go-github would refuse later requests by itself, without waiting.
	resp.Header.Del(remainingHeader)
	resp.Header.Del(resetHeader)

	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if exhausted {
		// The header is rounded down to a second.
		return time.Unix(reset+1, 0).Sub(l.retry.Clock.Now()), true
	}
	if resp.StatusCode == http.StatusTooManyRequests || mentionsRateLimit(resp) {
		return secondaryLimitWait, true
	}
	return 0, false
}

// mentionsRateLimit tells a secondary limit's 403 from a missing permission's.
func mentionsRateLimit(resp *http.Response) bool {
	body, _ := io.ReadAll(resp.Body) // already in memory
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte("rate limit"))
}
