package gate_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

func (f *fixture) enforce(g *gate.Gate, number int, event forge.Event) verify.Report {
	f.Helper()
	report, err := g.Enforce(f.Context(), number, event)
	f.must(err)
	return report
}

// refuse answers the requests whose path ends in suffix with a 502.
func refuse(suffix string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		refused := strings.HasSuffix(r.URL.Path, suffix)
		if refused {
			w.WriteHeader(http.StatusBadGateway)
		}
		return refused
	}
}

func TestDecide(t *testing.T) {
	mergeDuringGrace := func(f *fixture) {
		f.remote.config = "gate: {grace: 30m}"
		f.seed(f.tip(), verifyContext, "success")
		f.merge(watchedFile)
		f.seed(f.tip(), verifyContext, "pending")
	}
	for _, test := range []struct {
		name string
		// arrange gets an open pull request that touches a watched file.
		arrange     func(*fixture, *standin.Pull)
		code, state string
	}{
		{"never verified", func(*fixture, *standin.Pull) {}, "never-verified", "error"},
		{"verified", func(f *fixture, _ *standin.Pull) {
			f.seed(f.tip(), verifyContext, "success")
			f.merge("README.md")
		}, "gate-open", "success"},
		{"verified in another environment", func(f *fixture, _ *standin.Pull) {
			f.seed(f.tip(), verifyContext+"/staging", "success")
		}, "never-verified", "error"},
		{"verified before many unrelated commits", func(f *fixture, _ *standin.Pull) {
			f.seed(f.tip(), verifyContext, "success")
			for range 1500 {
				f.merge("README.md")
			}
		}, "gate-open", "success"},
		{"failed", func(f *fixture, _ *standin.Pull) {
			f.seed(f.tip(), verifyContext, "failure")
		}, "deploy-failed", "failure"},
		{"within the grace", func(f *fixture, _ *standin.Pull) {
			mergeDuringGrace(f)
			time.Sleep(29 * time.Minute)
		}, "within-grace", "success"},
		{"past the grace", func(f *fixture, _ *standin.Pull) {
			mergeDuringGrace(f)
			time.Sleep(31 * time.Minute)
		}, "deploy-pending", "pending"},
		{"failed, and pending again within the grace", func(f *fixture, _ *standin.Pull) {
			mergeDuringGrace(f)
			f.seed(f.tip(), verifyContext, "failure")
			f.seed(f.tip(), verifyContext, "pending")
		}, "deploy-pending", "pending"},
		{"drift found before many unrelated commits", func(f *fixture, _ *standin.Pull) {
			f.seed(f.tip(), verifyContext, "success")
			f.seed(f.merge("README.md"), verifyContext, "failure")
			for range 300 {
				f.merge("README.md")
			}
		}, "deploy-failed", "failure"},
		{"verified before many unrelated commits, with no GraphQL", func(f *fixture, _ *standin.Pull) {
			f.github.NoGraphQL = true
			f.seed(f.tip(), verifyContext, "success")
			for range 300 {
				f.merge("README.md")
			}
		}, "gate-open", "success"},
		{"labelled", func(_ *fixture, pull *standin.Pull) {
			pull.Labels = []string{"rollcall-override"}
		}, "overridden", "success"},
		{"not affected", func(_ *fixture, pull *standin.Pull) {
			pull.Files = []string{"prod.tfvars"}
		}, "not-affected", "success"},
		{"affected through the configuration", func(f *fixture, pull *standin.Pull) {
			f.remote.config, pull.Files = "gate: {paths: ['*.tfvars']}", []string{"prod.tfvars"}
		}, "never-verified", "error"},
		{"affected by a rename", func(_ *fixture, pull *standin.Pull) {
			pull.Files, pull.Renamed = []string{"attic.tf"}, map[string]string{"attic.tf": watchedFile}
		}, "never-verified", "error"},
		{"broken configuration", func(f *fixture, _ *standin.Pull) { f.remote.config = "gaet: {}" }, "unreadable", "error"},
		{"files cannot be read", func(f *fixture, _ *standin.Pull) {
			f.intercept = refuse("/files")
		}, "unreadable", "error"},
		{"statuses cannot be read", func(f *fixture, _ *standin.Pull) {
			f.seed(f.tip(), verifyContext, "success")
			f.intercept = refuse("/status")
		}, "unreadable", "error"},
	} {
		t.Run(test.name, func(t *testing.T) {
			run(t, func(f *fixture) {
				pull := f.openPullRequest(watchedFile)
				test.arrange(f, pull)
				g := f.gate(verify.Policy{})
				report, err := g.Decide(f.Context(), pull.Number, forge.Event{})
				f.must(err)
				if finding := report.Findings[0]; finding.Code != test.code {
					f.Errorf("got %+v, want %s", finding, test.code)
				}
				f.wantStates(pull.Head, gateContext, "")
				f.enforce(g, pull.Number, forge.Event{})
				f.wantStates(pull.Head, gateContext, test.state)
			})
		})
	}
}

