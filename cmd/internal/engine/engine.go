// Package engine runs one verification: it reads, judges, waits while anything is pending, and
// publishes. Everything that it uses comes in the request, so any number can run in one process.
package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Request is one verification to run.
type Request struct {
	// Sources says what to read, and holds the clients, credentials and clock to read it with.
	Sources sources.Options
	Policy  verify.Policy
	// Timeout is how long to wait while anything is pending. 0 reads once.
	Timeout time.Duration
	// Gate publishes the result. It is nil when nothing is to be posted.
	Gate *gate.Gate

	// OnWait, if set, is told what is still pending, before each pause.
	OnWait func(verify.Findings)
	// OnPanic, if set, is told an internal error with its stack, redacted, of which the report has the first line.
	OnPanic func(text string)
}

// Verification is a request that is ready to run. Run it once, and close it.
type Verification struct {
	request   Request
	reader    *sources.Reader
	publisher *gate.Publisher
	started   time.Time
	// first is what the first read starts from.
	first sources.Snapshot
	// workspace is the newest that was read. The publisher uses it from its own goroutines.
	workspace atomic.Pointer[evidence.Workspace]
}

// New checks a request. Its errors are errors of usage.
func New(request Request) (*Verification, error) {
	request.Sources.Network = request.Sources.Network.WithDefaults()
	request.Sources.Network.Outages = &httpx.Outages{}
	started := request.Sources.Network.Clock.Now()
	request.Policy.Deadline = time.Time{}
	if request.Timeout != 0 {
		request.Policy.Deadline = started.Add(request.Timeout)
	}
	request.Policy.Tokens = slices.Concat(request.Policy.Tokens, request.Sources.Tokens())
	request.Sources.Statuses, request.Sources.StatusesRequired = request.statuses(), request.Gate != nil
	reader, err := sources.Open(request.Sources)
	if err != nil {
		return nil, err
	}
	v := &Verification{request: request, reader: reader, started: started}
	v.workspace.Store(&evidence.Workspace{})
	if request.Gate != nil {
		g := *request.Gate
		g.OpenBase = v.openBase
		v.publisher = g.NewPublisher(request.Sources.ApplyResult)
	}
	return v, nil
}

// statuses returns what reads the records and verdicts on the branch, or nil if the request has no way to GitHub.
// A verification that posts nothing reads them too.
func (r Request) statuses() sources.Statuses {
	if r.Gate != nil {
		return publish.Poster{Forge: r.Gate.Forge, Name: r.Policy.Name}
	}
	network := r.Sources.Network
	network.Outages = nil // it does not wait for them
	client, err := github.New(r.Sources.Env, network)
	if err != nil || r.Sources.Untrusted {
		return nil
	}
	return publish.Poster{Forge: client, Name: r.Policy.Name}
}

// openBase finds the base branch as the verification found its own, which may take the workspace.
func (v *Verification) openBase(ctx context.Context, branch string) (gate.Base, error) {
	options := v.request.Sources
	options.Branch = cmp.Or(branch, options.Branch)
	return sources.OpenBaseBranch(ctx, options, *v.workspace.Load())
}

func (v *Verification) now() time.Time { return v.request.Sources.Network.Clock.Now() }

// deadline is when the wait ends. Without a timeout, that is at the start.
func (v *Verification) deadline() time.Time { return cmp.Or(v.request.Policy.Deadline, v.started) }

// Close removes the git cache.
func (v *Verification) Close() { v.reader.Close() }

// Root returns the Terraform root on disk, which only the workspace may know. If the workspace
// cannot be read, Run reports that.
func (v *Verification) Root(ctx context.Context) string {
	w := v.newWaiter(v.deadline())
	for {
		dir, first, err := v.reader.Root(ctx)
		v.first = first
		pause, again := w.retries.next(err != nil)
		if !again || w.timeLeft() <= 0 || w.sleep(ctx, pause) != nil {
			return dir
		}
	}
}

// Result is how a verification ended.
type Result struct {
	Report verify.Report
	// snapshot is nil when the last read did not finish.
	snapshot *sources.Snapshot
}

// Publish posts a result, if the request has a gate. It returns the report to show, which also names
// any gate that could not be brought up to date.
func (v *Verification) Publish(ctx context.Context, result Result) (verify.Report, error) {
	if v.publisher == nil {
		return result.Report, nil
	}
	// A failure that was posted at any time during the wait stands until a later run has passed.
	return v.publisher.End(ctx, v.request.published(result, v.started))
}

// PublishProblem posts that a request could not be run, so that its commit does not leave the gate open.
func PublishProblem(ctx context.Context, request Request, problem *evidence.Problem) error {
	if request.Gate == nil {
		return nil
	}
	request.Sources.Network = request.Sources.Network.WithDefaults()
	result := Result{Report: request.unread(problem)}
	_, err := request.Gate.NewPublisher(request.Sources.ApplyResult).End(ctx, request.published(result, request.Sources.Network.Clock.Now()))
	return err
}

func (r Request) published(result Result, readAt time.Time) gate.Result {
	published := gate.Result{Report: result.Report, ReadAt: readAt}
	if r.Sources.PullRequest == 0 {
		published.RequestedCommit = cmp.Or(r.Sources.Commit, r.Sources.Job.Event.Commit)
	}
	if result.snapshot != nil {
		published.Lineage = result.snapshot.Lineage
	}
	return published
}

// unread is the report of a read that gave nothing.
func (r Request) unread(problem *evidence.Problem) verify.Report {
	none := evidence.ReadStatus{Skipped: "reading did not finish"}
	return verify.Judge(&evidence.Evidence{
		Now:     r.Sources.Network.Clock.Now(),
		Branch:  evidence.Branch{ReadStatus: none},
		Run:     evidence.Run{ReadStatus: none},
		State:   evidence.State{ReadStatus: evidence.ReadStatus{Problem: problem}},
		Nodes:   evidence.Nodes{ReadStatus: none},
		Rancher: evidence.Rancher{ReadStatus: none},
	}, r.Policy)
}
