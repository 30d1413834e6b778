package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const (
	healthy = "incident-3-cured"
	broken  = "incident-2-removed"
)

func replay(t *testing.T, recording string) (*lab.World, *standin.Pull) {
	w := lab.NewWorld(t)
	pull := w.Replay(recording)
	w.Dir = filepath.Join(w.Checkout, "infra")
	return w, pull
}

func has(report verify.Report, code string) bool {
	return slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Code == code })
}

// Each world has its own servers and variables, and none of them is in the process's environment.
func TestSeveralVerificationsRunInOneProcess(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for recording, want := range map[string]struct {
		verdict verify.Verdict
		state   string
	}{healthy: {verify.Pass, "success"}, broken: {verify.Fail, "failure"}} {
		w, merged := replay(t, recording)
		open := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
		for i := range 3 {
			request := enginetest.NewRequest(w)
			request.Policy.Name = fmt.Sprint("env", i)
			request.Gate = enginetest.Gate(t, request)
			running.Go(func() {
				report, err := enginetest.Run(t.Context(), request)
				if err != nil || report.Verdict != want.verdict || report.Commit != merged.Merged {
					t.Errorf("%s: got %+v, %v", recording, report, err)
				}
				verified := w.GitHub.Status(merged.Merged, "rollcall/verify/"+request.Policy.Name)
				gate := w.GitHub.Status(open.Head, "rollcall/gate/"+request.Policy.Name)
				if verified.State != want.state || gate.State != want.state {
					t.Errorf("%s: the statuses are %+v and %+v", recording, verified, gate)
				}
			})
		}
	}
	running.Wait()
}

func TestWaitingReadsOnlyWhatIsPendingAndEndsAtTheTimeout(t *testing.T) {
	t.Parallel()
	w, _ := replay(t, healthy)
	w.Merge("never applied", lab.Files{"infra/more.tf": "# more"})
	request := enginetest.NewRequest(w)
	request.Timeout = 20 * time.Second
	started, waits := time.Now(), 0
	w.Proxies["kube"].InjectAt("", func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/deployments") })
	request.OnWait = func(pending verify.Findings) {
		if waits++; pending[0].Code != "run-not-started" {
			t.Errorf("waiting for %+v", pending)
		}
	}
	report, err := enginetest.Run(t.Context(), request)
	if err != nil || report.Verdict != verify.Pending || waits < 2 {
		t.Fatalf("got %s and %v after %d waits", report.Verdict, err, waits)
	}
	if report.CheckedAt.Sub(started) < request.Timeout {
		t.Errorf("the report is dated %s, which is not by the request's clock", report.CheckedAt)
	}
	if reads, _ := w.Proxies["kube"].Counts(); reads != 1 {
		t.Errorf("the Deployment was read %d times while only the run was pending", reads)
	}
}

func TestANewStateIsJudgedAfresh(t *testing.T) {
	t.Parallel()
	w, _ := replay(t, broken)
	// The recorded revision must not be older than the commit that it applies.
	fix := w.CommitAt(time.Unix(1e9, 0), "fix", lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/3-cured.tf")})
	w.Push("main")
	request := enginetest.NewRequest(w)
	request.Timeout = time.Hour
	request.OnWait = func(verify.Findings) {
		w.Restore(healthy)
		w.HCP.AddRun(standin.Run{Commit: fix})
	}
	if report, err := enginetest.Run(t.Context(), request); err != nil || report.Verdict != verify.Pass {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestACancelledRunKeepsWhatItFound(t *testing.T) {
	t.Parallel()
	w, _ := replay(t, healthy)
	w.Merge("never applied", lab.Files{"infra/more.tf": "# more"})
	ctx, cancel := context.WithCancel(t.Context())
	request := enginetest.NewRequest(w)
	request.Timeout = time.Hour
	request.OnWait = func(verify.Findings) { cancel() }
	report, _ := enginetest.Run(ctx, request)
	if report.Verdict != verify.Unknown || !has(report, "interrupted") || !has(report, "run-not-started") {
		t.Errorf("got %+v", report)
	}
}

func TestAPanicIsUnknown(t *testing.T) {
	t.Parallel()
	w, _ := replay(t, healthy)
	var told string
	request := enginetest.NewRequest(w)
	request.Sources.PullRequest = 1
	request.Sources.Forge = func() (forge.Forge, error) { panic("boom") }
	request.OnPanic = func(text string) { told = text }
	report, _ := enginetest.Run(t.Context(), request)
	failure := report.Findings.Where(func(f verify.Finding) bool { return f.Verdict == verify.Unknown })
	if len(failure) != 1 || !slices.Equal(failure[0].Details, []string{"boom"}) || !strings.Contains(told, "goroutine") {
		t.Errorf("got %+v, and was told %q", report, told)
	}
}

func TestARequestMustNameSomething(t *testing.T) {
	t.Parallel()
	if _, err := engine.New(engine.Request{}); err == nil || !strings.Contains(err.Error(), "nothing to verify") {
		t.Errorf("got %v", err)
	}
}
