package git

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/forge/github"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/textfile"
)

const objectCache = 32 * cache.MiByte

// Repo is a git remote, together with the part of its history that has been fetched so far.
//
// It speaks the upload-pack protocol directly through go-git's transports, and stores no refs. go-git's own Fetch is
// not used, because it never unmarks a shallow commit and cannot reuse the objects that the checkout already has.
type Repo struct {
	// mutex guards the stores, which go-git does not make safe for concurrent use.
	mutex    sync.Mutex
	address  string
	network  httpx.Network
	vars     env.Vars
	checkout *Checkout
	config   settings
	// isOther is set for the repository of a module or a submodule. Downloads then also sets the three fields below,
	// because such a repository gets different credentials and different error messages.
	isOther        bool
	sshKey         string
	authorizations func(ctx context.Context, remote *url.URL) iter.Seq[string]
	explain        func(error) error

	// authorization is the HTTP Authorization header in use.
	authorization string
	// stateless is the HTTP session, which can be reused for many requests. It is nil for other protocols.
	stateless transport.UploadPackSession
	// advertised holds the remote's refs and capabilities. It is nil until ReadRefs has succeeded.
	advertised *packp.AdvRefs
	// lentRefs, if set, is what the next ReadRefs takes instead of asking the remote.
	lentRefs *packp.AdvRefs
	// mayBePartial allows a fetch to leave out files. incomplete is the error if such a file could not be fetched
	// later.
	mayBePartial bool
	incomplete   error

	cacheDir cacheDir
	cache    *filesystem.Storage
	// stores are the places to read objects from: the cache, and possibly the checkout or a Mirror's cache.
	stores []*filesystem.Storage
	// haves holds the commits that the remote is told it need not send.
	haves map[plumbing.Hash]bool
	// shallow holds the commits whose parents have not been fetched.
	shallow map[plumbing.Hash]bool
	trees   map[plumbing.Hash][]treeEntry
	// snapshots holds the files of each commit that has been asked for.
	snapshots parallel.Memo[string, Snapshot]
	// attributes holds the .gitattributes files that have been parsed.
	attributes parallel.Memo[plumbing.Hash, attributeLines]
	// changes caches the files that differ between two commits.
	changes parallel.Memo[[2]string, []string]
}

// newStore returns a store of objects that keeps its packfiles open, since opening one costs more than reading an object.
// It must be closed, and is not safe for concurrent use.
func newStore(files billy.Filesystem) *filesystem.Storage {
	const openPacks = 8
	return filesystem.NewStorageWithOptions(files, cache.NewObjectLRU(objectCache), filesystem.Options{MaxOpenDescriptors: openPacks})
}

// Open prepares to read a remote. checkout may be nil. Close removes the cache.
func Open(address string, checkout *Checkout, network httpx.Network, vars env.Vars) (*Repo, error) {
	dir, err := newCacheDir()
	if err != nil {
		return nil, fmt.Errorf("make a git cache: %w", err)
	}
	r := &Repo{
		address: address, network: network, vars: vars, checkout: checkout, cacheDir: dir,
		cache: newStore(osfs.New(dir.path)),
		haves: map[plumbing.Hash]bool{}, shallow: map[plumbing.Hash]bool{}, trees: map[plumbing.Hash][]treeEntry{},
	}
	r.stores = []*filesystem.Storage{r.cache}
	r.authorizations, r.explain = r.ownAuthorizations, r.explainOwn
	if checkout == nil {
		r.config = readSettings("", "", vars)
		return r, nil
	}
	r.config = checkout.config
	if !checkout.complete {
		return r, nil
	}
	if boundary, err := checkout.storage.Shallow(); err == nil {
		// The checkout comes first, because it usually has the object.
		r.stores = []*filesystem.Storage{newStore(checkout.storage.Filesystem()), r.cache}
		for _, hash := range boundary {
			r.shallow[hash] = true
		}
		if head, err := r.commit(plumbing.NewHash(checkout.Ref("HEAD"))); err == nil {
			r.haves[head.Hash] = true
		}
	}
	return r, nil
}

// Close removes the cache.
func (r *Repo) Close() {
	// A read that was given up may still be waiting for the remote. Its open files are then left to the garbage collector.
	if r.mutex.TryLock() {
		defer r.mutex.Unlock()
		for _, store := range r.stores {
			_ = store.Close() // it was only read, or is about to be removed
		}
	}
	r.cacheDir.remove()
}

// ReadRefs reads the remote's current refs. Call it before Refs or DefaultBranch.
func (r *Repo) ReadRefs(ctx context.Context) error {
	r.stateless = nil
	if r.lentRefs != nil {
		r.advertised, r.lentRefs = r.lentRefs, nil
		return nil
	}
	session, advertised, err := r.connect(ctx)
	if err != nil {
		return r.explain(err)
	}
	r.advertised = advertised
	_ = session.Close()
	return nil
}

