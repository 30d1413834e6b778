package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/publish"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

const (
	// publishTimeout is enough to write 200 statuses at GitHub's pace, with a secondary limit on the way.
	publishTimeout = 6 * time.Minute
	// shutdownGrace is how long publishing may go on once the run is cancelled. It fits in the 7.5
	// seconds that an Actions runner gives a cancelled step.
	shutdownGrace = 5 * time.Second
	// firstRefreshGrace is how long the first refresh may go on once the verdict is in.
	firstRefreshGrace = 5 * time.Second
)

// A refresh stops when only this much of the hourly limit is left. The first one stops early, so
// that the verdicts of this and other environments can still be posted.
const (
	firstRefreshReserve = 600
	finalRefreshReserve = 100
)

var (
	fullSHA     = regexp.MustCompile(`^[0-9a-f]{40}$`)
	errNoCommit = errors.New("nothing was posted to GitHub, because no commit was found on the remote")
)

// Result is a finished verification.
type Result struct {
	Report verify.Report
	// ReadAt is when the report's evidence began to be read. A result posted since then is newer.
	ReadAt time.Time
	// RequestedCommit is the commit that the run was asked to verify, if it was given one. It takes
	// the status when git could not be read, and Begin was therefore never called.
	RequestedCommit string
	// Lineage places the commit in its branch, and may be nil. It is a function because it may fetch
	// from git, which is done only if there is something to post, and within End's time limits.
	Lineage func(context.Context) (evidence.Lineage, error)
}

// Publisher publishes one verification. Its methods may be called from different goroutines.
type Publisher struct {
	gate   *Gate
	poster publish.Poster

	mutex sync.Mutex
	// started is set by Begin, and by End so that a late Begin does nothing.
	started        bool
	commit, branch string
	// first means that the commit had no status before Begin.
	first         bool
	cancelRefresh context.CancelFunc
	refreshing    sync.WaitGroup
}

// NewPublisher returns a publisher for one verification.
func (g *Gate) NewPublisher() *Publisher {
	return &Publisher{gate: g, poster: g.poster(g.Settings.Policy)}
}

// Begin is told the commit as soon as the remote is known to have it. If the commit has never been
// verified, Begin marks it as pending and starts to close the gates in the background. Only the first
// call counts, and End must follow it. Errors are left for End, which will meet them again.
func (p *Publisher) Begin(ctx context.Context, commit, branch string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.started {
		return
	}
	p.started = true
	p.commit, p.branch = commit, branch
	p.first, _ = p.poster.MarkPending(ctx, commit)
	if !p.first {
		return
	}
	ctx, p.cancelRefresh = context.WithCancel(ctx)
	p.refreshing.Go(func() { _, _ = p.gate.Refresh(ctx, branch, firstRefreshReserve) })
}

// End posts the status and the comments, and refreshes the gates. It outlives ctx by a few seconds,
// so that a cancelled run does not leave its commit pending.
func (p *Publisher) End(ctx context.Context, result Result) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.started = true
	p.finishFirstRefresh()

	report := result.Report
	// Being cancelled says nothing new about a commit that already has its verdict.
	cancelled := ctx.Err() != nil
	if cancelled && !p.first && report.Verdict != verify.Fail {
		return nil
	}
	report.Commit = p.commit
	// A failure before Begin means that the remote does not have the commit.
	if report.Commit == "" && report.Verdict != verify.Fail {
		report.Commit = result.RequestedCommit
	}
	if !fullSHA.MatchString(report.Commit) {
		return errNoCommit
	}

	publishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { p.cancelAfter(publishing.Done(), shutdownGrace, cancel) })
	defer stop()

	verification := publish.Verification{
		Report:  report,
		Summary: publish.Summary(reporters.Summarize(report, p.gate.Links, publish.MaxComment)),
		Lineage: evidence.Lineage{Branch: p.branch},
		ReadAt:  result.ReadAt,
	}
	var lineageErr error
	if result.Lineage != nil {
		verification.Lineage, lineageErr = result.Lineage(publishing)
	}
	publishErr := p.gate.Retry.Do(publishing, func() error { return p.poster.Publish(publishing, verification) })
	refreshErr := p.finalRefresh(publishing)
	return cmp.Or(publishErr, refreshErr, lineageErr)
}

// finishFirstRefresh waits for the first refresh, whose statuses must not land after the final ones.
func (p *Publisher) finishFirstRefresh() {
	if p.cancelRefresh == nil {
		return
	}
	done := make(chan struct{})
	go p.cancelAfter(done, firstRefreshGrace, p.cancelRefresh)
	p.refreshing.Wait()
	close(done)
}

// cancelAfter calls cancel when grace has passed or done is closed, whichever is first.
func (p *Publisher) cancelAfter(done <-chan struct{}, grace time.Duration, cancel context.CancelFunc) {
	defer cancel()
	timer := p.gate.Clock.NewTimer(grace)
	defer timer.Stop()
	select {
	case <-timer.C():
	case <-done:
	}
}

func (p *Publisher) finalRefresh(ctx context.Context) error {
	var skipped []int
	err := p.gate.Retry.Do(ctx, func() (err error) {
		skipped, err = p.gate.Refresh(ctx, p.branch, finalRefreshReserve)
		if errors.Is(err, ErrNothingWatched) {
			p.gate.Warn(err)
			return nil
		}
		return err
	})
	if len(skipped) > 0 {
		numbers := make([]string, len(skipped))
		for i, number := range skipped {
			numbers[i] = fmt.Sprintf("#%d", number)
		}
		p.gate.Warn(fmt.Errorf("the gate was not refreshed on %d pull requests, and the next run retries those: %s",
			len(skipped), strings.Join(numbers, " ")))
	}
	return err
}
