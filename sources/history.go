package sources

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/tfconfig"
)

// history reads the repository at any commit, and parses each commit's configuration once.
type history struct {
	place
	repo    *git.Repo
	configs parallel.Memo[string, *configuration]
}

// configuration is the Terraform root at one commit.
type configuration struct {
	*tfconfig.Config
	files   git.Snapshot
	watched evidence.Paths
}

func (h *history) configAt(commit string) (*configuration, error) {
	return h.configs.Get(commit, func() (*configuration, error) {
		files, err := h.repo.Snapshot(commit)
		if err != nil {
			return nil, err
		}
		config, err := tfconfig.Load(files, h.dir)
		if err != nil {
			// What a file that we cannot parse uses is not known, so anything may be.
			return &configuration{config, files, evidence.Paths{"."}}, nil //nolint:nilerr // handled by watching everything
		}
		return &configuration{config, files, config.Watched()}, nil
	})
}

// deployedBranch returns a branch, by default the remote's, with its tip at hand.
func deployedBranch(ctx context.Context, repo *git.Repo, name, remote string) (branch, tip string, err error) {
	branch = cmp.Or(name, repo.DefaultBranch())
	if tip = repo.Refs("refs/heads/")[branch]; tip == "" {
		return branch, "", &evidence.Problem{Summary: fmt.Sprintf("The remote %s has no branch %q", remote, branch), Remedy: "Name the deployed branch with --branch."}
	}
	return branch, tip, repo.Fetch(ctx, tip)
}

// gitCaches owns the cache of the newest attempt to read the remote.
type gitCaches struct {
	mutex sync.Mutex
	repo  *git.Repo
}

// replace removes the previous cache. A failed attempt may have left it incomplete.
func (c *gitCaches) replace(repo *git.Repo) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.repo != nil {
		c.repo.Close()
	}
	c.repo = repo
}

func (c *gitCaches) close() { c.replace(nil) }
