// Package server implements `rollcall serve`. It verifies each target whenever its branch, its state or its cluster
// changes, decides the gates of pull requests, and shows the results on a page, in an API and as metrics. It stores
// nothing, because everything that it knows can be read again.
//
// It works like a Kubernetes controller. Start with Server.Serve, which runs a work queue with four tasks for each
// target. pollRepository and pollState (poll.go) notice changes, and so does a watch on the cluster (watch.go). They
// queue the other two tasks: reconcile (reconcile.go), which verifies the target, and refreshGates (gates.go). A fifth task follows the
// list of targets in a repository's own file (listed.go), and a sixth previews pull requests (previews.go). Beside the queue, outages.go
// notices a source that has stopped answering.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/cmd/internal/slots"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Options configures a Server. Every field except Clock is required.
type Options struct {
	// Poll is how often git, GitHub and the state are asked for changes.
	Poll time.Duration
	// Interval is the longest that a target goes without a verification.
	Interval time.Duration
	Targets  []Target
	// Vars returns the variables as they are now, so that rotated credentials are picked up.
	Vars  func() (env.Vars, error)
	Log   *slog.Logger
	Clock clock.WithTicker
}

// Server is the service. Run it only once, with either Serve or Once.
type Server struct {
	Options
	// targets holds those of the targets file. active returns the ones that are verified.
	targets []*target
	// addWorkers starts the workers for some more targets.
	addWorkers func(targets int)
	queue      workqueue.TypedRateLimitingInterface[job]
	metrics    *metrics

	// These slots limit how many jobs run at once. Targets whose last read hung use hungSlots, so that they cannot hold
	// up the other targets. Gate refreshes use gateSlots, so that a label takes effect even when verifications are
	// stuck.
	verifySlots, hungSlots, gateSlots slots.Slots
	previewTurn                       previewTurn

	// lifetime ends when Serve does. It is for work that outlasts the job which starts it.
	lifetime     context.Context
	dependencies dependencies

	// hub is nil when GitHub's API is not needed.
	hub     *github.Hub
	shared  *sources.Shared
	replies *httpx.Replies
	pulls   pullLists

	// lastPollAt is the time of the latest tick, GitHub webhook or end of an outage. Targets share a reply from git or GitHub
	// only if it was requested after that time.
	lastPollAt atomic.Pointer[time.Time]
	// tickedAt is the time of the latest tick, for the probes. It is nil unless the server is running.
	tickedAt atomic.Pointer[time.Time]
	watchers sync.WaitGroup
	webhooks notify.Webhooks
}

// job is an item of the work queue. The queue never runs the same job twice at once.
type job struct {
	target *target
	task   task
}

type task string

const (
	pollRepository task = "poll the repository"
	pollState      task = "poll the state"
	verifyTarget   task = "verify"
	refreshGates   task = "refresh the gates"
	listTargets    task = "read the list of targets"
	previewPulls   task = "preview pull requests"
)

// tasksPerTarget is the number of tasks. The server starts that many workers for each target, so no job ever waits for
// a worker.
const tasksPerTarget = 6

const (
	// firstRetry and lastRetry are the shortest and the longest backoff before a job is retried.
	firstRetry = 5 * time.Second
	lastRetry  = 5 * time.Minute
	// shutdownGrace is how long HTTP requests get to finish at shutdown, and how long closing the caches may take.
	shutdownGrace = 5 * time.Second
)

// New checks the options and returns a server. It makes no network request.
func New(options Options) (*Server, error) {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	s := &Server{
		Options: options, shared: &sources.Shared{},
		verifySlots: slots.New(busyAtOnce, slowAtOnce), hungSlots: slots.New(busyAtOnce, 0), gateSlots: slots.New(busyAtOnce, slowAtOnce),
		previewTurn: previewTurn{taken: make(chan struct{}, 1)}, dependencies: dependencies{byKey: map[string]*dependency{}},
	}
	vars, err := options.Vars()
	if err != nil {
		return nil, err
	}
	posts := slices.ContainsFunc(options.Targets, func(t Target) bool { return t.GitHubRepository != "" })
	if posts || vars[github.AppIDVariable] != "" {
		if s.hub, err = github.NewHub(options.Vars); err != nil {
			return nil, fmt.Errorf("GitHub cannot be used: %w", err)
		}
	}
	for _, given := range options.Targets {
		t, err := newTarget(given, options.Log)
		if err != nil {
			return nil, err
		}
		s.targets = append(s.targets, t)
	}
	s.metrics = newMetrics(s)
	s.replies = httpx.NewReplies(s.metrics.countRequest)
	return s, nil
}

