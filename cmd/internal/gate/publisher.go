package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

const (
	// refreshTimeout is long enough to open 300 gates within GitHub's limit on writes.
	refreshTimeout = 6 * time.Minute
	// commentTimeout is long enough to wait until one of GitHub's per-minute rate limits resets.
	commentTimeout = 2 * time.Minute
	// firstRefreshGrace is how long the refresh that Begin started may go on once the verdict is known.
	firstRefreshGrace = 5 * time.Second
)

// When only this many requests are left of GitHub's hourly limit, a refresh does nothing but close gates. The refresh
// that Begin starts keeps more in reserve than the final refresh does, so that the verdicts of this and other
// environments can still be posted.
const (
	firstRefreshReserve = 600
	finalRefreshReserve = 100
)

var (
	fullSHA     = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	errNoCommit = errors.New("nothing was posted to GitHub, because no commit was found on the remote")
)

// ErrSuperseded is wrapped in the warning that a result was not posted because another run's result takes precedence.
var ErrSuperseded = errors.New("another run has posted")

// Result is a finished verification.
type Result struct {
	Report verify.Report
	// ReadAt is when reading the report's oldest evidence began. A result that was posted after that may be newer.
	ReadAt time.Time
	// RequestedCommit is the commit that the run was asked to verify, if it was given one. The status is posted on this
	// commit when git could not be read, and Begin was therefore never called.
	RequestedCommit string
	// Lineage returns the commit's pull request and its neighbours on the branch, and may be nil. It is a function
	// because it may fetch from git, which should happen only if there is something to post, and within End's time
	// limits.
	Lineage func(context.Context) (evidence.Lineage, error)
}

// Publisher publishes one verification, in two steps. Begin marks the commit as pending, which closes the gates while
// the verification runs. End posts the verdict, refreshes the gates and comments on the pull request. The methods may
// be called from different goroutines.
type Publisher struct {
	gate   *Gate
	poster publish.Poster

	mutex sync.Mutex
	// started is set by Begin. End and Postpone set it too, so that a late call of Begin does nothing.
	started        bool
	commit, branch string
	// applyResult is the result of this job's apply, if it was given. recorded says whether it has been posted.
	applyResult evidence.ApplyResult
	recorded    bool
	// statusesBefore is how many verification statuses the commit had before Begin. hadNoStatus means that Begin ran
	// and found none.
	statusesBefore int
	hadNoStatus    bool
	// firstRefresh is the refresh that Begin runs in the background. stopRefresh cancels it, and refreshed is closed
	// when it has ended. All three are nil if Begin started no refresh.
	firstRefresh *refresh
	stopRefresh  context.CancelFunc
	refreshed    chan struct{}
}

// NewPublisher returns a publisher for one verification. It also records the result of the job's apply, if one is given.
func (g *Gate) NewPublisher(applyResult evidence.ApplyResult) *Publisher {
	return &Publisher{gate: g, poster: g.poster(g.Settings.Policy), applyResult: applyResult}
}

// record posts the result of this job's apply, unless there is none or it has been posted already.
func (p *Publisher) record(ctx context.Context, commit string) error {
	if p.applyResult == "" || p.recorded {
		return nil
	}
	err := p.poster.PostRecord(ctx, evidence.Record{Commit: commit, Result: p.applyResult})
	p.recorded = err == nil
	return err
}

