package standin

import (
	"net/http"
	"sync"
	"time"
)

// Traffic is what has passed a Meter.
type Traffic struct {
	// URIs holds every request, watches included.
	URIs []string
	// Bytes is the size of the replies' bodies as they were sent, so after compression.
	Bytes int
	// Steps is the longest chain of requests in which each began after the one before had ended.
	Steps int
	// Throttled counts the replies with status 429.
	Throttled int
}

// Meter stands before a server, counts the traffic, and can make the server seem far away.
type Meter struct {
	Next      http.Handler
	RoundTrip time.Duration

	mutex   sync.Mutex
	traffic Traffic
}

// Take returns the traffic since the last call.
func (m *Meter) Take() (traffic Traffic) {
	m.update(func(t *Traffic) { traffic, *t = *t, Traffic{} })
	return traffic
}

func (m *Meter) update(change func(*Traffic)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change(&m.traffic)
}

func (m *Meter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := &meteredReply{ResponseWriter: w, meter: m}
	m.update(func(t *Traffic) { t.URIs, reply.step = append(t.URIs, r.URL.RequestURI()), t.Steps+1 })
	time.Sleep(m.RoundTrip)
	m.Next.ServeHTTP(reply, r)
}

type meteredReply struct {
	http.ResponseWriter
	meter *Meter
	step  int
}

// WriteHeader ends the request's step, since the client may act before the handler has returned.
func (r *meteredReply) WriteHeader(code int) {
	r.meter.update(func(t *Traffic) {
		t.Steps = max(t.Steps, r.step)
		if code == http.StatusTooManyRequests {
			t.Throttled++
		}
	})
	r.ResponseWriter.WriteHeader(code)
}

func (r *meteredReply) Write(data []byte) (int, error) {
	r.meter.update(func(t *Traffic) { t.Bytes += len(data) })
	return r.ResponseWriter.Write(data)
}

// Unwrap lets a proxy flush a watch's events.
func (r *meteredReply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
