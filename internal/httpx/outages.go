package httpx

import (
	"sync"
	"time"
)

// Outages collects the transient faults that outlasted a request's attempts, so that a caller with
// time to spare can tell an outage from a lasting error, whichever library reported it.
type Outages struct {
	mutex sync.Mutex
	// known holds the hosts that have answered, if only with an error.
	known   map[string]bool
	seen    bool
	retryAt time.Time
}

// Take reports whether there was an outage since the last call, and the latest time that a server
// asked us to stay away until.
func (o *Outages) Take() (retryAt time.Time, seen bool) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	retryAt, seen = o.retryAt, o.seen
	o.retryAt, o.seen = time.Time{}, false
	return retryAt, seen
}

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

// gaveUp leaves out a host that has never answered, which is more likely a wrong address or a firewall.
func (o *Outages) gaveUp(host string, retryAt time.Time) {
	if o == nil {
		return
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if !o.known[host] {
		return
	}
	o.seen = true
	if retryAt.After(o.retryAt) {
		o.retryAt = retryAt
	}
}
