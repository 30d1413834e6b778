package github_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/forge/github/githubtest"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/standin"
)

var (
	commit  = strings.Repeat("a", 40)
	success = forge.Status{Context: "ci", State: forge.StateSuccess, Description: "done"}
)

func TestNewNamesTheVariableAtFault(t *testing.T) {
	for name, value := range map[string]string{
		"GITHUB_REPOSITORY": "infra",
		"GITHUB_TOKEN":      "",
		"GITHUB_API_URL":    "ftp://127.0.0.1",
	} {
		vars := githubtest.Vars("http://127.0.0.1")
		vars[name] = value
		if _, err := github.New(vars, httpx.Network{}); err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("with %s=%q: %v", name, value, err)
		}
	}
}

func TestPullRequestOfPrefersTheMergeIntoTheBranch(t *testing.T) {
	server := standin.NewGitHub()
	server.AddPull(standin.Pull{Head: commit})
	server.AddPull(standin.Pull{Merged: commit, Base: "staging"})
	server.AddPull(standin.Pull{Merged: commit})
	server.AddPull(standin.Pull{Head: commit, Base: "next"})
	client := githubtest.Connect(t, server)
	for branch, want := range map[string]int{"main": 3, "": 2, "next": 4, "other": 0} {
		pull, err := client.PullRequestOf(t.Context(), commit, branch)
		if err != nil || (pull == nil) != (want == 0) || pull != nil && pull.Number != want {
			t.Errorf("on %q: got %+v, %v; want #%d", branch, pull, err, want)
		}
	}
}

func TestAnEmptyReplyIsAnErrorAndNotAnAbsence(t *testing.T) {
	client := githubtest.Connect(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	if status, err := client.Statuses(t.Context(), []string{commit, commit}); err == nil {
		t.Errorf("got the status %+v", status)
	}
	if history, err := client.StatusHistory(t.Context(), commit, "ci"); err == nil {
		t.Errorf("got the history %+v", history)
	}
	if pull, err := client.PullRequest(t.Context(), 1); err == nil {
		t.Errorf("got the pull request %+v", pull)
	}
}

// write waits as the client asks.
func write(t *testing.T, client *github.Client) error {
	for {
		err := client.CreateStatus(t.Context(), commit, success)
		if forge.WaitFor(err) == 0 {
			return err
		}
		time.Sleep(forge.WaitFor(err))
	}
}

func TestWritesArePacedBelowTheSecondaryLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := standin.NewGitHub()
		client, start := githubtest.Connect(t, server), time.Now()
		for range 200 {
			if err := write(t, client); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); server.Refusals > 0 || took != 2*time.Minute {
			t.Errorf("200 writes took %s and met %d refusals", took, server.Refusals)
		}
		if !client.HasQuota(799) || client.HasQuota(800) {
			t.Error("the client does not know that 800 requests are left")
		}
		time.Sleep(time.Hour)
		if !client.HasQuota(999) {
			t.Error("the client does not know that the limit has reset")
		}
	})
}

func TestWritesThatCanWaitLeaveRoomInTheMinuteAndInTheHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := standin.NewGitHub()
		client, start := githubtest.Connect(t, server), time.Now()
		for err := client.SpareWrite(); err == nil || forge.WaitFor(err) > 0; err = client.SpareWrite() {
			time.Sleep(forge.WaitFor(err))
			if err := client.CreateStatus(t.Context(), commit, success); err != nil {
				t.Fatal(err)
			}
		}
		if spare, took := len(server.Statuses), time.Since(start); spare != 450 || took != 7*time.Minute {
			t.Errorf("%d writes took %s", spare, took)
		}
		var err error
		for err == nil {
			err = write(t, client)
		}
		if len(server.Statuses) != 500 || !errors.Is(err, httpx.ErrRateLimited) {
			t.Errorf("urgent writes stopped at %d with %v", len(server.Statuses), err)
		}
	})
}