// Serve runs the work queue and the HTTP server until ctx ends. It does not take back anything that it has posted when
// it stops.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.lifetime = ctx
	s.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[job](min(firstRetry, s.Poll), min(lastRetry, s.Interval)),
		workqueue.TypedRateLimitingQueueConfig[job]{Clock: s.Clock},
	)
	var running sync.WaitGroup
	s.addWorkers = func(targets int) {
		for range tasksPerTarget * targets {
			running.Go(func() {
				for s.workOnNext(ctx) {
				}
			})
		}
	}
	s.addWorkers(len(s.targets))
	running.Go(func() { s.tick(ctx) })
	running.Go(func() { s.sendHeartbeats(ctx) })

	web := s.newHTTPServer()
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	s.Log.Info("serving", "address", listener.Addr().String(), "targets", len(s.targets))
	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
	}

	s.Log.Info("stopping")
	stop()
	s.queue.ShutDown()
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if web.Shutdown(ending) != nil {
		_ = web.Close()
	}
	running.Wait()
	s.watchers.Wait()
	s.close(ctx)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) close(ctx context.Context) {
	for _, t := range s.active() {
		t.statePoll.closeSource()
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	s.shared.Close(ending)
}

// tick queues the polls of every target at each poll interval. It queues them together, so that targets with the same
// repository can share replies.
func (s *Server) tick(ctx context.Context) {
	defer s.tickedAt.Store(nil)
	ticker := s.Clock.NewTicker(s.Poll)
	defer ticker.Stop()
	for {
		now := s.Clock.Now()
		s.lastPollAt.Store(&now)
		s.tickedAt.Store(&now)
		for _, t := range s.targets {
			s.queue.Add(job{t, listTargets})
			s.queuePreviews(t, 0)
		}
		for _, t := range s.active() {
			s.queue.Add(job{t, pollState})
			s.queue.Add(job{t, pollRepository})
		}
		select {
		case <-ticker.C():
		case <-ctx.Done():
			return
		}
	}
}

// workOnNext runs one job from the queue. It returns false once the queue has shut down.
func (s *Server) workOnNext(ctx context.Context) (more bool) {
	j, stopped := s.queue.Get()
	if stopped {
		return false
	}
	defer s.queue.Done(j)
	if ctx.Err() != nil {
		return true
	}
	if err := s.recoverPanic(j.target, func() { s.work(ctx, j) }); err != nil {
		if j.task == verifyTarget {
			s.reportPanic(ctx, j.target, err)
		}
		s.queue.AddRateLimited(j)
	}
	return true
}

func (s *Server) work(ctx context.Context, j job) {
	// A target whose listed targets have taken its place still previews for them.
	if j.task == previewPulls {
		s.previewPulls(ctx, j.target)
		return
	}
	if j.task != listTargets && j.target.isPaused.Load() {
		s.release(j.target, j.task)
		return
	}
	ctx = j.target.untilInterrupted(ctx)
	switch j.task {
	case listTargets:
		s.pollList(ctx, j.target)
	case pollRepository:
		s.pollRepository(ctx, j.target)
	case pollState:
		s.pollState(ctx, j.target)
	case verifyTarget:
		s.reconcile(ctx, j.target)
	case refreshGates:
		s.refreshGates(ctx, j.target)
	default:
	}
}

var errInternal = errors.New("rollcall had an internal error, which is in its log")

// recoverPanic runs work, and turns a panic into a logged error, so that one target's panic does not end the other
// targets.
func (s *Server) recoverPanic(t *target, work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = s.logPanic(t, fmt.Sprintf("%v\n%s", cause, debug.Stack()))
		}
	}()
	work()
	return nil
}

// logPanic logs a panic's value and stack without the target's credentials, and returns the error to report instead.
func (s *Server) logPanic(t *target, text string) error {
	t.log.Error("internal error", "error", verify.RedactPanic(text, s.tokens(t)))
	return errInternal
}