// KeepRefs makes the next call of ReadRefs keep the refs that were read last, instead of asking the remote.
func (r *Repo) KeepRefs() { r.lentRefs = r.advertised }

// explainOwn turns an error from the deployed repository's remote into a problem with a hint.
func (r *Repo) explainOwn(err error) error {
	remote, host := Display(r.address), github.GitHost(r.vars)
	access := fmt.Sprintf("Over HTTPS, set ROLLCALL_GIT_TOKEN, or %s for %s; over SSH, add a key to the agent.",
		host.TokenVariable, host.Name)
	switch {
	case r.checkout.extension("objectformat") == "sha256" || len(host.JobCommit) == hex.EncodedLen(sha256.Size):
		return &evidence.Problem{
			Summary: "The repository names its objects by SHA-256, and rollcall reads only SHA-1 repositories",
			Hint:    "Give --release, which checks the cluster and claims nothing about a commit.",
		}
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return &evidence.Problem{Summary: "The git remote " + remote + " refused rollcall's credentials", Hint: access}
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return &evidence.Problem{
			Summary: "The git remote " + remote + " was not found, or rollcall's credentials have no access to it",
			Hint:    access,
		}
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return &evidence.Problem{
			Summary: "The git remote " + remote + " is empty",
			Hint:    "Push the deployed branch, or name another remote with --repo.",
		}
	}
	return evidence.RequestProblem("The git remote "+remote+" could not be read", err)
}

// fetch gets the wanted commits with depth-1 generations of their ancestors.
func (r *Repo) fetch(ctx context.Context, depth int, wants ...plumbing.Hash) error {
	if len(wants) == 0 {
		return nil
	}
	if err := r.uploadPack(ctx, depth, wants); err != nil && !errors.Is(err, transport.ErrEmptyUploadPackRequest) {
		return r.explain(err)
	}
	for _, want := range wants {
		if _, err := r.commit(want); err != nil {
			return r.explain(fmt.Errorf("it did not send commit %s", want))
		}
		r.haves[want] = true
	}
	return nil
}

// uploadPack fetches objects into the cache. It fetches commits with depth generations of history, or files if depth is
// 0.
func (r *Repo) uploadPack(ctx context.Context, depth int, wants []plumbing.Hash) error {
	session, advertised, err := r.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	request := packp.NewUploadPackRequestFromCapabilities(advertised.Capabilities)
	request.Wants = slices.Clone(wants)
	if depth > 0 {
		if err := r.limit(request, advertised.Capabilities, depth); err != nil {
			return err
		}
	}
	response, err := session.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Close() }()
	var pack io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response)
	} else if request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband, response)
	}
	if r.isOther {
		pack = textfile.Limit(pack, httpx.MaxReply)
	}
	if err := packfile.UpdateObjectStorage(r.cache, pack); err != nil && !errors.Is(err, packfile.ErrEmptyPackfile) {
		return textfile.ExplainLimit(err)
	}
	for _, hash := range response.Shallows {
		r.shallow[hash] = true
	}
	for _, hash := range response.Unshallows {
		delete(r.shallow, hash)
	}
	return nil
}

// limit narrows a request for commits. It excludes the commits that are already available, history beyond depth and, in
// a partial clone, all files.
func (r *Repo) limit(request *packp.UploadPackRequest, offered *capability.List, depth int) error {
	if len(r.shallow) == 0 || offered.Supports(capability.Shallow) {
		request.Haves = slices.Collect(maps.Keys(r.haves))
	}
	var err error
	if offered.Supports(capability.Shallow) {
		request.Depth, request.Shallows = packp.DepthCommits(depth), slices.Collect(maps.Keys(r.shallow))
		err = request.Capabilities.Set(capability.Shallow)
	}
	if r.isPartial() {
		request.Filter = packp.FilterBlobNone()
		err = errors.Join(err, request.Capabilities.Set(capability.Filter))
	}
	return err
}

// Refs returns the commit of each of the remote's refs under a prefix such as refs/heads/. The keys omit the prefix.
func (r *Repo) Refs(prefix string) map[string]string {
	refs := map[string]string{}
	for name, hash := range r.advertised.References {
		if peeled, ok := r.advertised.Peeled[name]; ok {
			hash = peeled
		}
		if short, ok := strings.CutPrefix(name, prefix); ok {
			refs[short] = hash.String()
		}
	}
	return refs
}

// DefaultBranch returns the branch that the remote's HEAD names, or "".
func (r *Repo) DefaultBranch() string {
	for _, symref := range r.advertised.Capabilities.Get(capability.SymRef) {
		if branch, ok := strings.CutPrefix(symref, "HEAD:refs/heads/"); ok {
			return branch
		}
	}
	return ""
}
