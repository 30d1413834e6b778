package git

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
)

func TestOnlyAbandonedCachesAreRemoved(t *testing.T) {
	parent := t.TempDir()
	inUse, err := newCacheDirIn(parent)
	lab.Must(t, err)
	defer inUse.remove()
	lab.Write(t, parent, lab.Files{
		"rollcall-git-killed/lock": "\n", "rollcall-git-killed/objects/a": "a", "rollcall-git-new/a": "a", "rollcall-git-old/a": "a", "other/lock": "\n",
	})
	longAgo := time.Now().Add(-2 * maxAgeWithoutLock)
	for _, name := range []string{"rollcall-git-old", filepath.Base(inUse.path)} {
		lab.Must(t, os.Chtimes(filepath.Join(parent, name), longAgo, longAgo))
	}
	removeAbandoned(parent)
	for name, stays := range map[string]bool{
		filepath.Base(inUse.path): true, "rollcall-git-new": true, "other": true, "rollcall-git-killed": false, "rollcall-git-old": false,
	} {
		if _, err := os.Stat(filepath.Join(parent, name)); (err == nil) != stays {
			t.Errorf("%s should stay: %t, but got %v", name, stays, err)
		}
	}
}

func TestACacheThatIsBeingMadeIsNotLost(t *testing.T) {
	parent, done := t.TempDir(), make(chan struct{})
	var remover sync.WaitGroup
	defer remover.Wait()
	defer close(done)
	remover.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				removeAbandoned(parent)
			}
		}
	})
	for range 300 {
		dir, err := newCacheDirIn(parent)
		lab.Must(t, err)
		lab.Must(t, os.WriteFile(filepath.Join(dir.path, "pack"), nil, 0o600))
		dir.remove()
	}
}
