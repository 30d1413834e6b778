package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
)

// This file limits how long a pass outlives the sources that it rests on. Verifications cannot do that: they wait for a slot, and then
// for each silent server in turn. So an outage is timed from the first poll or heartbeat that gets no good answer. While it lasts the
// source is probed, and if it lasts too long, the verifications that depend on the source are interrupted and it is posted.

const (
	// heartbeatInterval is how often each cluster is probed. It is not polled, and a watch does not notice that its server is silent.
	heartbeatInterval = 10 * time.Second
	// probeInterval is the pause between probes during an outage. A probe does not wait for the one before it, which may never return.
	probeInterval = 5 * time.Second
	// probesAtOnce is how many probes of one source may be waiting for an answer. The oldest is cancelled to make room.
	probesAtOnce = 8
	// probePace is the least time for each outage between two rounds of probes, so that many outages at once add little load.
	probePace = 250 * time.Millisecond

	// An outage is posted once it has lasted for --request-timeout and one of these. With the default settings that is at most 80 s
	// after a polled source last answered, and 70 s after a cluster did.
	polledSourceGrace = 20 * time.Second
	clusterGrace      = 30 * time.Second
)

// role is what a target reads a source for.
type role int

const (
	forBranch role = iota
	forList
	forState
	forCluster
)

// use is one target's need of a source.
type use struct {
	target *target
	role   role
}

// dependency is a source that some targets need. They share its probes.
type dependency struct {
	probe     sources.Probe
	uses      map[use]bool
	isCluster bool
	// patience is how long an outage may last before it is posted.
	patience time.Duration
	// outage is nil while the source has answered all that it was asked.
	outage *outage
}

// outage begins with a request, and ends with the first good answer to that or a later request. Most last for a moment.
type outage struct {
	// failure is the problem of the latest request that has failed, or nil.
	failure *evidence.Problem
	// isOverdue means that the outage has outlasted the patience.
	isOverdue bool
	stop      context.CancelFunc
}

// dependencies holds the sources of all targets. Its mutex guards every dependency and outage, and is taken before a target's.
type dependencies struct {
	mutex sync.Mutex
	byKey map[string]*dependency
}

// dependOn replaces the sources that a target needs in one role, and returns them. With --once it does nothing.
func (s *Server) dependOn(t *target, as role, probes ...sources.Probe) (needed []*dependency) {
	if s.queue == nil {
		return nil
	}
	s.dependencies.mutex.Lock()
	defer s.dependencies.mutex.Unlock()
	grace := polledSourceGrace
	if as == forCluster {
		grace = clusterGrace
	}
	own, all := use{t, as}, s.dependencies.byKey
	patience := s.network(t).IdleTimeout + grace
	for _, probe := range probes {
		key := probe.Key + " " + patience.String()
		d := cmp.Or(all[key], &dependency{uses: map[use]bool{}, isCluster: as == forCluster, patience: patience})
		if !d.uses[own] && d.outage != nil && d.outage.isOverdue {
			t.update(func() { t.hasOutageToPost = true })
			s.queue.Add(job{t, verifyTarget})
		}
		// The newest probe has the newest credentials.
		all[key], d.probe, d.uses[own] = d, probe, true
		needed = append(needed, d)
	}
	for key, d := range all {
		if !slices.Contains(needed, d) {
			delete(d.uses, own)
		}
		if len(d.uses) == 0 {
			s.endOutage(d)
			delete(all, key)
		}
	}
	return needed
}

// expectAnswer notes that some sources were sent a request at the given time, and returns the function to call with its error. ctx is
// the context of the target's job. A request that ends because the job is interrupted says nothing about the source.
func (s *Server) expectAnswer(ctx context.Context, asked []*dependency, at time.Time) (answered func(error)) {
	s.dependencies.mutex.Lock()
	defer s.dependencies.mutex.Unlock()
	outages := make([]*outage, len(asked))
	for i, d := range asked {
		if d.outage == nil && len(d.uses) > 0 {
			probing, stop := context.WithCancel(s.lifetime)
			o := &outage{stop: stop}
			d.outage = o
			s.watchers.Go(func() { s.followOutage(probing, d, o, at) })
		}
		outages[i] = d.outage
	}
	return func(err error) {
		for i, d := range asked {
			if ctx.Err() == nil {
				s.noteAnswer(d, outages[i], err)
			}
		}
	}
}

// noteAnswer records how a request ended that was sent during an outage. It is of no account if that outage is over.
func (s *Server) noteAnswer(d *dependency, during *outage, err error) {
	s.dependencies.mutex.Lock()
	defer s.dependencies.mutex.Unlock()
	switch {
	case during == nil || d.outage != during:
	case err != nil:
		during.failure = evidence.AsProblem(err)
	default:
		s.endOutage(d)
	}
}

