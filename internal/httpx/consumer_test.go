package httpx

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func TestAConsumerStartsOverWhenTheBodyBreaks(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			http.Error(w, "busy", http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "5")
			_, _ = io.WriteString(w, "wh")
		default:
			_, _ = io.WriteString(w, "whole")
		}
	}))
	defer server.Close()
	var consumed []string
	transport := Network{}.Transport()
	transport.Consume = func(body io.Reader) {
		text, _ := io.ReadAll(body)
		consumed = append(consumed, string(text))
	}
	transport.Retry.FirstPause = time.Millisecond
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if !slices.Equal(consumed, []string{"wh", "whole"}) {
		t.Errorf("consumed %q", consumed)
	}
}
