// Package engine runs one verification: it reads evidence with package sources, judges it with package verify, reads
// again while anything is pending, and publishes the result through package gate.
//
// Start with New. `rollcall verify` then calls Run (wait.go), RecheckLater and Publish. `rollcall serve` does its own
// waiting, and calls ReadOnce (read.go) instead of Run. `rollcall preview` calls Preview.
//
// Everything that a verification uses comes in its Request, so any number of verifications can run in one process.
package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/cmd/internal/slots"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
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
	// Gate posts the result to GitHub and refreshes the gates of pull requests. It is nil when nothing is to be posted,
	// as in `rollcall verify` without --github.
	Gate *gate.Gate

	// Slots, if set, limits how many of the verifications that share it read at once. A verification holds no slot while it waits.
	Slots *slots.Slots
	// Statuses, if set, is where the statuses on the branch are read from, so that several targets can share the answers.
	Statuses forge.Forge

	// OnWait, if set, is called before each pause with the findings that are still pending.
	OnWait func(verify.Findings)
	// OnPanic, if set, is called with the redacted message and stack of an internal error. The report shows only the
	// first line of that text.
	OnPanic func(text string)
}

// Verification is a request that is ready to run. Run it once, and close it.
type Verification struct {
	request Request
	reader  *sources.Reader
	// publisher is nil when the request has no gate.
	publisher *gate.Publisher
	started   time.Time
	// initial is the snapshot that the first read starts from. It is empty unless Root has already read something.
	initial sources.Snapshot
	// workspace is the HCP Terraform workspace as it was last read. It is atomic because the publisher uses it from its
	// own goroutines.
	workspace atomic.Pointer[evidence.Workspace]
}

// New checks a request and prepares it to run. The timeout starts here. An error means that the request is invalid.
func New(request Request) (*Verification, error) {
	request.Sources.Network = request.Sources.Network.WithDefaults()
	request.Sources.Network.Outages = cmp.Or(request.Sources.Network.Outages, &httpx.Outages{})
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
		// The gate of listed targets is the same for all of them.
		if g.Group == nil {
			g.OpenBase = v.openBase
		}
		v.publisher = g.NewPublisher(request.Sources.ApplyResult)
	}
	return v, nil
}

// statuses returns the reader of the apply records and verdicts that are posted on the branch's commits. A verification
// reads them even if it posts nothing. It returns nil for a request without a gate that cannot reach GitHub or is not
// trusted to.
func (r Request) statuses() sources.Statuses {
	if r.Statuses != nil {
		return publish.Poster{Forge: r.Statuses, Name: r.Policy.Name}
	}
	if r.Gate != nil {
		return publish.Poster{Forge: r.Gate.Forge, Name: r.Policy.Name}
	}
	network := r.Sources.Network
	network.Outages = nil // without a gate, an outage of GitHub is not worth waiting for
	client, err := github.New(r.Sources.Env, network)
	if err != nil || r.Sources.Untrusted {
		return nil
	}
	return publish.Poster{Forge: client, Name: r.Policy.Name}
}

// openBase opens a branch for the gate with the options and the workspace that the verification itself uses. The
// workspace may be needed to find the branch and the Terraform root.
func (v *Verification) openBase(ctx context.Context, branch string) (gate.Base, error) {
	options := v.request.Sources
	options.Branch = cmp.Or(branch, options.Branch)
	return sources.OpenBaseBranch(ctx, options, *v.workspace.Load())
}

func (v *Verification) now() time.Time { return v.request.Sources.Network.Clock.Now() }

// deadline returns when the wait ends. Without a timeout, the wait ends as soon as it starts.
func (v *Verification) deadline() time.Time { return cmp.Or(v.request.Policy.Deadline, v.started) }

// Close removes the temporary directories that git objects were fetched into.
func (v *Verification) Close() { v.reader.Close() }

// StateAddress is sources.Reader.StateAddress.
func (v *Verification) StateAddress() string { return v.reader.StateAddress() }

// Gate returns the request's gate, which is nil when nothing is to be posted.
func (v *Verification) Gate() *gate.Gate { return v.request.Gate }

// ClusterProbes is sources.Reader.ClusterProbes.
func (v *Verification) ClusterProbes() []sources.Probe { return v.reader.ClusterProbes() }

// takeSlot waits for a slot to read in.
func (v *Verification) takeSlot(ctx context.Context) (release func()) {
	if v.request.Slots == nil {
		return func() {}
	}
	return v.request.Slots.Take(ctx)
}

// Root returns the directory of the Terraform root on disk. Sometimes only the HCP Terraform workspace knows that
// directory, so Root may read the workspace, with retries. It returns no error: if the workspace cannot be read, Run
// reports the problem.
func (v *Verification) Root(ctx context.Context) string {
	w := v.newWaiter(v.deadline())
	for {
		dir, first, err := v.reader.Root(ctx)
		v.initial = first
		pause, again := w.retries.next(err != nil)
		if !again || w.timeLeft() <= 0 || w.sleep(ctx, pause) != nil {
			return dir
		}
	}
}

// Result is the outcome of a verification's last read.
type Result struct {
	Report verify.Report
	// snapshot is nil when the last read did not finish.
	snapshot *sources.Snapshot
}

// Publish posts a result to GitHub, if the request has a gate: the commit's status, the gates of open pull requests,
// and the comment. gate.Publisher.End does that work. Publish returns the report to show, which also names any gate
// that could not be brought up to date.
func (v *Verification) Publish(ctx context.Context, result Result) (verify.Report, error) {
	if v.publisher == nil {
		return result.Report, nil
	}
	// The result is dated at the start of the verification, and not at its last read. So if another run posted a
	// failure at any time during the wait, that failure stands until a later run has passed.
	return v.publisher.End(ctx, v.request.gateResult(result, v.started))
}

// PublishProblem posts an unknown verdict for a request that could not be run, so that the gates do not stay open on a
// commit that nobody has verified.
func PublishProblem(ctx context.Context, request Request, problem *evidence.Problem) error {
	if request.Gate == nil {
		return nil
	}
	request.Sources.Network = request.Sources.Network.WithDefaults()
	result := Result{Report: request.unreadReport(problem)}
	publisher := request.Gate.NewPublisher(request.Sources.ApplyResult)
	_, err := publisher.End(ctx, request.gateResult(result, request.Sources.Network.Clock.Now()))
	return err
}

// gateResult converts a result to the form that package gate publishes.
func (r Request) gateResult(result Result, readAt time.Time) gate.Result {
	published := gate.Result{Report: result.Report, ReadAt: readAt}
	if r.Sources.PullRequest == 0 {
		published.RequestedCommit = cmp.Or(r.Sources.Commit, r.Sources.Job.Event.Commit)
	}
	if result.snapshot != nil {
		published.Lineage = result.snapshot.Lineage
	}
	return published
}

// unreadReport returns the report for a read that produced no evidence at all, because of the given problem.
func (r Request) unreadReport(problem *evidence.Problem) verify.Report {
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
