//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/lab"
)

func TestTheActionFindsItsBinary(t *testing.T) {
	t.Parallel()
	w := lab.NewWorld(t)
	w.Dir = filepath.Dir(w.File("site/acme/rollcall/releases/download/v1.2.3/rollcall", "released"))
	w.Exec("sh", "-c", "tar -czf rollcall_linux_amd64.tar.gz rollcall && (sha256sum *.gz || shasum -a 256 *.gz) > checksums.txt")
	source := filepath.Dir(w.File("source/go.mod", "module example.test/rollcall\n"))
	w.File("source/cmd/rollcall/main.go", "package main\n\nvar version string\n\nfunc main() { println(version) }\n")
	cache, err := os.UserCacheDir()
	lab.Must(t, err)
	var path []string
	for _, dir := range filepath.SplitList(w.Env["PATH"]) {
		if _, err := os.Stat(filepath.Join(dir, "rollcall")); err != nil {
			path = append(path, dir)
		}
	}
	maps.Copy(w.Env, map[string]string{
		"RUNNER_OS": "Linux", "RUNNER_ARCH": "X64", "RUNNER_TEMP": w.Env["TMPDIR"], "GITHUB_ACTION_PATH": source, "ACTION_REPOSITORY": "acme/rollcall",
		"GITHUB_SERVER_URL": w.Serve("releases", http.FileServer(http.Dir(filepath.Join(w.Home, "site")))), "PATH": strings.Join(path, ":"),
		"GOCACHE": filepath.Join(cache, "go-build"), "GOTOOLCHAIN": "local",
	})
	install := func(ref string) (string, error) {
		w.Env["ACTION_REF"], w.Env["GITHUB_OUTPUT"] = ref, w.File("outputs", "\n")
		_, err := w.Try("bash", filepath.Join(lab.Root(), "scripts", "install.sh"))
		return strings.TrimPrefix(w.Exec("cat", w.Env["GITHUB_OUTPUT"]), "binary="), err
	}

	if binary, err := install("v1.2.3"); err != nil || w.Exec("cat", binary) != "released" {
		t.Errorf("a release gave %q, %v", binary, err)
	}
	if binary, err := install("main"); err != nil || w.Exec("sh", "-c", binary+" 2>&1") != "main" {
		t.Errorf("a branch gave %q, %v", binary, err)
	}
	w.Exec("sh", "-c", "echo tampered >> rollcall_linux_amd64.tar.gz")
	if binary, err := install("v1.2.3"); err == nil || binary != "" || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a tampered archive gave %q, %v", binary, err)
	}
	onPath := w.File("bin/rollcall", "#!/bin/sh\n")
	lab.Must(t, os.Chmod(onPath, 0o700))
	w.Env["PATH"] += ":" + filepath.Dir(onPath)
	if binary, err := install("v1.2.3"); err != nil || binary != onPath {
		t.Errorf("PATH gave %q, %v", binary, err)
	}
}
