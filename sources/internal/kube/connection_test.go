package kube

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/httpx"
)

func TestAKubeconfigWithNoServerSaysWhy(t *testing.T) {
	const context = "contexts: [{name: prod, context: {cluster: gone}}]\n"
	for content, want := range map[string]string{
		"":                                "No kubeconfig was found",
		context:                           "The kubeconfig has no current context",
		context + "current-context: prod": "Context prod names the cluster gone, which the kubeconfig lacks",
		"{current-context: a, contexts: [{name: a, context: {user: u}}]}": "The kubeconfig's context a names no cluster",
	} {
		file := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		problem := Open("", "", httpx.Network{}, env.Vars{"KUBECONFIG": file}).Identity.Problem
		if problem == nil || problem.Summary != want {
			t.Errorf("%q: got %v, want %q", content, problem, want)
		}
	}
}

func TestDiscoveryKeepsTheCauseOfAFailureAndAddsNoRetries(t *testing.T) {
	reset := &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	for name, failure := range map[string]struct {
		respond httpx.Func
		isCause func(error) bool
	}{
		"connection reset": {
			respond: func(*http.Request) (*http.Response, error) { return nil, reset },
			isCause: func(err error) bool { return errors.Is(err, syscall.ECONNRESET) },
		},
		"throttled": {
			respond: func(*http.Request) (*http.Response, error) {
				header := http.Header{"Retry-After": {"0"}}
				return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header, Body: http.NoBody}, nil
			},
			isCause: apierrors.IsTooManyRequests,
		},
	} {
		t.Run(name, func(t *testing.T) {
			// This replaces the connection's own retrying transport, so every request that arrives comes from client-go.
			requests := 0
			connection := New("test", &rest.Config{Host: "http://127.0.0.1"}, httpx.Network{})
			connection.http.Transport = httpx.Func(func(req *http.Request) (*http.Response, error) {
				requests++
				return failure.respond(req)
			})
			_, err := connection.readCatalog(t.Context())
			if !failure.isCause(err) || requests != 1 {
				t.Errorf("got %v after %d requests, want the cause after 1", err, requests)
			}
		})
	}
}
