package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Downloads reads other repositories than the deployed one: modules and submodules. It is safe for concurrent
// use. Close it when done.
type Downloads struct {
	// Own is the address of the deployed repository, and Checkout its working copy, which may be nil.
	Own      string
	Checkout *Checkout

	remotes  parallel.Memo[remoteKey, *otherRemote]
	archives parallel.Memo[archiveKey, *tree.Archive]

	mutex  sync.Mutex
	opened []*Repo
}

// Source is a repository to download.
type Source struct {
	// Client says whether the address is trusted.
	Client  *fetch.Client
	Address string
	// SSHKey is a private key in PEM, or empty.
	SSHKey string
}

type remoteKey struct {
	Source
	// onDisk is where a submodule may be checked out.
	onDisk string
}

type archiveKey struct {
	Source
	commit string
}

// Revision is what a ref stands for now.
type Revision struct {
	Commit string
	// Branch means that the ref is a branch, which may have been elsewhere at the last apply.
	Branch bool
}

// Close removes the git caches.
func (d *Downloads) Close() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, repo := range d.opened {
		repo.Close()
	}
	d.opened = nil
}

// Retry forgets the downloads that failed.
func (d *Downloads) Retry() {
	d.remotes.ForgetErrors()
	d.archives.ForgetErrors()
}

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Resolve finds the commit of a tag, a branch or a SHA. An empty ref is the default branch. If the remote
// cannot be asked, the answer is its last one, where the cache has that.
func (d *Downloads) Resolve(ctx context.Context, source Source, ref string) (Revision, error) {
	if fullSHA.MatchString(ref) {
		return Revision{Commit: ref}, nil
	}
	address, err := noteAddress(source)
	if err != nil {
		return Revision{}, err
	}
	var revision Revision
	key := "git ref " + address.Path + " " + ref
	remote, err := d.remote(ctx, remoteKey{Source: source})
	if err != nil {
		if last, found := source.Client.Cached(address, key); found {
			_, err = fmt.Sscan(string(last), &revision.Commit, &revision.Branch)
		}
		return revision, err
	}
	if revision, err = remote.resolve(ctx, ref); err == nil {
		source.Client.Store(address, key, fmt.Appendln(nil, revision.Commit, revision.Branch))
	}
	return revision, err
}

// Ancestors returns the first-parent history before a commit, newest first, up to a number of commits.
func (d *Downloads) Ancestors(ctx context.Context, source Source, commit string, count int) ([]string, error) {
	remote, err := d.remote(ctx, remoteKey{Source: source})
	if err != nil {
		return nil, err
	}
	remote.mutex.Lock()
	defer remote.mutex.Unlock()
	err = remote.deepen(ctx, count+1, commit)
	var ancestors []string
	for err == nil && len(ancestors) < count {
		if commit, err = remote.ParentAtHand(commit); commit == "" {
			break
		}
		ancestors = append(ancestors, commit)
	}
	return ancestors, err
}

// Archive returns the files of a commit as a recursive clone has them.
func (d *Downloads) Archive(ctx context.Context, source Source, commit string) (*tree.Archive, error) {
	return d.sharedArchive(ctx, remoteKey{Source: source}, commit)
}

// Submodule is Archive for a submodule of the deployed repository. If the checkout has its commit, nothing
// is downloaded.
func (d *Downloads) Submodule(ctx context.Context, client *fetch.Client, submodule Submodule) (*tree.Archive, error) {
	key := remoteKey{Source: Source{Client: client, Address: submodule.Address}}
	if d.Checkout != nil {
		key.onDisk = filepath.Join(d.Checkout.Root, filepath.FromSlash(submodule.Path))
	}
	return d.sharedArchive(ctx, key, submodule.Commit)
}

func (d *Downloads) sharedArchive(ctx context.Context, from remoteKey, commit string) (*tree.Archive, error) {
	return d.archives.Get(archiveKey{from.Source, commit}, func() (*tree.Archive, error) { return d.archive(ctx, from, commit, 0) })
}

// maxNesting bounds submodules within submodules.
const maxNesting = 5

