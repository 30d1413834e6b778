package tfcompare

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Checkout is a working copy in which Terraform may have run. Both trees are nil if there is none.
type Checkout struct {
	// Disk is the working copy's files, and Head is the files of the commit that it has checked out.
	Disk, Head tree.Tree
}

// has reports whether the checkout has a file that git does not track.
func (c Checkout) has(name string) bool {
	return c.Disk != nil && tree.Exists(c.Disk, name) && !tree.Exists(c.Head, name)
}

// untracked says which files outside git may exist when Terraform runs, because a pipeline may write them first. These
// are the checkout's untracked files, and any file that a .gitignore covers.
type untracked struct {
	commit   tree.Tree
	checkout Checkout
}

// MayExist implements tfeval.Untracked.
func (u untracked) MayExist(name string) bool { return u.checkout.has(name) || u.ignored(name) }

// MayMatch implements tfeval.Untracked.
func (u untracked) MayMatch(glob string) bool {
	dir, _ := doublestar.SplitPattern(glob)
	found := u.ignored(glob)
	if u.checkout.Disk == nil {
		return found
	}
	// A directory that cannot be listed has no such files.
	_ = tree.Walk(u.checkout.Disk, dir, func(relative string, entry tree.Entry) error {
		name := path.Join(dir, relative)
		if found || entry.Dir && strings.HasPrefix(entry.Name, ".") {
			return fs.SkipDir
		}
		found = !entry.Dir && doublestar.MatchUnvalidated(glob, name) && u.checkout.has(name)
		return nil
	})
	return found
}

// ignored reports whether one of the commit's .gitignore files covers a path.
func (u untracked) ignored(name string) bool {
	parts := strings.Split(name, "/")
	var patterns []gitignore.Pattern
	for depth := range parts {
		rules, _ := u.commit.Read(path.Join(path.Join(parts[:depth]...), ".gitignore")) // most directories have none
		for line := range strings.Lines(string(rules)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				patterns = append(patterns, gitignore.ParsePattern(line, parts[:depth]))
			}
		}
	}
	return gitignore.NewMatcher(patterns).Match(parts, false)
}

// withAutoVarFiles is a commit's files, plus the untracked var files in the checkout that Terraform loads
// automatically.
type withAutoVarFiles struct {
	tree.Tree
	checkout Checkout
	root     string
}

func (w withAutoVarFiles) fromDisk(name string) bool {
	return path.Dir(name) == w.root && isAutoLoaded(name) && !tree.Exists(w.Tree, name) && w.checkout.has(name)
}

func (w withAutoVarFiles) Read(name string) ([]byte, error) {
	if w.fromDisk(name) {
		return w.checkout.Disk.Read(name)
	}
	return w.Tree.Read(name)
}

func (w withAutoVarFiles) List(dir string) ([]tree.Entry, error) {
	entries, err := w.Tree.List(dir)
	if err != nil || dir != w.root || w.checkout.Disk == nil {
		return entries, err
	}
	onDisk, _ := w.checkout.Disk.List(dir) // the checkout may be at a commit that lacks the directory
	onDisk = slices.DeleteFunc(onDisk, func(entry tree.Entry) bool { return !w.fromDisk(path.Join(dir, entry.Name)) })
	all := slices.Concat(entries, onDisk)
	slices.SortFunc(all, func(a, b tree.Entry) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}
