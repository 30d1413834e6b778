package httpx

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// limitedServer takes 80 ms for each request. Like an API server, it refuses the requests that exceed its capacity.
type limitedServer struct {
	mutex                            sync.Mutex
	capacity, busy, busiest, refused int
}

func (s *limitedServer) RoundTrip(*http.Request) (*http.Response, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	accepted := s.busy < s.capacity
	if accepted {
		s.busy++
		s.busiest = max(s.busiest, s.busy)
	}
	s.mutex.Unlock()
	time.Sleep(80 * time.Millisecond)
	s.mutex.Lock()
	if !accepted {
		s.refused++
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}, Body: http.NoBody}, nil
	}
	s.busy--
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// sendAtOnce returns how many of the requests succeeded.
func sendAtOnce(ctx context.Context, transport *Transport, requests int) int {
	var group sync.WaitGroup
	succeeded := make(chan struct{}, requests)
	for range requests {
		group.Go(func() {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1", nil)
			if resp, err := transport.RoundTrip(req); err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK {
				succeeded <- struct{}{}
			}
		})
	}
	group.Wait()
	return len(succeeded)
}

func limited(server *limitedServer) *Transport {
	transport := Network{Base: server}.Transport()
	transport.Limiter = NewLimiter(32)
	return transport
}

func TestConcurrencyAdaptsToTheServersCapacity(t *testing.T) {
	const requests = 1000
	for capacity, maxRefused := range map[int]int{100: 0, 10: 40, 3: 60} {
		synctest.Test(t, func(t *testing.T) {
			server := &limitedServer{capacity: capacity}
			succeeded := sendAtOnce(t.Context(), limited(server), requests)
			if succeeded != requests || server.refused > maxRefused || server.busiest != min(capacity, 32) {
				t.Errorf("with a capacity of %d: %d succeeded, %d were refused, %d ran at once",
					capacity, succeeded, server.refused, server.busiest)
			}
		})
	}
}

func TestAServerWithNoCapacityIsGivenUpOnAndLaterUsedInFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &limitedServer{}
		transport := limited(server)
		if succeeded := sendAtOnce(t.Context(), transport, 50); succeeded != 0 || server.refused > 50*2*Attempts {
			t.Errorf("%d succeeded after %d refusals", succeeded, server.refused)
		}
		server.capacity = 100
		time.Sleep(holdAfterHalving)
		if succeeded := sendAtOnce(t.Context(), transport, 1000); succeeded != 1000 || server.busiest != 32 {
			t.Errorf("afterwards %d succeeded, %d at once", succeeded, server.busiest)
		}
	})
}

func TestACancelledRequestKeepsNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := limited(&limitedServer{capacity: 100})
		ctx, cancel := context.WithTimeout(t.Context(), 80*time.Millisecond)
		defer cancel()
		succeeded := sendAtOnce(ctx, transport, 500)
		if l := transport.Limiter; succeeded == 500 || l.inFlight != 0 || len(l.waiting) != 0 {
			t.Errorf("%d succeeded, %d are in flight and %d wait", succeeded, l.inFlight, len(l.waiting))
		}
	})
}
