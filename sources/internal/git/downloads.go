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

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Downloads fetches the repositories of modules and submodules, as opposed to the deployed repository. It is safe for
// concurrent use. Close it when done.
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
	// Client decides whether the address is trusted, and provides the download cache.
	Client  *fetch.Client
	Address string
	// SSHKey is a private key in PEM, or empty.
	SSHKey string
}

type remoteKey struct {
	Source
	// onDisk is the directory where a submodule would be if it is checked out. It is empty for a module.
	onDisk string
}

type archiveKey struct {
	Source
	commit string
}

// Revision is the commit that a ref currently points to.
type Revision struct {
	Commit string
	// Branch means that the ref is a branch, so it may have pointed to another commit at the last apply.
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

// Retry forgets the downloads that failed, so that they are tried again when they are next needed.
func (d *Downloads) Retry() {
	d.remotes.ForgetErrors()
	d.archives.ForgetErrors()
}

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Resolve finds the commit that a tag, a branch or a SHA names. An empty ref means the default branch. If the remote
// cannot be reached, Resolve returns the remote's last answer from the cache, if there is one.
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

// Ancestors returns up to count commits of the first-parent history before a commit, newest first.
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
		commit, err = remote.ParentIfFetched(commit)
		if commit == "" {
			break
		}
		ancestors = append(ancestors, commit)
	}
	return ancestors, err
}

// Archive returns the files of a commit, including those of its submodules.
func (d *Downloads) Archive(ctx context.Context, source Source, commit string) (*tree.Archive, error) {
	return d.sharedArchive(ctx, remoteKey{Source: source}, commit)
}

// Submodule returns the files of a submodule of the deployed repository. If the submodule is checked out and has the
// commit, nothing is downloaded.
func (d *Downloads) Submodule(ctx context.Context, client *fetch.Client, submodule Submodule) (*tree.Archive, error) {
	key := remoteKey{Source: Source{Client: client, Address: submodule.Address}}
	if d.Checkout != nil {
		key.onDisk = filepath.Join(d.Checkout.Root, filepath.FromSlash(submodule.Path))
	}
	return d.sharedArchive(ctx, key, submodule.Commit)
}

// sharedArchive builds each archive once, however many callers ask for it.
func (d *Downloads) sharedArchive(ctx context.Context, from remoteKey, commit string) (*tree.Archive, error) {
	return d.archives.Get(archiveKey{from.Source, commit}, func() (*tree.Archive, error) {
		return d.archive(ctx, from, commit, 0)
	})
}

// maxNesting limits how deeply submodules may be nested.
const maxNesting = 5

func (d *Downloads) archive(ctx context.Context, from remoteKey, commit string, nesting int) (*tree.Archive, error) {
	address, err := noteAddress(from.Source)
	if err != nil {
		return nil, err
	} else if nesting > maxNesting {
		return nil, fmt.Errorf("its submodules are nested more than %d deep", maxNesting)
	}
	key := "git commit " + address.Path + " " + commit
	defer from.Client.TakeTurn(address, key)()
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
		source := Source{Client: from.Client, Address: nested.Address, SSHKey: from.SSHKey}
		return d.archive(ctx, remoteKey{Source: source}, nested.Commit, nesting+1)
	}).export(ctx)
	if err != nil {
		return nil, err
	}
	from.Client.Store(address, key, data)
	return tree.OpenArchive(data)
}

// repoWith returns a Repo in which a commit is available. It prefers a checked-out submodule to a download.
func (d *Downloads) repoWith(ctx context.Context, from remoteKey, commit string) (*Repo, error) {
	gitDir := gitDirOf(from.onDisk)
	if from.onDisk != "" && gitDir != "" {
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

// open opens a Repo, and remembers it so that Close can remove its cache.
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

// noteAddress parses a source's address, and tells the client that the address is in use.
func noteAddress(source Source) (*url.URL, error) {
	address, err := ParseAddress(source.Address)
	if err == nil {
		source.Client.RecordAddress(address)
	}
	return address, err
}

// ParseAddress parses a URL, a local path, or an scp-style address such as git@HOST:PATH.
func ParseAddress(address string) (*url.URL, error) {
	host, name, _ := strings.Cut(address, ":")
	switch {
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
