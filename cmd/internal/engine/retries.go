package engine

import (
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
)

// maxOutagePause bounds how long after a server's return we notice it.
const maxOutagePause = 5 * time.Second

// retries decides whether to read again what could not be read. An outage gets the whole timeout.
// Any other error gets a few attempts, since waiting will not grant a right or correct an address.
type retries struct {
	network  httpx.Network
	deadline time.Time
	// outages and failures count the failed reads in a row, with and without an outage.
	outages, failures int
}

// next takes the outcome of a read, and returns the pause before another attempt, if one is due.
func (r *retries) next(failed bool) (pause time.Duration, again bool) {
	retryAt, outage := r.network.Outages.Take()
	switch {
	case !failed:
		r.outages, r.failures = 0, 0
		return 0, false
	case outage:
		r.outages, r.failures = r.outages+1, 0
		backoff := min(r.network.Retry().Backoff(r.outages), maxOutagePause)
		return max(backoff, retryAt.Sub(r.network.Clock.Now())), retryAt.Before(r.deadline)
	}
	r.outages, r.failures = 0, r.failures+1
	if r.failures >= httpx.Attempts {
		return 0, false
	}
	return r.network.Retry().Backoff(r.failures), true
}

// inOutage reports whether the last read failed in an outage.
func (r *retries) inOutage() bool { return r.outages > 0 }
