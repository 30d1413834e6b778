package githubapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// errRateLimited means that GitHub asks for a longer pause than we can take.
var errRateLimited = &evidence.Problem{Summary: "GitHub's rate limit is used up", Remedy: "Run again when it has reset."}

// Limited reports whether an error is a rate limit that could not be waited out.
func Limited(err error) bool { return errors.Is(err, errRateLimited) }

// GitHub allows 80 writes a minute; the rest is left for the job's other steps.
const writesPerMinute = 75

// limiter obeys the hourly limit and the secondary limits, neither of which go-github waits for.
type limiter struct {
	next        http.RoundTripper
	longestWait time.Duration

	mutex     sync.Mutex
	remaining int
	writes    []time.Time
}

func (l *limiter) RoundTrip(req *http.Request) (*http.Response, error) {
	const tries = 4
	for range tries {
		attempt := req.Clone(req.Context())
		if req.Method != http.MethodGet {
			if err := httpx.Sleep(req.Context(), l.reserveWrite()); err != nil {
				return nil, err
			}
		}
		if req.GetBody != nil {
			var err error
			if attempt.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		resp, err := l.next.RoundTrip(attempt)
		if err != nil {
			return nil, err
		}
		pause, limited := l.observe(resp)
		if !limited {
			return resp, nil
		}
		_ = resp.Body.Close()
		if deadline, ok := req.Context().Deadline(); pause > l.longestWait || ok && time.Until(deadline) < pause {
			break
		}
		if err := httpx.Sleep(req.Context(), pause); err != nil {
			return nil, err
		}
	}
	return nil, errRateLimited
}

// reserveWrite returns how long the next write must wait.
func (l *limiter) reserveWrite() time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var wait time.Duration
	if len(l.writes) == writesPerMinute {
		wait, l.writes = max(time.Minute-time.Since(l.writes[0]), 0), l.writes[1:]
	}
	l.writes = append(l.writes, time.Now().Add(wait))
	return wait
}

func (l *limiter) observe(resp *http.Response) (pause time.Duration, limited bool) {
	remaining, err := strconv.Atoi(resp.Header.Get("X-RateLimit-Remaining"))
	exhausted := err == nil && remaining == 0
	if err == nil {
		l.mutex.Lock()
		l.remaining = remaining
		l.mutex.Unlock()
	}
	// With this header go-github would refuse later requests by itself, without waiting.
	resp.Header.Del("X-RateLimit-Remaining")
	reset, _ := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
	resp.Header.Del("X-RateLimit-Reset")
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if exhausted {
		return time.Until(time.Unix(reset+1, 0)), true
	}
	body, _ := io.ReadAll(resp.Body) // already in memory
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return time.Minute, resp.StatusCode == http.StatusTooManyRequests || bytes.Contains(body, []byte("rate limit"))
}
