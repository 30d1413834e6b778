package server

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/lab"
)

func TestANewHeadIsPreviewedBeforeAnyRenewal(t *testing.T) {
	now := time.Now()
	poll := previewPoll{byHead: map[string]*previewedHead{
		"done": {link: "done"}, "failed": {retryAt: now.Add(time.Second)}, "old": {link: "another base"}, "new": {},
	}}
	pulls := []evidence.PullRequest{{Head: "done"}, {Head: "failed"}, {Head: "old"}, {Head: "new"}}
	for _, step := range []struct {
		mayRenew bool
		want     string
	}{{true, "new"}, {false, ""}, {true, "old"}, {true, ""}} {
		pull, ok := poll.next(pulls, now, func(head string) string { return head }, step.mayRenew)
		if pull.Head != step.want {
			t.Fatalf("got %q, want %q", pull.Head, step.want)
		}
		if ok {
			poll.byHead[pull.Head].link = pull.Head
		}
	}
}

func TestPreviewsLeaveWritesForTheGates(t *testing.T) {
	w, clock := lab.NewWorld(t), clocktesting.NewFakeClock(time.Now())
	client, err := github.New(w.Env, httpx.Network{Clock: clock})
	lab.Must(t, err)
	written := 0
	for range 20 {
		for before := written; hasRoomForPreview(client, previewWritesPerHour); written++ {
			if written-before == previewWritesPerMinute {
				t.Fatal("there is no limit for a minute")
			}
			lab.Must(t, client.CreateStatus(t.Context(), "0123456789012345678901234567890123456789", forge.Status{Context: "a", State: forge.StateSuccess}))
		}
		lab.Must(t, client.SpareWrite())
		w.GitHub.ForgetWrites()
		clock.Step(time.Minute)
	}
	if written != previewWritesPerHour {
		t.Errorf("previews had room for %d writes", written)
	}
}
