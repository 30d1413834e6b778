package server

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/textfile"
)

// hookPause is the delay between a webhook and the poll that it triggers. It turns a burst of deliveries into one poll,
// which also limits what replaying a delivery can cost.
const hookPause = 2 * time.Second

// webhook describes how a service signs its deliveries. variable names the environment variable with the secret, and
// the header holds the prefix followed by the body's HMAC.
type webhook struct {
	variable, header, prefix string
	hash                     func() hash.Hash
	maxBody                  int64
}

var (
	// GitHub sends up to 25 MB. None of it is kept in memory.
	githubHook = webhook{
		variable: "ROLLCALL_GITHUB_WEBHOOK_SECRET", header: "X-Hub-Signature-256", prefix: "sha256=",
		hash: sha256.New, maxBody: 25 * textfile.MiB,
	}
	terraformHook = webhook{
		variable: "ROLLCALL_TFC_WEBHOOK_SECRET", header: "X-TFE-Notification-Signature",
		hash: sha512.New, maxBody: textfile.MiB / 4,
	}
)

// receive checks the signature of a delivery, copies its content to body, and sends the response. It reports whether
// the signature was right.
func (s *Server) receive(w http.ResponseWriter, r *http.Request, hook webhook, body io.Writer) bool {
	secret, ok := s.secret(w, hook.variable)
	if !ok {
		return false
	}
	if secret == "" {
		http.Error(w, "This hook is off, because "+hook.variable+" is not set.", http.StatusNotFound)
		return false
	}
	mac := hmac.New(hook.hash, []byte(secret))
	_, err := io.Copy(io.MultiWriter(mac, body), http.MaxBytesReader(w, r.Body, hook.maxBody))
	expected := hook.prefix + hex.EncodeToString(mac.Sum(nil))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		http.Error(w, "The body is too large.", http.StatusRequestEntityTooLarge)
	case err != nil:
		http.Error(w, "The body could not be read.", http.StatusBadRequest)
	case !hmac.Equal([]byte(expected), []byte(r.Header.Get(hook.header))):
		http.Error(w, hook.header+" is missing or wrong.", http.StatusUnauthorized)
	default:
		w.WriteHeader(http.StatusAccepted)
		return true
	}
	return false
}

// serveGitHubHook polls every target's repository early. The delivery's content is not used.
func (s *Server) serveGitHubHook(w http.ResponseWriter, r *http.Request) {
	if !s.receive(w, r, githubHook, io.Discard) {
		return
	}
	s.lastPollAt.Store(new(s.Clock.Now()))
	for _, t := range s.active() {
		s.queue.AddAfter(job{t, pollRepository}, hookPause)
	}
	for _, t := range s.targets {
		s.queue.AddAfter(job{t, listTargets}, hookPause)
		s.queuePreviews(t, hookPause)
	}
}

// serveTerraformHook polls the state of targets early. It uses the workspace's name in the delivery only to avoid
// polling the targets of other workspaces.
func (s *Server) serveTerraformHook(w http.ResponseWriter, r *http.Request) {
	var body bytes.Buffer
	if !s.receive(w, r, terraformHook, &body) {
		return
	}
	var payload struct {
		Workspace string `json:"workspace_name"`
	}
	_ = json.Unmarshal(body.Bytes(), &payload) // without a name, every workspace is polled
	for _, t := range s.active() {
		_, name, hasWorkspace := strings.Cut(t.lastLocation().workspace, "/")
		if hasWorkspace && (payload.Workspace == "" || strings.EqualFold(payload.Workspace, name)) {
			s.queue.AddAfter(job{t, pollState}, hookPause)
		}
	}
}
