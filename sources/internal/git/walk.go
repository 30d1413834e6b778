package git

import (
	"fmt"
	"iter"
	"path"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// maxDirectories limits a walk. A tiny repository can expand into a huge number of directories if its tree objects
// refer to the same subtrees many times.
const maxDirectories = 200_000

// filesUnder yields every file, symbolic link and submodule under a directory. It does not follow links, so it never
// has to fetch a file.
func (s Snapshot) filesUnder(dir string) iter.Seq2[located, error] {
	return func(yield func(located, error) bool) {
		top, err := s.find(dir, 0)
		pending := []located{top}
		for directories := 1; err == nil && len(pending) > 0; directories++ {
			next := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			var entries []treeEntry
			entries, err = s.repo.entries(next.Hash)
			if directories+len(pending) > maxDirectories {
				err = fmt.Errorf("it has more than %d directories", maxDirectories)
			}
			for _, entry := range entries {
				child := located{treeEntry: entry, path: path.Join(next.path, entry.Name)}
				if entry.Mode == filemode.Dir {
					pending = append(pending, child)
				} else if !yield(child, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(located{}, err)
		}
	}
}

// Named lists the files in the whole repository whose base names pass a test. It does not look inside submodules.
func (s Snapshot) Named(test func(name string) bool) (paths []string, _ error) {
	for file, err := range s.filesUnder(".") {
		if err != nil {
			return nil, err
		} else if test(file.Name) {
			paths = append(paths, file.path)
		}
	}
	return paths, nil
}
