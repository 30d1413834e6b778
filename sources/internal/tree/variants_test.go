package tree

import (
	"os"
	"path/filepath"
	"testing"
)

func TestConfinedFollowsOnlyLinksThatStayInside(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "dir")
	for _, err := range []error{
		os.Mkdir(dir, 0o750),
		os.WriteFile(filepath.Join(top, "secret"), nil, 0o600),
		os.WriteFile(filepath.Join(dir, "file"), nil, 0o600),
		os.Symlink("file", filepath.Join(dir, "inner")),
		os.Symlink("../secret", filepath.Join(dir, "outer")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, readable := range map[string]bool{
		"file": true, "inner": true, "outer": false, "../secret": false, filepath.Join(top, "secret"): false,
	} {
		if _, err := Confined(dir).Read(name); (err == nil) != readable {
			t.Errorf("reading %s gave %v", name, err)
		}
	}
}
