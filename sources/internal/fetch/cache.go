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
	// maxCache is the cache's size limit. Above it, the least recently used entries are removed.
	maxCache = 512 * textfile.MiB
	// entrySuffix marks the cache's own files, because the directory may contain other files too.
	entrySuffix = ".rollcall"
)

// cache is a directory with one file for each entry. A file holds a checksum, followed by the content. It is written
// under a temporary name and then renamed, so several processes can share the directory without a lock.
type cache struct {
	// dir is empty if caching is turned off.
	dir    string
	pruned sync.Once
}

// path returns the file for a key. The file's name is a hash, because a key may contain an address with a token in it.
func (c *cache) path(key string) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x%s", sha256.Sum256([]byte(key)), entrySuffix))
}

// load returns an entry's content. It treats a damaged entry as missing, so the caller downloads and stores it again.
func (c *cache) load(key string) ([]byte, bool) {
	if c.dir == "" {
		return nil, false
	}
	file, err := os.ReadFile(c.path(key))
	if err != nil || len(file) < sha256.Size {
		return nil, false
	}
	data := file[sha256.Size:]
	sum := sha256.Sum256(data)
	if !bytes.Equal(sum[:], file[:sha256.Size]) {
		return nil, false
	}
	_ = os.Chtimes(c.path(key), time.Time{}, time.Now()) // the date only decides what is pruned first
	return data, true
}

func (c *cache) store(key string, parts ...[]byte) error {
	if c.dir == "" {
		return nil
	}
	// The cache holds private modules and charts, so only the current user may read it.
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

// prune removes the least recently used entries until the rest fit within limit bytes. It ignores errors, because
// another process may be removing the same files.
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
		limit -= file.Size()
		if limit < 0 {
			_ = os.Remove(filepath.Join(c.dir, file.Name()))
		}
	}
}
