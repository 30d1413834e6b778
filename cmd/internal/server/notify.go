package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/verify"
)

// maxWaitingEvents is how many events of one target may wait for a receiver that is down.
const maxWaitingEvents = 100

// notifications is what the server remembers of one target's notifications.
type notifications struct {
	// schedule holds back the verdicts that may be temporary or that flap, by the rules for posting to GitHub. commit is
	// that of the latest report. partialSince is when the reports began to have unread parts, and is zero if the latest has none.
	// These three are used only by the task verifyTarget.
	schedule     postSchedule
	commit       string
	partialSince time.Time
	// receipt is used only by the goroutine that delivers.
	receipt notify.Receipt

	mutex sync.Mutex
	// waiting holds the events that are yet to be handled, oldest first. While it is not empty, a goroutine is delivering
	// its first event.
	waiting []notify.Event
	// queued is the outcome of the newest event that was put in waiting. isUnsettled means that the last event to leave
	// waiting has to be looked at again.
	queued      outcome
	isUnsettled bool
}

// newestReport returns the report of a target that has been verified.
func (t *target) newestReport() (report verify.Report) {
	t.update(func() { report = *t.status.report })
	return report
}

// notify is called after each of a target's verifications. It queues a message if the verdict has changed and has lasted,
// and otherwise schedules a verification for when it will have lasted. It never waits for the receiver.
func (s *Server) notify(t *target) {
	if member := t.membership(); member != nil {
		s.clearAlarmOfList(member.owner)
	}
	if !s.notifies(t) {
		return
	}
	n, now, report, timeout := &t.notifications, s.Clock.Now(), t.newestReport(), t.lastLocation().rules.Timeout
	// An overdue outage has lasted long enough already, and no verification may end while it goes on.
	if report.Verdict == verify.Unknown && s.troubleOf(t).overdue != nil {
		timeout = 0
	}
	found, due := n.due(now, report, timeout)
	if due.After(now) {
		s.queue.AddAfter(job{t, verifyTarget}, due.Sub(now))
		return
	}
	// An alarm is looked at again for each commit, so that its receipt keeps up with the branch.
	if found.verdict.Blocks() {
		found.commit = report.Commit
	}
	s.queueMessage(t, found, report)
}

func (s *Server) queueMessage(t *target, found outcome, report verify.Report) {
	if t.notifications.add(found, func() notify.Event { return s.newEvent(t, report) }) {
		s.watchers.Go(func() { s.deliver(s.lifetime, t) })
	}
}

// clearAlarmOfList takes back an alarm that a target raised under its own name, before its repository's list took its place. That
// happens when the list cannot be read at the start. The target is no longer verified, so it passes when all those of its list do.
func (s *Server) clearAlarmOfList(owner *target) {
	if report, isClear := owner.passOfList(); isClear && s.notifies(owner) {
		state := notify.StateOf(report)
		s.queueMessage(owner, outcome{verdict: state.Verdict, digest: state.Digest}, report)
	}
}

// passOfList returns the worst report of the targets that take this one's place, if none of them blocks.
func (t *target) passOfList() (worst verify.Report, ok bool) {
	var members []*target
	t.update(func() { members = t.members })
	if len(members) == 0 {
		return worst, false
	}
	reports := make([]verify.Report, len(members))
	for i, member := range members {
		var report *verify.Report
		member.update(func() { report = member.status.report })
		// On GitHub, a listed target of the same name has the same receipts, and so takes the alarm back itself.
		sharesReceipts := t.GitHubRepository != "" && strings.EqualFold(member.statusName(), t.Name)
		if report == nil || report.Verdict.Blocks() || sharesReceipts {
			return worst, false
		}
		reports[i] = *report
	}
	return verify.Deciding(reports), true
}

