// Package httpx gives all of rollcall's HTTP clients the same behaviour when something goes wrong: no request hangs,
// transient failures are retried, and no reply can exceed a size limit. It also keeps credentials from being sent to
// the wrong host.
//
// Start with Network, which holds the shared settings and creates a Transport.
package httpx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/rollcall/rollcall/internal/textfile"
)

// MaxReply is the size of the largest reply that Transport reads into memory.
const MaxReply = 256 * textfile.MiB

// ErrSilent means that a server sent nothing for longer than the idle timeout.
var ErrSilent = errors.New("the server stopped answering")

// Transport is an http.RoundTripper that retries GET requests, and gives up on a server that stops sending. It reads
// each reply to the end before returning it, so it can also retry when a connection breaks in the middle of the body.
// Retrying clients that hand an unread body to their caller cannot do that.
type Transport struct {
	Base http.RoundTripper
	// IdleTimeout is how long a server may stay silent.
	IdleTimeout time.Duration
	Retry       Retry
	// Outages and Limiter may be nil.
	Outages *Outages
	Limiter *Limiter
	// RateLimit, if set, recognises a reply that reports the service's rate limit, and returns how long it asks the
	// client to wait. Such a request had no effect, so it is retried whatever its method. If it is still refused, the
	// error is ErrRateLimited.
	RateLimit func(*http.Response) (wait time.Duration, limited bool)
	// Stream returns each body unread and with no size limit. It is for git's pack files.
	Stream bool
	// Consume, if set, processes a reply that is too large to keep in memory. It is given the body of a 200 reply, and
	// the caller gets an empty body. If the connection breaks, the request is retried and Consume is called again with
	// the whole body.
	Consume func(body io.Reader)
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	for attempt := 1; ; {
		resp, selfInflicted, err := t.sendWithinLimit(req)
		pause := t.Retry.Backoff(attempt)
		retry := req.Method == http.MethodGet && worthRetrying(resp, err)
		var wait time.Duration
		if err == nil {
			t.Outages.answered(req.URL.Host)
			var limited bool
			wait, limited = t.requestedWait(resp)
			pause = max(pause, wait)
			if limited {
				_ = resp.Body.Close()
				resp, err, retry = nil, ErrRateLimited, true
			}
		}
		outOfAttempts := attempt == Attempts && !selfInflicted
		if !retry || outOfAttempts || !t.Retry.canWait(req.Context(), pause) {
			if retry || errors.Is(err, ErrSilent) {
				t.Outages.gaveUp(req.URL.Host, t.Retry.Clock.Now().Add(wait))
			}
			return resp, err
		}
		if resp != nil {
			_ = resp.Body.Close()
		}
		if err := Sleep(req.Context(), t.Retry.Clock, pause); err != nil {
			return nil, err
		}
		if req, err = rewind(req); err != nil {
			return nil, err
		}
		// A 429 that rollcall's own concurrent requests caused does not count as an attempt, because the limiter has
		// since lowered the concurrency.
		if !selfInflicted {
			attempt++
		}
	}
}

// sendWithinLimit waits for a slot from the limiter, and sends the request once. selfInflicted means that the reply is
// a 429 which rollcall's other requests may have caused.
func (t *Transport) sendWithinLimit(req *http.Request) (resp *http.Response, selfInflicted bool, err error) {
	taken, err := t.Limiter.acquire(req.Context())
	if err != nil {
		return nil, false, err
	}
	resp, err = t.sendOnce(req)
	throttled := err == nil && resp.StatusCode == http.StatusTooManyRequests
	return resp, t.Limiter.release(taken, throttled), err
}

// worthRetrying reports whether a failure is transient. A silent server is not retried here, because every attempt
// would wait for the whole idle timeout again.
func worthRetrying(resp *http.Response, err error) bool {
	if err != nil {
		return transient(err) && !errors.Is(err, ErrSilent)
	}
	return TransientStatus(resp.StatusCode)
}

// requestedWait returns how long a reply asks the client to wait, and whether RateLimit recognised it as a rate limit.
func (t *Transport) requestedWait(resp *http.Response) (wait time.Duration, limited bool) {
	if t.RateLimit != nil {
		wait, limited = t.RateLimit(resp)
	}
	if limited {
		return wait, true
	}
	if asked, isAsked := RetryAfter(resp, t.Retry.Clock); isAsked {
		return asked, false
	}
	return wait, false
}

// rewind returns a copy of the request with a fresh body, so that it can be sent again.
func rewind(req *http.Request) (*http.Request, error) {
	if req.GetBody == nil {
		return req, nil
	}
	body, err := req.GetBody()
	req = req.Clone(req.Context())
	req.Body = body
	return req, err
}

// sendOnce sends a request with no retry, and cancels it if the server sends nothing for IdleTimeout.
func (t *Transport) sendOnce(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	watchdog := time.AfterFunc(t.IdleTimeout, func() { cancel(fmt.Errorf("%w for %s", ErrSilent, t.IdleTimeout)) })
	body := &watchedBody{
		progress: func() { watchdog.Reset(t.IdleTimeout) },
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
	if t.Consume != nil && resp.StatusCode == http.StatusOK {
		t.Consume(body)
		if body.failure != nil {
			return nil, body.failure
		}
		resp.Body = http.NoBody
		return resp, nil
	}
	data, err := textfile.ReadAll(body, MaxReply)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(data))
	return resp, nil
}

// watchedBody is a response body that restarts the idle timer on every read.
type watchedBody struct {
	// failure is the last read error other than io.EOF.
	failure error
	source  io.ReadCloser
	// progress restarts the idle timer. release stops it, and frees the request's context.
	progress, release func()
	// explain replaces an error with the reason why the request was cancelled, if it was.
	explain func(error) error
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	b.progress()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
		b.failure = err
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.release()
	return b.source.Close()
}

// Func adapts a function to http.RoundTripper.
type Func func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f Func) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
