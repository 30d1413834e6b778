package httpx

import (
	"sync"
	"time"
)

// Outages records that requests failed with a transient error on all of their attempts. A caller that has time to wait
// uses it to tell a temporary outage from a permanent error. The error itself often does not show which it is, because
// it has passed through a client library.
type Outages struct {
	// AnyHost also counts the failures of a host that has never replied. It is for a caller that knows the addresses to be right.
	AnyHost bool

	mutex sync.Mutex
	// known is the set of hosts that have replied at least once, even if only with an error status.
	known   map[string]bool
	seen    bool
	retryAt time.Time
}

// Take reports whether there was an outage since the last call, and clears it. retryAt is the time before which the
// servers asked not to be tried again.
func (o *Outages) Take() (retryAt time.Time, seen bool) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	retryAt, seen = o.retryAt, o.seen
	o.retryAt, o.seen = time.Time{}, false
	return retryAt, seen
}

// answered records that a host has replied.
func (o *Outages) answered(host string) {
	if o == nil {
		return
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.known == nil {
		o.known = map[string]bool{}
	}
	o.known[host] = true
}

// gaveUp records an outage. Without AnyHost it ignores a host that has never replied, because the likelier cause is then a wrong
// address or a firewall.
func (o *Outages) gaveUp(host string, retryAt time.Time) {
	if o == nil {
		return
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if !o.known[host] && !o.AnyHost {
		return
	}
	o.seen = true
	if retryAt.After(o.retryAt) {
		o.retryAt = retryAt
	}
}
