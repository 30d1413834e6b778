package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/verify"
)

const (
	// OutageGrace is how long a verdict may be unknown before anybody is told.
	OutageGrace = time.Minute

	// longestPause is the longest pause between two attempts to deliver a message.
	longestPause = time.Minute
	// storeTimeouts is how many times --request-timeout loading or saving a receipt may take, and sendTimeouts is the same
	// for all the attempts of TellOnce.
	storeTimeouts = 2
	sendTimeouts  = 6
	// saveGrace is how long a receipt may take to save once the process has been told to stop.
	saveGrace = 3 * time.Second
	// maxClockSkew is how far in the future a stored receipt may be dated. A later one would outrank all true ones.
	maxClockSkew = 5 * time.Minute
)

// Notifier tells one receiver about one target. It is not safe for concurrent use. Every exported field except
// FindPullRequest is required, and Network must have its defaults.
type Notifier struct {
	Webhooks *Webhooks
	Network  httpx.Network
	// URL returns the receiver's address. It is called for each attempt, so that a corrected address takes effect at once.
	URL   func() (string, error)
	Store Store
	// FindPullRequest returns the number of the pull request that brought a commit onto a branch, or 0.
	FindPullRequest func(ctx context.Context, commit, branch string) int
	// Warn logs a problem with a receipt. Such a problem never holds back an alarm.
	Warn func(error)

	// Last is the newest receipt that is known. It stands in for the store while that cannot be read or written.
	Last Receipt
}

// Outcome is what Tell has done.
type Outcome struct {
	// Sent means that the receiver has accepted a message.
	Sent bool
	// Settled means that the receiver and the store are known to be up to date. Otherwise Tell should be called again
	// after the next verification.
	Settled bool
}

// Tell sends a message about an event, unless the last message said the same. It calls retry after each attempt that
// fails, and gives up if that returns false.
func (n *Notifier) Tell(ctx context.Context, event Event, retry func(error) bool) (Outcome, error) {
	isLoaded := n.load(ctx)
	return n.tell(ctx, event, isLoaded, retry)
}

// TellOnce is Tell for a process that verifies once and ends. It retries only for a few minutes, since the next run will
// find no receipt and try again.
//
// One verification cannot tell a short outage from a lasting one. So before TellOnce sends the verdict unknown, it waits
// for OutageGrace or the timeout, whichever is shorter, and goes by the event that verifyAgain returns.
func (n *Notifier) TellOnce(ctx context.Context, event Event, timeout time.Duration, verifyAgain func() Event) error {
	// A run that is cancelled says nothing about the target.
	isCancelled := func() bool { return ctx.Err() != nil }
	if isCancelled() {
		return nil
	}
	isLoaded := n.load(ctx)
	if event.Verdict == verify.Unknown && n.isNews(event) && timeout > 0 {
		if httpx.Sleep(ctx, n.Network.Clock, min(timeout, OutageGrace)) == nil {
			event = verifyAgain()
		}
		// A pending verdict is new here, and has not had its time.
		if isCancelled() || event.Verdict == verify.Pending {
			return nil
		}
	}
	sending, cancel := context.WithTimeout(ctx, sendTimeouts*n.Network.IdleTimeout)
	defer cancel()
	_, err := n.tell(sending, event, isLoaded, func(err error) bool {
		refused, isRefusal := errors.AsType[refusal](err)
		return !isRefusal || httpx.TransientStatus(refused.status)
	})
	return err
}

