package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

func noRules(string, []byte) (Rules, error) { return Rules{}, nil }

func optionsFor(log *lab.Log, vars env.Vars, targets ...Target) Options {
	return Options{
		Poll: time.Second, Interval: 10 * time.Minute, Targets: targets,
		Vars: func() (env.Vars, error) { return vars, nil }, Log: slog.New(slog.NewJSONHandler(log, nil)),
	}
}

// serve runs a server until the test ends.
func serve(t *testing.T, service *lab.Service, options Options) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	lab.Must(t, err)
	service.Address = listener.Addr().String()
	s, err := New(options)
	lab.Must(t, err)
	ended := make(chan error)
	go func() { ended <- s.Serve(t.Context(), listener) }()
	t.Cleanup(func() { lab.Must(t, <-ended) })
}

func TestAPassIsShownOnlyWhileItIsFreshAndOfTheTip(t *testing.T) {
	clock, options := clocktesting.NewFakeClock(time.Now()), optionsFor(&lab.Log{}, nil, Target{Name: "prod", Configure: noRules})
	options.Clock = clock
	s, err := New(options)
	lab.Must(t, err)
	prod := s.targets[0]
	expect := func(verdict verify.Verdict, commit string) {
		t.Helper()
		if v := s.view(prod); v.Verdict != verdict || v.Commit != commit {
			t.Errorf("got %s at %q: %s", v.Verdict, v.Commit, v.Summary())
		}
	}
	expect(verify.Unknown, "")
	prod.location.tip, prod.status.tip = "a", "a"
	passed := verify.Findings{{Check: "live", Verdict: verify.Pass}}
	s.saveReport(prod, verify.Report{Verdict: verify.Pass, Commit: "a", CheckedAt: clock.Now(), Findings: passed}, 0)
	clock.Step(2 * options.Interval)
	expect(verify.Pass, "a")
	prod.status.tip = "b"
	expect(verify.Pending, "b")
	clock.Step(time.Minute)
	expect(verify.Unknown, "a")
	if report := s.view(prod).report; report.Verdict != verify.Unknown {
		t.Errorf("its report says %s", report.Verdict)
	}
}

func TestATargetThatPanicsIsUnknownAndRecovers(t *testing.T) {
	w := lab.NewWorld(t)
	w.Replay("incident-3-cured")
	var mended atomic.Bool
	options := sources.Options{Repo: w.Remote, Workspace: w.Env["ROLLCALL_WORKSPACE"], Address: w.Env["ROLLCALL_TFC_ADDRESS"]}
	faulty := func(file string, _ []byte) (Rules, error) {
		if file != "" && !mended.Load() {
			panic("with " + w.Env["TFE_TOKEN"])
		}
		return Rules{}, nil
	}
	service := &lab.Service{T: t}
	serve(t, service, optionsFor(&service.Log, w.Env,
		Target{Name: "faulty", Sources: options, Configure: faulty}, Target{Name: "sound", Sources: options, Configure: noRules}))
	service.Await("faulty", verify.Unknown, "internal error")
	service.Await("sound", verify.Pass)
	mended.Store(true)
	service.Await("faulty", verify.Pass)
	if log := service.Log.String(); !strings.Contains(log, "server_test.go") || strings.Contains(log, "canary") {
		t.Errorf("the log should have the stack and no token:\n%s", log)
	}
}

func TestAPanicAfterTheReadReachesGitHub(t *testing.T) {
	w := lab.NewWorld(t)
	commit := w.Replay("incident-3-cured").Merged
	service := &lab.Service{T: t}
	named := func(string, []byte) (Rules, error) { return Rules{Policy: verify.Policy{Name: "prod"}}, nil }
	options := optionsFor(&service.Log, w.Env, Target{
		Name: "prod", Configure: named, GitHubRepository: standin.Repository,
		Sources: sources.Options{Repo: w.Remote, Workspace: w.Env["ROLLCALL_WORKSPACE"], Address: w.Env["ROLLCALL_TFC_ADDRESS"]},
	})
	panicOnPass := func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == "verdict" && attribute.Value.String() == "pass" {
			panic("while logging")
		}
		return attribute
	}
	options.Log = slog.New(slog.NewJSONHandler(&service.Log, &slog.HandlerOptions{ReplaceAttr: panicOnPass}))
	serve(t, service, options)
	service.Until("the status", func() bool { return w.GitHub.Status(commit, "rollcall/verify/prod").State == "error" })
}

