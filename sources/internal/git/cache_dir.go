package git

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	cacheDirPrefix = "rollcall-git-"
	lockFileName   = "lock"
	// maxAgeWithoutLock is how long a directory with no lock file is left alone. Its owner may be about to create the file.
	maxAgeWithoutLock = 24 * time.Hour
)

// cacheDir is a temporary directory for fetched objects. Its owner holds a lock on a file in it. The operating system releases that
// lock however the owner ends, so any other process can tell an abandoned directory from one that is in use.
type cacheDir struct {
	path string
	lock *flock.Flock
}

var removeAbandonedOnce sync.Once

// newCacheDir creates and locks a directory. The first call also removes the directories that killed processes have left.
func newCacheDir() (cacheDir, error) {
	removeAbandonedOnce.Do(func() { removeAbandoned(os.TempDir()) })
	return newCacheDirIn(os.TempDir())
}

func newCacheDirIn(parent string) (cacheDir, error) {
	for {
		path, err := os.MkdirTemp(parent, cacheDirPrefix)
		if err != nil {
			return cacheDir{}, err
		}
		dir := cacheDir{path: path, lock: flock.New(filepath.Join(path, lockFileName))}
		locked, err := dir.lock.TryLock()
		if err != nil {
			return dir, nil //nolint:nilerr // on a file system with no locks, no other process gets the lock either
		}
		if _, err := os.Stat(dir.lock.Path()); locked && err == nil {
			return dir, nil
		}
		// Another process found the lock file before it was locked, and took the directory to be abandoned.
		dir.remove()
	}
}

// remove deletes the directory. The lock file goes last, so that a removal which is cut short is finished by the next process.
func (d cacheDir) remove() {
	entries, _ := os.ReadDir(d.path)
	for _, entry := range entries {
		if entry.Name() != lockFileName {
			_ = os.RemoveAll(filepath.Join(d.path, entry.Name()))
		}
	}
	_ = os.Remove(d.lock.Path())
	_ = d.lock.Unlock()
	_ = os.RemoveAll(d.path) // Windows deletes no file that is open
}

// removeAbandoned removes the cache directories in parent that no process owns. It skips any that it cannot read or lock.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), cacheDirPrefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		dir := cacheDir{path: path, lock: flock.New(filepath.Join(path, lockFileName), flock.SetFlag(os.O_RDWR))}
		isAbandoned := false
		if file, err := os.Lstat(dir.lock.Path()); err == nil && file.Mode().IsRegular() {
			isAbandoned, _ = dir.lock.TryLock()
		} else if errors.Is(err, os.ErrNotExist) {
			info, err := entry.Info()
			isAbandoned = err == nil && time.Since(info.ModTime()) > maxAgeWithoutLock
		}
		if isAbandoned {
			dir.remove()
		}
	}
}
