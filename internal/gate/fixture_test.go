package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github/githubtest"
	"github.com/rollcall/rollcall/internal/gate"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/lab/standin"
	"github.com/rollcall/rollcall/verify"
)

const (
	verifyContext = "rollcall/verify"
	gateContext   = "rollcall/gate"
	watchedFile   = "infra/main.tf"
)

// fixture is the GitHub stand-in and a branch in memory. The branch starts with one commit, which
// changed a watched file and has not been verified.
type fixture struct {
	*testing.T
	github *standin.GitHub
	// intercept, if set, sees each request first, and reports whether it has answered it.
	intercept func(http.ResponseWriter, *http.Request) bool
	warnings  []string

	// commits is oldest first.
	commits    []evidence.Commit
	config     string
	watchedErr error
	opened     atomic.Int32
}

// run runs a test on synctest's fake clock, where waits and rate limits take no real time. It also
// fails the test if a goroutine or an open branch is left behind.
func run(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, github: standin.NewGitHub()}
		f.merge(watchedFile)
		test(f)
		if opened := f.opened.Load(); opened != 0 {
			t.Errorf("%d branches were not closed", opened)
		}
	})
}

func (f *fixture) gate(policy verify.Policy) *gate.Gate {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.intercept == nil || !f.intercept(w, r) {
			f.github.ServeHTTP(w, r)
		}
	})
	return &gate.Gate{
		Forge: githubtest.Connect(f, handler),
		OpenBase: func(context.Context, string) (gate.Base, error) {
			f.opened.Add(1)
			return branch{f}, nil
		},
		Configure: gate.ConfigureRules(config.Vocabulary{}),
		Settings:  gate.Settings{Policy: policy},
		Clock:     clock.RealClock{},
		Retry:     httpx.Network{}.Retry(),
		Warn:      func(err error) { f.warnings = append(f.warnings, err.Error()) },
	}
}

// merge lands a pull request on the branch.
func (f *fixture) merge(files ...string) {
	sha := fmt.Sprintf("c%039x", len(f.commits))
	f.commits = append(f.commits, evidence.Commit{SHA: sha, Time: time.Now(), Watched: files})
	f.github.AddPull(standin.Pull{Merged: sha, Files: files})
}

func (f *fixture) tip() string { return f.commits[len(f.commits)-1].SHA }

func (f *fixture) openPullRequest(files ...string) *standin.Pull {
	return f.github.AddPull(standin.Pull{Files: files})
}

// seed adds a status as an earlier run would have left it.
func (f *fixture) seed(commit, statusContext, state string) {
	status := standin.Status{Commit: commit, Context: statusContext, State: state, Description: "Earlier", At: time.Now()}
	f.github.Update(func() { f.github.Statuses = append(f.github.Statuses, status) })
}

// wantStates checks the whole history of a commit's status.
func (f *fixture) wantStates(commit, statusContext, want string) {
	f.Helper()
	var got []string
	for _, status := range f.github.History(commit, statusContext) {
		got = append(got, status.State)
	}
	if strings.Join(got, " ") != want {
		f.Errorf("%s on %s went %q, want %q", statusContext, commit, got, want)
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// branch is a fixture's gate.Base.
type branch struct{ f *fixture }

func (b branch) Name() string { return "main" }
func (b branch) Tip() string  { return b.f.tip() }
func (b branch) Close()       { b.f.opened.Add(-1) }

func (b branch) Config(string) ([]byte, string, error) {
	return []byte(b.f.config), config.FileName, nil
}

func (b branch) Watched(extra []string) (evidence.Paths, error) {
	return append(evidence.Paths{"infra"}, extra...), b.f.watchedErr
}

func (b branch) Describe(_ context.Context, sha string, watched evidence.Paths) (evidence.Commit, string, error) {
	i := slices.IndexFunc(b.f.commits, func(c evidence.Commit) bool { return c.SHA == sha })
	commit := b.f.commits[i]
	commit.Watched = watched.Filter(commit.Watched)
	if i == 0 {
		return commit, "", nil
	}
	return commit, b.f.commits[i-1].SHA, nil
}
