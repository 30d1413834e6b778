package server

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Target is one deployment, as the operator describes it.
type Target struct {
	Name string
	// Sources says what to read. Nothing in the repository can change it.
	Sources sources.Options
	// GitHubRepository is OWNER/NAME, or empty when nothing is to be posted.
	GitHubRepository string
	// ConfigFile is the configuration file's path in the repository. Empty means .rollcall.yaml in the Terraform root.
	ConfigFile string
	// Configure combines the operator's settings with the content of the repository's configuration file, which may be
	// empty. The operator's settings win. The file's name is used in errors.
	Configure func(file string, data []byte) (Rules, error)
	// List is set for a target that names no root of its own. It returns what the content of the repository's configuration file
	// lists for a branch. If that has any targets, they take this one's place (listed.go).
	List func(data []byte, branch string) (Listing, error)
	// ListedAs is the name in the repository's list, for a target that comes from one.
	ListedAs string
	// NotifyURL is the target's own webhook, or $VARIABLE, or "none" (notify_receiver.go). It is a secret.
	NotifyURL string
	// Preview turns on previews of the open pull requests. Those from forks are left out unless PreviewForks is set.
	Preview, PreviewForks bool
}

// statusName is the name in the target's statuses.
func (t Target) statusName() string { return cmp.Or(t.ListedAs, t.Name) }

// Rules holds the settings that the repository's own configuration file may affect.
type Rules struct {
	Policy verify.Policy
	// ShowsValues means that values are to be shown even if the repository is public.
	ShowsValues bool
	// Timeout is how long a target may be pending before that is posted.
	Timeout   time.Duration
	Variables evidence.Variables
	// GatePaths are extra files for the gate to watch, besides the files that the Terraform root uses.
	GatePaths []string
	// Ignored lists the keys of the repository's file that only the operator may set.
	Ignored []string
}

// target is a Target with what the server remembers of it.
type target struct {
	Target
	log *slog.Logger

	// These fields need no lock. Each is used by only one task, and the queue never runs a target's task twice at once.
	statePoll      statePoll          // pollState
	repositoryPoll repositoryPoll     // pollRepository
	schedule       postSchedule       // verifyTarget
	stopWatching   context.CancelFunc // verifyTarget; it ends the watch on the cluster

	listPoll    listPoll    // listTargets
	previewPoll previewPoll // previewPulls

	notifications notifications

	// isPaused means that the target's tasks do nothing. It is set while it is not known whether the repository lists targets, while
	// listed targets take this one's place, and once a listed target has left the list.
	isPaused atomic.Bool

	// writing is held while gates are posted, so that a verification and a refresh of the gates do not both post the
	// same status.
	writing sync.Mutex
	// unposted is a blocking verdict that could not be posted, or nil. It is guarded by writing.
	unposted *evidence.Verification
	// gatedPulls describes the pull requests that the gates were last decided by. pullRecordingForge sets it, and the
	// next poll clears it.
	gatedPulls atomic.Pointer[string]

	// mutex guards the fields below. It is never held during a request.
	mutex    sync.Mutex
	location location
	status   status
	// listed holds the targets that take this one's place. member is set if the target shares its gate with others.
	listed []*target
	member *membership
	// members holds the targets of the list in its order. Unlike listed, it includes those that the targets file defines.
	members []*target
	// jobs is the context of the target's jobs, and cancelJobs ends it. Both are nil until a job needs them.
	jobs       context.Context
	cancelJobs context.CancelFunc
	// hasOutageToPost is set when an outage becomes overdue, and cleared once the target's verdict has taken that into account.
	hasOutageToPost bool
	// newCommitAt is when the server saw the present commit replace another. It is zero for the commit that was there
	// when the server started.
	newCommitAt time.Time
	// clusterChanged is set by the watch, and cleared by the next verification.
	clusterChanged bool
	// hung means that the last read took longer than slots.SlowAfter, and ended with the verdict unknown.
	hung bool
	// token is the newest GitHub token that the target has used. It is kept for redaction, since a GitHub App's token
	// is not in any variable.
	token string
}

// location is where a target was last found, with the rules that were read there. The server falls back on it while git
// or the workspace cannot be read.
type location struct {
	branch, dir, workspace string
	// tip is the branch's tip when the latest verification began. It is empty until the branch is known.
	tip string
	// commit is the commit that gets the verdict: the tip, unless the target names a commit.
	commit string
	rules  Rules
	// workspaceSettings are the settings of the HCP Terraform workspace, which affect which files the gate watches.
	workspaceSettings evidence.Workspace
}

func newTarget(given Target, log *slog.Logger) (*target, error) {
	given = withServiceAdvice(given)
	rules, err := given.Configure("", nil)
	t := &target{Target: given, log: log.With("target", given.Name), location: location{rules: rules}}
	t.stopWatching = func() {}
	t.isPaused.Store(given.List != nil)
	return t, err
}

// update runs a function with the target's mutex held.
func (t *target) update(change func()) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	change()
}

// untilInterrupted returns the context for a job of the target. It ends with the server's context, or at the next call of interrupt.
func (t *target) untilInterrupted(server context.Context) (ctx context.Context) {
	t.update(func() {
		if t.jobs == nil {
			t.jobs, t.cancelJobs = context.WithCancel(server)
		}
		ctx = t.jobs
	})
	return ctx
}

// interrupt cancels the target's running jobs and its watch. The caller must queue a verification.
func (t *target) interrupt() {
	t.update(func() {
		if t.jobs != nil {
			t.cancelJobs()
			t.jobs, t.cancelJobs = nil, nil
		}
	})
}

func (t *target) lastLocation() (found location) {
	t.update(func() { found = t.location })
	return found
}

// unreadReport returns the report of a target that could not be verified.
func (t *target) unreadReport(s *Server, cause error) verify.Report {
	at := t.lastLocation()
	request := engine.Request{Sources: sources.Options{Network: s.network(t)}, Policy: at.rules.Policy}
	request.Policy.Tokens = s.tokens(t)
	report := engine.UnreadReport(request, evidence.AsProblem(cause))
	report.Commit = at.commit
	return report
}

func (s *Server) network(t *target) httpx.Network {
	network := t.Sources.Network
	network.Clock, network.Replies = s.Clock, s.replies
	return network.WithDefaults()
}

// readTimeouts is how many times --request-timeout a poll, or opening a target, may take.
const readTimeouts = 4

func (s *Server) readLimit(t *target) time.Duration { return readTimeouts * s.network(t).IdleTimeout }
