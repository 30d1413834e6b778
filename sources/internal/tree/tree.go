// Package tree provides one read-only interface, Tree, for files from any source. The code that reads Terraform
// configuration and Helm charts therefore works the same on a directory (Disk, Confined), a download (Archive), files
// in memory (Memory) and a commit (Snapshot in package git).
package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/rollcall/rollcall/internal/textfile"
)

// MaxFile is the size of the largest file that can be read.
const MaxFile = 100 * textfile.MiB

// maxDepth limits how deeply directories may be nested, which ends a walk through a loop of symbolic links.
const maxDepth = 40

// Tree is a read-only set of files and directories. Its methods follow symbolic links. Paths use forward slashes, and
// the error for a missing path is fs.ErrNotExist.
type Tree interface {
	Read(name string) ([]byte, error)
	List(dir string) ([]Entry, error)
	// Resolve checks that a path exists, and returns it with symbolic links resolved. A tree may instead return name
	// unchanged.
	Resolve(name string) (string, error)
}

// Entry is one name in a directory.
type Entry struct {
	Name string
	Dir  bool
	// Link means that the entry is really somewhere else, as with a symbolic link. Resolve says where.
	Link bool
}

// FilteredError means that git stores a file through a filter such as git-crypt or Git LFS, so the file's real content
// is not known. Read returns this error together with the bytes that git stores.
type FilteredError struct{ Name, Filter string }

func (e *FilteredError) Error() string {
	return fmt.Sprintf("git stores %s through the filter %s, so its content is not known", e.Name, e.Filter)
}

// UnreachableError means that a path leads into a submodule that could not be downloaded. It is then not known whether
// the path exists.
type UnreachableError struct {
	// Submodule is the submodule's path, and Commit is the commit that it is pinned to.
	Submodule, Commit string
	Err               error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("commit %.7s of the submodule %s could not be fetched: %v", e.Commit, e.Submodule, e.Err)
}

// IsFiltered reports whether an error is a FilteredError.
func IsFiltered(err error) bool { return errors.As(err, new(*FilteredError)) }

// Exists reports whether the tree has a file or directory.
func Exists(t Tree, name string) bool {
	_, err := t.Resolve(name)
	return err == nil
}

// Walk calls visit for every file and directory under dir, with its path relative to dir. visit may return fs.SkipDir
// to skip a directory's contents.
func Walk(t Tree, dir string, visit func(relative string, entry Entry) error) error {
	var walk func(relative string, depth int) error
	walk = func(relative string, depth int) error {
		if depth > maxDepth {
			return fmt.Errorf("%s is nested more than %d directories deep", dir, maxDepth)
		}
		entries, err := t.List(path.Join(dir, relative))
		for i := 0; err == nil && i < len(entries); i++ {
			name := path.Join(relative, entries[i].Name)
			if err = visit(name, entries[i]); err == fs.SkipDir { //nolint:errorlint // a signal, as in fs.WalkDir
				err = nil
			} else if err == nil && entries[i].Dir {
				err = walk(name, depth+1)
			}
		}
		return err
	}
	return walk("", 0)
}

// ExpandHome replaces the ~ of a path that starts with ~/, if the home directory is known.
func ExpandHome(name, home string) string {
	if home != "" && strings.HasPrefix(name, "~/") {
		return home + name[1:]
	}
	return name
}

// Disk is a Tree for a directory on disk. Paths may lead out of the directory; use Confined to prevent that.
type Disk string

func (d Disk) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(string(d), filepath.FromSlash(name))
}

// Read implements Tree.
func (d Disk) Read(name string) ([]byte, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return textfile.ReadAll(file, MaxFile)
}

// List implements Tree.
func (d Disk) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(d.path(dir))
	var entries []Entry
	for _, entry := range found {
		if info, err := os.Stat(filepath.Join(d.path(dir), entry.Name())); err == nil {
			entries = append(entries, Entry{Name: entry.Name(), Dir: info.IsDir(), Link: entry.Type()&fs.ModeSymlink != 0})
		}
	}
	return entries, err
}

// Resolve implements Tree. It returns name unchanged, because the operating system follows links whenever the path is
// used.
func (d Disk) Resolve(name string) (string, error) {
	_, err := os.Stat(d.path(name))
	return name, err
}
