// Package server is rollcall as a service. It verifies each target whenever git, the state or the
// cluster changes, decides the gates of pull requests, and shows the results. It stores nothing:
// all that it knows, it can read again.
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

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Options is a service to run. Every field but Clock is required.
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

// Server runs once, by Serve or by Once.
type Server struct {
	Options
	targets []*target
	queue   workqueue.TypedRateLimitingInterface[job]
	metrics *metrics

	// Targets whose last read hung have slots of their own, so that they cannot hold up the others. So do gates,
	// which must follow a label whatever has become of the verifications.
	verifySlots, hungSlots, gateSlots slots

	// hub is nil when GitHub's API is not needed.
	hub     *github.Hub
	shared  *sources.Shared
	replies *httpx.Replies
	pulls   pullLists

	// lastPollAt is the time of the latest tick or webhook. An answer that is older is not shared.
	lastPollAt atomic.Pointer[time.Time]
	// tickedAt is nil unless the server is running.
	tickedAt  atomic.Pointer[time.Time]
	followers sync.WaitGroup
}

// job is an item of the work queue, which never runs one beside itself.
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
)

// tasksPerTarget workers for each target mean that no job waits for another target's.
const tasksPerTarget = 4

const (
	firstRetry = 5 * time.Second
	lastRetry  = 5 * time.Minute
	// shutdownGrace is how long requests and caches get at the end.
	shutdownGrace = 5 * time.Second
)

// New checks the options. It sends no request.
func New(options Options) (*Server, error) {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	s := &Server{
		Options: options, shared: &sources.Shared{},
		verifySlots: newSlots(busyAtOnce, slowAtOnce), hungSlots: newSlots(busyAtOnce, 0), gateSlots: newSlots(busyAtOnce, slowAtOnce),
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

// Serve works and answers until ctx ends. What it has posted stays as it is.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[job](min(firstRetry, s.Poll), min(lastRetry, s.Interval)),
		workqueue.TypedRateLimitingQueueConfig[job]{Clock: s.Clock},
	)
	var running sync.WaitGroup
	for range tasksPerTarget * len(s.targets) {
		running.Go(func() {
			for s.workOnNext(ctx) {
			}
		})
	}
	running.Go(func() { s.tick(ctx) })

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
	s.followers.Wait()
	s.close(ctx)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) close(ctx context.Context) {
	for _, t := range s.targets {
		t.polled.closeSite()
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	s.shared.Close(ending)
}

// tick polls all targets together, so that those with one repository share its answers.
func (s *Server) tick(ctx context.Context) {
	defer s.tickedAt.Store(nil)
	ticker := s.Clock.NewTicker(s.Poll)
	defer ticker.Stop()
	for {
		now := s.Clock.Now()
		s.lastPollAt.Store(&now)
		s.tickedAt.Store(&now)
		for _, t := range s.targets {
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

func (s *Server) workOnNext(ctx context.Context) (more bool) {
	j, stopped := s.queue.Get()
	if stopped {
		return false
	}
	defer s.queue.Done(j)
	if ctx.Err() != nil {
		return true
	}
	if err := s.catch(j.target, func() { s.work(ctx, j) }); err != nil {
		if j.task == verifyTarget {
			s.giveUp(ctx, j.target, err)
		}
		s.queue.AddRateLimited(j)
	}
	return true
}

func (s *Server) work(ctx context.Context, j job) {
	switch j.task {
	case pollRepository:
		s.pollRepository(ctx, j.target)
	case pollState:
		s.pollState(ctx, j.target)
	case verifyTarget:
		s.reconcile(ctx, j.target)
	case refreshGates:
		s.refreshGates(ctx, j.target)
	}
}

var errInternal = errors.New("rollcall had an internal error, which is in its log")

// catch keeps one target's panic from ending the others.
func (s *Server) catch(t *target, work func()) (err error) {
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
