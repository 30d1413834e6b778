package sources

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// proposal is the commit of a preview.
type proposal struct {
	// head is the commit that was asked about, and merged the branch once it has that.
	head, merged string
	// base is the branch without it. It is empty for a repository's first commit.
	base string
}

// placeProposal finds the commit to preview, and leaves the branch at its base.
func (b *branch) placeProposal(ctx context.Context, options Options) error {
	conflicts, err := b.findProposal(ctx, options)
	b.proposed = []string{b.proposal.head, b.proposal.merged}
	if err == nil && len(conflicts) > 0 {
		err = b.checkConflicts(ctx, conflicts)
	}
	if err != nil || b.proposal.base == "" {
		return err
	}
	return b.follow(ctx, b.proposal.base)
}

// findProposal merges the commit to preview into the branch, and returns the files in which the two conflict.
func (b *branch) findProposal(ctx context.Context, options Options) (conflicts []string, err error) {
	revision, err := b.revision(ctx, options, options.Job.Event)
	// Without the API, the remote's own ref says where an open pull request is.
	if head := b.repo.Refs("refs/pull/")[strconv.Itoa(options.PullRequest)+"/head"]; err != nil && head != "" {
		revision, err = head, nil
	}
	if err == nil {
		err = b.follow(ctx, revision)
	}
	if err != nil {
		return nil, err
	}
	if !b.repo.Has(b.Commit) {
		return nil, &evidence.Problem{Summary: fmt.Sprintf("Neither the remote nor the checkout has commit %s", evidence.Short(b.Commit))}
	}
	b.proposal = proposal{head: b.Commit, merged: b.ancestry.Landing, base: b.Tip}
	if b.OnBranch {
		b.proposal.base, err = b.repo.Parent(ctx, b.ancestry.Landing, b.Tip)
	} else {
		b.proposal.merged, conflicts, err = b.repo.Merge(ctx, b.Tip, b.proposal.head)
	}
	return conflicts, err
}

func (b *branch) checkConflicts(ctx context.Context, conflicts []string) error {
	config, err := b.configAt(ctx, b.Tip)
	if err != nil {
		return err
	}
	if used := config.watched.Filter(conflicts); len(used) > 0 {
		return &evidence.Problem{
			Summary: fmt.Sprintf("Commit %s conflicts with %s, so what it would merge as is not known", evidence.Short(b.proposal.head), b.Name),
			Detail:  strings.Join(used, ", "),
			Hint:    "Merge " + b.Name + " into it, or rebase it.",
		}
	}
	return nil
}

// unaffected returns the evidence for the preview of a pull request that touches no file which the root uses. That
// takes no state, no cluster and no credential but git's, though a workspace's variables count if they could be read.
// It is nil for any other preview, and if that cannot be told.
func (b *BaseBranch) unaffected(ctx context.Context, options Options, workspace workspace) *evidence.Evidence {
	if options.Plan != "" || options.PullRequest == 0 && options.Job.Event.PullRequestNumber() == 0 {
		return nil
	}
	// The workspace or the settings may name another branch or root than the base was opened with.
	if where := locate(options, workspace.Workspace); where.dir != b.history.dir || cmp.Or(options.Branch, workspace.Branch, b.name) != b.name {
		return nil
	}
	placed := branch{Branch: evidence.Branch{Name: b.name, Tip: b.tip}, history: &history{place: b.history.place, repo: b.history.repo}}
	if _, err := placed.findProposal(ctx, options); err != nil || placed.proposal.base != b.tip {
		return nil
	}
	changed, err := b.history.repo.Changed(b.tip, placed.proposal.merged)
	if err != nil {
		return nil
	}
	root, err := b.rootAtTip(ctx, workspace, evidence.Variables{Files: options.VarFiles, Assignments: options.Vars})
	if err != nil || !root.isRoot(b.history.dir) || slices.ContainsFunc(changed, root.watched.Has) || slices.ContainsFunc(changed, tfcompare.IsVarFile) {
		return nil
	}
	ev := &evidence.Evidence{
		Now: options.Network.Clock.Now(), Branch: placed.Branch, Preview: &evidence.Preview{Commit: placed.proposal.head, Base: b.tip},
	}
	if placed.PullRequest != nil {
		ev.Preview.PullRequest = placed.PullRequest.Number
	}
	return ev
}

// uncommitted lists the edits on disk that someone who previews HEAD may expect to be included.
func (b *branch) uncommitted(ctx context.Context, options Options) []string {
	if b.checkout == nil || options.Job.InCI || b.checkout.Ref("HEAD") != b.proposal.head {
		return nil
	}
	config, err := b.configAt(ctx, b.Commit)
	if err != nil {
		return nil
	}
	return b.uncommittedAmong(ctx, config.watched)
}

// PreviewRoot is RootFiles with the files that the job itself has made in the checkout, such as a local
// state and Terraform's record of the selected workspace.
func (b *BaseBranch) PreviewRoot() (*RootFiles, error) {
	root, err := b.RootFiles()
	if err == nil && b.history.checkout != nil {
		root.files = withUntracked{Tree: root.files, base: b}
	}
	return root, err
}

// withUntracked reads those files by name. It lists none, so they are no part of the configuration.
type withUntracked struct {
	tree.Tree
	base *BaseBranch
}

func (w withUntracked) Read(name string) ([]byte, error) {
	checkout := w.base.history.checkout.Root
	if !tree.Exists(w.Tree, name) && w.base.IsTrusted(filepath.Join(checkout, filepath.FromSlash(name))) {
		return tree.Confined(checkout).Read(name)
	}
	return w.Tree.Read(name)
}

// InCheckout reports whether a path on this machine lies in the repository's checkout.
func (b *BaseBranch) InCheckout(name string) bool { return b.inCheckout(name) != "" }

func (b *BaseBranch) inCheckout(name string) string {
	absolute, err := filepath.Abs(name)
	if b.history.checkout == nil || err != nil {
		return ""
	}
	relative, err := filepath.Rel(b.history.checkout.Root, absolute)
	if err != nil || !filepath.IsLocal(relative) {
		return ""
	}
	return relative
}

// IsTrusted reports whether a file or a directory on this machine is not the work of the commit that is
// checked out: it lies outside the checkout, git does not track it, or the branch has the same.
func (b *BaseBranch) IsTrusted(name string) bool {
	relative := b.inCheckout(name)
	if relative == "" {
		return true
	}
	checkout, repo := b.history.checkout, b.history.repo
	root, rootErr := filepath.EvalSymlinks(checkout.Root)
	resolved, err := filepath.EvalSymlinks(filepath.Join(checkout.Root, relative))
	if rootErr != nil || err != nil {
		return true // there is nothing to read
	}
	head, headErr := repo.Snapshot(checkout.Ref("HEAD"))
	tip, tipErr := repo.Snapshot(b.tip)
	if headErr != nil || tipErr != nil {
		return false
	}
	hash := head.Hash(filepath.ToSlash(relative))
	if hash == "" {
		// A link that leads out of the repository is not found in it either.
		return resolved == filepath.Join(root, relative)
	}
	return hash == tip.Hash(filepath.ToSlash(relative))
}
