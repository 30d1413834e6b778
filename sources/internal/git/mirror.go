package git

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/httpx"
)

// maxMirrorFetches is how many fetches a Mirror makes before it starts again with an empty cache. Each fetch adds a
// packfile, so the cache would otherwise grow without limit.
const maxMirrorFetches = 100

// Mirror caches a remote's refs and recent commits for a process that reads the remote repeatedly. It is safe for
// concurrent use.
type Mirror struct {
	address string
	// busy is the lock for the fields below. It is a channel so that a caller can stop waiting when the remote hangs.
	busy chan struct{}
	// repo holds the current cache. retired holds the previous cache, which is kept because a Repo may still be reading
	// objects from it. See Lend.
	repo, retired *Repo
	fetches       int
	// askedAt is when the remote's refs were last requested, and err is the error of that request.
	askedAt time.Time
	err     error
}

// NewMirror returns an empty Mirror without contacting the remote. Call Close to remove its cache.
func NewMirror(address string) *Mirror {
	return &Mirror{address: address, busy: make(chan struct{}, 1)}
}

func (m *Mirror) lock(ctx context.Context) error {
	select {
	case m.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return evidence.RequestProblem("The git remote "+Display(m.address)+" did not answer", context.Cause(ctx))
	}
}

func (m *Mirror) unlock() { <-m.busy }

// Heads is a remote's refs at one moment, by their short names.
type Heads struct {
	Branches, Tags map[string]string
	Default        string
}

// Sync returns the remote's refs, and fetches the tip of a branch. An empty branch means the default branch. If the
// refs were last requested at or after since, Sync reuses that answer.
func (m *Mirror) Sync(ctx context.Context, branch string, since time.Time, network httpx.Network, vars env.Vars) (Heads, error) {
	if err := m.lock(ctx); err != nil {
		return Heads{}, err
	}
	defer m.unlock()
	if m.repo == nil || m.fetches >= maxMirrorFetches {
		if err := m.replaceCache(network, vars); err != nil {
			return Heads{}, err
		}
	}
	// A failed request is only reused by a caller with the same variables and timeout. With other credentials, the
	// request might succeed.
	failedForOthers := m.err != nil && (!maps.Equal(m.repo.vars, vars) || m.repo.network.IdleTimeout != network.IdleTimeout)
	if m.askedAt.IsZero() || m.askedAt.Before(since) || failedForOthers {
		m.repo.network, m.repo.vars = network, vars
		m.askedAt = network.Clock.Now()
		m.err = m.repo.ReadRefs(ctx)
		if errors.Is(ctx.Err(), context.Canceled) {
			m.askedAt = time.Time{} // the next caller has not been cancelled
		}
	}
	if m.err != nil {
		return Heads{}, m.err
	}
	heads := Heads{Branches: m.repo.Refs("refs/heads/"), Tags: m.repo.Refs("refs/tags/"), Default: m.repo.DefaultBranch()}
	if branch == "" {
		branch = heads.Default
	}
	tip := heads.Branches[branch]
	if tip == "" || m.repo.Has(tip) {
		return heads, nil
	}
	m.fetches++
	err := m.repo.Fetch(ctx, tip)
	if err != nil {
		m.askedAt = time.Time{} // the branch may have moved since
	}
	return heads, err
}

func (m *Mirror) replaceCache(network httpx.Network, vars env.Vars) error {
	repo, err := Open(m.address, nil, network, vars)
	if err != nil {
		return err
	}
	if m.retired != nil {
		m.retired.Close()
	}
	m.repo, m.retired, m.fetches, m.askedAt = repo, m.repo, 0, time.Time{}
	return nil
}

// Lend gives a newly opened Repo access to the objects that the mirror currently holds, so that the Repo does not have
// to fetch them.
func (m *Mirror) Lend(ctx context.Context, to *Repo) {
	if m.lock(ctx) != nil {
		return
	}
	defer m.unlock()
	if m.repo != nil {
		m.repo.lendObjects(to)
	}
}

// Lend gives a newly opened Repo of the same remote the objects that r has fetched, and r's answer to the first call of ReadRefs.
// Nothing may fetch through r at the same time, and r must stay open for as long as the other Repo does.
func (r *Repo) Lend(to *Repo) {
	if r.address == to.address {
		r.lendObjects(to)
		to.lentRefs = r.advertised
	}
}

func (r *Repo) lendObjects(to *Repo) {
	store := newStore(osfs.New(r.cacheDir.path))
	// The first lookup makes the store list its packfiles, and it ignores any that are added later. That is necessary,
	// because the shallow boundary that is copied below only describes the packfiles that exist at this moment.
	_ = store.HasEncodedObject(plumbing.ZeroHash)
	to.stores = append(to.stores, store)
	maps.Copy(to.haves, r.haves)
	maps.Copy(to.shallow, r.shallow)
	// The lender may have fetched the parents of a commit at which the checkout's history ends.
	if r.checkout != nil {
		maps.DeleteFunc(to.shallow, func(commit plumbing.Hash, _ bool) bool { return !r.shallow[commit] })
	}
}

// Close removes the cache. If the mirror is in use, Close waits, and gives up when ctx ends.
func (m *Mirror) Close(ctx context.Context) {
	if m.lock(ctx) != nil {
		return
	}
	defer m.unlock()
	for _, repo := range []*Repo{m.repo, m.retired} {
		if repo != nil {
			repo.Close()
		}
	}
	m.repo, m.retired = nil, nil
}
