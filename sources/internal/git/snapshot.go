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

// maxLinks limits how many symbolic links are followed in a row, which ends a loop of links.
const maxLinks = 20

// Snapshot is the files of one commit. It implements tree.Tree.
type Snapshot struct {
	repo *Repo
	root plumbing.Hash
	// openSubmodule is nil if submodules are left out.
	openSubmodule func(Submodule) (*tree.Archive, error)
}

// Snapshot returns the files of a commit, which must have been fetched.
func (r *Repo) Snapshot(sha string) (Snapshot, error) {
	r.snapshots.ForgetErrors() // the commit may have been fetched since
	return r.snapshots.Get(sha, func() (Snapshot, error) {
		commit, err := r.commit(plumbing.NewHash(sha))
		if err != nil {
			return Snapshot{}, fmt.Errorf("read commit %s: %w", sha, err)
		}
		return Snapshot{repo: r, root: commit.TreeHash}, nil
	})
}

// entries returns the entries of a directory. The zero hash stands for an empty directory.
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
	if r.lacks(hash) {
		if err := r.fetchBlobs(hash); err != nil {
			return nil, err
		}
	}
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

// located is a tree entry together with its path after symbolic links are resolved. If the requested path leads into a
// submodule, the entry is the submodule, and rest is the remainder of the path inside it.
type located struct {
	treeEntry
	path, rest string
}

// child returns an entry of a directory.
func (l located) child(entry treeEntry) located {
	if l.path == "." {
		return located{treeEntry: entry, path: entry.Name}
	}
	return located{treeEntry: entry, path: l.path + "/" + entry.Name}
}

// find looks up a path. It follows symbolic links, and stops at a submodule. links counts the links followed so far.
func (s Snapshot) find(name string, links int) (located, error) {
	found := located{treeEntry: treeEntry{Mode: filemode.Dir, Hash: s.root}, path: "."}
	missing := func() error { return &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist} }
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		switch {
		case part == ".":
			continue
		case found.Mode == filemode.Submodule:
			found.rest = path.Join(found.rest, part)
			continue
		case found.Mode != filemode.Dir || links > maxLinks:
			return located{}, missing()
		}
		entries, err := s.repo.entries(found.Hash)
		if err != nil {
			return located{}, err
		}
		at := slices.IndexFunc(entries, func(e treeEntry) bool { return e.Name == part })
		if at < 0 {
			return located{}, missing()
		}
		child := found.child(entries[at])
		if child.Mode != filemode.Symlink {
			found = child
			continue
		}
		target, err := s.blob(child)
		if err == nil {
			found, err = s.find(path.Join(found.path, string(target)), links+1)
		}
		if err != nil {
			return located{}, err
		}
	}
	return found, nil
}

// enter looks up a path like find. If the path leads into a submodule, it also returns that submodule's files.
func (s Snapshot) enter(name string) (located, tree.Tree, error) {
	found, err := s.find(name, 0)
	if err != nil {
		return found, nil, err
	}
	submodule, err := s.inSubmodule(found)
	return found, submodule, err
}

// Resolve implements tree.Tree.
func (s Snapshot) Resolve(name string) (string, error) {
	found, err := s.find(name, 0)
	if err != nil || found.rest == "" {
		return found.path, err
	}
	submodule, err := s.inSubmodule(found)
	if err != nil {
		return "", err
	}
	inner, err := submodule.Resolve(found.rest)
	return path.Join(found.path, inner), err
}

// Hash returns the git object ID of a file or a directory, or "" if there is none. For a path inside a submodule, it
// returns the submodule's commit.
func (s Snapshot) Hash(name string) string {
	if found, err := s.find(name, 0); err == nil {
		return found.Hash.String()
	}
	return ""
}

// Read implements tree.Tree. It returns the content that the file would have in a checkout.
func (s Snapshot) Read(name string) ([]byte, error) {
	found, submodule, err := s.enter(name)
	switch {
	case err != nil:
		return nil, err
	case submodule != nil:
		return submodule.Read(found.rest)
	}
	return s.readFile(found)
}

func (s Snapshot) readFile(file located) ([]byte, error) {
	blob, err := s.blob(file)
	if err != nil {
		return nil, err
	}
	return s.checkOut(file, blob)
}

func (s Snapshot) checkOut(file located, blob []byte) ([]byte, error) {
	attributes := s.attributesOf(file.path)
	filter := attributes.filter(blob)
	if filter != "" {
		return blob, &tree.FilteredError{Name: file.path, Filter: filter}
	}
	return attributes.checkOut(blob, file.Hash), nil
}

// WithExpectedContent returns a view of the snapshot that reads faster when the caller can guess the content of files. The keys
// of guesses are paths relative to dir. If a guess hashes to the file's object ID, Read uses the guess, which is much
// quicker than unpacking the file. A wrong guess is ignored.
func (s Snapshot) WithExpectedContent(dir string, guesses map[string][]byte) tree.Tree {
	return expecting{Snapshot: s, prefix: dir + "/", guesses: guesses}
}

type expecting struct {
	Snapshot
	prefix  string
	guesses map[string][]byte
}

func (e expecting) Read(name string) ([]byte, error) {
	guess, ok := e.guesses[strings.TrimPrefix(name, e.prefix)]
	if found, err := e.find(name, 0); ok && err == nil && plumbing.ComputeHash(plumbing.BlobObject, guess) == found.Hash {
		return e.checkOut(found, guess)
	}
	return e.Snapshot.Read(name)
}

// List implements tree.Tree. It leaves out broken links. It lists submodules only after WithSubmodules.
func (s Snapshot) List(dir string) ([]tree.Entry, error) {
	found, submodule, err := s.enter(dir)
	switch {
	case submodule != nil:
		return submodule.List(found.rest)
	case err != nil || found.Mode != filemode.Dir:
		return nil, err
	}
	entries, err := s.repo.entries(found.Hash)
	listed := make([]tree.Entry, 0, len(entries))
	for _, child := range entries {
		if child.Mode != filemode.Symlink && child.Mode != filemode.Submodule {
			listed = append(listed, tree.Entry{Name: child.Name, Dir: child.Mode == filemode.Dir})
			continue
		}
		target, broken := found.child(child), error(nil)
		if child.Mode == filemode.Symlink {
			target, broken = s.find(target.path, 0)
		}
		isSubmodule := target.Mode == filemode.Submodule
		if broken != nil || isSubmodule && (s.openSubmodule == nil || s.submoduleAt(target).Address == "") {
			continue
		}
		entry := tree.Entry{Name: child.Name, Dir: target.Mode == filemode.Dir || isSubmodule, Link: child.Mode == filemode.Symlink}
		if target.rest != "" {
			inside, _ := s.List(path.Join(target.path, target.rest)) // a link may lead to a file of a submodule
			entry.Dir = len(inside) > 0
		}
		listed = append(listed, entry)
	}
	return listed, err
}

// Changed lists the files that differ between two commits. from may be "" for the empty tree.
func (r *Repo) Changed(from, to string) ([]string, error) {
	// Every target of a list asks about the same commits. An error is not kept, since the commit may be fetched later.
	r.changes.ForgetErrors()
	files, err := r.changes.Get([2]string{from, to}, func() ([]string, error) { return r.compareCommits(from, to) })
	return slices.Clone(files), err
}

func (r *Repo) compareCommits(from, to string) ([]string, error) {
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

// diff appends the paths that differ between two trees to files. go-git's diff is not used, because it cannot read
// objects from more than one store.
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
