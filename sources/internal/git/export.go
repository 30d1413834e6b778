package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// export packs a snapshot's files, and those of its submodules, in the format that tree.OpenArchive reads.
func (s Snapshot) export(ctx context.Context) ([]byte, error) {
	var archive tree.ArchiveWriter
	for entry, err := range s.filesUnder(".") {
		if err == nil {
			err = s.exportEntry(&archive, entry)
		}
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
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
