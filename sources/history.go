package sources

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// history gives access to the repository at any commit, and can evaluate the Terraform root there. It caches which
// files the root uses at each commit.
type history struct {
	repoLocation
	repo      *git.Repo
	downloads *downloads
	inputs    inputs
	// proposed holds the commit of a preview, and the result of merging it. Neither is trusted.
	proposed []string
	configs  parallel.Memo[string, *configuration]
	// chartIDs holds the id of the local chart at a commit and a path, which many releases may share.
	chartIDs parallel.Memo[[2]string, string]
}

// describe returns a commit with the watched files that it changed, and its first parent. The commit must be an
// ancestor of tip.
func (h *history) describe(ctx context.Context, sha, tip string, root *configuration) (evidence.Commit, string, error) {
	parent, err := h.repo.Parent(ctx, sha, tip)
	if err != nil {
		return evidence.Commit{}, "", err
	}
	changed, err := h.watchedChanges(root, parent, sha)
	return evidence.Commit{SHA: sha, Time: h.repo.CommitTime(sha), Watched: changed}, parent, err
}

// evaluator returns what evaluates the Terraform root at tip or at any ancestor of it. References to other resources
// are resolved from state, which may be nil.
func (h *history) evaluator(tip string, state []*tfstate.Instance) *tfcompare.Evaluator {
	input := h.inputs.Input
	input.State, input.Modules = state, h.downloads.deployed.modules
	return &tfcompare.Evaluator{
		History: evaluatorHistory{h, tip}, Input: input,
		VarFiles: h.inputs.varFiles, AllVarFiles: h.inputs.allVarFiles, Checkout: h.runCheckout(),
	}
}

// runCheckout returns what is known about the working copy that Terraform ran in, which may have had files that git
// lacks. It returns nil if a push started the run, because such a run has only the commit.
func (h *history) runCheckout() *tfcompare.Checkout {
	if h.inputs.fromPush {
		return nil
	}
	if h.checkout != nil && !h.inputs.noDisk {
		if head, err := h.repo.Snapshot(h.checkout.Ref("HEAD")); err == nil {
			return &tfcompare.Checkout{Disk: tree.Disk(h.checkout.Root), Head: head}
		}
	}
	return &tfcompare.Checkout{}
}

// evaluatorHistory gives package tfcompare the commits that lead to tip, which must be a commit that the remote
// advertises.
type evaluatorHistory struct {
	*history
	tip string
}

func (c evaluatorHistory) Files(ctx context.Context, commit string) (tree.Tree, error) {
	return c.filesAt(ctx, commit)
}

func (c evaluatorHistory) Changed(from, to string) ([]string, error) { return c.repo.Changed(from, to) }

func (c evaluatorHistory) Time(commit string) time.Time { return c.repo.CommitTime(commit) }

func (c evaluatorHistory) Parent(ctx context.Context, commit string, fetch bool) (string, error) {
	if fetch {
		return c.repo.Parent(ctx, commit, c.tip)
	}
	return c.repo.ParentIfFetched(commit)
}

// deployedBranch returns the name and the tip of a branch, and fetches the tip. An empty name means the remote's
// default branch. remote is used only in the error.
func deployedBranch(ctx context.Context, repo *git.Repo, name, remote string) (branch, tip string, err error) {
	branch = cmp.Or(name, repo.DefaultBranch())
	tip = repo.Refs("refs/heads/")[branch]
	if tip == "" {
		return branch, "", &evidence.Problem{
			Summary: fmt.Sprintf("The remote %s has no branch %q", remote, branch),
			Hint:    "Name the deployed branch with --branch.",
		}
	}
	return branch, tip, repo.Fetch(ctx, tip)
}
