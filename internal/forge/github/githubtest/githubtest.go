// Package githubtest connects a real client to a handler in memory. With no socket in between, a
// test can run on the fake clock of testing/synctest.
package githubtest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/standin"
)

// Connect returns a client for the repository of the stand-in GitHub server. Its requests go straight to handler.
func Connect(t testing.TB, handler http.Handler) *github.Client {
	t.Helper()
	network := httpx.Network{Base: httpx.Func(func(req *http.Request) (*http.Response, error) {
		if err := req.Context().Err(); err != nil {
			return nil, err
		}
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, req)
		if err := req.Context().Err(); err != nil {
			return nil, err
		}
		return reply.Result(), nil
	})}
	client, err := github.New(Vars("http://127.0.0.1"), network)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Vars returns the environment variables that point a client at the stand-in GitHub server at address.
func Vars(address string) env.Vars {
	return env.Vars{
		"GITHUB_API_URL":    address,
		"GITHUB_REPOSITORY": standin.Repository,
		"GITHUB_TOKEN":      standin.GitHubToken,
	}
}
