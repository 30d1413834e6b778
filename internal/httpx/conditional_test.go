package httpx

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestAReplyIsReusedOnlyWhenTheServerSaysSo(t *testing.T) {
	var seen []int
	replies := NewReplies(func(_ string, code int) { seen = append(seen, code) })
	body, requests := `"one"`, 0
	network := Network{Replies: replies, Base: Func(func(req *http.Request) (*http.Response, error) {
		w, tag := httptest.NewRecorder(), fmt.Sprintf(`"%d"`, len(body))
		requests++
		w.Header().Set("X-RateLimit-Remaining", fmt.Sprint(requests))
		switch {
		case req.Header.Get("Authorization") != "good":
			w.WriteHeader(http.StatusUnauthorized)
		case req.Header.Get("If-None-Match") == tag:
			w.WriteHeader(http.StatusNotModified)
		default:
			w.Header().Set("ETag", tag)
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Link", "next")
			_, _ = w.WriteString(body)
		}
		return w.Result(), nil
	})}.Conditional("api")
	expect := func(path, token, want string) {
		t.Helper()
		req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
		req.Header.Set("Authorization", token)
		resp, err := network.Transport().RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = resp.Body.Close() }()
		got, _ := io.ReadAll(resp.Body)
		headers := resp.Header.Get("X-RateLimit-Remaining") == fmt.Sprint(requests) && (want == "" || resp.Header.Get("Link") == "next")
		if string(got) != want || !headers {
			t.Errorf("request %d: got %d bytes with %v", requests, len(got), resp.Header)
		}
	}
	expect("/a", "good", body)
	expect("/a", "good", body)
	expect("/a", "revoked", "")
	body = `"three"`
	expect("/a", "good", body)
	body = strings.Repeat("x", maxKeptReply+1)
	expect("/large", "good", body)
	expect("/large", "good", body)
	if want := []int{200, 304, 401, 200, 200, 200}; !slices.Equal(seen, want) {
		t.Errorf("the server answered %v, want %v", seen, want)
	}

	body = body[:maxKeptReply/2]
	for i := range 20 {
		expect(fmt.Sprint("/", i), "good", body)
	}
	if replies.bytes != maxKeptBytes {
		t.Errorf("%d bytes are kept", replies.bytes)
	}
}
