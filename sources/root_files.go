package sources

import (
	"cmp"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// RootFiles is a Terraform root together with the rest of the repository's files, usually at one commit.
type RootFiles struct {
	files tree.Tree
	dir   string
}

// RootFiles returns the Terraform root at the branch's tip, for Options.RootFiles. The branch must
// stay open until Open has returned.
func (b *BaseBranch) RootFiles() (*RootFiles, error) {
	files, err := b.history.repo.Snapshot(b.tip)
	if err != nil {
		return nil, err
	}
	return &RootFiles{files: files, dir: b.history.dir}, nil
}

// In returns the same files with another directory as the root. dir is a path within the repository.
func (r RootFiles) In(dir string) *RootFiles {
	r.dir = dir
	return &r
}

// IsDirectory reports whether the branch has a directory, named as --dir would name it.
func (b *BaseBranch) IsDirectory(dir string) bool {
	files, err := b.history.repo.Snapshot(b.tip)
	if err != nil {
		return true // whoever reads the directory reports the error
	}
	entries, _ := files.List(b.InRepository(dir))
	return len(entries) > 0
}

// open returns the Terraform root whose cloud or backend block says where the state is kept. For an untrusted
// repository, reads cannot leave the checkout.
func (s rootSettings) open() tfconfig.Root {
	root := tfconfig.Root{Files: tree.Disk(s.dir), Dir: ".", Vars: s.env, Untrusted: s.untrusted, TrustedHosts: s.trustedHosts}
	root.Previewed = s.preview != nil
	switch {
	case s.rootFiles != nil:
		root.Files, root.Dir, root.Cache = s.rootFiles.files, s.rootFiles.dir, s.parsed
	case s.noCheckout:
		root.Files = tree.Memory{}
	case s.untrusted:
		root.Files = tree.Confined(filepath.Clean(s.dir))
		checkout := git.FindCheckout(s.dir, s.env)
		if checkout != nil {
			root.Files, root.Dir = tree.Confined(checkout.Root), rootIn(checkout, cmp.Or(s.dir, "."), evidence.Workspace{})
		}
	}
	return root
}
