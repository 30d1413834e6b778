package engine_test

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// paused returns the sum of a request's pauses, which unlike the time taken is the same on any machine.
func paused(request engine.Request) time.Duration {
	return request.Sources.Network.Clock.(*enginetest.Clock).Skipped()
}

func run(t *testing.T, request engine.Request) verify.Report {
	t.Helper()
	report, err := enginetest.Run(t.Context(), request)
	lab.Must(t, err)
	return report
}

// youngestPod returns when the last container of the healthy recording started.
func youngestPod(t *testing.T) (started time.Time) {
	recording := lab.Testdata(t, "recordings/"+healthy+".json")
	for _, match := range regexp.MustCompile(`"startedAt":"([^"]+)"`).FindAllStringSubmatch(recording, -1) {
		at, err := time.Parse(time.RFC3339, match[1])
		lab.Must(t, err)
		if at.After(started) {
			started = at
		}
	}
	return started
}

func TestSettlingEndsOnTime(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// left is how much of the settle time the pods have still to go.
		left, timeout, maxPause time.Duration
		want                    verify.Verdict
		unsettled               bool
	}{
		"older pods":           {left: -time.Second, timeout: time.Hour, want: verify.Pass},
		"younger pods":         {left: 10500 * time.Millisecond, timeout: time.Hour, maxPause: 10500 * time.Millisecond, want: verify.Pass},
		"a shorter timeout":    {left: 20 * time.Second, timeout: 5 * time.Second, maxPause: 20 * time.Second, want: verify.Pass},
		"a far shorter one":    {left: time.Hour, timeout: 5 * time.Second, maxPause: 5 * time.Second, want: verify.Pending, unsettled: true},
		"a timeout of nothing": {left: time.Hour, want: verify.Pass, unsettled: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := replay(t, healthy)
			request, started := enginetest.NewRequest(w), youngestPod(t)
			request.Timeout, request.Policy.Settle = c.timeout, time.Since(started)+c.left
			report := run(t, request)
			noted := report.Findings.Where(func(f verify.Finding) bool {
				return strings.Contains(strings.Join(f.Notes, " "), "not given time to settle")
			})
			if report.Verdict != c.want || (len(noted) > 0) != (c.timeout == 0) {
				t.Errorf("got %+v", report)
			}
			if settled := report.CheckedAt.Sub(started) >= request.Policy.Settle; settled == c.unsettled {
				t.Errorf("it ended at %s, for pods that started at %s", report.CheckedAt, started)
			}
			if paused(request) > c.maxPause {
				t.Errorf("it paused for %s", paused(request))
			}
		})
	}
}

func TestAPassRestsOnAFullRead(t *testing.T) {
	t.Parallel()
	for edited, want := range map[bool]verify.Verdict{false: verify.Pass, true: verify.Fail} {
		w, _ := replay(t, healthy)
		commit := w.CommitAt(time.Unix(1e9, 0), "more", lab.Files{"infra/more.tf": "# more"})
		w.Push("main")
		request := enginetest.NewRequest(w)
		request.Timeout = time.Hour
		// The run changes no state, so nothing but the last read would look at the cluster again.
		request.OnWait = func(verify.Findings) {
			w.HCP.AddRun(standin.Run{Commit: commit})
			if edited {
				lab.Must(t, w.Tape.Replace("/services/", `"targetPort":8080`, `"targetPort":9090`))
			}
		}
		if report := run(t, request); report.Verdict != want {
			t.Errorf("edited is %t: got %+v", edited, report)
		}
	}
}

func TestAnOutageGetsTheWholeTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 5 * time.Minute
	for name, c := range map[string]struct {
		source             string
		fault              standin.Fault
		lasts              time.Duration
		want               verify.Verdict
		minPause, maxPause time.Duration
	}{
		"the cluster":     {source: "kube", fault: "503", lasts: time.Minute, want: verify.Pass, maxPause: timeout},
		"a busy cluster":  {source: "kube", fault: "429", lasts: time.Minute, want: verify.Pass, maxPause: timeout},
		"HCP Terraform":   {source: "hcp", fault: "503", lasts: time.Minute, want: verify.Pass, maxPause: timeout},
		"its rate limit":  {source: "hcp", fault: "429", lasts: time.Minute, want: verify.Pass, maxPause: timeout},
		"git":             {source: "git", fault: "502", lasts: time.Minute, want: verify.Pass, maxPause: timeout},
		"one that lasts":  {source: "kube", fault: "503", lasts: time.Hour, minPause: timeout / 2, maxPause: 2 * timeout},
		"a missing right": {source: "kube", fault: "403", lasts: time.Hour, maxPause: 10 * time.Second},
		"never an answer": {source: "kube", fault: "refused", lasts: time.Hour, maxPause: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := replay(t, healthy)
			request := enginetest.NewRequest(w)
			request.Timeout = timeout
			w.Proxies[c.source].InjectAt(c.fault, func(*http.Request) bool { return paused(request) < c.lasts })
			verification, err := engine.New(request)
			lab.Must(t, err)
			defer verification.Close()
			verification.Root(t.Context())
			if report := verification.Run(t.Context()).Report; report.Verdict != c.want {
				t.Errorf("got %+v", report)
			}
			if got := paused(request); got < c.minPause || got > c.maxPause {
				t.Errorf("it paused for %s", got)
			}
		})
	}
}

