package tree

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Confined is a Tree for a directory on disk. It rejects any path or symbolic link that leads out of the directory.
type Confined string

// Resolve implements Tree.
func (c Confined) Resolve(name string) (string, error) {
	root, err := os.OpenRoot(string(c))
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	_, err = root.Stat(filepath.FromSlash(name))
	return name, err
}

// Read implements Tree.
func (c Confined) Read(name string) ([]byte, error) {
	if _, err := c.Resolve(name); err != nil {
		return nil, err
	}
	return Disk(c).Read(name)
}

// List implements Tree.
func (c Confined) List(dir string) ([]Entry, error) {
	if _, err := c.Resolve(dir); err != nil {
		return nil, err
	}
	return Disk(c).List(dir)
}

// Memory is a Tree that maps the paths of files to their content.
type Memory map[string]string

// Read implements Tree.
func (m Memory) Read(name string) ([]byte, error) {
	content, ok := m[path.Clean(name)]
	if !ok {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return []byte(content), nil
}

// List implements Tree.
func (m Memory) List(dir string) ([]Entry, error) {
	prefix := strings.TrimPrefix(path.Clean(dir)+"/", "./")
	isDir := map[string]bool{}
	for name := range m {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			first, _, nested := strings.Cut(rest, "/")
			isDir[first] = nested
		}
	}
	if len(isDir) == 0 {
		return nil, &fs.PathError{Op: "list", Path: dir, Err: fs.ErrNotExist}
	}
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(isDir)) {
		entries = append(entries, Entry{Name: name, Dir: isDir[name]})
	}
	return entries, nil
}

// Resolve implements Tree.
func (m Memory) Resolve(name string) (string, error) {
	name = path.Clean(name)
	if _, ok := m[name]; ok {
		return name, nil
	}
	_, err := m.List(name)
	return name, err
}

// Sub is a Tree for one directory of another tree. A path cannot lead out of the directory, but a symbolic link can.
type Sub struct {
	Tree Tree
	Dir  string
}

func (s Sub) path(name string) string { return path.Join(s.Dir, path.Clean("/"+name)) }

// Read implements Tree.
func (s Sub) Read(name string) ([]byte, error) { return s.Tree.Read(s.path(name)) }

// List implements Tree.
func (s Sub) List(dir string) ([]Entry, error) { return s.Tree.List(s.path(dir)) }

// Resolve implements Tree. It returns name unchanged, because a link's target may be outside the directory.
func (s Sub) Resolve(name string) (string, error) {
	_, err := s.Tree.Resolve(s.path(name))
	return name, err
}
