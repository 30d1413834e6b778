package engine

import (
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
)

// maxOutagePause is the longest backoff during an outage, so that rollcall soon notices when a server is back.
const maxOutagePause = 5 * time.Second

// retries decides whether to try again after a read has failed. An outage is retried until the deadline. Any other
// error gets only a few attempts, since waiting will not grant a permission or correct an address.
type retries struct {
	network  httpx.Network
	deadline time.Time
	// outages counts the consecutive reads that failed in an outage, and failures those that failed for another reason.
	outages, failures int
}

// next is called with the outcome of each read. It reports whether to try again, and how long to pause first.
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
