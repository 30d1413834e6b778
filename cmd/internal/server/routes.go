package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rollcall/rollcall/cmd/internal/server/page"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/reporters"
)

const apiTokenVariable = "ROLLCALL_API_TOKEN"

func (s *Server) newHTTPServer() *http.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", s.servePage(page.Site.ServeTargets))
	routes.HandleFunc("GET /targets/{name...}", s.servePage(serveTargetPage))
	routes.HandleFunc("GET /releases", s.servePage(page.Site.ServeReleases))
	routes.HandleFunc("GET /api/v1/targets", s.requireToken(s.serveTargets))
	routes.HandleFunc("GET /api/v1/targets/{name...}", s.requireToken(s.serveReport))
	routes.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", s.serveProbe)
	routes.HandleFunc("GET /readyz", s.serveProbe)
	routes.HandleFunc("POST /hooks/github", s.serveGitHubHook)
	routes.HandleFunc("POST /hooks/terraform", s.serveTerraformHook)
	return &http.Server{
		Handler:        routes,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   time.Minute,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
}

// serveProbe answers the liveness and readiness probes. It checks only that the server is polling, and ignores the
// targets' verdicts. A restart would not fix a target, and a pod that is not ready could not show what is wrong with
// one.
func (s *Server) serveProbe(w http.ResponseWriter, _ *http.Request) {
	at := s.tickedAt.Load()
	if at == nil || s.Clock.Since(*at) > s.Poll+time.Minute {
		http.Error(w, "The targets are not being polled.", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// secret returns the present value of a variable. If the variables cannot be read, it sends an error response and
// returns false.
func (s *Server) secret(w http.ResponseWriter, name string) (value string, ok bool) {
	vars, err := s.Vars()
	if err != nil {
		s.Log.Error("the credentials cannot be read", "error", err.Error())
		http.Error(w, "The server cannot read its credentials.", http.StatusServiceUnavailable)
	}
	return vars[name], err == nil
}

// requireToken wraps a handler so that it requires the API token. If no token is configured, the handler serves only
// requests from this machine.
func (s *Server) requireToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		token, ok := s.secret(w, apiTokenVariable)
		switch {
		case !ok:
		case token == "" && !isLocal(r):
			http.Error(w, "Without "+apiTokenVariable+", this is served on loopback only.", http.StatusForbidden)
		case token != "" && !sameSecret(token, offeredToken(r)):
			w.Header().Set("WWW-Authenticate", `Basic realm="rollcall", charset="UTF-8"`)
			http.Error(w, "Give "+apiTokenVariable+" as a bearer token, or as the password.", http.StatusUnauthorized)
		default:
			next(w, r)
		}
	}
}

// offeredToken returns the request's bearer token, or its password for basic authentication.
func offeredToken(r *http.Request) string {
	if _, password, isBasic := r.BasicAuth(); isBasic {
		return password
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// sameSecret compares two secrets in constant time. It compares their hashes, so that the timing does not reveal their
// length either.
func sameSecret(a, b string) bool {
	digestA, digestB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(digestA[:], digestB[:]) == 1
}

// isLocal reports whether a request comes from this machine. Both ends of the connection must be on loopback, since a
// service mesh's sidecar relays outside traffic from loopback to the pod's address. The Host header must name loopback
// too, since any web page can point a DNS name of its own at loopback.
func isLocal(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	isElsewhere := func(address string) bool { return !httpx.Loopback((&url.URL{Host: address}).Hostname()) }
	return ok && !slices.ContainsFunc([]string{local.String(), r.RemoteAddr, r.Host}, isElsewhere)
}

func (s *Server) serveTargets(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string][]View{"targets": s.Views()}) // this fails only if the client has gone
}

func (s *Server) serveReport(w http.ResponseWriter, r *http.Request) {
	targets := s.active()
	at := slices.IndexFunc(targets, func(t *target) bool { return t.Name == r.PathValue("name") })
	if at < 0 {
		http.Error(w, "There is no such target.", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = reporters.JSON(w, *s.view(targets[at]).report) // this fails only if the client has gone
}
