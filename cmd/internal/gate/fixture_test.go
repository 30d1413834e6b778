package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github/githubtest"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const (
	verifyContext = "rollcall/verify"
	gateContext   = "rollcall/gate"
	applyContext  = "rollcall/apply"
	overrideLabel = "rollcall-override"
	watchedFile   = "infra/main.tf"
)

// fixture is the GitHub stand-in and a branch in memory. The branch starts with one commit, which
// changed a watched file and has not been verified.
type fixture struct {
	*testing.T
	github *standin.GitHub
	// intercept, if set, sees each request first, and reports whether it has answered it.
	intercept func(http.ResponseWriter, *http.Request) bool
	remote    remote

	mutex    sync.Mutex
	warnings []string
}

// run runs a test on synctest's fake clock, where waits and rate limits take no real time. It also
// fails the test if a goroutine or an open branch is left behind.
func run(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, github: standin.NewGitHub()}
		f.merge(watchedFile)
		test(f)
		if opened := f.remote.opened.Load(); opened != 0 {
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
		Forge:     githubtest.Connect(f, handler),
		OpenBase:  func(ctx context.Context, _ string) (gate.Base, error) { return f.remote.open(ctx, context.Cause) },
		Configure: configure,
		Settings:  gate.Settings{Policy: policy},
		Clock:     clock.RealClock{},
		Retry:     httpx.Network{}.Retry(),
		Warn: func(err error) {
			f.mutex.Lock()
			defer f.mutex.Unlock()
			f.warnings = append(f.warnings, err.Error())
		},
	}
}

// configure takes the keys under gate from the branch's file.
func configure(settings *gate.Settings, _ string, data []byte) error {
	file, err := config.Parse(data)
	settings.Paths, settings.Policy.GateGrace = file.Gate.Paths, file.Gate.Grace
	return err
}

func commitSHA(i int) string { return fmt.Sprintf("c%039x", i) }

// merge lands a pull request on the branch, and returns its commit.
func (f *fixture) merge(files ...string) string {
	f.remote.mutex.Lock()
	defer f.remote.mutex.Unlock()
	sha := commitSHA(len(f.remote.commits))
	f.remote.commits = append(f.remote.commits, evidence.Commit{SHA: sha, Time: time.Now(), Watched: files})
	f.github.AddPull(standin.Pull{Merged: sha, Files: files})
	return sha
}

// enqueue puts a pull request in the merge queue.
func (f *fixture) enqueue(pull *standin.Pull) forge.QueueEntry {
	f.remote.mutex.Lock()
	defer f.remote.mutex.Unlock()
	entry := forge.QueueEntry{PullRequest: pull.Number, Head: fmt.Sprintf("e%039x", len(f.remote.queue))}
	entry.Parent = f.remote.commits[len(f.remote.commits)-1].SHA
	if len(f.remote.queue) > 0 {
		entry.Parent = f.remote.queue[len(f.remote.queue)-1].Head
	}
	f.remote.queue = append(f.remote.queue, entry)
	return entry
}

func (f *fixture) tip() string {
	commits, _ := f.remote.snapshot()
	return commits[len(commits)-1].SHA
}

func (f *fixture) lineage(commit string) evidence.Lineage {
	commits, _ := f.remote.snapshot()
	at := slices.IndexFunc(commits, func(c evidence.Commit) bool { return c.SHA == commit })
	lineage := evidence.Lineage{Branch: "main", Earlier: slices.Clone(commits[:at])}
	slices.Reverse(lineage.Earlier)
	for _, later := range commits[at+1:] {
		lineage.Later = append(lineage.Later, later.SHA)
	}
	return lineage
}

// openGates adds affected pull requests whose gates are open.
func (f *fixture) openGates(count int) (pulls []*standin.Pull) {
	for range count {
		pull := f.openPullRequest(watchedFile)
		f.seed(pull.Head, gateContext, "success")
		pulls = append(pulls, pull)
	}
	return pulls
}

// green returns the numbers of the pull requests whose gates are open.
func (f *fixture) green(pulls []*standin.Pull) (numbers []int) {
	for _, pull := range pulls {
		if f.github.Status(pull.Head, gateContext).State == "success" {
			numbers = append(numbers, pull.Number)
		}
	}
	return numbers
}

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

func second[T any](_ T, err error) error { return err }

// beforeWrite calls race once, when a write to a path with the suffix has been sent and has not arrived.
func (f *fixture) beforeWrite(suffix string, race func()) {
	var raced atomic.Bool
	f.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, suffix) && raced.CompareAndSwap(false, true) {
			race()
		}
		return false
	}
}

// slow makes every request take a while.
func (f *fixture) slow(latency time.Duration) {
	f.intercept = func(http.ResponseWriter, *http.Request) bool {
		time.Sleep(latency)
		return false
	}
}

func (f *fixture) wantFinding(report verify.Report, code string) verify.Finding {
	f.Helper()
	found := report.Findings.Where(func(finding verify.Finding) bool { return finding.Code == code })
	if len(found) == 0 {
		f.Fatalf("there is no %s in %+v", code, report.Findings)
	}
	return found[0]
}
