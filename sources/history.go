package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/declared"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// history reads the repository at any commit, and parses each commit's configuration once.
type history struct {
	place
	repo    *git.Repo
	inputs  inputs
	configs parallel.Memo[string, *configuration]
}

// configuration is the Terraform root at one commit.
type configuration struct {
	*tfconfig.Config
	files git.Snapshot
	// watched returns the files that the root uses.
	watched func() evidence.Paths
}

func (h *history) configAt(commit string) (*configuration, error) {
	return h.configs.Get(commit, func() (*configuration, error) {
		files, err := h.repo.Snapshot(commit)
		if err != nil {
			return nil, err
		}
		config, err := h.inputs.Cache.Load(files, h.dir)
		watched := func() evidence.Paths {
			if err != nil {
				// What a file that we cannot parse uses is not known, so anything may be.
				return evidence.Paths{"."}
			}
			return h.watchedAt(commit, files, config)
		}
		return &configuration{config, files, sync.OnceValue(watched)}, nil
	})
}

// watchedAt joins the paths that the root's text names with those that its evaluation reads.
func (h *history) watchedAt(commit string, files git.Snapshot, root *tfconfig.Config) evidence.Paths {
	evaluator := h.evaluator(commit, nil)
	evaluator.Input.Wanted = func(string) bool { return true }
	// Evaluation bounds its own work, and fetches nothing.
	version, err := evaluator.At(context.Background(), commit)
	named := root.Watched()
	switch {
	case err != nil && root.Empty() && !errors.Is(err, tfeval.ErrNoConfiguration):
		return evidence.Paths{"."} // a Terragrunt unit that we cannot read may use anything
	case err != nil:
		for _, file := range h.inputs.varFiles {
			named = append(named, path.Join(h.dir, file.Name))
		}
		return named
	}
	if version.Root != h.dir {
		source, err := h.inputs.Cache.Load(files, version.Root)
		if err != nil {
			return evidence.Paths{"."}
		}
		named = append(named, source.Watched()...)
	}
	return version.Watched(named, h.inputs.allVarFiles)
}

// isRoot reports whether the directory holds a root module or a Terragrunt unit.
func (c *configuration) isRoot(dir string) bool {
	return !c.Empty() || tree.Exists(c.files, path.Join(dir, "terragrunt.hcl"))
}

// evaluator evaluates the root against a state, at the commits that lead to tip.
func (h *history) evaluator(tip string, state []*tfstate.Instance) *declared.Evaluator {
	input := h.inputs.Input
	input.State = state
	return &declared.Evaluator{History: commitsOf{h.repo, tip}, Input: input, VarFiles: h.inputs.varFiles, Checkout: h.runCheckout()}
}

// runCheckout returns what we know of the working copy that Terraform ran in, or nil if it had none.
func (h *history) runCheckout() *declared.Checkout {
	if h.inputs.fromPush {
		return nil
	}
	if h.checkout != nil && !h.inputs.noDisk {
		if head, err := h.repo.Snapshot(h.checkout.Ref("HEAD")); err == nil {
			return &declared.Checkout{Disk: tree.Disk(h.checkout.Root), Head: head}
		}
	}
	return &declared.Checkout{}
}

// commitsOf is the history that leads to a commit which the remote advertises.
type commitsOf struct {
	*git.Repo
	tip string
}

func (c commitsOf) Files(commit string) (tree.Tree, error) { return c.Snapshot(commit) }

func (c commitsOf) Time(commit string) time.Time { return c.CommitTime(commit) }

func (c commitsOf) Parent(ctx context.Context, commit string, fetch bool) (string, error) {
	if fetch {
		return c.Repo.Parent(ctx, commit, c.tip)
	}
	return c.ParentAtHand(commit)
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
