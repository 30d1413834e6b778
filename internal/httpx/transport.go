// Package httpx makes every service's HTTP behave alike under faults: no request hangs, transient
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

// ErrSilent means that a server stopped sending.
var ErrSilent = errors.New("the server stopped answering")

// Transport retries reads and gives up on silence. It reads each reply whole before returning it,
// which is what lets it retry a connection that breaks in mid-body; retrying clients that hand the
// body to their caller cannot.
type Transport struct {
	Base http.RoundTripper
	// IdleTimeout is how long a server may stay silent.
	IdleTimeout time.Duration
	Retry       Retry
	// Outages and Limiter may be nil.
	Outages *Outages
	Limiter *Limiter
	// RateLimit, if set, recognises the service's refusals and says how long each asks us to wait.
	// A refused request is sent again whatever its method, and in the end gives ErrRateLimited.
	RateLimit func(*http.Response) (wait time.Duration, limited bool)
	// Stream passes replies through unread and unbounded, for git's packs.
	Stream bool
	// Consume, if set, is for a reply that is too large to hold. It is given the body of a 200 reply, and the caller
	// gets an empty body. If the body breaks, the request is retried and Consume is called again from the start.
	Consume func(body io.Reader)
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	for attempt := 1; ; {
		resp, crowded, err := t.seated(req)
		pause, retry := t.Retry.Backoff(attempt), req.Method == http.MethodGet && worthRetrying(resp, err)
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
		if !retry || attempt == Attempts && !crowded || !t.Retry.canWait(req.Context(), pause) {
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
		// A refusal that our own requests brought about is no failed attempt: the limiter now sends fewer.
		if !crowded {
			attempt++
		}
	}
}

// seated sends a request once, when the limiter has a seat for it.
func (t *Transport) seated(req *http.Request) (resp *http.Response, crowded bool, err error) {
	seat, err := t.Limiter.acquire(req.Context())
	if err != nil {
		return nil, false, err
	}
	resp, err = t.once(req)
	throttled := err == nil && resp.StatusCode == http.StatusTooManyRequests
	return resp, t.Limiter.release(seat, throttled), err
}

// worthRetrying leaves silence to the caller, because retrying it here would multiply the wait.
func worthRetrying(resp *http.Response, err error) bool {
	if err != nil {
		return transient(err) && !errors.Is(err, ErrSilent)
	}
	return TransientStatus(resp.StatusCode)
}

func (t *Transport) requestedWait(resp *http.Response) (wait time.Duration, limited bool) {
	if t.RateLimit != nil {
		wait, limited = t.RateLimit(resp)
	}
	if limited {
		return wait, true
	}
	// Retry-After is a number of seconds, or a date.
	retryAfter := resp.Header.Get("Retry-After")
	if seconds, err := strconv.Atoi(retryAfter); err == nil {
		return time.Duration(seconds) * time.Second, false
	}
	if until, err := http.ParseTime(retryAfter); err == nil {
		now, err := http.ParseTime(resp.Header.Get("Date")) // the server's clock may differ from ours
		if err != nil {
			now = t.Retry.Clock.Now()
		}
		return max(until.Sub(now), 0), false
	}
	return wait, false
}

// rewind returns a request whose body can be sent again.
func rewind(req *http.Request) (*http.Request, error) {
	if req.GetBody == nil {
		return req, nil
	}
	body, err := req.GetBody()
	req = req.Clone(req.Context())
	req.Body = body
	return req, err
}

func (t *Transport) once(req *http.Request) (*http.Response, error) {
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

type watchedBody struct {
	failure           error
	source            io.ReadCloser
	progress, release func()
	explain           func(error) error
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
