package standin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Tape is what an API server answered, by request. As a handler it plays those answers back.
type Tape struct {
	Replies map[string]Reply `json:"replies"`
	mutex   sync.Mutex
}

// Reply is one recorded answer.
type Reply struct {
	Code int             `json:"code"`
	Type string          `json:"type"`
	Body json.RawMessage `json:"body"`
}

func keyOf(r *http.Request) string {
	if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
		return r.URL.RequestURI() + " (metadata)"
	}
	return r.URL.RequestURI()
}

// Record returns a handler that passes requests to next and keeps the answers.
func (t *Tape) Record(next http.Handler) http.Handler {
	t.Replies = map[string]Reply{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			t.ServeHTTP(w, r) // a tape is of one moment
			return
		}
		// The replies are kept as JSON, which people and tests can read.
		offers := strings.Split(r.Header.Get("Accept"), ",")
		offers = slices.DeleteFunc(offers, func(offer string) bool { return strings.Contains(offer, "protobuf") })
		r.Header.Set("Accept", strings.Join(offers, ","))
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		body := answer.Body.Bytes()
		if strings.HasPrefix(r.URL.Path, "/openapi/") {
			body = onlySchemas(body)
		}
		t.mutex.Lock()
		t.Replies[keyOf(r)] = Reply{answer.Code, answer.Header().Get("Content-Type"), body}
		t.mutex.Unlock()
		t.ServeHTTP(w, r)
	})
}

var description = regexp.MustCompile(`"description":"(?:[^"\\]|\\.)*",`)

// onlySchemas leaves the paths and the descriptions out of an OpenAPI document, since they are nine tenths of it.
func onlySchemas(document []byte) []byte {
	var kept struct {
		Components json.RawMessage `json:"components"`
	}
	if json.Unmarshal(document, &kept) != nil || kept.Components == nil {
		return document
	}
	return fmt.Appendf(nil, `{"components":%s}`, description.ReplaceAll(kept.Components, nil))
}

// Replace edits the one reply whose request matches a regular expression.
func (t *Tape) Replace(request, old, replacement string) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	edited := 0
	for key, recorded := range t.Replies {
		if regexp.MustCompile(request).MatchString(key) && bytes.Contains(recorded.Body, []byte(old)) {
			recorded.Body = bytes.ReplaceAll(recorded.Body, []byte(old), []byte(replacement))
			t.Replies[key] = recorded
			edited++
		}
	}
	if edited != 1 {
		return fmt.Errorf("%d replies to %s have %s", edited, request, old)
	}
	return nil
}

func (t *Tape) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t.mutex.Lock()
	recorded, ok := t.Replies[keyOf(r)]
	t.mutex.Unlock()
	if !ok {
		reply(w, http.StatusNotImplemented, Object{"message": "the recording has no answer to " + keyOf(r) + "; refresh it with make e2e RECORD=1"})
		return
	}
	w.Header().Set("Content-Type", recorded.Type)
	w.WriteHeader(recorded.Code)
	_, _ = w.Write(recorded.Body)
}