func TestAPullRequestAgainstAnotherBranchNeverOverwritesASharedGate(t *testing.T) {
	run(t, func(f *fixture) {
		g := f.gate(verify.Policy{})
		g.Settings.Branch = "main"
		fresh := f.github.AddPull(standin.Pull{Base: "staging", Files: []string{watchedFile}})
		shared := f.github.AddPull(standin.Pull{Base: "staging", Files: []string{watchedFile}})
		f.github.AddPull(standin.Pull{Head: shared.Head, Files: shared.Files})
		f.seed(shared.Head, gateContext, "failure")
		for _, pull := range []*standin.Pull{fresh, shared} {
			f.enforce(g, pull.Number, forge.Event{})
		}
		f.wantStates(fresh.Head, gateContext, "success")
		f.wantStates(shared.Head, gateContext, "failure")
	})
}

func TestMovingAPullRequestToAnotherBranchOpensItsGate(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "failure")
		g, pull := f.gate(verify.Policy{}), f.openPullRequest(watchedFile)
		g.Settings.Branch = "main"
		f.enforce(g, pull.Number, forge.Event{})

		pull.Base, f.intercept = "staging", refuse("/pulls")
		if _, err := g.Enforce(f.Context(), pull.Number, forge.Event{}); err == nil {
			f.Error("it cannot have known that the head is not shared")
		}
		f.wantStates(pull.Head, gateContext, "failure")

		f.intercept = nil
		f.enforce(g, pull.Number, forge.Event{})
		pull.Base = "main"
		f.enforce(g, pull.Number, forge.Event{})
		f.wantStates(pull.Head, gateContext, "failure success failure")
	})
}

func TestTheEventSaysWhereTheStatusGoes(t *testing.T) {
	run(t, func(f *fixture) {
		g, pull, built := f.gate(verify.Policy{}), f.openPullRequest("README.md"), strings.Repeat("b", 40)
		queued := forge.Event{QueueEntry: &forge.QueueEntry{PullRequest: pull.Number, Head: built}}
		f.enforce(g, 0, queued)
		f.wantStates(built, gateContext, "success")
		if head := f.enforce(g, pull.Number, queued).Commit; head != pull.Head {
			f.Errorf("with a number, the event still chose the commit %s", head)
		}

		f.intercept = refuse("/pulls/2")
		opened := forge.Event{PullRequest: &evidence.PullRequest{Number: pull.Number, Head: pull.Head, Base: "main"}}
		f.enforce(g, 0, opened)
		f.wantStates(pull.Head, gateContext, "success error")

		if _, err := g.Decide(f.Context(), 0, forge.Event{}); !errors.Is(err, gate.ErrNoPullRequest) {
			f.Error("an event with no pull request was accepted")
		}
	})
}

func TestALabelReachesTheQueueEntry(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "pending")
		g, pull := f.gate(verify.Policy{}), f.openPullRequest(watchedFile)
		entry, another := f.enqueue(pull), f.enqueue(f.openPullRequest(watchedFile))
		f.enforce(g, 0, forge.Event{QueueEntry: &entry})
		for _, labels := range [][]string{{overrideLabel}, nil} {
			pull.Labels = labels
			if head := f.enforce(g, pull.Number, forge.Event{}).Commit; head != pull.Head {
				f.Errorf("the report is about %s", head)
			}
		}
		f.wantStates(entry.Head, gateContext, "pending success pending")
		f.wantStates(pull.Head, gateContext, "success pending")
		f.wantStates(another.Head, gateContext, "")
	})
}

