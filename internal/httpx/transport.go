// Package httpx makes every service's HTTP behave alike under faults: no request hangs, passing
// faults are retried, and no reply is larger than its limit.
package httpx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/rollcall/rollcall/internal/textfile"
)

// MaxReply bounds one buffered reply.
const MaxReply = 256 * textfile.MiB

const (
	attempts = 3
	// maxRetryAfter is the longest pause that is taken here; a longer one is the caller's decision.
	maxRetryAfter = 10 * time.Second
)

// ErrSilent means that a server stopped sending.
var ErrSilent = errors.New("the server stopped answering")

// Transport retries reads and gives up on silence. It reads each reply whole before returning it,
// which is what lets it retry a connection that breaks in mid-body; retrying clients that hand the
// body to their caller cannot.
type Transport struct {
	Base http.RoundTripper
	// Patience is how long a server may stay silent.
	Patience time.Duration
	// Stream passes replies through unread and unbounded, for git's packs.
	Stream bool
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		resp, err := t.once(req)
		pause, retry := t.retryAfter(resp, err, attempt)
		if !retry || attempt == attempts || req.Method != http.MethodGet {
			return resp, err
		}
		if resp != nil {
			_ = resp.Body.Close()
		}
		if err := Sleep(req.Context(), pause); err != nil {
			return nil, err
		}
	}
}

// retryAfter leaves silence to the next look, because retrying it here would multiply the wait.
func (t *Transport) retryAfter(resp *http.Response, err error, attempt int) (time.Duration, bool) {
	backoff := min(t.Patience/30, 200*time.Millisecond) * time.Duration(attempt*attempt)
	if err != nil {
		return backoff, transient(err) && !errors.Is(err, ErrSilent)
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		backoff = time.Duration(seconds) * time.Second
	} else if resp.StatusCode == http.StatusTooManyRequests && resp.Header.Get("X-RateLimit-Reset") != "" {
		return 0, false // each service gives this header its own meaning
	}
	return backoff, transientStatus(resp.StatusCode) && backoff <= min(t.Patience, maxRetryAfter)
}

func (t *Transport) once(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	watchdog := time.AfterFunc(t.Patience, func() { cancel(fmt.Errorf("%w for %s", ErrSilent, t.Patience)) })
	body := &watchedBody{
		progress: func() { watchdog.Reset(t.Patience) },
		release:  func() { watchdog.Stop(); cancel(nil) },
		explain: func(err error) error {
			if cause := context.Cause(ctx); cause != nil {
				return cause
			}
			return err
		},
	}
	resp, err := t.Base.RoundTrip(req.WithContext(ctx))
	if err != nil {
		defer body.release()
		return nil, body.explain(err)
	}
	body.source, resp.Body, resp.Request = resp.Body, body, req
	if t.Stream {
		return resp, nil
	}
	defer func() { _ = body.Close() }()
	if resp.ContentLength > MaxReply {
		return nil, textfile.TooLargeError{Limit: MaxReply}
	}
	data, err := textfile.ReadAll(body, MaxReply)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(data))
	return resp, nil
}

type watchedBody struct {
	source            io.ReadCloser
	progress, release func()
	explain           func(error) error
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	b.progress()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.release()
	return b.source.Close()
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Func adapts a function to http.RoundTripper.
type Func func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f Func) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
