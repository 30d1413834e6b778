package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/githubapi"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/lab"
	"github.com/rollcall/rollcall/internal/lab/standin"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/sources"
)

// The clock is synctest's, so the hours that GitHub's limits take pass at once.
func TestTwoHundredPullRequestsInSixEnvironments(t *testing.T) {
	w := lab.NewWorld(t)
	commit := w.Merge("root", lab.Files{"infra/main.tf": "#"}).Merged
	const pulls, environments = 200, 6
	for range pulls {
		w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	}
	network := httpx.Network{Patience: 30 * time.Second, Base: httpx.Func(func(req *http.Request) (*http.Response, error) {
		answer := httptest.NewRecorder()
		w.GitHub.ServeHTTP(answer, req)
		return answer.Result(), nil
	})}
	synctest.Test(t, func(t *testing.T) {
		refresh := func(name string) []int {
			api, err := githubapi.New("http://127.0.0.1", standin.Repository, standin.GitHubToken, network)
			lab.Must(t, err)
			base, err := sources.OpenBase(t.Context(), sources.Options{Dir: w.Checkout + "/infra", Repo: w.Origin}, api)
			lab.Must(t, err)
			defer base.Close()
			s := &settings{}
			s.policy.Name = name
			left, err := s.refresh(t.Context(), base, &reporters.GitHub{API: api, Name: name}, reserveAtEnd, nil)
			lab.Must(t, err)
			return left
		}
		green := func(name string) (count int) {
			for _, pull := range w.GitHub.Pulls[1:] {
				if w.GitHub.Status(pull.Head, "rollcall/gate/"+name).State == "success" {
					count++
				}
			}
			return count
		}
		var names []string
		for i := range environments {
			name := fmt.Sprint("env", i)
			names = append(names, name)
			w.GitHub.Statuses = append(w.GitHub.Statuses, standin.Status{Commit: commit, Context: "rollcall/verify/" + name, State: "failure"})
			for _, pull := range w.GitHub.Pulls[1:] {
				w.GitHub.Statuses = append(w.GitHub.Statuses, standin.Status{Commit: pull.Head, Context: "rollcall/gate/" + name, State: "success", Description: "Open: x"})
			}
		}
		hours := 0
		for ; len(names) > 0 && hours < environments; hours++ {
			var unfinished []string
			for _, name := range names {
				left := refresh(name)
				if green(name) > len(left) {
					t.Fatalf("%s has %d green pull requests, but names only %d as left", name, green(name), len(left))
				}
				if len(left) > 0 {
					unfinished = append(unfinished, name)
				}
			}
			if w.GitHub.Used > 1000-reserveAtEnd/2 {
				t.Fatalf("%d requests in one hour leave too few for verdicts", w.GitHub.Used)
			}
			names = unfinished
			time.Sleep(time.Hour + time.Second)
		}
		if hours < 2 || len(names) > 0 {
			t.Fatalf("after %d hours, %v are unfinished", hours, names)
		}
		if posted := len(w.GitHub.Statuses) - environments*(pulls+1); posted != environments*pulls {
			t.Errorf("%d statuses were posted", posted)
		}
		if refresh("env0"); len(w.GitHub.Statuses) != environments*(2*pulls+1) {
			t.Error("a refresh with nothing to change posted something")
		}
	})
}
