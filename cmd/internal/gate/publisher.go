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
	// refreshTimeout is enough to open 300 gates at GitHub's pace.
	refreshTimeout = 6 * time.Minute
	// commentTimeout leaves room to wait out a per-minute limit.
	commentTimeout = 2 * time.Minute
	// firstRefreshGrace is how long the first refresh may go on once the verdict is in.
	firstRefreshGrace = 5 * time.Second
)

// A refresh only closes gates once this little of the hourly limit is left. The first one keeps more
// back, so that the verdicts of this and other environments can still be posted.
const (
	firstRefreshReserve = 600
	finalRefreshReserve = 100
)

var (
	fullSHA     = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	errNoCommit = errors.New("nothing was posted to GitHub, because no commit was found on the remote")
)

// ErrSuperseded is in the warning that a result was not posted, because another outranks it.
var ErrSuperseded = errors.New("another run has posted")

// Result is a finished verification.
type Result struct {
	Report verify.Report
	// ReadAt is when the report's oldest evidence began to be read. A result posted since may be newer.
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
	// applyResult is this job's, and recorded says whether that has been posted.
	applyResult evidence.ApplyResult
	recorded    bool
	// predates is how many statuses the commit had before Begin, and first that it had none.
	predates int
	first    bool
	// stopRefresh ends firstRefresh, and refreshed is closed when it has. All are nil without one.
	firstRefresh *refresh
	stopRefresh  context.CancelFunc
	refreshed    chan struct{}
}

// NewPublisher returns a publisher for one verification. It also records the result of the job's apply, if one is given.
func (g *Gate) NewPublisher(applyResult evidence.ApplyResult) *Publisher {
	return &Publisher{gate: g, poster: g.poster(g.Settings.Policy), applyResult: applyResult}
}

func (p *Publisher) record(ctx context.Context, commit string) error {
	if p.applyResult == "" || p.recorded {
		return nil
	}
	err := p.poster.PostRecord(ctx, evidence.Record{Commit: commit, Result: p.applyResult})
	p.recorded = err == nil
	return err
}

// Begin is told the commit as soon as the remote is known to have it, and before the cluster is read.
// Unless the commit has a result and no new apply, Begin marks it as pending and starts to close the gates in the
// background. Only the first call counts, and End or Postpone must follow it. Errors are left for End, which will
// meet them again.
func (p *Publisher) Begin(ctx context.Context, commit, branch string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.started {
		return
	}
	p.started = true
	p.commit, p.branch = commit, branch
	before, err := p.poster.MarkPending(ctx, commit)
	// The record comes second. Until it does, one of a start keeps the gates closed.
	_ = p.record(ctx, commit)
	// After an error our pending status may be there, and must then not be left for good.
	p.predates, p.first = len(before), len(before) == 0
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
		defer func() { _ = recover() }() // the next refresh meets it again, where it can be reported
		_, _ = p.firstRefresh.run(ctx, ctx)
	}()
}

// Postpone takes the place of End for a caller that will verify the commit again. It posts nothing.
func (p *Publisher) Postpone() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.started = true
	p.finishFirstRefresh()
}

// End posts the status, refreshes the gates and then comments. It returns the report with a finding
// for any gate that it had to leave wrong. It outlives ctx by a few seconds, so that a cancelled run
// leaves neither its commit pending nor the gates open.
func (p *Publisher) End(ctx context.Context, result Result) (verify.Report, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.started = true
	commenting, stopCommenting := p.gate.outlive(ctx, commentGrace)
	defer stopCommenting()
	refreshing, stopRefreshing := context.WithTimeout(ctx, refreshTimeout)
	defer stopRefreshing()
	working, stopWorking := p.gate.outlive(refreshing, closingGrace)
	defer stopWorking()

	p.finishFirstRefresh()
	refresh := p.gate.newRefresh(p.branch, finalRefreshReserve)
	v := p.verification(result, result.Report)
	// Being cancelled says nothing new about a commit that another run has dealt with.
	inconclusive := ctx.Err() != nil && v.Report.Verdict.Blocks() && v.Report.Verdict != verify.Fail
	var recordErr error
	if fullSHA.MatchString(v.Report.Commit) {
		recordErr = p.record(working, v.Report.Commit)
		if p.applyResult != "" && (p.firstRefresh == nil || p.firstRefresh.recorded != nil) {
			refresh.recorded = &evidence.Record{Commit: v.Report.Commit, Result: p.applyResult}
		}
	}
	if inconclusive && !p.first {
		left, err := p.finalRefresh(refreshing, working, refresh)
		return p.gate.withRefresh(result.Report, left), cmp.Or(recordErr, err)
	}
	if !fullSHA.MatchString(v.Report.Commit) {
		return result.Report, errNoCommit
	}
	if inconclusive {
		v.ReadAt = time.Time{}
	}

	// The status goes first: it is what keeps other runs from opening the gates again.
	posted, statusErr := p.poster.PostStatus(working, v)
	if posted.Superseded {
		p.gate.Warn(fmt.Errorf("%w %s for this commit, which stands", ErrSuperseded, posted.Verdict))
	}
	refresh.willComment = !posted.Superseded
	if posted.Unsafe {
		refresh.unposted = unposted(v.Report.Commit, posted.Verdict)
	}
	left, refreshErr := p.finalRefresh(refreshing, working, refresh)
	if posted.Unsafe && !p.poster.ReportOnly {
		left.Unconfirmed, left.Problem = true, evidence.AsProblem(statusErr)
	}

	report := p.gate.withRefresh(result.Report, left)
	v.Summary = p.verification(result, report).Summary
	return report, cmp.Or(statusErr, recordErr, refreshErr, p.comment(commenting, v, posted, result))
}

// unposted is what the gates go by when a verdict could not be posted. A pass that could not be
// checked may have covered a failure.
func unposted(commit string, verdict verify.Verdict) *evidence.Verification {
	if !verdict.Blocks() {
		verdict = verify.Unknown
	}
	return &evidence.Verification{Commit: evidence.Commit{SHA: commit}, Verdict: verdict.String()}
}

func (p *Publisher) verification(result Result, report verify.Report) publish.Verification {
	report.Commit = p.commit
	// A failure of the branch check means that the remote does not have the commit.
	notOnRemote := slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Check == verify.CheckBranch && f.Verdict == verify.Fail })
	if report.Commit == "" && !notOnRemote {
		report.Commit = result.RequestedCommit
	}
	return publish.Verification{
		Report:   report,
		Summary:  reporters.Summarize(report, p.gate.Links, publish.MaxComment),
		Lineage:  evidence.Lineage{Branch: p.branch},
		ReadAt:   result.ReadAt,
		Predates: p.predates,
	}
}

// finishFirstRefresh waits for the first refresh, whose statuses must not land after the final ones.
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

func (p *Publisher) finalRefresh(ctx, working context.Context, refresh *refresh) (evidence.GateRefresh, error) {
	left, err := refresh.run(ctx, working)
	if errors.Is(err, ErrNothingWatched) {
		p.gate.Warn(err)
		return left, nil
	}
	return left, err
}

func (p *Publisher) comment(ctx context.Context, v publish.Verification, posted publish.Posted, result Result) error {
	ctx, cancel := context.WithTimeout(ctx, commentTimeout)
	defer cancel()
	var lineageErr error
	if result.Lineage != nil {
		v.Lineage, lineageErr = result.Lineage(ctx)
	}
	return cmp.Or(p.poster.PostComments(ctx, v, posted), lineageErr)
}
