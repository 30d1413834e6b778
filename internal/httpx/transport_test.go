package httpx

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnePolicyDecidesWhatIsSentAgain(t *testing.T) {
	limitedByService := func(resp *http.Response) (time.Duration, bool) {
		return time.Minute, resp.StatusCode == http.StatusForbidden
	}
	for name, c := range map[string]struct {
		method     string
		statuses   []int
		retryAfter int
		want       string
		waited     time.Duration
	}{
		"a fault that ends":          {http.MethodGet, []int{503, 502, 200}, 0, "200", 1500 * time.Millisecond},
		"a fault that lasts":         {http.MethodGet, []int{503, 503, 503}, 0, "503", 1500 * time.Millisecond},
		"an answer":                  {http.MethodGet, []int{404}, 0, "404", 0},
		"Retry-After":                {http.MethodGet, []int{429, 200}, 7, "200", 7 * time.Second},
		"too long a Retry-After":     {http.MethodGet, []int{429}, 91, "429", 0},
		"a write that may have run":  {http.MethodPost, []int{502}, 0, "502", 0},
		"a write that was refused":   {http.MethodPost, []int{403, 201}, 0, "201", time.Minute},
		"a rate limit that persists": {http.MethodGet, []int{403, 403, 403}, 0, ErrRateLimited.Error(), 2 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			sent := 0
			transport := Network{Base: Func(func(req *http.Request) (*http.Response, error) {
				if body, _ := io.ReadAll(req.Body); string(body) != "body" {
					t.Errorf("%s: attempt %d sent %q", name, sent+1, body)
				}
				sent++
				header := http.Header{"Retry-After": {strconv.Itoa(c.retryAfter)}}
				return &http.Response{StatusCode: c.statuses[sent-1], Header: header, Body: http.NoBody}, nil
			})}.Transport()
			transport.RateLimit = limitedByService
			req, _ := http.NewRequestWithContext(t.Context(), c.method, "http://127.0.0.1", strings.NewReader("body"))
			started := time.Now()
			var got string
			if resp, err := transport.RoundTrip(req); err != nil {
				got = err.Error()
			} else {
				got = strconv.Itoa(resp.StatusCode)
				_ = resp.Body.Close()
			}
			if got != c.want || sent != len(c.statuses) || time.Since(started) != c.waited {
				t.Errorf("%s: got %s after %d attempts and %s", name, got, sent, time.Since(started))
			}
		})
	}
}

func TestRetryAfterMayBeADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(d time.Duration) []string { return []string{time.Now().Add(d).UTC().Format(http.TimeFormat)} }
		for name, c := range map[string]struct {
			header http.Header
			want   time.Duration
		}{
			"by our clock":          {http.Header{"Retry-After": in(7 * time.Second)}, 7 * time.Second},
			"by the server's clock": {http.Header{"Retry-After": in(time.Hour + 7*time.Second), "Date": in(time.Hour)}, 7 * time.Second},
			"in the past":           {http.Header{"Retry-After": in(-time.Hour)}, 0},
			"not a date":            {http.Header{"Retry-After": {"soon"}}, 0},
		} {
			if got, _ := (Network{}).Transport().requestedWait(&http.Response{Header: c.header}); got != c.want {
				t.Errorf("%s: the wait is %s, want %s", name, got, c.want)
			}
		}
	})
}

func TestAnOperationIsNotRetriedPastARateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for failure, want := range map[error]int{nil: 1, io.ErrUnexpectedEOF: Attempts, ErrRateLimited: 1} {
			attempts := 0
			err := Network{}.Retry().Do(t.Context(), func() error {
				attempts++
				return failure
			})
			if attempts != want || !errors.Is(err, failure) {
				t.Errorf("%v: got %v after %d attempts", failure, err, attempts)
			}
		}
	})
}
