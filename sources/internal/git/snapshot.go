package git

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

type treeEntry = object.TreeEntry

const maxLinks = 20

// Snapshot is the files of one commit. It implements tree.Tree.
type Snapshot struct {
	repo *Repo
	root plumbing.Hash
}

// Snapshot returns the files of a commit that is at hand.
func (r *Repo) Snapshot(sha string) (Snapshot, error) {
	commit, err := r.commit(plumbing.NewHash(sha))
	if err != nil {
		return Snapshot{}, fmt.Errorf("read commit %s: %w", sha, err)
	}
	return Snapshot{repo: r, root: commit.TreeHash}, nil
}

func (r *Repo) entries(hash plumbing.Hash) ([]treeEntry, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if entries, ok := r.trees[hash]; ok || hash.IsZero() {
		return entries, nil
	}
	var decoded object.Tree
	encoded, err := r.object(plumbing.TreeObject, hash)
	if err == nil {
		err = decoded.Decode(encoded)
	}
	if err != nil {
		return nil, fmt.Errorf("read tree %s: %w", hash, err)
	}
	r.trees[hash] = decoded.Entries
	return decoded.Entries, nil
}

func (r *Repo) blob(hash plumbing.Hash) ([]byte, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	encoded, err := r.object(plumbing.BlobObject, hash)
	if err != nil {
		return nil, fmt.Errorf("read blob %s: %w", hash, err)
	}
	reader, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	if encoded.Size() > tree.MaxFile {
		return nil, textfile.TooLargeError{Limit: tree.MaxFile}
	}
	data := make([]byte, encoded.Size())
	_, err = io.ReadFull(reader, data)
	return data, err
}

// find follows links, and returns the entry with its real path.
func (s Snapshot) find(name string, links int) (treeEntry, string, error) {
	entry, resolved := treeEntry{Mode: filemode.Dir, Hash: s.root}, "."
	missing := &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		if part == "." {
			continue
		}
		if entry.Mode != filemode.Dir || links > maxLinks {
			return entry, "", missing
		}
		entries, err := s.repo.entries(entry.Hash)
		if err != nil {
			return entry, "", err
		}
		at := slices.IndexFunc(entries, func(e treeEntry) bool { return e.Name == part })
		if at < 0 {
			return entry, "", missing
		}
		if entry = entries[at]; entry.Mode != filemode.Symlink {
			resolved = path.Join(resolved, part)
			continue
		}
		target, err := s.repo.blob(entry.Hash)
		if err == nil {
			entry, resolved, err = s.find(path.Join(resolved, string(target)), links+1)
		}
		if err != nil {
			return entry, "", err
		}
	}
	return entry, resolved, nil
}

// Resolve implements tree.Tree.
func (s Snapshot) Resolve(name string) (string, error) {
	_, resolved, err := s.find(name, 0)
	return resolved, err
}

// Hash returns the id of a file's or a directory's content, or "".
func (s Snapshot) Hash(name string) string {
	if entry, _, err := s.find(name, 0); err == nil {
		return entry.Hash.String()
	}
	return ""
}

// Read implements tree.Tree.
func (s Snapshot) Read(name string) ([]byte, error) {
	entry, _, err := s.find(name, 0)
	if err != nil {
		return nil, err
	}
	return s.repo.blob(entry.Hash)
}

// Expecting returns the snapshot with a guess at the content of some files, by their path under dir.
// A guess that has the file's id is returned by Read, which is much quicker than unpacking the file.
func (s Snapshot) Expecting(dir string, guesses map[string][]byte) tree.Tree {
	return expecting{Snapshot: s, prefix: dir + "/", guesses: guesses}
}

type expecting struct {
	Snapshot
	prefix  string
	guesses map[string][]byte
}

func (e expecting) Read(name string) ([]byte, error) {
	guess, ok := e.guesses[strings.TrimPrefix(name, e.prefix)]
	if ok && plumbing.ComputeHash(plumbing.BlobObject, guess).String() == e.Hash(name) {
		return guess, nil
	}
	return e.Snapshot.Read(name)
}

// List implements tree.Tree. It leaves out submodules and broken links.
func (s Snapshot) List(dir string) ([]tree.Entry, error) {
	entry, _, err := s.find(dir, 0)
	if err != nil || entry.Mode != filemode.Dir {
		return nil, err
	}
	entries, err := s.repo.entries(entry.Hash)
	var listed []tree.Entry
	for _, child := range entries {
		target, broken := child, error(nil)
		if child.Mode == filemode.Symlink {
			target, _, broken = s.find(path.Join(dir, child.Name), 0)
		}
		if broken == nil && target.Mode != filemode.Submodule {
			listed = append(listed, tree.Entry{Name: child.Name, Dir: target.Mode == filemode.Dir})
		}
	}
	return listed, err
}

// Changed lists the files that differ between two commits. from may be "" for the empty tree.
func (r *Repo) Changed(from, to string) ([]string, error) {
	var before Snapshot
	after, err := r.Snapshot(to)
	if err == nil && from != "" {
		before, err = r.Snapshot(from)
	}
	if err != nil {
		return nil, err
	}
	var files []string
	err = r.diff("", before.root, after.root, &files)
	slices.Sort(files)
	return slices.Compact(files), err
}

// diff is not go-git's, which cannot read from two stores.
func (r *Repo) diff(dir string, before, after plumbing.Hash, files *[]string) error {
	sides := map[string][2]treeEntry{}
	for side, hash := range []plumbing.Hash{before, after} {
		entries, err := r.entries(hash)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			pair := sides[entry.Name]
			pair[side] = entry
			sides[entry.Name] = pair
		}
	}
	for name, pair := range sides {
		if pair[0] == pair[1] {
			continue
		}
		var dirs [2]plumbing.Hash
		for side, entry := range pair {
			if entry.Mode == filemode.Dir {
				dirs[side] = entry.Hash
			} else if entry.Name != "" {
				*files = append(*files, path.Join(dir, name))
			}
		}
		if err := r.diff(path.Join(dir, name), dirs[0], dirs[1], files); err != nil {
			return err
		}
	}
	return nil
}
