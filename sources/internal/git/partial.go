package git

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// With no checkout to borrow from, a Repo is a partial clone. It fetches commits and directories at once, and a file
// when that is first read. So what it costs follows the Terraform root, and not the repository.

// FetchFilesOnDemand makes a Repo that has nothing at hand a partial clone, if the remote serves those.
func (r *Repo) FetchFilesOnDemand() { r.mayBePartial = len(r.haves) == 0 }

// Incomplete returns the error with which a file could not be fetched, or nil. Some readers pass over a file that they
// cannot read, so nothing that was worked out from the repository holds after that.
func (r *Repo) Incomplete() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.incomplete
}

func (r *Repo) isPartial() bool {
	return r.mayBePartial && r.advertised != nil &&
		r.advertised.Capabilities.Supports(capability.Filter) && r.advertised.Capabilities.Supports(capability.AllowReachableSHA1InWant)
}

// lacks reports whether a file has yet to be fetched.
func (r *Repo) lacks(hash plumbing.Hash) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.isPartial() && !r.hasObject(hash)
}

func (r *Repo) hasObject(hash plumbing.Hash) bool {
	for _, store := range r.stores {
		if store.HasEncodedObject(hash) == nil {
			return true
		}
	}
	return false
}

// fetchTimeouts is how many idle timeouts one request for files may take. A read of a file has no context to end it.
const fetchTimeouts = 4

func (r *Repo) fetchBlobs(hashes ...plumbing.Hash) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	missing := map[plumbing.Hash]bool{}
	for _, hash := range hashes {
		if !r.hasObject(hash) {
			missing[hash] = true
		}
	}
	if len(missing) == 0 || r.incomplete != nil {
		return r.incomplete
	}
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeouts*r.network.WithDefaults().IdleTimeout)
	defer cancel()
	if err := r.uploadPack(ctx, 0, slices.Collect(maps.Keys(missing))); err != nil {
		r.incomplete = r.explain(err)
	}
	return r.incomplete
}

// blob returns what git stores for a file.
func (s Snapshot) blob(file located) ([]byte, error) {
	if s.repo.lacks(file.Hash) {
		if err := s.repo.fetchBlobs(append(s.configurationNear(file.path), file.Hash)...); err != nil {
			return nil, err
		}
	}
	return s.repo.blob(file.Hash)
}

// maxNearby bounds the files that are fetched with one that is needed.
const maxNearby = 1000

// configurationFile matches the names of the files that Terraform and Helm usually read.
var configurationFile = regexp.MustCompile(`\.((tf|tofu|tfvars|schema)(\.json)?|hcl|ya?ml|tpl|tmpl|tftpl|gitattributes|gitmodules|helmignore)$|^(Chart\.lock|NOTES\.txt)$`)

// configurationNear saves a request for each file. It lists the configuration files under the outermost directory around
// a file that has not too many of them.
func (s Snapshot) configurationNear(name string) (near []plumbing.Hash) {
	for dir := path.Dir(name); ; dir = path.Dir(dir) {
		var under []plumbing.Hash
		for file, err := range s.filesUnder(dir) {
			if err != nil || len(under) > maxNearby {
				return near
			} else if file.Mode == filemode.Symlink || file.Mode != filemode.Submodule && configurationFile.MatchString(file.Name) {
				under = append(under, file.Hash)
			}
		}
		if near = under; dir == "." {
			return near
		}
	}
}