// Begin starts publishing. Call it as soon as the remote is known to have the commit, and before the cluster is read.
// It marks a commit that has no status as pending, records this job's apply, and starts to close the gates in the
// background. It leaves the gates alone if the commit already has a result and there is no new apply.
//
// Only the first call counts, and End or Postpone must follow it. Begin ignores errors, because End will run into them
// again and report them.
func (p *Publisher) Begin(ctx context.Context, commit, branch string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.started {
		return
	}
	p.started = true
	p.commit, p.branch = commit, branch
	if p.gate.Idle != Busy {
		return
	}
	before, err := p.poster.MarkPending(ctx, commit)
	// The record is posted after the pending status. Until then, an earlier record that the apply has started keeps the
	// gates closed.
	_ = p.record(ctx, commit)
	// After an error the commit counts as having had no status. The pending status may have been written all the same,
	// and End must not leave it there for good.
	p.statusesBefore, p.hadNoStatus = len(before), len(before) == 0
	hasResult := err == nil && before.Current().IsResult()
	if hasResult && p.applyResult == "" {
		return
	}
	p.firstRefresh = p.gate.newRefresh(branch, firstRefreshReserve)
	p.firstRefresh.onlyCloses = hasResult
	if p.applyResult != "" {
		p.firstRefresh.recorded = &evidence.Record{Commit: commit, Result: p.applyResult}
	}
	ctx, p.stopRefresh = context.WithCancel(ctx)
	p.refreshed = make(chan struct{})
	go func() {
		defer close(p.refreshed)
		defer func() { _ = recover() }() // the final refresh runs into the same panic, and can report it
		_, _ = p.firstRefresh.run(ctx, ctx)
	}()
}

// Postpone is called instead of End by a caller that will verify the commit again. It posts nothing.
func (p *Publisher) Postpone() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.started = true
	p.finishFirstRefresh()
}

// End publishes the result in three steps: it posts the commit's status, refreshes the gates, and then comments on the
// pull request. It returns the report, with a finding added for any gate that it had to leave wrong.
//
// End goes on for a few seconds after ctx has ended, so that a cancelled run leaves neither its commit pending nor the
// gates open.
func (p *Publisher) End(ctx context.Context, result Result) (verify.Report, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.started = true
	// refreshing and working are the two contexts that a refresh takes. The comment has a context of its own.
	commenting, stopCommenting := p.gate.withGracePeriod(ctx, commentGrace)
	defer stopCommenting()
	refreshing, stopRefreshing := context.WithTimeout(ctx, refreshTimeout)
	defer stopRefreshing()
	working, stopWorking := p.gate.withGracePeriod(refreshing, closingGrace)
	defer stopWorking()

	p.finishFirstRefresh()
	refresh := p.gate.newRefresh(p.branch, finalRefreshReserve)
	v := p.verification(result, result.Report)
	// A run that was cancelled before it reached a verdict has learned nothing. It must not replace the status of
	// another run, so it posts a status only if the commit had none.
	inconclusive := ctx.Err() != nil && v.Report.Verdict.Blocks() && v.Report.Verdict != verify.Fail
	var recordErr error
	if fullSHA.MatchString(v.Report.Commit) {
		recordErr = p.record(working, v.Report.Commit)
		// The record may have to be repeated on a later commit (rerun.go), unless the first refresh has seen to that.
		needsRepeating := p.firstRefresh == nil || p.firstRefresh.recorded != nil
		if p.applyResult != "" && needsRepeating {
			refresh.recorded = &evidence.Record{Commit: v.Report.Commit, Result: p.applyResult}
		}
	}
	// The target's last pass still holds, so it needs neither a status nor a place in the comment.
	refresh.wroteNothing = p.gate.Idle == Idle && !v.Report.Verdict.Blocks()
	if refresh.wroteNothing || inconclusive && !p.hadNoStatus {
		left, err := p.finalRefresh(refreshing, working, refresh)
		return p.gate.withRefresh(result.Report, left), cmp.Or(recordErr, err)
	}
	if !fullSHA.MatchString(v.Report.Commit) {
		return result.Report, errNoCommit
	}
	if inconclusive {
		// The zero time lets any result of another run take precedence over this one.
		v.ReadAt = time.Time{}
	}

	// The status is posted before the gates are refreshed, because it is what keeps other runs from opening them again.
	posted, statusErr := p.poster.PostStatus(working, v)
	if posted.Superseded {
		p.gate.Warn(fmt.Errorf("%w %s for this commit, and that result takes precedence", ErrSuperseded, posted.Verdict))
	}
	refresh.willComment = !posted.Superseded
	if posted.MayShowBetter {
		refresh.unposted = unpostedVerification(v.Report.Commit, posted.Verdict)
		if !posted.Superseded {
			refresh.unposted.Drift, refresh.unposted.Origin = causeOf(v.Report)
		}
	}
	left, refreshErr := p.finalRefresh(refreshing, working, refresh)
	if posted.MayShowBetter && !p.poster.ReportOnly {
		left.Unconfirmed, left.Problem = true, evidence.AsProblem(statusErr)
	}

	report := p.gate.withRefresh(result.Report, left)
	// Render the comment again, so that it names the gates that were left wrong.
	v.Summary = p.verification(result, report).Summary
	commentErr := p.comment(commenting, v, posted, result)
	return report, cmp.Or(statusErr, recordErr, refreshErr, commentErr)
}

