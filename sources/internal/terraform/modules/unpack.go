package modules

import (
	"archive/tar"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ulikunitz/xz"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// unpack reads a zip file, or a tar file that may be compressed with gzip, bzip2 or xz.
func unpack(data []byte, pinned bool) (download, error) {
	var err error
	if !bytes.HasPrefix(data, []byte("PK")) {
		data, err = tarToArchive(data)
	}
	var archive *tree.Archive
	if err == nil {
		archive, err = tree.OpenArchive(data)
	}
	if err != nil {
		return download{}, fmt.Errorf("its package cannot be unpacked: %w", err)
	}
	return fromArchive(archive, pinned), nil
}

func decompress(data []byte) (io.Reader, error) {
	compressed := bytes.NewReader(data)
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return gzip.NewReader(compressed)
	case bytes.HasPrefix(data, []byte("BZh")):
		return bzip2.NewReader(compressed), nil
	case bytes.HasPrefix(data, []byte("\xfd7zXZ")):
		return xz.NewReader(compressed)
	default:
		return compressed, nil
	}
}

func tarToArchive(data []byte) ([]byte, error) {
	plain, err := decompress(data)
	if err != nil {
		return nil, err
	}
	var archive tree.ArchiveWriter
	entries := tar.NewReader(textfile.Limit(plain, tree.MaxArchive))
	for first := true; ; first = false {
		header, err := entries.Next()
		switch {
		case err != nil && first:
			return nil, errors.New("it is neither a zip nor a tar archive")
		case errors.Is(err, io.EOF):
			return archive.Finish()
		case err != nil:
		case header.Typeflag == tar.TypeReg:
			err = archive.Add(tree.ArchiveEntry{Name: header.Name, Size: header.Size}, entries)
		case header.Typeflag == tar.TypeSymlink:
			link := tree.ArchiveEntry{Name: header.Name, Size: int64(len(header.Linkname)), Link: true}
			err = archive.Add(link, strings.NewReader(header.Linkname))
		}
		if err != nil {
			return nil, textfile.ExplainLimit(err)
		}
	}
}
