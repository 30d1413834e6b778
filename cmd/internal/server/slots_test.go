package server

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/slots"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// hang starts jobs that keep their slots until the test ends, and returns how many get one within an hour.
func hang(t *testing.T, pool slots.Slots, jobs int) int {
	var started atomic.Int64
	for range jobs {
		go func() {
			defer pool.Take(t.Context())()
			started.Add(1)
			<-t.Context().Done()
		}()
	}
	time.Sleep(time.Hour)
	return int(started.Load())
}

func hasRoom(t *testing.T, pool slots.Slots) bool {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	pool.Take(ctx)()
	return ctx.Err() == nil
}

func TestSlowVerificationsAreBoundedAndAFewHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := New(optionsFor(&lab.Log{}, nil, Target{Name: "hung", Configure: noRules}, Target{Name: "sound", Configure: noRules}))
		lab.Must(t, err)
		hung, sound := s.targets[0], s.targets[1]
		s.saveReport(hung, verify.Report{Verdict: verify.Unknown}, time.Minute)
		if started := hang(t, s.slotsFor(hung), 100); started != busyAtOnce {
			t.Errorf("%d verifications of targets that have hung before are running", started)
		}
		if started := hang(t, s.slotsFor(sound), slowAtOnce); started != slowAtOnce || !hasRoom(t, s.slotsFor(sound)) {
			t.Errorf("%d verifications that hang hold up the next", started)
		}
		if started := hang(t, s.slotsFor(sound), 100); started != busyAtOnce {
			t.Errorf("%d more slow verifications are running", started)
		}
		if !hasRoom(t, s.gateSlots) {
			t.Error("verifications hold up the gates")
		}
	})
}