func TestStatusesAreReadInBulkOrElseOneAtATime(t *testing.T) {
	other := strings.Repeat("b", 40)
	for _, test := range []struct {
		name, graphQL string
		want          int
	}{
		{name: "answered", want: 2},
		{name: "refused", graphQL: `{"errors": [{"type": "RATE_LIMITED"}]}`, want: 1},
		{name: "commit unknown", graphQL: `{"data": {"repository": {"c0": null, "c1": null}}}`, want: 1},
		{
			name:    "statuses hidden",
			graphQL: `{"data": {"repository": {"c0": {"oid": "` + commit + `", "status": null}}}, "errors": [{}]}`,
			want:    1,
		},
	} {
		server := standin.NewGitHub()
		server.Statuses = []standin.Status{{Commit: commit, Context: "CI", State: "failure", URL: "https://ci.test"}}
		client := githubtest.Connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/graphql" && test.graphQL != "" {
				_, _ = io.WriteString(w, test.graphQL)
				return
			}
			server.ServeHTTP(w, r)
		}))
		got, err := client.Statuses(t.Context(), []string{commit, other})
		if err != nil || len(got) != test.want || len(got[0]) != 1 {
			t.Fatalf("%s: got %+v, %v", test.name, got, err)
		}
		if got[0][0].State != forge.StateFailure || got[0][0].URL != "https://ci.test" || len(got) > 1 && len(got[1]) > 0 {
			t.Errorf("%s: got %+v", test.name, got)
		}
	}
}

func TestEnterpriseServerHasGraphQLBesideREST(t *testing.T) {
	var asked []string
	network := httpx.Network{Base: httpx.Func(func(r *http.Request) (*http.Response, error) {
		asked = append(asked, r.URL.Path)
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
	})}
	client, err := github.New(githubtest.Vars("http://127.0.0.1/api/v3"), network)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = client.Statuses(t.Context(), []string{commit, commit})
	if want := "/api/graphql /api/v3/repos/acme/infra/commits/" + commit + "/status"; strings.Join(asked, " ") != want {
		t.Errorf("it asked for %q", asked)
	}
}

func TestAHistoryIsDatedByOurOwnClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, theirs := standin.NewGitHub(), time.Now().Add(-time.Hour)
		server.Statuses = []standin.Status{{Commit: commit, Context: "ci", State: "failure", At: theirs}}
		client := githubtest.Connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Date", theirs.UTC().Format(http.TimeFormat))
			server.ServeHTTP(w, r)
		}))
		history, err := client.StatusHistory(t.Context(), commit, "ci")
		if err != nil || len(history) != 1 || time.Until(history[0].CreatedAt) != time.Second {
			t.Errorf("got %+v, %v", history, err)
		}
	})
}

func TestQueueEntries(t *testing.T) {
	got := github.QueueEntries(map[string]string{
		"gh-readonly-queue/release/1/pr-7-abc":     "ours",
		"gh-readonly-queue/release/1/fix/pr-8-abc": "of another base",
		"release/1/pr-9-abc":                       "no entry",
	}, "release/1")
	if want := []forge.QueueEntry{{PullRequest: 7, Head: "ours", Parent: "abc"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestRefusals(t *testing.T) {
	// A synctest bubble starts at this time.
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	exhaustedFor := func(d time.Duration) map[string]string {
		reset := strconv.FormatInt(start.Add(d).Unix(), 10)
		return map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}
	}
	for _, test := range []struct {
		name     string
		code     int
		headers  map[string]string
		message  string
		wantWait time.Duration
		// wantProblem is empty if the write succeeds in the end.
		wantProblem string
		wantLimited bool
	}{
		{name: "Retry-After", code: 429, headers: map[string]string{"Retry-After": "7"}, wantWait: 7 * time.Second},
		{name: "secondary limit with no time", code: 403, message: "secondary rate limit", wantWait: time.Minute},
		{name: "hourly limit resets", code: 403, headers: exhaustedFor(9 * time.Second), wantWait: 10 * time.Second},
		{name: "hourly limit", code: 403, headers: exhaustedFor(time.Hour), wantProblem: "rate limit", wantLimited: true},
		{name: "no permission", code: 403, message: "Resource not accessible", wantProblem: "denied permission"},
		{name: "bad token", code: 401, wantProblem: "rejected GITHUB_TOKEN"},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, refused := standin.NewGitHub(), false
				client := githubtest.Connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if refused {
						server.ServeHTTP(w, r)
						return
					}
					refused = true
					_, _ = io.Copy(io.Discard, r.Body)
					for name, value := range test.headers {
						w.Header().Set(name, value)
					}
					w.WriteHeader(test.code)
					_, _ = fmt.Fprintf(w, `{"message": %q}`, test.message)
				}))
				err := write(t, client)
				if waited := time.Since(start); waited != test.wantWait {
					t.Errorf("waited %s, want %s", waited, test.wantWait)
				}
				if test.wantProblem == "" {
					if err != nil || server.Status(commit, "ci").Description != "done" {
						t.Errorf("got %v and the statuses %+v", err, server.Statuses)
					}
					return
				}
				var problem *evidence.Problem
				if !errors.As(err, &problem) || !strings.Contains(problem.Summary, test.wantProblem) {
					t.Errorf("got %v", err)
				}
				if errors.Is(err, httpx.ErrRateLimited) != test.wantLimited {
					t.Errorf("%v is taken for the wrong kind of error", err)
				}
			})
		})
	}
}

