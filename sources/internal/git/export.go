package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// maxDirectories ends the export of a repository whose few trees refer to each other many times over.
const maxDirectories = 100_000

// export returns a snapshot's files, and those of its submodules, as a tree.Archive.
func (s Snapshot) export(ctx context.Context) ([]byte, error) {
	var archive tree.ArchiveWriter
	directories := 0
	var add func(dir string, hash plumbing.Hash) error
	add = func(dir string, hash plumbing.Hash) error {
		if directories++; directories > maxDirectories {
			return fmt.Errorf("it has more than %d directories", maxDirectories)
		}
		entries, err := s.repo.entries(hash)
		for i := 0; err == nil && i < len(entries); i++ {
			entry := located{treeEntry: entries[i], path: path.Join(dir, entries[i].Name)}
			if entry.Mode == filemode.Dir {
				err = add(entry.path, entry.Hash)
			} else {
				err = s.exportEntry(&archive, entry)
			}
		}
		return errors.Join(err, context.Cause(ctx))
	}
	if err := add(".", s.root); err != nil {
		return nil, err
	}
	return archive.Finish()
}

func (s Snapshot) exportEntry(archive *tree.ArchiveWriter, entry located) error {
	var data []byte
	var err error
	switch entry.Mode {
	case filemode.Submodule:
		submodule := s.submoduleAt(entry)
		if submodule.Address == "" {
			return nil
		}
		files, err := s.openSubmodule(submodule)
		if err != nil {
			return fmt.Errorf("its submodule %s could not be fetched: %w", entry.path, err)
		}
		return archive.AddAll(entry.path, files)
	case filemode.Symlink:
		data, err = s.repo.blob(entry.Hash)
	default:
		data, err = s.readFile(entry)
	}
	header := tree.ArchiveEntry{Name: entry.path, Size: int64(len(data)), Link: entry.Mode == filemode.Symlink}
	if filtered, ok := errors.AsType[*tree.FilteredError](err); ok {
		header.Filter = filtered.Filter
	} else if err != nil {
		return err
	}
	return archive.Add(header, bytes.NewReader(data))
}
