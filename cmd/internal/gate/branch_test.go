package gate_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// remote is a git remote in memory, with one branch.
type remote struct {
	mutex sync.Mutex
	// commits is oldest first.
	commits []evidence.Commit
	queue   []forge.QueueEntry

	config     string
	watchedErr error
	opened     atomic.Int32
}

func (r *remote) snapshot() ([]evidence.Commit, []forge.QueueEntry) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clip(r.commits), slices.Clip(r.queue)
}

// open reads the branch. Travel is called for each request to the remote.
func (r *remote) open(ctx context.Context, travel func(context.Context) error) (gate.Base, error) {
	b := &branch{remote: r, travel: travel}
	if err := b.Update(ctx); err != nil {
		return nil, err
	}
	r.opened.Add(1)
	return b, nil
}

// branch is a gate.Base. Like the real one, it shows the remote as it was when last asked.
type branch struct {
	remote  *remote
	travel  func(context.Context) error
	commits []evidence.Commit
	queue   []forge.QueueEntry
}

func (b *branch) Name() string                     { return "main" }
func (b *branch) Tip() string                      { return b.commits[len(b.commits)-1].SHA }
func (b *branch) QueueEntries() []forge.QueueEntry { return b.queue }
func (b *branch) Close()                           { b.remote.opened.Add(-1) }

func (b *branch) Update(ctx context.Context) error {
	b.commits, b.queue = b.remote.snapshot()
	return b.travel(ctx)
}

func (b *branch) Config(string) ([]byte, string, error) {
	return []byte(b.remote.config), config.FileName, nil
}

func (b *branch) ConfigAt(_, path string) ([]byte, string, error) { return b.Config(path) }

func (b *branch) FromTop(path string) string { return path }

func (b *branch) InRepository(dir string) string { return dir }

func (b *branch) Watched(_ context.Context, dir string, extra []string, _ evidence.Variables) (evidence.Paths, error) {
	if dir != "" {
		return append(evidence.Paths{dir}, extra...), nil
	}
	if err := b.remote.watchedErr; err != nil {
		return nil, err
	}
	return append(evidence.Paths{"infra"}, extra...), nil
}

func (b *branch) Describe(_ context.Context, sha string, watched evidence.Paths) (evidence.Commit, string, error) {
	i := slices.IndexFunc(b.commits, func(c evidence.Commit) bool { return c.SHA == sha })
	commit := b.commits[i]
	commit.Watched = watched.Filter(commit.Watched)
	if i == 0 {
		return commit, "", nil
	}
	return commit, b.commits[i-1].SHA, nil
}
