package standin

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// The account of a StateServer.
const (
	StateUser     = "lab"
	StatePassword = "canary-state-password"
)

// StateServer keeps one state for Terraform's http backend, as GitLab does.
type StateServer struct {
	// NoETag and NoDate leave out the headers that make a conditional request possible.
	NoETag, NoDate bool

	mutex     sync.Mutex
	state     []byte
	written   time.Time
	downloads int
}

// Set replaces the state.
func (s *StateServer) Set(state []byte, written time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.state, s.written = state, written
}

// Downloads returns how often the whole state has been sent.
func (s *StateServer) Downloads() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.downloads
}

func (s *StateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); user != StateUser || password != StatePassword {
		http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		return
	}
	switch r.Method {
	case http.MethodGet:
		s.send(w, r)
	case http.MethodPost:
		state, _ := io.ReadAll(r.Body)
		s.Set(state, time.Now())
	}
}

func (s *StateServer) send(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.state == nil {
		http.NotFound(w, r)
		return
	}
	if !s.NoETag {
		w.Header().Set("ETag", fmt.Sprintf(`W/"%x"`, sha256.Sum256(s.state)))
	}
	written := s.written
	if s.NoDate {
		written = time.Time{}
	}
	w.Header().Set("Content-Type", "application/json")
	content := bytes.NewReader(s.state)
	http.ServeContent(w, r, "", written, content)
	if content.Len() == 0 {
		s.downloads++
	}
}