func (n *Notifier) tell(ctx context.Context, event Event, isLoaded bool, retry func(error) bool) (Outcome, error) {
	isNews := n.isNews(event)
	// Another process has raised the alarm on later evidence, which this pass must not take back.
	if isNews && !event.Verdict.Blocks() && event.CheckedAt.Before(n.Last.CheckedAt) {
		return Outcome{}, nil
	}
	if isNews {
		if err := n.send(ctx, event, retry); err != nil {
			return Outcome{}, fmt.Errorf("the notification was not delivered: %w", err)
		}
		// The new receipt must outrank the old one, even if that was dated by a clock that is ahead.
		checkedAt := n.Last.CheckedAt.Add(time.Millisecond)
		if event.CheckedAt.After(checkedAt) {
			checkedAt = event.CheckedAt
		}
		n.Last = Receipt{State: event.state, CheckedAt: checkedAt}
	}
	isSaved := !n.Last.Exists() || n.save(ctx)
	return Outcome{Sent: isNews, Settled: isLoaded && isSaved}, nil
}

// isNews reports whether an event differs from the last message. A target that nobody has heard of counts as passing.
func (n *Notifier) isNews(event Event) bool {
	if !n.Last.Exists() {
		return event.Verdict.Blocks()
	}
	return event.state != n.Last.State
}

// receiver returns the name of the receiver in the store. It has too few digits to give the address away.
func (n *Notifier) receiver() (string, error) {
	address, err := n.URL()
	return shortHash(6, address), err
}

// load takes the stored receipt if it is newer than Last. It reports whether the store could be read.
func (n *Notifier) load(ctx context.Context) bool {
	loading, cancel := context.WithTimeout(ctx, storeTimeouts*n.Network.IdleTimeout)
	defer cancel()
	receiver, err := n.receiver()
	var text string
	if err == nil {
		text, err = n.Store.Load(loading, receiver)
	}
	if err != nil && ctx.Err() == nil {
		n.Warn(fmt.Errorf("the receipt of the last notification cannot be read, so that may be repeated: %w", err))
	}
	stored := parseReceipt(text)
	if stored.CheckedAt.After(n.Last.CheckedAt) && stored.CheckedAt.Before(n.Network.Clock.Now().Add(maxClockSkew)) {
		n.Last = stored
	}
	return err == nil
}

// save stores Last, and reports whether that worked. It outlasts ctx by saveGrace, so that a shutdown just after a message
// does not repeat the message.
func (n *Notifier) save(ctx context.Context) bool {
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeouts*n.Network.IdleTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(saveGrace, cancel) })()
	receiver, err := n.receiver()
	if err == nil {
		err = n.Store.Save(saving, receiver, n.Last.String())
	}
	if err != nil {
		n.Warn(fmt.Errorf("the receipt of the last notification cannot be stored, so that may be repeated: %w", err))
	}
	return err == nil
}

// send delivers a message about an event. If ctx ends first, it returns the last failure that the receiver caused.
func (n *Notifier) send(ctx context.Context, event Event, retry func(error) bool) error {
	body, err := json.Marshal(newMessage(n.withContext(ctx, event)))
	if err != nil {
		return err
	}
	var failure error
	for attempt := 1; ; attempt++ {
		address, err := n.URL()
		if err == nil {
			err = n.Webhooks.post(ctx, n.Network, address, body)
		}
		if err == nil {
			return nil
		}
		if failure == nil || ctx.Err() == nil {
			failure = err
		}
		pause := min(n.Network.Retry().Backoff(attempt), longestPause)
		if ctx.Err() != nil || !retry(failure) || httpx.Sleep(ctx, n.Network.Clock, pause) != nil {
			return failure
		}
	}
}

// withContext adds the last message and the pull request to an event. Drift is no pull request's doing, so it gets none.
func (n *Notifier) withContext(ctx context.Context, event Event) Event {
	if n.Last.Exists() {
		event.Previous = &Previous{Verdict: n.Last.Verdict, CheckedAt: n.Last.CheckedAt}
	}
	commit := event.Commit
	if event.Origin != nil {
		commit = event.Origin.Commit
	}
	if n.FindPullRequest != nil && commit != "" && event.Drift == nil && event.Links.PullRequest == "" {
		ctx, cancel := context.WithTimeout(ctx, n.Network.IdleTimeout)
		defer cancel()
		event.linkPullRequest(n.FindPullRequest(ctx, commit, event.Branch))
	}
	return event
}
