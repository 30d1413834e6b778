package fetch

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/textfile"
)

const (
	// maxCache is the size above which the entries that were used longest ago are removed.
	maxCache = 512 * textfile.MiB
	// entrySuffix marks our files, since the directory may hold others.
	entrySuffix = ".rollcall"
)

// cache is a directory with a file for each entry: a checksum, followed by the content. A file is renamed
// into place once it is whole, so several processes can share the directory without a lock.
type cache struct {
	// dir is empty if nothing is kept.
	dir    string
	pruned sync.Once
}

// path is a hash, because a key may hold an address with a token in it.
func (c *cache) path(key string) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x%s", sha256.Sum256([]byte(key)), entrySuffix))
}

// load treats a damaged entry as a missing one, which the caller then downloads and stores again.
func (c *cache) load(key string) ([]byte, bool) {
	if c.dir == "" {
		return nil, false
	}
	file, err := os.ReadFile(c.path(key))
	if err != nil || len(file) < sha256.Size {
		return nil, false
	}
	data := file[sha256.Size:]
	if sum := sha256.Sum256(data); !bytes.Equal(sum[:], file[:sha256.Size]) {
		return nil, false
	}
	_ = os.Chtimes(c.path(key), time.Time{}, time.Now()) // the date only decides what is pruned first
	return data, true
}

func (c *cache) store(key string, parts ...[]byte) error {
	if c.dir == "" {
		return nil
	}
	// Private modules and charts are kept here, so only the user may read it.
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	c.pruned.Do(func() { c.prune(maxCache) })
	file, err := os.CreateTemp(c.dir, "partial-*"+entrySuffix)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	sum := sha256.New()
	for _, part := range parts {
		sum.Write(part)
	}
	content := append(net.Buffers{sum.Sum(nil)}, parts...)
	_, err = content.WriteTo(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), c.path(key))
}

// prune ignores errors, since another process may be removing the same files.
func (c *cache) prune(limit int64) {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), entrySuffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if limit -= file.Size(); limit < 0 {
			_ = os.Remove(filepath.Join(c.dir, file.Name()))
		}
	}
}
