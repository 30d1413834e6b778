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
const noTimeout = 365 * 24 * time.Hour

// reconcile is the task that verifies a target. It reads once, posts the result if that is due, and schedules the next
// verification. It never waits for a run or a rollout.
func (s *Server) reconcile(ctx context.Context, t *target) {
	self := job{t, verifyTarget}
	t.stopWatching()
	if s.reportOutage(ctx, t) {
		s.queue.AddRateLimited(self)
		return
	}
	var clusterChanged bool
	t.update(func() { clusterChanged, t.clusterChanged = t.clusterChanged, false })

	release := s.slotsFor(t).Take(ctx)
	started := s.Clock.Now()
	sess := s.openSession(ctx, t)
	sess.request.Timeout = noTimeout
	t.update(func() {
		sess.request.Policy.ApplyGrace, sess.request.Policy.Landed = sess.rules.Timeout, t.newCommitAt
		sess.request.Sources.UnsettledSince = t.status.unsettledSince
		if last := t.status.report; last != nil {
			sess.request.Policy.Service = sess.request.Policy.Service.After(*last)
		}
	})
	keepOpen := false
	defer func() {
		release()
		if !keepOpen {
			sess.close()
		}
	}()
	// A change in the cluster while the gates are open may be a manual edit. Its verification does not wait behind
	// routine ones for room in HCP Terraform's rate limit.
	urgent := clusterChanged && !s.view(t).Verdict.Blocks()
	if sess.problem == nil && !urgent {
		release()
		waitedFrom := s.Clock.Now()
		_ = sess.source.WaitForRateLimit(ctx) // it fails only when ctx ends
		release = s.slotsFor(t).Take(ctx)
		started = started.Add(s.Clock.Since(waitedFrom))
	}
	if ctx.Err() != nil {
		return // it may have no slot
	}
	var result engine.Result
	sess.createVerification()
	if sess.problem == nil {
		result = sess.verification.ReadOnce(ctx)
		settings := sess.verification.Workspace()
		if settings.ID != "" {
			t.update(func() { t.location.workspaceSettings = settings })
		}
	} else {
		result.Report = t.unreadReport(s, sess.problem)
	}
	if ctx.Err() != nil {
		return // the server is stopping or has interrupted the job, which says nothing about the target
	}
	if sess.problem == nil {
		// A read that ended early may not have come to the clusters.
		if probes := sess.verification.ClusterProbes(); len(probes) > 0 || result.Report.Verdict != verify.Unknown {
			s.dependOn(t, forCluster, probes...)
		}
	}
	report := s.saveReport(t, result.Report, s.Clock.Since(started))
	s.completeHistory(ctx, t, sess)
	s.queue.AddAfter(self, s.Interval)

	posted := s.post(ctx, t, sess, result)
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
	if sess.problem == nil {
		// Keeping the session open keeps its evidence in memory, which is worthwhile only for a target whose objects
		// keep changing.
		keepOpen = clusterChanged
		s.watchCluster(ctx, t, sess, result, keepOpen)
	}
}

// reportOutage gives a target the verdict unknown, and posts that, if an outage has just become overdue. It reports whether it did. It
// needs no slot for verifications and reads no source, so it is as quick when all targets hang as when one does.
func (s *Server) reportOutage(ctx context.Context, t *target) bool {
	var isNew, isDue, isUnread bool
	t.update(func() {
		isNew, t.hasOutageToPost = t.hasOutageToPost, false
		last := t.status.report
		// A failure stands, as it does on GitHub. So does a verification's own account of the problem, once it has been posted.
		isPosted := last != nil && t.status.postError == "" && t.status.postDue.IsZero()
		isDue = !isPosted || last.Verdict != verify.Fail && last.Verdict != verify.Unknown
		isUnread = last != nil && last.Verdict == verify.Unknown
	})
	problem := s.troubleOf(t).overdue
	if !isNew || problem == nil {
		return false
	}
	if !isDue {
		s.notify(t) // a message may still be held back
		return false
	}
	report := t.unreadReport(s, problem)
	if !isUnread {
		report = s.saveReport(t, report, 0)
	}
	sess := s.outageSession(ctx, t, problem)
	defer sess.close()
	s.post(ctx, t, sess, engine.Result{Report: report})
	s.completeHistory(ctx, t, sess)
	t.update(func() { t.hasOutageToPost = t.hasOutageToPost || t.status.postError != "" || ctx.Err() != nil })
	return true
}

// reportPanic gives a target the verdict unknown after a panic in its verification, and posts that verdict to GitHub.
func (s *Server) reportPanic(ctx context.Context, t *target, cause error) {
	report := s.saveReport(t, t.unreadReport(s, cause), 0)
	_ = s.recoverPanic(t, func() { // the first panic is already the verdict
		defer s.slotsFor(t).Take(ctx)()
		sess := s.openSession(ctx, t)
		defer sess.close()
		sess.problem = cause
		if ctx.Err() == nil {
			s.post(ctx, t, sess, engine.Result{Report: report})
		}
	})
}

// post publishes a result if it is due. Otherwise it schedules another verification for when the result will be due. It
// returns false if posting failed, or if another run's result took precedence.
func (s *Server) post(ctx context.Context, t *target, sess *session, result engine.Result) (ok bool) {
	s.notify(t)
	if sess.request.Gate == nil {
		return true
	}
	now, found := s.Clock.Now(), outcomeOf(result.Report)
	if found.commit == "" {
		found.commit = sess.commit
	}
	maxWait := sess.rules.Timeout
	if sess.isOutage {
		maxWait = 0
	}
	// A branch or tag may be moved back to a commit that passed earlier. That old pass would open the gates, so a
	// blocking verdict for such a commit is posted without waiting.
	if found.verdict.Blocks() && t.schedule.isOtherCommit(found.commit) && s.postedStatus(ctx, t, found.commit).Verdict == verify.Pass {
		maxWait = 0
	}
	due := t.schedule.due(now, found, maxWait)
	if due.After(now) {
		if sess.verification != nil {
			sess.verification.Postpone()
		}
		s.queue.AddAfter(job{t, verifyTarget}, due.Sub(now))
		s.queue.Add(job{t, refreshGates})
		t.update(func() { t.status.postDue = due })
		return true
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if sess.isOutage {
		defer s.gateSlots.Take(ctx)() // any other session has a slot already
		if ctx.Err() != nil {
			return false
		}
	}
	ctx, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	gatesLeft, err := sess.publish(ctx, result)
	s.noteWrite(t, &t.status.postError, err)
	t.update(func() { t.status.postDue = time.Time{} })
	// Even a failed attempt may have written something.
	t.schedule.notePosted(now, found)
	t.unposted = nil
	if err != nil && found.verdict.Blocks() {
		t.unposted = &evidence.Verification{Commit: evidence.Commit{SHA: found.commit}, Verdict: found.verdict.String()}
	}
	if gatesLeft {
		s.queue.AddRateLimited(job{t, refreshGates})
	}
	return err == nil && !sess.superseded.Load()
}

// noteWrite stores the error of a write to GitHub in the given field of the target's status, and logs and counts it. A
// nil error clears the field.
func (s *Server) noteWrite(t *target, field *string, err error) {
	text := ""
	if err != nil {
		text = s.redactError(t, err)
		t.log.Error("GitHub is not up to date", "error", text)
		s.metrics.postErrors.WithLabelValues(t.Name).Inc()
	}
	t.update(func() { *field = text })
}
