package kube

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/schema"
)

// activeInterval is how often an active kind is asked for, if it is neither watched nor awaited.
const activeInterval = 10 * time.Second

// maxWatchPause bounds the pause before a watch that failed is tried again.
const maxWatchPause = 30 * time.Second

// Mirror answers a wait's repeated reads from memory. It starts from what a read has seen, and
// watches each list or object from the first time that it is asked for.
//
// Its kinds may be behind the cluster and each other, so no verdict may rest on it.
type Mirror struct {
	ctx     context.Context
	changed chan struct{}

	mutex sync.Mutex
	// unused holds the read's views that nobody has asked for yet. Both it and feeds are oldest first.
	unused  []*view
	feeds   []*feed
	refused map[request]error
	round   round
}

// round is one read from the mirror.
type round struct {
	number  int
	awaited []string
	// moved means that a workload or an awaited kind had changed since it was last read.
	moved bool
}

// feed is a view in use.
type feed struct {
	follower
	resource Resource
	// hasNews means that it has changed since it was last read.
	hasNews atomic.Bool

	// asking guards the rest, which says when the view was last known to be current.
	asking sync.Mutex
	at     time.Time
	round  int
}

// NewMirror starts from a finished read. Its watches end with ctx.
func NewMirror(ctx context.Context, read *Session) *Mirror {
	return &Mirror{ctx: ctx, changed: make(chan struct{}, 1), unused: read.newestViews(), refused: map[request]error{}}
}

// Changed receives when a watch has brought news, or has failed, since the round began.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

func (m *Mirror) signal() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// Watching reports whether Changed tells of a change to anything that has been asked for.
func (m *Mirror) Watching() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return !slices.ContainsFunc(m.feeds, func(f *feed) bool { return !f.isWatching() })
}

// BeginRound comes before each read. The awaited kinds are asked for in every round, unless they are watched.
func (m *Mirror) BeginRound(awaited []string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.round = round{number: m.round.number + 1, awaited: awaited}
	select {
	case <-m.changed:
	default:
	}
}

func (m *Mirror) answer(ctx context.Context, r request) ([]item, error) {
	f, err := m.find(r)
	if err != nil {
		return nil, err
	}
	if f != nil {
		if err := m.catchUp(ctx, f); err != nil {
			return nil, err
		}
		if items, covered := f.answer(r); covered {
			return items, nil
		}
	}
	found, err := r.send(ctx)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err == nil {
		m.start(newView(r, nil, found))
	} else if apierrors.IsForbidden(err) {
		m.refused[r.identity()] = err
	}
	return found.items, err
}

// find returns the newest feed that covers a request, or nil. Its error is the server's earlier refusal.
func (m *Mirror) find(r request) (*feed, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, f := range slices.Backward(m.feeds) {
		if f.resource == r.Resource && f.covers(r) {
			return f, nil
		}
	}
	for at, v := range slices.Backward(m.unused) {
		if v.covers(r) {
			m.unused = slices.Delete(m.unused, at, at+1)
			return m.start(v.clone()), nil
		}
	}
	return nil, m.refused[r.identity()]
}

func (f *feed) covers(r request) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.view.covers(r)
}

func (f *feed) answer(r request) (items []item, covered bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !f.view.covers(r) {
		return nil, false
	}
	return f.view.answer(r), true
}

// start needs the mutex.
func (m *Mirror) start(v *view) *feed {
	f := &feed{resource: v.Resource, at: v.connection.clock.Now(), round: m.round.number}
	f.view, f.changed = v, func(types.NamespacedName) {
		f.hasNews.Store(true)
		m.signal()
	}
	m.feeds = append(m.feeds, f)
	go func() {
		defer m.signal()
		defer func() { _ = recover() }() // polls then ask the server, where a panic can be reported
		for pause := time.Second; ; pause = min(2*pause, maxWatchPause) {
			err := f.follow(m.ctx)
			m.signal() // whoever waits can no longer count on this watch
			if isRefusal(err) || httpx.Sleep(m.ctx, pause) != nil {
				return
			}
		}
	}()
	return f
}

// catchUp asks the server again for a feed that is not watched, if that is due.
func (m *Mirror) catchUp(ctx context.Context, f *feed) error {
	f.asking.Lock()
	defer f.asking.Unlock()
	m.mutex.Lock()
	round := m.round
	m.mutex.Unlock()
	r := f.current().request
	now, awaited := r.connection.clock.Now(), slices.Contains(round.awaited, f.resource.Kind)
	// A workload's revisions change only along with the workload.
	isRevision := f.resource == replicaSets || f.resource == controllerRevisions
	isStale := now.Sub(f.at) >= activeInterval && !isRevision
	due := awaited || isActive(f.resource) && (round.moved || isStale)
	switch {
	case f.isWatching():
	case !due || f.round == round.number:
		return nil
	default:
		if err := f.refresh(ctx, r); err != nil {
			return err
		}
	}
	// News from a watch counts too, since the right to watch a workload may not extend to what it owns.
	isWorkload := f.resource.Group() == "apps" && !isRevision
	if f.hasNews.Swap(false) && (awaited || isWorkload) {
		m.mutex.Lock()
		m.round.moved = true
		m.mutex.Unlock()
	}
	f.at, f.round = now, round.number
	return nil
}

// isActive reports whether a kind's status may say that a wait is over, or is in vain. Without a
// watch, any other kind stays as it was first read, unless it is awaited.
func isActive(resource Resource) bool {
	isCustom := schema.Builtin(resource.APIVersion, resource.Kind) == nil
	return resource == pods || resource == nodes || resource.Group() == "apps" || resource.Group() == "batch" || isCustom
}