// unpostedVerification returns what the gates are decided by when a verdict's status could not be posted. A pass counts
// as unknown, because its status could not be checked, and may have overwritten another run's failure.
func unpostedVerification(commit string, verdict verify.Verdict) *evidence.Verification {
	if !verdict.Blocks() {
		verdict = verify.Unknown
	}
	return &evidence.Verification{Commit: evidence.Commit{SHA: commit}, Verdict: verdict.String()}
}

// causeOf returns what a report's status would have told the gates about its failure.
func causeOf(report verify.Report) (drift, origin string) {
	switch {
	case report.Drift != nil:
		return report.Drift.Summary, ""
	case report.Origin != nil:
		return "", report.Origin.String()
	}
	return "", ""
}

// verification prepares a report for package publish. It chooses the commit that gets the status, and renders the
// comment's Markdown with reporters.Summarize.
func (p *Publisher) verification(result Result, report verify.Report) publish.Verification {
	report.Commit = p.commit
	// A failure of the branch check means that the remote does not have the commit.
	notOnRemote := slices.ContainsFunc(report.Findings, func(f verify.Finding) bool {
		return f.Check == verify.CheckBranch && f.Verdict == verify.Fail
	})
	if report.Commit == "" && !notOnRemote {
		report.Commit = result.RequestedCommit
	}
	return publish.Verification{
		Report:             report,
		Summary:            reporters.Summarize(report, p.gate.Links, publish.MaxComment),
		Lineage:            evidence.Lineage{Branch: p.branch},
		ReadAt:             result.ReadAt,
		StatusesBeforeRead: p.statusesBefore,
	}
}

// finishFirstRefresh waits briefly for the refresh that Begin started, and then stops it. Its statuses must not arrive
// after those of the final refresh.
func (p *Publisher) finishFirstRefresh() {
	if p.refreshed == nil {
		return
	}
	timer := p.gate.Clock.NewTimer(firstRefreshGrace)
	defer timer.Stop()
	select {
	case <-p.refreshed:
	case <-timer.C():
	}
	p.stopRefresh()
	<-p.refreshed
}

// finalRefresh runs a refresh, and only warns if the branch has no files to watch.
func (p *Publisher) finalRefresh(ctx, working context.Context, refresh *refresh) (evidence.GateRefresh, error) {
	left, err := refresh.run(ctx, working)
	if errors.Is(err, ErrNothingWatched) {
		p.gate.Warn(err)
		return left, nil
	}
	return left, err
}

// comment finds the commit's place in its branch, and has publish.Poster.PostComments write the comments.
func (p *Publisher) comment(ctx context.Context, v publish.Verification, posted publish.Posted, result Result) error {
	ctx, cancel := context.WithTimeout(ctx, commentTimeout)
	defer cancel()
	var lineageErr error
	if result.Lineage != nil {
		v.Lineage, lineageErr = result.Lineage(ctx)
	}
	return cmp.Or(p.poster.PostComments(ctx, v, posted), lineageErr)
}
