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

// This file makes a Repo work as a partial clone when there is no checkout to read objects from. Commits and
// directories are fetched up front, and each file is fetched when it is first read. The size of the download then
// depends on the size of the Terraform root, not on the size of the repository.

// FetchFilesOnDemand makes the Repo a partial clone, provided that it has no commits yet and the remote supports it.
func (r *Repo) FetchFilesOnDemand() { r.mayBePartial = len(r.haves) == 0 }

// Incomplete returns the error from a failed attempt to fetch a file, or nil. Some code skips files that it cannot
// read, so after such an error no result that was derived from the repository can be trusted.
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

// fetchTimeouts limits a request for files to this many times the idle timeout. Reading a file takes no context, so
// nothing else would end the request.
const fetchTimeouts = 4

// fetchBlobs fetches the missing files in one request. After one failure, every later call returns the same error.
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

// blob returns a file's content as git stores it. If the file has to be fetched, nearby configuration files are fetched
// too.
func (s Snapshot) blob(file located) ([]byte, error) {
	if s.repo.lacks(file.Hash) {
		if err := s.repo.fetchBlobs(append(s.configurationNear(file.path), file.Hash)...); err != nil {
			return nil, err
		}
	}
	return s.repo.blob(file.Hash)
}

// maxNearby limits how many other files are fetched together with a file that is needed.
const maxNearby = 1000

// configurationFile matches the names of the files that Terraform and Helm usually read.
var configurationFile = regexp.MustCompile(
	`\.((tf|tofu|tfvars|schema)(\.json)?|hcl|ya?ml|tpl|tmpl|tftpl|gitattributes|gitmodules|helmignore)$` +
		`|^(Chart\.lock|NOTES\.txt)$`)

// configurationNear lists the configuration files and symbolic links that are likely to be read along with a file, so
// that one request can fetch them all. It takes those under the file's outermost parent directory that has no more than
// about maxNearby of them.
func (s Snapshot) configurationNear(name string) (near []plumbing.Hash) {
	for dir := path.Dir(name); ; dir = path.Dir(dir) {
		var under []plumbing.Hash
		for file, err := range s.filesUnder(dir) {
			if err != nil || len(under) > maxNearby {
				return near
			}
			isConfiguration := file.Mode != filemode.Submodule && configurationFile.MatchString(file.Name)
			if isConfiguration || file.Mode == filemode.Symlink {
				under = append(under, file.Hash)
			}
		}
		near = under
		if dir == "." {
			return near
		}
	}
}
