package httpx

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// seatedServer takes 80 ms over a request, and refuses those beyond its seats as an API server does.
type seatedServer struct {
	mutex                         sync.Mutex
	seats, busy, busiest, refused int
}

func (s *seatedServer) RoundTrip(*http.Request) (*http.Response, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	seated := s.busy < s.seats
	if seated {
		s.busy++
		s.busiest = max(s.busiest, s.busy)
	}
	s.mutex.Unlock()
	time.Sleep(80 * time.Millisecond)
	s.mutex.Lock()
	if !seated {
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

func limited(server *seatedServer) *Transport {
	transport := Network{Base: server}.Transport()
	transport.Limiter = NewLimiter(32)
	return transport
}

func TestConcurrencyAdaptsToTheServersSeats(t *testing.T) {
	const requests = 1000
	for seats, maxRefused := range map[int]int{100: 0, 10: 40, 3: 60} {
		synctest.Test(t, func(t *testing.T) {
			server := &seatedServer{seats: seats}
			succeeded := sendAtOnce(t.Context(), limited(server), requests)
			if succeeded != requests || server.refused > maxRefused || server.busiest != min(seats, 32) {
				t.Errorf("with %d seats: %d succeeded, %d were refused, %d ran at once", seats, succeeded, server.refused, server.busiest)
			}
		})
	}
}

func TestAServerWithNoSeatIsGivenUpOnAndLaterUsedInFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &seatedServer{}
		transport := limited(server)
		if succeeded := sendAtOnce(t.Context(), transport, 50); succeeded != 0 || server.refused > 50*2*Attempts {
			t.Errorf("%d succeeded after %d refusals", succeeded, server.refused)
		}
		server.seats = 100
		time.Sleep(holdAfterCut)
		if succeeded := sendAtOnce(t.Context(), transport, 1000); succeeded != 1000 || server.busiest != 32 {
			t.Errorf("afterwards %d succeeded, %d at once", succeeded, server.busiest)
		}
	})
}

func TestACancelledRequestKeepsNoSeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := limited(&seatedServer{seats: 100})
		ctx, cancel := context.WithTimeout(t.Context(), 80*time.Millisecond)
		defer cancel()
		succeeded := sendAtOnce(ctx, transport, 500)
		if l := transport.Limiter; succeeded == 500 || l.inFlight != 0 || len(l.waiting) != 0 {
			t.Errorf("%d succeeded, %d are in flight and %d wait", succeeded, l.inFlight, len(l.waiting))
		}
	})
}
