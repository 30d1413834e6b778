package sources

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
)

// repoLocation says where the Terraform configuration is: in which repository, and in which directory of it.
type repoLocation struct {
	// checkout is nil when there is no checkout, or when the checkout is of another repository.
	checkout *git.Checkout
	// address is the repository's URL or path. remote is the checkout's name for it, such as "origin", or "" if it has
	// none.
	remote, address string
	// dir is the Terraform root within the repository.
	dir string
	// rootOnDisk is the Terraform root on this machine. It need not exist.
	rootOnDisk string
}

// locate works out the repository and the Terraform root. The repository is the one that --repo names, or else the
// checkout's origin, the workspace's repository, the CI job's, or another remote of the checkout, in that order.
func locate(settings repoSettings, workspace evidence.Workspace) repoLocation {
	var location repoLocation
	if !settings.noCheckout {
		location.checkout = git.FindCheckout(settings.dir, settings.env)
	}
	remotes := location.checkout.Remotes()
	location.remote = cmp.Or(settings.repo, location.checkout.DefaultRemote())
	// If the checkout has no origin, the workspace or the job is a better guide than the checkout's other remotes.
	named := settings.repo != "" || location.remote == "origin" || cmp.Or(workspace.RepoURL, settings.jobCloneURL) == ""
	if named && remotes[location.remote] != "" {
		location.address = remotes[location.remote]
	} else {
		location.remote, location.address = "", cmp.Or(settings.repo, workspace.RepoURL, settings.jobCloneURL)
		for name, address := range remotes {
			if strings.EqualFold(git.Slug(address), git.Slug(location.address)) && (location.remote == "" || name == "origin") {
				location.remote = name
			}
		}
		if location.remote == "" && location.address != "" && len(remotes) > 0 {
			location.checkout = nil
		}
	}
	location.dir = rootIn(location.checkout, settings.dir, workspace)
	location.rootOnDisk = settings.dir
	if location.checkout != nil {
		location.rootOnDisk = filepath.Join(location.checkout.Root, filepath.FromSlash(location.dir))
	}
	return location
}

// rootIn returns the Terraform root as a path within the repository. dir is the value of --dir, which wins if it is
// inside the repository. Otherwise the workspace's working directory is used.
func rootIn(checkout *git.Checkout, dir string, workspace evidence.Workspace) string {
	here := filepath.Clean(dir)
	if absolute, err := filepath.Abs(dir); err == nil && checkout != nil {
		here, _ = filepath.Rel(checkout.Root, absolute) // cannot fail, since the checkout contains dir
	}
	here = filepath.ToSlash(here)
	working := path.Clean("./" + strings.Trim(workspace.WorkingDirectory, "/"))
	inRepository := filepath.IsLocal(here)
	switch {
	case dir != "" && inRepository:
		return here
	case workspace.VCS, !inRepository:
		return working
	// A workspace that is not connected to a repository gets its code as an uploaded archive, and its working directory
	// is relative to the top of that archive. The current directory may be either that top or the root itself.
	case working == "." || strings.HasSuffix("/"+here, "/"+working):
		return here
	}
	return path.Join(here, working)
}

// openRepo opens the repository without fetching anything. It reuses the objects of the checkout and of the remote's
// mirror, where those exist.
func openRepo(ctx context.Context, settings repoSettings, location repoLocation) (*git.Repo, error) {
	repo, err := git.Open(location.address, location.checkout, settings.network, settings.env)
	if err != nil {
		return nil, err
	}
	if settings.shared != nil {
		settings.shared.mirror(location.address).Lend(ctx, repo)
	}
	settings.batch.lend(repo)
	repo.FetchFilesOnDemand()
	return repo, nil
}
