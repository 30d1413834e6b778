package server

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// publishLimit is how long publishing may take, so that a long list of gates does not hold up the target's next
// verification. Gates that are left over are refreshed afterwards.
const publishLimit = time.Minute

// noTimeout is the timeout that the service gives the engine. It is so long that pods get all of their settle time,
// however late they start.
const never = 365 * 24 * time.Hour

// reconcile is the task that verifies a target. It reads once, posts the result if that is due, and schedules the next
// verification. It never waits for a run or a rollout.
func (s *Server) reconcile(ctx context.Context, t *target) {
	self := job{t, verifyTarget}
	t.stopFollowing()
	var clusterChanged bool
	t.update(func() { clusterChanged, t.clusterChanged = t.clusterChanged, false })

	release := s.slotsFor(t).take(ctx)
	started := s.Clock.Now()
	n := s.open(ctx, t)
	n.request.Timeout = never
	t.update(func() {
		n.request.Policy.ApplyGrace, n.request.Policy.Landed = n.rules.Timeout, t.landed
		n.request.Sources.UnsettledSince = t.status.unsettledSince
	})
	keepOpen := false
	defer func() {
		release()
		if !keepOpen {
			n.close()
		}
	}()
	// A change in the cluster while the gates are open may be a manual edit. Its verification does not wait behind
	// routine ones for room in HCP Terraform's rate limit.
	urgent := clusterChanged && !s.view(t).Verdict.Blocks()
	if n.problem == nil && !urgent {
		release()
		waitedFrom := s.Clock.Now()
		_ = n.site.Admit(ctx) // it fails only when ctx ends
		release = s.slotsFor(t).take(ctx)
		started = started.Add(s.Clock.Since(waitedFrom))
	}
	var result engine.Result
	if n.begin(); n.problem == nil {
		result = n.verification.ReadOnce(ctx)
		if settings := n.verification.Workspace(); settings.ID != "" {
			t.update(func() { t.place.settings = settings })
		}
	} else {
		result.Report = t.unread(s, n.problem)
	}
	if ctx.Err() != nil {
		return // being stopped says nothing of the target
	}
	report := s.record(t, result.Report, s.Clock.Since(started))
	s.queue.AddAfter(self, s.Interval)

	posted := s.post(ctx, t, n, result)
	next := result.Next()
	if !next.SettlesAt.IsZero() {
		s.queue.AddAfter(self, next.SettlesAt.Sub(s.Clock.Now()))
	}
	// Retry with a backoff as well, because polls and watches do not see everything that can end a wait or an outage.
	undecided := report.Verdict == verify.Unknown || next.When == engine.OnChange
	if undecided || !posted {
		s.queue.AddRateLimited(self)
	} else {
		s.queue.Forget(self)
	}
	if n.problem == nil {
		// Keeping the session open keeps its evidence in memory, which is worthwhile only for a target whose objects
		// keep changing.
		keepOpen = clusterChanged
		s.follow(ctx, t, n, result, keepOpen)
	}
}

// reportPanic gives a target the verdict unknown after a panic in its verification, and posts that verdict to GitHub.
func (s *Server) giveUp(ctx context.Context, t *target, cause error) {
	report := s.record(t, t.unread(s, cause), 0)
	_ = s.catch(t, func() { // the first panic is already the verdict
		n := s.open(ctx, t)
		defer n.close()
		n.problem = cause
		if ctx.Err() == nil {
			s.post(ctx, t, n, engine.Result{Report: report})
		}
	})
}

// post publishes a result if it is due. Otherwise it schedules another verification for when the result will be due. It
// returns false if posting failed, or if another run's result took precedence.
func (s *Server) post(ctx context.Context, t *target, n *session, result engine.Result) (ok bool) {
	if n.request.Gate == nil {
		return true
	}
	now, found := s.Clock.Now(), outcomeOf(result.Report)
	if found.commit == "" {
		found.commit = n.commit
	}
	maxWait := n.rules.Timeout
	// A branch or tag may be moved back to a commit that passed earlier. That old pass would open the gates, so a
	// blocking verdict for such a commit is posted without waiting.
	if found.verdict.Blocks() && t.posting.movesTo(found.commit) && s.postedOn(ctx, t, found.commit).Verdict == verify.Pass {
		maxWait = 0
	}
	if due := t.posting.due(now, found, maxWait); due.After(now) {
		if n.verification != nil {
			n.verification.Postpone()
		}
		s.queue.AddAfter(job{t, verifyTarget}, due.Sub(now))
		s.queue.Add(job{t, refreshGates})
		t.update(func() { t.status.postDue = due })
		return true
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	gatesLeft, err := n.publish(ctx, result)
	s.noteWrite(t, &t.status.postError, err)
	t.update(func() { t.status.postDue = time.Time{} })
	// Even a failed attempt may have written something.
	t.posting.sent(now, found)
	t.unposted = nil
	if err != nil && found.verdict.Blocks() {
		t.unposted = &evidence.Verification{Commit: evidence.Commit{SHA: found.commit}, Verdict: found.verdict.String()}
	}
	if gatesLeft {
		s.queue.AddRateLimited(job{t, refreshGates})
	}
	return err == nil && !n.superseded.Load()
}

// noteWrite stores the error of a write to GitHub in the given field of the target's status, and logs and counts it. A
// nil error clears the field.
func (s *Server) noteWrite(t *target, field *string, err error) {
	text := ""
	if err != nil {
		text = s.describe(t, err)
		t.log.Error("GitHub is not up to date", "error", text)
		s.metrics.postErrors.WithLabelValues(t.Name).Inc()
	}
	t.update(func() { *field = text })
}
