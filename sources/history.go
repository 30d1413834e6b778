package sources

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// history reads the repository at any commit, and works out once which files each commit's root uses.
type history struct {
	repoLocation
	repo      *git.Repo
	downloads *downloads
	inputs    inputs
	// proposed holds the commit of a preview, and that commit as it would merge. They are not trusted.
	proposed []string
	configs  parallel.Memo[string, *configuration]
}

// describe returns a commit that leads to tip, with the root's files that it changed, and its first parent.
func (h *history) describe(ctx context.Context, sha, tip string, root *configuration) (evidence.Commit, string, error) {
	parent, err := h.repo.Parent(ctx, sha, tip)
	if err != nil {
		return evidence.Commit{}, "", err
	}
	changed, err := h.watchedChanges(root, parent, sha)
	return evidence.Commit{SHA: sha, Time: h.repo.CommitTime(sha), Watched: changed}, parent, err
}

// evaluator evaluates the root against a state, at the commits that lead to tip.
func (h *history) evaluator(tip string, state []*tfstate.Instance) *tfcompare.Evaluator {
	input := h.inputs.Input
	input.State, input.Modules = state, h.downloads.deployed.modules
	return &tfcompare.Evaluator{
		History: evaluatorHistory{h, tip}, Input: input, VarFiles: h.inputs.varFiles, AllVarFiles: h.inputs.allVarFiles, Checkout: h.runCheckout(),
	}
}

// runCheckout returns what we know of the working copy that Terraform ran in, or nil if it had none.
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

// evaluatorHistory is the history that leads to a commit which the remote advertises.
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
	return c.repo.ParentAtHand(commit)
}

// deployedBranch returns a branch, by default the remote's, with its tip at hand.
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
