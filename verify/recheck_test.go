package verify_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

func TestRecheck(t *testing.T) {
	for _, row := range []struct {
		name   string
		policy verify.Policy
		given  func(*et.World)
		want   evidence.Scope
	}{{
		name:  "a warning",
		given: taintApp,
	}, {
		name:  "a failure, which ends the wait",
		given: func(w *et.World) { unreadyWeb(w); editSettings(w) },
	}, {
		name:  "a run that has not started",
		given: func(w *et.World) { w.SetRuns() },
		want:  evidence.Scope{Runs: true},
	}, {
		name: "one release of two, pending in two checks",
		given: func(w *et.World) {
			w.Install("other", et.LoginYAML)
			revision := w.Revise("replicas: 2")
			revision.Status, revision.Created = "pending-upgrade", et.Now
			unreadyWeb(w)
		},
		want: evidence.Scope{Units: []string{"apps/web"}},
	}, {
		name:  "a unit that is not a release",
		given: onlyResource(func(w *et.World, _ *evidence.Unit) { unreadyWeb(w) }),
		want:  evidence.Scope{Units: []string{webAddress}},
	}, {
		name:   "a check that only warns",
		policy: verify.Policy{WarnOnly: []verify.Check{"rollout"}},
		given:  unreadyWeb,
		want:   evidence.Scope{Units: []string{"apps/web"}},
	}, {
		name:  "what is unknown, even after a failure",
		given: func(w *et.World) { denyPods(w); editSettings(w) },
		want:  evidence.Scope{Units: []string{"apps/web"}},
	}, {
		name:  "an unknown that is about no one unit",
		given: func(w *et.World) { w.Unmatched = []string{"apps/typo"} },
		want:  evidence.Scope{AllUnits: true},
	}, {
		name:   "Nodes that are joining",
		policy: verify.Policy{NodeGrace: time.Hour},
		given:  func(w *et.World) { w.AddNodeGroup(); w.SetNodes() },
		want:   evidence.Scope{Infrastructure: true},
	}, {
		name:  "Rancher cannot be read",
		given: func(w *et.World) { w.Rancher.Problem = et.Forbidden("Rancher") },
		want:  evidence.Scope{Infrastructure: true},
	}} {
		if got := verify.Recheck(judge(row.policy, row.given)); !reflect.DeepEqual(got, row.want) {
			t.Errorf("%s: got %+v, want %+v", row.name, got, row.want)
		}
	}
}

func TestAwaitedSaysWhatToWatchAndWhatToPoll(t *testing.T) {
	web := evidence.Scope{Units: []string{"apps/web"}}
	for name, row := range map[string]struct {
		given func(*et.World)
		want  verify.Awaited
	}{
		"a failure": {given: func(w *et.World) { unreadyWeb(w); editSettings(w) }},
		"a rollout": {given: unreadyWeb, want: verify.Awaited{Watched: web, Kinds: []string{"Deployment"}, OnlyRollouts: true}},
		"a run":     {given: func(w *et.World) { w.SetRuns() }, want: verify.Awaited{Polled: evidence.Scope{Runs: true}, State: true}},
	} {
		if got := judge(verify.Policy{}, row.given).Awaited(); !reflect.DeepEqual(got, row.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, row.want)
		}
	}
}
