package sources

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
)

// place is where the configuration lives in git.
type place struct {
	// checkout is nil when there is none, or when it is of another repository.
	checkout *git.Checkout
	// remote is the name that the checkout has for address, if any.
	remote, address string
	// dir is the Terraform root within the repository.
	dir string
}

func locate(options Options, workspace evidence.Workspace) place {
	var p place
	if !options.NoCheckout {
		p.checkout = git.FindCheckout(options.Dir, options.Env)
	}
	remotes := p.checkout.Remotes()
	p.remote = cmp.Or(options.Repo, p.checkout.DefaultRemote())
	// Without origin, the workspace or the job knows better than the checkout's other remotes do.
	named := options.Repo != "" || p.remote == "origin" || cmp.Or(workspace.RepoURL, options.Job.CloneURL()) == ""
	if named && remotes[p.remote] != "" {
		p.address = remotes[p.remote]
	} else {
		p.remote, p.address = "", cmp.Or(options.Repo, workspace.RepoURL, options.Job.CloneURL())
		for name, address := range remotes {
			if strings.EqualFold(git.Slug(address), git.Slug(p.address)) && (p.remote == "" || name == "origin") {
				p.remote = name
			}
		}
		if p.remote == "" && p.address != "" && len(remotes) > 0 {
			p.checkout = nil
		}
	}
	p.dir = rootIn(p.checkout, options.Dir, workspace)
	return p
}

// rootOnDisk returns the Terraform root on this machine. It need not exist.
func (p place) rootOnDisk(options Options) string {
	if p.checkout == nil {
		return options.Dir
	}
	return filepath.Join(p.checkout.Root, filepath.FromSlash(p.dir))
}

func rootIn(checkout *git.Checkout, dir string, workspace evidence.Workspace) string {
	here := filepath.Clean(dir)
	if absolute, err := filepath.Abs(dir); err == nil && checkout != nil {
		here, _ = filepath.Rel(checkout.Root, absolute) // FindCheckout found Root above it
	}
	here = filepath.ToSlash(here)
	working := path.Clean("./" + strings.Trim(workspace.WorkingDirectory, "/"))
	inRepository := filepath.IsLocal(here)
	switch {
	case dir != "" && inRepository:
		return here
	case workspace.VCS, !inRepository:
		return working
	// For an upload, the working directory is relative to wherever the archive starts.
	case working == "." || strings.HasSuffix("/"+here, "/"+working):
		return here
	}
	return path.Join(here, working)
}
