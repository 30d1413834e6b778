package gate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

func result(name string, verdict verify.Verdict) gate.Result {
	findings := verify.Findings{{Check: "rollout", Code: "some-code", Verdict: verdict, Summary: "Something"}}
	return gate.Result{
		Report: verify.Report{Name: name, Verdict: verdict, CheckedAt: time.Now(), Findings: findings},
		ReadAt: time.Now(),
	}
}

// begin starts to publish a verification of the tip, and waits until the first refresh ends or blocks.
func (f *fixture) begin() *gate.Publisher {
	publisher := f.gate(verify.Policy{}).NewPublisher("")
	publisher.Begin(f.Context(), f.tip(), "main")
	synctest.Wait()
	return publisher
}

func (f *fixture) cancelled() context.Context {
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	return ctx
}

// wantComment checks the comment on the first merged pull request.
func (f *fixture) wantComment(text string) {
	f.Helper()
	if comments := f.github.CommentsOn(1); len(comments) != 1 || !strings.Contains(comments[0].Body, text) {
		f.Errorf("got %+v, want one comment with %q", comments, text)
	}
}

func TestAVerificationClosesTheGateAndThenOpensIt(t *testing.T) {
	run(t, func(f *fixture) {
		pull := f.openPullRequest(watchedFile)
		publisher := f.begin()
		f.wantStates(f.tip(), verifyContext, "pending")
		f.wantStates(pull.Head, gateContext, "pending")
		f.must(second(publisher.End(f.Context(), result("", verify.Pass))))

		// Verifying again with the same result posts nothing.
		f.must(second(f.begin().End(f.Context(), result("", verify.Pass))))
		f.wantStates(f.tip(), verifyContext, "pending success")
		f.wantStates(pull.Head, gateContext, "pending success")
		f.wantComment("verdict=pass")
	})
}

func TestTwoEnvironmentsPublishAtOnce(t *testing.T) {
	run(t, func(f *fixture) {
		pull := f.openPullRequest(watchedFile)
		shared := f.gate(verify.Policy{}).Forge
		var group sync.WaitGroup
		for name, verdict := range map[string]verify.Verdict{"prod": verify.Pass, "staging": verify.Fail} {
			g := f.gate(verify.Policy{Name: name})
			g.Forge = shared
			g.Links = reporters.Links{RunURL: "https://github.test/acme/infra/actions/runs/" + name}
			group.Go(func() {
				publisher := g.NewPublisher("")
				publisher.Begin(f.Context(), f.tip(), "main")
				time.Sleep(time.Second)
				if _, err := publisher.End(f.Context(), result(name, verdict)); err != nil {
					f.Error(err)
				}
			})
		}
		group.Wait()
		for name, states := range map[string]string{"prod": "pending success", "staging": "pending failure"} {
			f.wantStates(f.tip(), verifyContext+"/"+name, states)
			f.wantStates(pull.Head, gateContext+"/"+name, states)
			link := f.github.Status(f.tip(), verifyContext+"/"+name).URL
			if link != "https://github.test/acme/infra/actions/runs/"+name {
				f.Errorf("%s links to %q", name, link)
			}
		}
		if comments := f.github.CommentsOn(1); len(comments) != 2 {
			f.Errorf("the comments are %+v", comments)
		}
	})
}

func TestACancelledRun(t *testing.T) {
	for _, test := range []struct {
		name, before string
		verdict      verify.Verdict
		want         string
	}{
		{name: "replaces its own pending status", verdict: verify.Unknown, want: "pending error"},
		{name: "leaves an earlier verdict", before: "success", verdict: verify.Unknown, want: "success"},
		{name: "posts a failure that it found", before: "success", verdict: verify.Fail, want: "success failure"},
	} {
		t.Run(test.name, func(t *testing.T) {
			run(t, func(f *fixture) {
				if test.before != "" {
					f.seed(f.tip(), verifyContext, test.before)
				}
				f.must(second(f.begin().End(f.cancelled(), result("", test.verdict))))
				f.wantStates(f.tip(), verifyContext, test.want)
			})
		})
	}
}

func TestACancelledRunEndsWithinTheRunnersGrace(t *testing.T) {
	run(t, func(f *fixture) {
		publisher := f.begin()
		f.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
			<-r.Context().Done()
			return true
		}
		start := time.Now()
		_, err := publisher.End(f.cancelled(), result("", verify.Fail))
		if took := time.Since(start); err == nil || took != 7*time.Second {
			f.Errorf("after %s: %v", took, err)
		}
	})
}

func TestASlowFirstRefreshIsStoppedBeforeTheVerdictIsPosted(t *testing.T) {
	run(t, func(f *fixture) {
		// More than a minute's writes, so the first refresh is waiting for its turn when End is called.
		for range 80 {
			f.openPullRequest(watchedFile)
		}
		f.must(second(f.begin().End(f.Context(), result("", verify.Pass))))
		f.wantStates(f.github.Pulls[1].Head, gateContext, "pending success")
		f.wantStates(f.github.Pulls[80].Head, gateContext, "success")
	})
}