func TestLogin(t *testing.T) {
	for want, replies := range map[string]map[string]string{
		"octocat": {"/user": `{"login": "octocat"}`},
		"deployer[bot]": {"/statuses": `[
			{"context": "other", "creator": {"login": "other[bot]", "type": "Bot"}},
			{"context": "ci", "creator": {"login": "a-person", "type": "User"}},
			{"context": "ci", "creator": {"login": "deployer[bot]", "type": "Bot"}}]`},
		"github-actions[bot]": {"/statuses": "[]"},
	} {
		client := githubtest.Connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply, ok := replies[r.URL.Path[strings.LastIndex(r.URL.Path, "/"):]]
			if !ok {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = io.WriteString(w, reply)
		}))
		if got, err := client.Login(t.Context(), commit, "ci"); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestLoginRemembersNoGuess(t *testing.T) {
	var statuses string
	client := githubtest.Connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/user" || statuses == "" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, statuses)
	}))
	for _, step := range []struct{ statuses, want string }{
		{statuses: "", want: ""},
		{statuses: "[]", want: "github-actions[bot]"},
		{statuses: `[{"context": "ci", "creator": {"login": "deployer[bot]", "type": "Bot"}}]`, want: "deployer[bot]"},
	} {
		statuses = step.statuses
		if got, err := client.Login(t.Context(), commit, "ci"); got != step.want || (err != nil) != (got == "") {
			t.Errorf("with %q: got %q, %v", statuses, got, err)
		}
	}
}

func TestReadEvent(t *testing.T) {
	const pull = `"number": 7, "head": {"sha": "head"}, "base": {"ref": "main"}, "merge_commit_sha": "merge"`
	for _, test := range []struct {
		name, payload string
		want          forge.Event
	}{
		{
			name:    "push",
			payload: `{"ref": "refs/heads/main", "after": "after"}`,
			want:    forge.Event{Commit: "sha", Ref: "refs/heads/main", After: "after"},
		},
		{
			name:    "open pull request",
			payload: `{"pull_request": {` + pull + `, "labels": [{"name": "bug"}]}}`,
			want: forge.Event{Commit: "head", PullRequest: &evidence.PullRequest{
				Number: 7, Open: true, Head: "head", Base: "main", Labels: []string{"bug"},
			}},
		},
		{
			name:    "merged pull request",
			payload: `{"pull_request": {` + pull + `, "merged": true}}`,
			want: forge.Event{Commit: "merge", PullRequest: &evidence.PullRequest{
				Number: 7, Head: "head", Base: "main", Commit: "merge",
			}},
		},
		{
			name:    "merge queue",
			payload: `{"merge_group": {"head_sha": "built", "head_ref": "refs/heads/gh-readonly-queue/main/pr-7-abc"}}`,
			want:    forge.Event{Commit: "sha", QueueEntry: &forge.QueueEntry{PullRequest: 7, Head: "built", Parent: "abc"}},
		},
		{name: "workflow run", payload: `{"workflow_run": {"head_sha": "ran"}}`, want: forge.Event{Commit: "ran"}},
		{name: "broken payload", payload: `{"ref`, want: forge.Event{Commit: "sha"}},
	} {
		file := filepath.Join(t.TempDir(), "event.json")
		if err := os.WriteFile(file, []byte(test.payload), 0o600); err != nil {
			t.Fatal(err)
		}
		got := github.ReadJob(env.Vars{"GITHUB_EVENT_PATH": file, "GITHUB_SHA": "sha"}).Event
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", test.name, got, test.want)
		}
	}
	if got := github.ReadJob(nil).Event; got != (forge.Event{}) {
		t.Errorf("outside Actions: got %+v", got)
	}
}
