package gate_test

import (
	"testing"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

// gateOfTargets returns the gate of a branch whose targets dev and prod have both passed at its tip.
func (f *fixture) gateOfTargets() *gate.Gate {
	g := f.gate(verify.Policy{})
	g.Targets = func([]byte) (listed []gate.Settings, _ error) {
		for _, name := range []string{"dev", "prod"} {
			listed = append(listed, gate.Settings{Dir: name, Policy: verify.Policy{Name: name}})
		}
		return append(listed, gate.Settings{Dir: "dev", Branch: "release", Policy: verify.Policy{Name: "elsewhere"}}), nil
	}
	f.seed(f.tip(), verifyContext+"/dev", "success")
	f.seed(f.tip(), verifyContext+"/prod", "success")
	return g
}

func TestAQueueEntryWaitsOnlyBehindEntriesOfItsOwnTargets(t *testing.T) {
	run(t, func(f *fixture) {
		g := f.gateOfTargets()
		first, other := f.enqueue(f.openPullRequest("dev/a.tf")), f.enqueue(f.openPullRequest("prod/a.tf"))
		behind := f.enqueue(f.openPullRequest("dev/b.tf"))
		f.must(second(g.Refresh(f.Context(), "main", 0)))
		f.wantStates(first.Head, gateContext, "success")
		f.wantStates(other.Head, gateContext, "success")
		f.wantStates(behind.Head, gateContext, "pending")
		f.wantFinding(f.enforce(g, 0, forge.Event{QueueEntry: &behind}), "queued-behind")
		f.wantFinding(f.enforce(g, 0, forge.Event{QueueEntry: &other}), "gate-open")
	})
}

func TestALabelOverridesOnlyItsOwnTarget(t *testing.T) {
	run(t, func(f *fixture) {
		g := f.gateOfTargets()
		onDev, onBoth := f.openPullRequest("dev/a.tf"), f.openPullRequest("dev/a.tf", "prod/a.tf")
		f.must(second(g.Refresh(f.Context(), "main", 0)))
		f.merge("dev/b.tf", "prod/b.tf")
		f.github.Update(func() {
			onDev.Labels, onBoth.Labels = []string{overrideLabel + "/dev"}, []string{overrideLabel + "/dev"}
		})
		f.must(second(g.Refresh(f.Context(), "main", 0)))
		f.wantStates(onDev.Head, gateContext, "success success")
		f.wantStates(onBoth.Head, gateContext, "success failure")
	})
}

func TestWhichTargetsAreIdle(t *testing.T) {
	run(t, func(f *fixture) {
		g := f.gateOfTargets()
		idle := func(commit string, dev, prod gate.Idleness) {
			f.Helper()
			found, err := g.IdleTargets(f.Context(), "main", commit, false)
			if f.must(err); found["dev"] != dev || found["prod"] != prod {
				f.Errorf("got %v, want %d for dev and %d for prod", found, dev, prod)
			}
		}
		old, touched := f.tip(), f.merge("prod/a.tf")
		idle(touched, gate.Idle, gate.Busy)
		f.seed(touched, verifyContext+"/prod", "success")
		idle(touched, gate.Idle, gate.Idle)
		idle(old, gate.Idle, gate.Busy)
		for range 60 {
			f.merge("README.md")
		}
		idle(f.tip(), gate.LongIdle, gate.LongIdle)
	})
}
