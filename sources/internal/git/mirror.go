package git

import (
	"context"
	"maps"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/httpx"
)

// maxMirrorFetches bounds a mirror's packs, of which each fetch adds one. It then starts afresh.
const maxMirrorFetches = 100

// Mirror keeps a remote's refs and recent commits for a process that reads it again and again. It is
// safe for concurrent use.
type Mirror struct {
	address string
	// busy guards the rest. It is a channel so that a caller can give up on a remote that hangs.
	busy chan struct{}
	// retired is the cache before this one, from which a Repo may still be borrowing.
	repo, retired *Repo
	fetches       int
	// askedAt is when the newest question was sent, and err its outcome.
	askedAt time.Time
	err     error
}

// NewMirror sends no request. Close removes the cache.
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

// Sync returns the remote's refs, and has the tip of a branch at hand; "" is the default branch. Callers
// share an answer, as long as it was asked for no earlier than since.
func (m *Mirror) Sync(ctx context.Context, branch string, since time.Time, network httpx.Network, vars env.Vars) (Heads, error) {
	if err := m.lock(ctx); err != nil {
		return Heads{}, err
	}
	defer m.unlock()
	if m.repo == nil || m.fetches >= maxMirrorFetches {
		if err := m.startAfresh(network, vars); err != nil {
			return Heads{}, err
		}
	}
	// Another caller's failure may come from its own credentials, unless they are ours too.
	failedForOthers := m.err != nil && (!maps.Equal(m.repo.vars, vars) || m.repo.network.IdleTimeout != network.IdleTimeout)
	if m.askedAt.IsZero() || m.askedAt.Before(since) || failedForOthers {
		m.repo.network, m.repo.vars = network, vars
		m.askedAt = network.Clock.Now()
		m.err = m.repo.Ask(ctx)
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

func (m *Mirror) startAfresh(network httpx.Network, vars env.Vars) error {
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

// Lend lets a Repo that has just been opened read what the mirror holds now, so that it need not fetch that.
func (m *Mirror) Lend(ctx context.Context, to *Repo) {
	if m.lock(ctx) != nil {
		return
	}
	defer m.unlock()
	if m.repo == nil {
		return
	}
	store := filesystem.NewStorage(osfs.New(m.repo.cacheDir), cache.NewObjectLRU(objectCache))
	// This fixes the store's list of packs. Where a later pack's history ends would not be known.
	_ = store.HasEncodedObject(plumbing.ZeroHash)
	to.stores = append(to.stores, store)
	maps.Copy(to.haves, m.repo.haves)
	maps.Copy(to.shallow, m.repo.shallow)
}

// Close removes the cache, unless ctx ends while it is in use.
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
