package sources

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
)

// Shared is what the readers of one long-lived process have in common: HCP Terraform's rate limits, and a mirror of
// each git remote. Its zero value is ready to use. Close it when done.
type Shared struct {
	limits hcp.Limits

	mutex   sync.Mutex
	mirrors map[string]*git.Mirror
}

func (s *Shared) mirror(address string) *git.Mirror {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.mirrors == nil {
		s.mirrors = map[string]*git.Mirror{}
	}
	if s.mirrors[address] == nil {
		s.mirrors[address] = git.NewMirror(address)
	}
	return s.mirrors[address]
}

// Close removes the mirrors. It waits for any that are in use, and leaves them in place if ctx ends first.
func (s *Shared) Close(ctx context.Context) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, mirror := range s.mirrors {
		mirror.Close(ctx)
	}
}

// RunListsLeft returns, for each HCP Terraform host, how many more times runs may be listed before the rate limit
// forces a wait.
func (s *Shared) RunListsLeft(now time.Time) map[string]int { return s.limits.RunListsLeft(now) }

// Refs holds the refs of a git remote that matter to one deployed branch.
type Refs struct {
	Tip string
	// Pinned is the commit that Options.Commit points to, if that names a tag or a branch.
	Pinned string
	// Queue lists the entries of the branch's merge queue.
	Queue []forge.QueueEntry
}

// Refs lists the refs of the remote that the options name. It reuses another caller's answer if that was requested at
// since or later.
func (s *Shared) Refs(ctx context.Context, options Options, since time.Time) (Refs, error) {
	heads, err := s.mirror(options.Repo).Sync(ctx, options.Branch, since, options.Network.WithDefaults(), options.Env)
	if err != nil {
		return Refs{}, err
	}
	branch, tip, err := tipAmong(heads, options)
	if err != nil {
		return Refs{}, err
	}
	return Refs{
		Tip:    tip,
		Pinned: cmp.Or(heads.Tags[options.Commit], heads.Branches[options.Commit]),
		Queue:  github.QueueEntries(heads.Branches, branch),
	}, nil
}

// tipAmong returns the branch that the options name, or else the default branch, and its tip.
func tipAmong(heads git.Heads, options Options) (branch, tip string, err error) {
	branch = cmp.Or(options.Branch, heads.Default)
	if heads.Branches[branch] == "" {
		return "", "", &evidence.Problem{Summary: fmt.Sprintf("The remote %s has no branch %q", git.Display(options.Repo), branch)}
	}
	return branch, heads.Branches[branch], nil
}

// hcpLimits returns the shared rate limits, or nil if s is nil.
func (s *Shared) hcpLimits() *hcp.Limits {
	if s == nil {
		return nil
	}
	return &s.limits
}
