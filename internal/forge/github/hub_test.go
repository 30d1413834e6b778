package github_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/forge/github/githubtest"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func hubOf(t *testing.T, host *standin.GitHub, more env.Vars) (*github.Hub, env.Vars) {
	server := httptest.NewServer(host)
	t.Cleanup(server.Close)
	vars := githubtest.Vars(server.URL)
	for name, value := range more {
		vars[name] = value
	}
	hub, err := github.NewHub(func() (env.Vars, error) { return vars, nil })
	lab.Must(t, err)
	return hub, vars
}

func TestAHubsClientsShareALimitAndFollowARotatedToken(t *testing.T) {
	host := standin.NewGitHub()
	host.AddPull(standin.Pull{})
	hub, vars := hubOf(t, host, nil)
	network := httpx.Network{Replies: httpx.NewReplies(func(string, int) {})}
	first, second := hub.Client(standin.Repository, network), hub.Client(standin.Repository, network)
	list := func(client *github.Client, want int) {
		t.Helper()
		if pulls, err := client.OpenPullRequests(t.Context(), "main"); err != nil || len(pulls) != want {
			t.Fatalf("got %v, %v", pulls, err)
		}
	}
	list(first, 1)
	if second.HasQuota(999) || hub.Remaining()["token"] != 999 {
		t.Errorf("one client's request is not counted for the other: %v", hub.Remaining())
	}
	host.Update(func() { host.Token = "rotated" })
	vars["GITHUB_TOKEN"] = "rotated"
	list(second, 1)
	host.AddPull(standin.Pull{})
	list(first, 2)
	if host.Used != 2 || host.Unchanged != 1 {
		t.Errorf("%d requests counted, and %d did not", host.Used, host.Unchanged)
	}
}

func TestAnAppsTokenIsRenewedEarlyAndWhenItIsRevoked(t *testing.T) {
	host := standin.NewGitHub()
	app, key, err := standin.NewApp()
	lab.Must(t, err)
	host.App, app.Lifetime = app, 10*time.Minute
	hub, vars := hubOf(t, host, env.Vars{github.AppIDVariable: standin.AppID, github.AppKeyVariable: key})
	client := hub.Client(standin.Repository, httpx.Network{})
	expect := func(tokens int, refusal string) {
		t.Helper()
		_, err := client.OpenPullRequests(t.Context(), "main")
		if app.Tokens != tokens || (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Fatalf("after %d tokens, got %v", app.Tokens, err)
		}
	}
	expect(1, "")
	host.Update(func() { app.Lifetime = time.Hour })
	expect(2, "")
	expect(2, "")
	host.Update(func() { host.Token = "another" })
	expect(2, "rejected")
	vars[github.AppIDVariable] = "1"
	expect(2, "The GitHub App could not get a token for acme/infra")
	vars[github.AppIDVariable] = standin.AppID
	expect(3, "")
}