func TestWithoutBeginTheRequestedCommitTakesTheStatus(t *testing.T) {
	for verdict, want := range map[verify.Verdict]string{verify.Unknown: "error", verify.Fail: ""} {
		run(t, func(f *fixture) {
			publisher, r := f.gate(verify.Policy{}).NewPublisher(""), result("", verdict)
			r.RequestedCommit, r.Report.Findings[0].Check = f.tip(), "branch"
			if _, err := publisher.End(f.Context(), r); (err != nil) != (want == "") {
				f.Errorf("for %s: %v", verdict, err)
			}
			publisher.Begin(f.Context(), f.tip(), "main") // too late to count
			f.wantStates(f.tip(), verifyContext, want)
		})
	}
}

func TestThePullRequestIsAwaitedJustAfterAMerge(t *testing.T) {
	run(t, func(f *fixture) {
		start := time.Now()
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			lagging := strings.HasSuffix(r.URL.Path, f.tip()+"/pulls") && time.Since(start) < 5*time.Second
			if lagging {
				_, _ = w.Write([]byte("[]"))
			}
			return lagging
		}
		f.must(second(f.begin().End(f.Context(), result("", verify.Pass))))
		f.wantComment("verdict=pass")
	})
}

func TestEarlierMergesShareTheVerdictEvenIfTheLineageIsPartial(t *testing.T) {
	run(t, func(f *fixture) {
		waiting := f.remote.commits[0]
		f.seed(waiting.SHA, verifyContext, "pending")
		f.merge(watchedFile)
		partial, r := errors.New("the rest could not be fetched"), result("", verify.Pass)
		r.Lineage = func(context.Context) (evidence.Lineage, error) {
			return evidence.Lineage{Branch: "main", Earlier: []evidence.Commit{waiting}}, partial
		}
		if _, err := f.begin().End(f.Context(), r); !errors.Is(err, partial) {
			f.Errorf("got %v", err)
		}
		f.wantStates(waiting.SHA, verifyContext, "pending success")
		f.wantComment("commit=" + f.tip())
	})
}

func TestAWriteWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	run(t, func(f *fixture) {
		publisher := f.begin()
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost {
				w.WriteHeader(http.StatusBadGateway)
			}
			return false // the stand-in still carries the write out
		}
		f.must(second(publisher.End(f.Context(), result("", verify.Pass))))
		f.wantStates(f.tip(), verifyContext, "pending success")
		f.wantComment("verdict=pass")
	})
}

func TestAGateThatWasNotOpenedIsAWarningInTheReport(t *testing.T) {
	run(t, func(f *fixture) {
		pull := f.openPullRequest(watchedFile)
		f.github.Used = 950
		report, err := f.begin().End(f.Context(), result("", verify.Pass))
		if left := f.wantFinding(report, "gate-not-refreshed"); err != nil || report.Verdict != verify.Warn {
			f.Errorf("got %s with %+v, %v", report.Verdict, left, err)
		}
		f.wantStates(f.tip(), verifyContext, "pending success")
		f.wantStates(pull.Head, gateContext, "")
		f.wantComment("not brought up to date on 1 pull request")
	})
}

func TestWhatIsOnlyLogged(t *testing.T) {
	for want, arrange := range map[string]func(*fixture){
		"#1 is locked":      func(f *fixture) { f.github.Pulls[0].Locked = true },
		"No Terraform file": func(f *fixture) { f.remote.watchedErr = errNoRoot },
	} {
		run(t, func(f *fixture) {
			f.openPullRequest(watchedFile)
			arrange(f)
			report, err := f.begin().End(f.Context(), result("", verify.Pass))
			f.wantStates(f.tip(), verifyContext, "pending success")
			if err != nil || report.Verdict != verify.Pass {
				f.Errorf("got %s, %v", report.Verdict, err)
			}
			if len(f.warnings) != 1 || !strings.Contains(f.warnings[0], want) {
				f.Errorf("the warnings are %q, want %q", f.warnings, want)
			}
		})
	}
}

func TestWithoutATerraformRootOnlyAResultClosesGates(t *testing.T) {
	for verdict, want := range map[verify.Verdict]string{
		verify.Fail: "success failure", verify.Unknown: "success error", verify.Pass: "success",
	} {
		run(t, func(f *fixture) {
			f.seed(f.tip(), verifyContext, "success")
			affected, unaffected := f.openGates(1)[0], f.openPullRequest("README.md")
			f.enforce(f.gate(verify.Policy{}), unaffected.Number, forge.Event{})
			fresh := f.openPullRequest(watchedFile)

			f.merge(watchedFile)
			f.remote.watchedErr = errNoRoot
			report, err := f.begin().End(f.Context(), result("", verdict))
			if err != nil || report.Verdict != verdict || len(f.warnings) != 1 {
				f.Errorf("got %s, %v, with the warnings %q", report.Verdict, err, f.warnings)
			}
			f.wantStates(affected.Head, gateContext, want)
			f.wantStates(unaffected.Head, gateContext, "success")
			f.wantStates(fresh.Head, gateContext, "")
		})
	}
}

func TestAFailureThatCannotBePostedStillClosesTheGates(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "success")
		pulls := f.openGates(2)
		f.intercept = refuse("/statuses/" + f.tip())
		report, err := f.begin().End(f.Context(), result("", verify.Fail))
		f.wantFinding(report, "gate-not-closed") // the next event would open them again
		if green := f.green(pulls); err == nil || len(green) > 0 {
			f.Errorf("%v are green; %v", green, err)
		}
		f.wantComment("verdict=fail")
	})
}

var errNoRoot = fmt.Errorf("%w: %w", evidence.ErrNoRoot, &evidence.Problem{Summary: "No Terraform file"})
