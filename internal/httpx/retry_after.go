package httpx

import (
	"net/http"
	"strconv"
	"time"

	"k8s.io/utils/clock"
)

// RetryAfter returns how long a reply's Retry-After header asks the client to wait, and whether there is such a header.
func RetryAfter(resp *http.Response, on clock.PassiveClock) (wait time.Duration, asked bool) {
	// Retry-After is a number of seconds, or a date.
	retryAfter := resp.Header.Get("Retry-After")
	if seconds, err := strconv.Atoi(retryAfter); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	until, err := http.ParseTime(retryAfter)
	if err != nil {
		return 0, false
	}
	now, err := http.ParseTime(resp.Header.Get("Date")) // the server's clock may differ from the local one
	if err != nil {
		now = on.Now()
	}
	return max(until.Sub(now), 0), true
}