func TestAPinnedCommitIsFollowedToItsSquashMerge(t *testing.T) {
	w := lab.NewWorld(t)
	w.Replay("incident-3-cured")
	w.Git("switch", "-qc", "feature")
	head := w.Commit("on the branch", lab.Files{"README.md": "squashed"})
	w.Git("switch", "-q", "main")
	landed := w.Commit("squashed", lab.Files{"README.md": "squashed"})
	w.GitHub.AddPull(standin.Pull{Head: head, Merged: landed})
	w.Push("main", "feature")
	w.HCP.AddRun(standin.Run{Commit: landed})
	service := &lab.Service{T: t}
	serve(t, service, optionsFor(&service.Log, w.Env, Target{
		Name: "prod", Configure: noRules, GitHubRepository: standin.Repository,
		Sources: sources.Options{Repo: w.Remote, Commit: head, Workspace: w.Env["ROLLCALL_WORKSPACE"], Address: w.Env["ROLLCALL_TFC_ADDRESS"]},
	}))
	service.Until("a verification", func() bool { return service.Metric("rollcall_verifications_total") > 0 })
	if report := service.Report("prod"); report.Verdict.Blocks() || report.Commit != landed {
		t.Errorf("got %+v", report)
	}
}

func TestOnlyLoopbackAtBothEndsIsLocal(t *testing.T) {
	for addresses, want := range map[string]bool{
		"127.0.0.1:80 127.0.0.1:5 localhost:8080": true,
		"[::1]:80 [::1]:5 [::1]:8080":             true,
		"192.0.2.1:80 192.0.2.2:5 localhost":      false,
		"192.0.2.1:80 127.0.0.6:5 localhost":      false,
		"127.0.0.1:80 127.0.0.1:5 example.test":   false,
	} {
		parts := strings.Fields(addresses)
		local, err := net.ResolveTCPAddr("tcp", parts[0])
		lab.Must(t, err)
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, local), http.MethodGet, "/", nil)
		r.RemoteAddr, r.Host = parts[1], parts[2]
		if isLocal(r) != want {
			t.Errorf("%s: want %t", addresses, want)
		}
	}
}

func TestAWSKeysComeFromTheVariablesAsTheyAreNow(t *testing.T) {
	vars := env.Vars{"AWS_SECRET_ACCESS_KEY": "secret"}
	s, err := New(optionsFor(&lab.Log{}, vars, Target{Name: "prod", Configure: noRules}))
	lab.Must(t, err)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for _, id := range []string{"first", "rotated"} {
		vars["AWS_ACCESS_KEY_ID"] = id
		options, err := s.sourceOptions(t.Context(), s.targets[0])
		lab.Must(t, err)
		loaded, err := options.AWSConfig(t.Context())
		lab.Must(t, err)
		if found, err := loaded.Credentials.Retrieve(t.Context()); err != nil || found.AccessKeyID != id {
			t.Errorf("got %q and %v, want %s", found.AccessKeyID, err, id)
		}
	}
}

func TestFurtherMergesDoNotExtendTheWaitForAnApply(t *testing.T) {
	clock, options := clocktesting.NewFakeClock(time.Now()), optionsFor(&lab.Log{}, nil, Target{Name: "prod", Configure: noRules})
	options.Clock = clock
	s, err := New(options)
	lab.Must(t, err)
	prod, first := s.targets[0], clock.Now()
	s.noteNewCommit(prod)
	unapplied := evidencetest.Healthy()
	unapplied.Run.Runs = nil
	s.saveReport(prod, verify.Judge(unapplied.Evidence, verify.Policy{}), 0)
	prod.status.report.CheckedAt = first
	clock.Step(time.Minute)
	if s.noteNewCommit(prod); !prod.newCommitAt.Equal(first) {
		t.Errorf("the wait began again at %s", prod.newCommitAt)
	}
	s.saveReport(prod, verify.Report{Verdict: verify.Fail, CheckedAt: clock.Now()}, 0)
	if s.noteNewCommit(prod); !prod.newCommitAt.Equal(clock.Now()) {
		t.Error("a commit after a failure got no time for its apply")
	}
}

func TestARemoteOnGitHubGetsTheTokenHoweverItIsSpelled(t *testing.T) {
	s, err := New(optionsFor(&lab.Log{}, nil, Target{Name: "prod", Configure: noRules}))
	lab.Must(t, err)
	options, err := s.sourceOptions(t.Context(), s.targets[0])
	lab.Must(t, err)
	for remote, want := range map[string]string{
		"https://github.com/acme/infra":        "acme/infra",
		"git@github.com:acme/infra.git":        "acme/infra",
		"ssh://git@github.com/acme/infra.git":  "acme/infra",
		"git@github.com.test:acme/infra.git":   "",
		"https://github.com@a.test/acme/infra": "",
	} {
		if got := repositoryAt(remote, options.Env["GITHUB_SERVER_URL"]); got != want {
			t.Errorf("%s: got %q, want %q", remote, got, want)
		}
	}
}