// endOutage has the targets that an outage has affected verified at once. The caller holds the mutex.
func (s *Server) endOutage(d *dependency) {
	o := d.outage
	if o == nil {
		return
	}
	o.stop()
	d.outage = nil
	if o.failure == nil && !o.isOverdue {
		return
	}
	s.lastPollAt.Store(new(s.Clock.Now())) // so that no poll is given a failed reply again
	for each := range d.uses {
		t, wasUnread := each.target, false
		t.update(func() { t.hung, wasUnread = false, t.status.report == nil || len(t.status.report.Unread()) > 0 })
		s.queue.Forget(job{t, verifyTarget})
		if o.isOverdue {
			t.log.Info("a source answers again", "source", d.probe.Source)
			t.interrupt() // a request that was sent during the outage may never be answered
			for _, again := range []task{listTargets, pollState, pollRepository, refreshGates} {
				s.queue.Add(job{t, again})
			}
		}
		if o.isOverdue || wasUnread {
			s.queue.Add(job{t, verifyTarget})
		}
	}
}

// followOutage probes a source until ctx ends, and declares the outage overdue when it has lasted too long.
func (s *Server) followOutage(ctx context.Context, d *dependency, o *outage, since time.Time) {
	// However long ago the outage began, a probe gets the chance to end it.
	due := s.Clock.Now().Add(max(d.patience-s.Clock.Since(since), 2*probeInterval))
	s.watchers.Go(func() {
		if httpx.Sleep(ctx, s.Clock, due.Sub(s.Clock.Now())) == nil {
			s.declareOverdue(d, o)
		}
	})
	var cancels []context.CancelFunc
	for pause := probeInterval; httpx.Sleep(ctx, s.Clock, pause) == nil; pause = s.probePause(d) {
		if len(cancels) == probesAtOnce {
			cancels[0]()
			cancels = cancels[1:]
		}
		asking, cancel := context.WithCancel(ctx)
		cancels = append(cancels, cancel)
		s.watchers.Go(func() { s.noteAnswer(d, o, s.probe(asking, d)) })
	}
}

// probePause returns the pause before a source's next probe. Clusters are few, so they are not slowed down.
func (s *Server) probePause(of *dependency) time.Duration {
	s.dependencies.mutex.Lock()
	defer s.dependencies.mutex.Unlock()
	var paced time.Duration
	for _, d := range s.dependencies.byKey {
		if d.outage != nil && !of.isCluster {
			paced += probePace
		}
	}
	return max(probeInterval, paced)
}

// probe sends a source its probe, and gives up after the source's patience.
func (s *Server) probe(ctx context.Context, d *dependency) error {
	s.dependencies.mutex.Lock()
	probe := d.probe
	s.dependencies.mutex.Unlock()
	ctx, cancel := context.WithTimeout(ctx, d.patience)
	defer cancel()
	answer, err := engine.Guard(ctx, s.Clock, func() error { return probe.Ask(ctx) }, nil)
	if _, isPanic := errors.AsType[engine.PanicError](err); isPanic {
		return errInternal // a verification sends the same request, and logs the panic
	}
	if ctx.Err() != nil {
		return errNoAnswerFrom(probe)
	}
	return answer
}

func (s *Server) declareOverdue(d *dependency, o *outage) {
	s.dependencies.mutex.Lock()
	defer s.dependencies.mutex.Unlock()
	if d.outage != o {
		return
	}
	o.isOverdue = true
	for each := range d.uses {
		t := each.target
		t.log.Warn("a source cannot be read", "source", d.probe.Source, "seconds", d.patience.Seconds())
		t.update(func() { t.hasOutageToPost = true })
		t.interrupt()
		s.queue.Add(job{t, verifyTarget})
		s.queue.Add(job{t, listTargets})
	}
}

// sendHeartbeats probes each cluster at every heartbeatInterval, until ctx ends.
func (s *Server) sendHeartbeats(ctx context.Context) {
	ticker := s.Clock.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C():
		case <-ctx.Done():
			return
		}
		var clusters []*dependency
		s.dependencies.mutex.Lock()
		for _, d := range s.dependencies.byKey {
			if d.isCluster && d.outage == nil {
				clusters = append(clusters, d)
			}
		}
		s.dependencies.mutex.Unlock()
		for _, d := range clusters {
			answered := s.expectAnswer(ctx, []*dependency{d}, s.Clock.Now())
			s.watchers.Go(func() { answered(s.probe(ctx, d)) })
		}
	}
}

// trouble describes the outages of one target's sources.
type trouble struct {
	// isFailing means that the latest request to some source has failed, or is overdue. gitIsFailing says so of git.
	isFailing, gitIsFailing bool
	// overdue is the problem of an overdue outage, or nil.
	overdue *evidence.Problem
}

func (s *Server) troubleOf(t *target) (found trouble) {
	s.dependencies.mutex.Lock()
	defer s.dependencies.mutex.Unlock()
	for _, as := range []role{forBranch, forList, forState, forCluster} {
		for _, d := range s.dependencies.byKey {
			o := d.outage
			if !d.uses[use{t, as}] || o == nil || o.failure == nil && !o.isOverdue {
				continue
			}
			found.isFailing, found.gitIsFailing = true, found.gitIsFailing || as == forBranch || as == forList
			if o.isOverdue && found.overdue == nil {
				// The detail is left out, because only a verification knows all the credentials that it might quote.
				last := cmp.Or(o.failure, errNoAnswerFrom(d.probe))
				found.overdue = &evidence.Problem{Summary: last.Summary, Hint: last.Hint}
			}
		}
	}
	return found
}

func errNoAnswerFrom(probe sources.Probe) *evidence.Problem {
	return &evidence.Problem{Summary: probe.Source + " does not answer"}
}
