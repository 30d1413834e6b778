package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

func (f *fixture) wantNoneGreen(pulls []*standin.Pull) {
	f.Helper()
	if green := f.green(pulls); len(green) > 0 {
		f.Errorf("%d of %d are green: %v", len(green), len(pulls), green)
	}
}

// wantNamed checks that the report and the comment name exactly the gates that are still open.
func (f *fixture) wantNamed(report verify.Report, pulls []*standin.Pull) {
	f.Helper()
	var want []string
	for _, number := range f.green(pulls) {
		want = append(want, fmt.Sprint("#", number))
	}
	details := strings.Fields(strings.Join(f.wantFinding(report, "gate-not-closed").Details, " "))
	if named := slices.DeleteFunc(details, func(word string) bool { return word[0] != '#' }); !slices.Equal(named, want) {
		f.Errorf("the report names %v, want %v", named, want)
	}
	f.wantComment(fmt.Sprintf("should be closed on %d pull requests", len(want)))
}

func TestAnOlderRunThatPausedAtItsWriteLimitOpensNothingAfterAFailure(t *testing.T) {
	run(t, func(f *fixture) {
		pulls := f.openGates(40)
		older := f.begin()
		var running sync.WaitGroup
		running.Go(func() {
			if _, err := older.End(f.Context(), result("", verify.Pass)); err != nil {
				f.Error(err)
			}
		})
		time.Sleep(10 * time.Second)
		if green := len(f.green(pulls)); green == 0 || green == len(pulls) {
			f.Errorf("the older run has not paused: %d are green", green)
		}
		f.github.ForgetWrites() // so that the newer run ends while the older one waits
		f.merge(watchedFile)
		f.must(second(f.begin().End(f.Context(), result("", verify.Fail))))
		running.Wait()
		f.wantNoneGreen(pulls)
	})
}

func TestAFailureWith95RequestsLeftClosesEveryGate(t *testing.T) {
	for _, noGraphQL := range []bool{false, true} {
		run(t, func(f *fixture) {
			f.seed(f.tip(), verifyContext, "success")
			pulls := f.openGates(20)
			f.github.Used, f.github.NoGraphQL = 1000-95, noGraphQL
			f.must(second(f.begin().End(f.Context(), result("", verify.Fail))))
			f.wantNoneGreen(pulls)
			f.wantComment("verdict=fail")
		})
	}
}

func TestClosingMaySpendTheLastRequest(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "success")
		pulls := f.openGates(20)
		publisher := f.begin()
		// The status takes a read and a write, and the survey two reads.
		f.github.Used = 1000 - 4 - len(pulls)
		if _, err := publisher.End(f.Context(), result("", verify.Fail)); err == nil {
			f.Error("the comment cannot have been posted")
		}
		f.wantNoneGreen(pulls)
	})
}

func TestGatesThatTheQuotaCannotCloseAreNamed(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "success")
		pulls := f.openGates(40)
		f.github.Used = 1000 - 30
		report, _ := f.begin().End(f.Context(), result("", verify.Fail))
		f.wantNamed(report, pulls)
		if f.github.Used < 999 {
			f.Errorf("%d requests were not used", 1000-f.github.Used)
		}
	})
}

func TestAPassThatCannotCloseTheGatesOfALaterMergeDoesNotPass(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "success")
		pulls, publisher := f.openGates(2), f.begin()
		f.merge(watchedFile)
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			return refuse("/statuses/"+pulls[0].Head)(w, r) || refuse("/statuses/"+pulls[1].Head)(w, r)
		}
		report, err := publisher.End(f.Context(), result("", verify.Pass))
		if f.wantNamed(report, pulls); err == nil || report.Verdict != verify.Unknown {
			f.Errorf("got %s, %v", report.Verdict, err)
		}
	})
}

// endUntilSignalled posts a failure on a slow network, and is cancelled as soon as the status is there.
func (f *fixture) endUntilSignalled(latency time.Duration) (verify.Report, error) {
	f.seed(f.tip(), verifyContext, "success")
	publisher := f.begin()
	f.slow(latency)
	ctx, cancel := context.WithTimeout(f.Context(), 2*latency+time.Millisecond)
	defer cancel()
	return publisher.End(ctx, result("", verify.Fail))
}

func TestASignalJustAfterAFailureIsPostedLeavesNoGateOpen(t *testing.T) {
	run(t, func(f *fixture) {
		pulls := f.openGates(30)
		f.must(second(f.endUntilSignalled(300 * time.Millisecond)))
		f.wantNoneGreen(pulls)
		f.wantComment("verdict=fail")
	})
}

func TestGatesThatASignalLeavesOpenAreReported(t *testing.T) {
	run(t, func(f *fixture) {
		pulls := f.openGates(100) // more than a minute's writes
		report, err := f.endUntilSignalled(100 * time.Millisecond)
		if left := f.wantFinding(report, "gate-not-closed"); err == nil || len(f.green(pulls)) != 26 {
			f.Errorf("%d are green, with %+v and %v", len(f.green(pulls)), left, err)
		}
	})
}

func TestALongWaitsPassDoesNotCoverAFailurePostedMeanwhile(t *testing.T) {
	run(t, func(f *fixture) {
		pulls := f.openGates(3)
		waiting, pass := f.begin(), result("", verify.Pass)
		time.Sleep(time.Minute)
		f.must(second(f.begin().End(f.Context(), result("", verify.Fail))))
		time.Sleep(time.Minute)
		pass.Report.CheckedAt = time.Now()
		f.must(second(waiting.End(f.Context(), pass)))
		f.wantStates(f.tip(), verifyContext, "pending failure")
		f.wantComment("verdict=fail")
		f.wantNoneGreen(pulls)
		if len(f.warnings) != 1 {
			f.Errorf("the warnings are %q", f.warnings)
		}
	})
}

func TestTwoRunsOfOneCommitLeaveOneTrueComment(t *testing.T) {
	// The failing run does all of its work while one write of the passing run is on its way.
	for write, want := range map[string]string{
		"/statuses/" + commitSHA(0): "pending failure success failure",
		"/issues/1/comments":        "pending success failure",
	} {
		run(t, func(f *fixture) {
			pulls := f.openGates(3)
			passing, failing := f.begin(), f.begin()
			f.beforeWrite(write, func() { f.must(second(failing.End(f.Context(), result("", verify.Fail)))) })
			f.must(second(passing.End(f.Context(), result("", verify.Pass))))
			f.wantStates(f.tip(), verifyContext, want)
			f.wantComment("#### ❌ rollout")
			f.wantNoneGreen(pulls)
		})
	}
}

func TestAnEditThatCoversAFailuresCommentIsTakenBack(t *testing.T) {
	run(t, func(f *fixture) {
		f.must(second(f.begin().End(f.Context(), result("", verify.Pending))))
		passing, failing := f.begin(), f.begin()
		f.beforeWrite("/issues/comments/1", func() { f.must(second(failing.End(f.Context(), result("", verify.Fail)))) })
		f.must(second(passing.End(f.Context(), result("", verify.Pass))))
		f.wantComment("rollcall: fail\n\nTwo runs verified")

		f.must(second(f.begin().End(f.Context(), result("", verify.Fail))))
		f.wantComment("#### ❌ rollout")
	})
}