func (d *Downloads) archive(ctx context.Context, from remoteKey, commit string, nesting int) (*tree.Archive, error) {
	address, err := noteAddress(from.Source)
	if err != nil {
		return nil, err
	} else if nesting > maxNesting {
		return nil, fmt.Errorf("its submodules are nested more than %d deep", maxNesting)
	}
	key := "git commit " + address.Path + " " + commit
	if data, found := from.Client.Cached(address, key); found {
		return tree.OpenArchive(data)
	}
	repo, err := d.repoWith(ctx, from, commit)
	if err != nil {
		return nil, err
	}
	files, err := repo.Snapshot(commit)
	if err != nil {
		return nil, err
	}
	data, err := files.WithSubmodules(func(nested Submodule) (*tree.Archive, error) {
		return d.archive(ctx, remoteKey{Source: Source{Client: from.Client, Address: nested.Address, SSHKey: from.SSHKey}}, nested.Commit, nesting+1)
	}).export(ctx)
	if err != nil {
		return nil, err
	}
	from.Client.Store(address, key, data)
	return tree.OpenArchive(data)
}

// repoWith returns a repository that has a commit at hand.
func (d *Downloads) repoWith(ctx context.Context, from remoteKey, commit string) (*Repo, error) {
	if gitDir := gitDirOf(from.onDisk); from.onDisk != "" && gitDir != "" {
		repo, err := d.open(from.Address, openCheckout(from.onDisk, gitDir, from.Client.Vars), from.Client)
		if err == nil && repo.Has(commit) {
			return repo, nil
		}
	}
	remote, err := d.remote(ctx, remoteKey{Source: from.Source})
	if err != nil {
		return nil, err
	}
	return remote.Repo, remote.fetchCommit(ctx, commit)
}

func (d *Downloads) open(address string, checkout *Checkout, client *fetch.Client) (*Repo, error) {
	network := client.Network
	network.Base = client.Transport().Base
	repo, err := Open(address, checkout, network, client.Vars)
	if err == nil {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.opened = append(d.opened, repo)
	}
	return repo, err
}

func noteAddress(source Source) (*url.URL, error) {
	address, err := ParseAddress(source.Address)
	if err == nil {
		source.Client.Note(address)
	}
	return address, err
}

// ParseAddress reads a URL, a path, or an address in the form of scp, such as git@HOST:PATH.
func ParseAddress(address string) (*url.URL, error) {
	switch host, name, _ := strings.Cut(address, ":"); {
	case isLocalPath(address):
		return &url.URL{Scheme: "file", Path: filepath.ToSlash(address)}, nil
	case !strings.HasPrefix(name, "//"):
		address = "ssh://" + host + "/" + strings.TrimPrefix(name, "/")
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("its address is not a git URL") // the parser's error would quote a password
	}
	return parsed, nil
}

// resolve prefers a tag to a branch of the same name, as git does.
func (r *otherRemote) resolve(ctx context.Context, ref string) (Revision, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, name := range []string{ref, "refs/tags/" + ref, "refs/heads/" + ref} {
		if commit := r.Refs("")[name]; commit != "" {
			return Revision{Commit: commit, Branch: !strings.HasPrefix(name, "refs/tags/")}, nil
		}
	}
	switch {
	case (ref == "" || ref == "HEAD") && r.advertised.Head != nil:
		return Revision{Commit: r.advertised.Head.String(), Branch: true}, nil
	case hexadecimal.MatchString(ref):
		if commit, err := r.Resolve(ctx, ref, r.head()); !errors.Is(err, ErrNoCommit) {
			return Revision{Commit: commit}, err
		}
	}
	return Revision{}, fmt.Errorf("the repository at %s has no tag, branch or commit %q", r.host, ref)
}

func (r *otherRemote) head() string {
	if r.advertised.Head == nil {
		return plumbing.ZeroHash.String()
	}
	return r.advertised.Head.String()
}

// fetchCommit asks for the commit alone. A server that serves only the tips of its refs is asked for more.
func (r *otherRemote) fetchCommit(ctx context.Context, commit string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.Has(commit) {
		return nil
	}
	defer r.client.Announce("a git repository from " + r.host)()
	err := r.deepen(ctx, 1, commit)
	if err == nil && !r.Has(commit) {
		_, err = r.Resolve(ctx, commit, r.head())
	}
	if errors.Is(err, ErrNoCommit) {
		return fmt.Errorf("the repository at %s has no commit %s", r.host, commit)
	}
	return err
}