func TestAnEventThatCannotCloseItsQueueEntrySaysSo(t *testing.T) {
	run(t, func(f *fixture) {
		pull := f.openGates(1)[0]
		entry := f.enqueue(pull)
		f.seed(entry.Head, gateContext, "success")
		f.intercept = refuse("/statuses/" + entry.Head)
		report, err := f.gate(verify.Policy{}).Enforce(f.Context(), pull.Number, forge.Event{})
		if left := f.wantFinding(report, "gate-not-closed"); err == nil || left.Subject != "#2" {
			f.Errorf("got %+v, %v", left, err)
		}
		f.wantStates(pull.Head, gateContext, "success error")
	})
}

func TestACancelledEventClosesAGateAndOpensNone(t *testing.T) {
	run(t, func(f *fixture) {
		g, unaffected, affected := f.gate(verify.Policy{}), f.openPullRequest("README.md"), f.openGates(1)[0]
		if _, err := g.Enforce(f.cancelled(), unaffected.Number, forge.Event{}); err == nil {
			f.Error("a gate that was not opened is no error")
		}
		f.must(second(g.Enforce(f.cancelled(), affected.Number, forge.Event{})))
		f.wantStates(unaffected.Head, gateContext, "")
		f.wantStates(affected.Head, gateContext, "success error")
	})
}

func TestAnEventTakesBackAnOpeningThatAFailureOvertook(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "success")
		pull := f.openPullRequest(watchedFile)
		f.beforeWrite("/statuses/"+pull.Head, func() { f.seed(f.tip(), verifyContext, "failure") })
		f.wantFinding(f.enforce(f.gate(verify.Policy{}), pull.Number, forge.Event{}), "deploy-failed")
		f.wantStates(pull.Head, gateContext, "success failure")
	})
}

func TestAnEventThatCannotCloseItsGateSaysSo(t *testing.T) {
	run(t, func(f *fixture) {
		pull := f.openGates(1)[0]
		f.github.ReadOnly = true
		report, err := f.gate(verify.Policy{}).Enforce(f.Context(), pull.Number, forge.Event{})
		if left := f.wantFinding(report, "gate-not-closed"); err == nil || left.Subject != "#2" {
			f.Errorf("got %+v, %v", left, err)
		}
	})
}

func TestAGateThatCannotBeReadIsClosedOnceAndNeverOpened(t *testing.T) {
	run(t, func(f *fixture) {
		g, affected, unaffected := f.gate(verify.Policy{}), f.openGates(1)[0], f.openPullRequest("README.md")
		f.intercept = refuse(affected.Head + "/status")
		f.enforce(g, affected.Number, forge.Event{})
		f.wantStates(affected.Head, gateContext, "success error")

		f.intercept = refuse(unaffected.Head + "/status")
		if _, err := g.Enforce(f.Context(), unaffected.Number, forge.Event{}); err == nil {
			f.Error("a gate that was not opened is no error")
		}
		f.wantStates(unaffected.Head, gateContext, "")
	})
}

func TestAnEventSpendsWhatARefreshWouldKeepBack(t *testing.T) {
	run(t, func(f *fixture) {
		pull := f.openPullRequest("README.md")
		f.github.Used = 1000 - 10
		f.enforce(f.gate(verify.Policy{}), pull.Number, forge.Event{})
		f.wantStates(pull.Head, gateContext, "success")
	})
}

func TestWhatAnEventCosts(t *testing.T) {
	for _, test := range []struct{ commits, requests, queries int }{
		{commits: 0, requests: 8},
		{commits: 120, requests: 8, queries: 6},
	} {
		run(t, func(f *fixture) {
			f.seed(f.tip(), verifyContext, "success")
			for range test.commits {
				f.merge("README.md")
			}
			pull := f.openPullRequest(watchedFile)
			f.wantFinding(f.enforce(f.gate(verify.Policy{}), pull.Number, forge.Event{}), "gate-open")
			if f.github.Used != test.requests || f.github.Queries != test.queries {
				f.Errorf("%+v took %d requests and %d queries", test, f.github.Used, f.github.Queries)
			}
		})
	}
}