func TestRetryAfterIsHonouredBetweenReads(t *testing.T) {
	t.Parallel()
	for timeout, want := range map[time.Duration]verify.Verdict{time.Hour: verify.Pass, 5 * time.Minute: verify.Unknown} {
		w, _ := replay(t, healthy)
		request := enginetest.NewRequest(w)
		request.Timeout = timeout
		var refused atomic.Int64
		w.Proxies["kube"].Serve(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/pods") || paused(request) > 5*time.Minute {
				w.Tape.ServeHTTP(reply, r)
				return
			}
			refused.Add(1)
			reply.Header().Set("Retry-After", "600")
			reply.WriteHeader(http.StatusTooManyRequests)
		}))
		if report := run(t, request); report.Verdict != want || refused.Load() != 1 {
			t.Errorf("within %s: got %s after %d refusals", timeout, report.Verdict, refused.Load())
		}
	}
}

// settling returns a request that waits for its pods to settle, in a cluster whose watches a test can trigger.
func settling(t *testing.T, left time.Duration) (*lab.World, *standin.Watches, engine.Request) {
	w, _ := replay(t, healthy)
	watches := &standin.Watches{Next: w.Tape}
	w.Proxies["kube"].Serve(watches)
	request := enginetest.NewRequest(w)
	request.Timeout, request.Policy.Settle = time.Hour, time.Since(youngestPod(t))+left
	return w, watches, request
}

func TestAQuietWaitDoesNotReadTheCluster(t *testing.T) {
	t.Parallel()
	w, _, request := settling(t, time.Minute)
	w.Proxies["kube"].InjectAt("", func(r *http.Request) bool {
		return !r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/pods")
	})
	report := run(t, request)
	if reads, _ := w.Proxies["kube"].Counts(); report.Verdict != verify.Pass || reads != 2 {
		t.Errorf("got %s after %d reads, and want only the first and the last", report.Verdict, reads)
	}
}

func TestAChangeThatNoWatchTellsOfEndsTheWait(t *testing.T) {
	t.Parallel()
	w, _, request := settling(t, 30*time.Minute)
	edit := sync.OnceFunc(func() { lab.Must(t, w.Tape.Replace("/deployments/", `"containerPort":8080`, `"containerPort":9090`)) })
	request.OnWait = func(verify.Findings) { edit() }
	if report := run(t, request); report.Verdict != verify.Fail || paused(request) > 3*time.Minute {
		t.Errorf("got %s after %s", report.Verdict, paused(request))
	}
}

func TestAVerdictAtTheTimeoutRestsOnAFreshRead(t *testing.T) {
	t.Parallel()
	w, _, request := settling(t, time.Hour)
	request.Timeout = 20 * time.Second
	// With a run pending too, the wait is for more than the settle time.
	w.Merge("never applied", lab.Files{"infra/more.tf": "# more"})
	w.Proxies["kube"].InjectAt("", func(r *http.Request) bool {
		return !r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/pods")
	})
	report := run(t, request)
	if reads, _ := w.Proxies["kube"].Counts(); report.Verdict != verify.Pending || reads != 2 {
		t.Errorf("got %s after %d reads, and want only the first and the last", report.Verdict, reads)
	}
}

func TestAPodThatKeepsChangingIsNotReadInATightLoop(t *testing.T) {
	t.Parallel()
	w, watches, request := settling(t, time.Hour)
	request.Sources.Network.Clock = clock.RealClock{}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for httpx.Sleep(ctx, clock.RealClock{}, 10*time.Millisecond) == nil {
			watches.Touch("pods", "platform", "busy")
		}
	}()
	reads := make(chan time.Time, 100)
	w.Proxies["kube"].InjectAt("", func(r *http.Request) bool {
		if r.URL.Path == "/version" {
			reads <- time.Now()
		}
		if len(reads) == 2 {
			cancel()
		}
		return false
	})
	_, _ = enginetest.Run(ctx, request)
	// A slow machine only lengthens the pauses.
	if first, second := <-reads, <-reads; second.Sub(first) < time.Second {
		t.Errorf("the cluster was read at %s, and again at %s", first, second)
	}
}

func TestAWatchOnAnUnfinishedReadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if change, err := (engine.Result{}).Watch().Wait(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", change, err)
	}
}