// due returns a report's outcome, and when that may be sent if it stays the same until then. The outcome has no commit,
// because a merge does not end a failure, an outage or flapping.
func (n *notifications) due(now time.Time, report verify.Report, timeout time.Duration) (outcome, time.Time) {
	// Each merge gets the whole timeout for its deploy, and so do the pods that start again after an outage.
	endsOutage := n.schedule.posted.verdict == verify.Unknown && n.schedule.latest.verdict == verify.Unknown
	if report.Verdict == verify.Pending && (report.Commit != n.commit || endsOutage) {
		n.schedule.undecidedSince = time.Time{}
	}
	n.commit = report.Commit
	state := notify.StateOf(report)
	found := outcome{verdict: state.Verdict, digest: state.Digest}
	due := n.schedule.due(now, found, timeout)
	if len(report.Unread()) == 0 {
		n.partialSince = time.Time{}
	} else if n.partialSince.IsZero() {
		n.partialSince = now
	}
	// A problem seems to have gone while its source cannot be read, so a change among the problems waits as unknown does.
	if posted := n.schedule.posted; found.verdict == verify.Fail && posted.verdict == verify.Fail && found != posted {
		due = slices.MaxFunc([]time.Time{due, n.partialSince.Add(min(timeout, outageGrace))}, time.Time.Compare)
	}
	if !due.After(now) {
		n.schedule.notePosted(now, found)
	}
	return found, due
}

// add queues an event, unless the one before had the same outcome. It reports whether the caller must start delivering.
func (n *notifications) add(found outcome, event func() notify.Event) (isFirst bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	isFirst = len(n.waiting) == 0
	switch {
	case found == n.queued && (!isFirst || !n.isUnsettled):
		return false
	case !isFirst && found.verdict == n.queued.verdict && found.digest == n.queued.digest:
		return false // only the commit has changed, which can wait until the receiver is back
	case len(n.waiting) == maxWaitingEvents:
		n.waiting = slices.Delete(n.waiting, 1, 2) // keep the first alarm and the newest changes
	}
	n.waiting, n.queued = append(n.waiting, event()), found
	return isFirst
}

// peek returns the oldest waiting event, and how many are waiting.
func (n *notifications) peek() (oldest notify.Event, count int) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if len(n.waiting) > 0 {
		oldest = n.waiting[0]
	}
	return oldest, len(n.waiting)
}

// remove takes the oldest event off the queue, and reports whether there are more.
func (n *notifications) remove(isSettled bool) (more bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.waiting, n.isUnsettled = slices.Delete(n.waiting, 0, 1), !isSettled
	return len(n.waiting) > 0
}

// deliver sends a target's waiting events in order, until none is left. It retries each for as long as it takes, except
// that a message which the receiver rejects as such gives way to the next.
func (s *Server) deliver(ctx context.Context, t *target) {
	n := &t.notifications
	retry := func(err error) bool {
		t.log.Error("a notification was not delivered", "error", s.redactError(t, err))
		s.metrics.notifyErrors.WithLabelValues(t.Name).Inc()
		_, count := n.peek()
		return count == 1 || !notify.IsRejected(err)
	}
	for more := true; more && ctx.Err() == nil; {
		event, _ := n.peek()
		var result notify.Outcome
		_ = s.recoverPanic(t, func() { // the event stays unsettled, and is tried again after the next verification
			notifier := s.newNotifier(ctx, t, event)
			notifier.Last = n.receipt
			result, _ = notifier.Tell(ctx, event, retry) // retry has logged the error
			n.receipt = notifier.Last
		})
		if result.Sent {
			t.log.Info("notified", "verdict", event.Verdict.String(), "commit", event.Commit)
			s.metrics.notified.WithLabelValues(t.Name).Inc()
		}
		more = n.remove(result.Settled)
	}
}

// notifyOnce sends the messages of Once, after every target has been verified. A message that cannot be delivered counts
// as a result that could not be posted.
func (s *Server) notifyOnce(ctx context.Context) {
	var running sync.WaitGroup
	reports := map[*target]verify.Report{}
	for _, t := range s.targets {
		if report, isClear := t.passOfList(); isClear {
			reports[t] = report
		}
	}
	for _, t := range s.active() {
		reports[t] = t.newestReport()
	}
	for t, report := range reports {
		if !s.notifies(t) {
			continue
		}
		running.Go(func() {
			var err error
			panicErr := s.recoverPanic(t, func() {
				event := s.newEvent(t, report)
				err = s.newNotifier(ctx, t, event).TellOnce(ctx, event, t.lastLocation().rules.Timeout, func() notify.Event {
					s.verifyOnce(ctx, t)
					return s.newEvent(t, t.newestReport())
				})
			})
			if err = cmp.Or(panicErr, err); err != nil {
				text := s.redactError(t, err)
				t.log.Error("a notification was not delivered", "error", text)
				t.update(func() { t.status.postError = cmp.Or(t.status.postError, text) })
			}
		})
	}
	running.Wait()
}
