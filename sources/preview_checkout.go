package sources

import (
	"context"
	"path/filepath"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// uncommitted lists the watched files with uncommitted changes, when a developer previews HEAD. The preview does not
// include those changes, which may be a surprise.
func (b *branch) uncommitted(ctx context.Context, inCI bool) []string {
	if !b.previewsOwnHead(inCI) {
		return nil
	}
	config, err := b.configAt(ctx, b.Commit)
	if err != nil {
		return nil
	}
	return b.uncommittedAmong(ctx, config.watched)
}

// previewsOwnHead reports whether a developer is previewing the commit that they have checked out.
func (b *branch) previewsOwnHead(inCI bool) bool {
	return b.checkout != nil && !inCI && b.checkout.Ref("HEAD") == b.proposal.head
}

// PreviewRoot is like RootFiles, but also gives access to the files that the job itself has made in the checkout, such
// as a local state and Terraform's record of the selected workspace.
func (b *BaseBranch) PreviewRoot() (*RootFiles, error) {
	root, err := b.RootFiles()
	if err == nil && b.history.checkout != nil {
		root.files = withUntracked{Tree: root.files, base: b}
	}
	return root, err
}

// withUntracked is the base branch's tree, plus the untracked files of the checkout. Those can be read by name but are
// never listed, so they cannot become part of the configuration.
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

// inCheckout returns a path relative to the checkout, or "" if it lies outside.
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

// IsTrusted reports whether a file or a directory on this machine is safe from the commit that is checked out. That is
// so if it lies outside the checkout, if git does not track it, or if the base branch has the same content.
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
		// The commit does not seem to have this path. But a path through a symlink that leads out of the repository
		// looks the same, so require that no link is involved.
		return resolved == filepath.Join(root, relative)
	}
	return hash == tip.Hash(filepath.ToSlash(relative))
}
