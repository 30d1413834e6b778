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

// Shared is what the readers of one long-lived process have in common: HCP Terraform's rate limits,
// and a mirror of each git remote. Its zero value is usable. Close it when done.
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

// Close removes the mirrors. It leaves one that is still in use when ctx ends.
func (s *Shared) Close(ctx context.Context) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, mirror := range s.mirrors {
		mirror.Close(ctx)
	}
}

// RunListsLeft returns, by host of HCP Terraform, how many run lists may be read without a wait.
func (s *Shared) RunListsLeft(now time.Time) map[string]int { return s.limits.RunListsLeft(now) }

// Refs is what a git remote says of a deployed branch.
type Refs struct {
	Tip string
	// Pinned is where the tag or branch in Options.Commit points, if that is one.
	Pinned string
	Queue  []forge.QueueEntry
}

// Refs asks the remote that the options name. Callers share an answer that was asked for at since or later.
func (s *Shared) Refs(ctx context.Context, options Options, since time.Time) (Refs, error) {
	heads, err := s.mirror(options.Repo).Sync(ctx, options.Branch, since, options.Network.WithDefaults(), options.Env)
	if err != nil {
		return Refs{}, err
	}
	branch := cmp.Or(options.Branch, heads.Default)
	if heads.Branches[branch] == "" {
		return Refs{}, &evidence.Problem{Summary: fmt.Sprintf("The remote %s has no branch %q", git.Display(options.Repo), branch)}
	}
	return Refs{
		Tip:    heads.Branches[branch],
		Pinned: cmp.Or(heads.Tags[options.Commit], heads.Branches[options.Commit]),
		Queue:  github.QueueEntries(heads.Branches, branch),
	}, nil
}

// hcpLimits returns the shared rate limits, or nil if s is nil.
func (s *Shared) hcpLimits() *hcp.Limits {
	if s == nil {
		return nil
	}
	return &s.limits
}
