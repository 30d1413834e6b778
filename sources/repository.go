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

// repoLocation is where the configuration lives in git.
type repoLocation struct {
	// checkout is nil when there is none, or when it is of another repository.
	checkout *git.Checkout
	// remote is the name that the checkout has for address, if any.
	remote, address string
	// dir is the Terraform root within the repository.
	dir string
	// rootOnDisk is the Terraform root on this machine. It need not exist.
	rootOnDisk string
}

func locate(settings repoSettings, workspace evidence.Workspace) repoLocation {
	var location repoLocation
	if !settings.noCheckout {
		location.checkout = git.FindCheckout(settings.dir, settings.env)
	}
	remotes := location.checkout.Remotes()
	location.remote = cmp.Or(settings.repo, location.checkout.DefaultRemote())
	// Without origin, the workspace or the job knows better than the checkout's other remotes do.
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

// openRepo starts from what the checkout or the remote's mirror holds, if there is one.
func openRepo(ctx context.Context, settings repoSettings, location repoLocation) (*git.Repo, error) {
	repo, err := git.Open(location.address, location.checkout, settings.network, settings.env)
	if err != nil {
		return nil, err
	}
	if settings.shared != nil {
		settings.shared.mirror(location.address).Lend(ctx, repo)
	}
	repo.FetchFilesOnDemand()
	return repo, nil
}
