package lab

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/test/standin"
)

// Files maps paths to contents. An empty content deletes the file.
type Files map[string]string

// Write puts files under dir.
func Write(t T, dir string, files Files) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if content == "" {
			Must(t, os.RemoveAll(path))
			continue
		}
		Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

// Testdata returns a file from testdata/.
func Testdata(t T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(Root(), "testdata", name))
	Must(t, err)
	return string(data)
}

// Chart returns the files of a chart from testdata/charts, as they would stand under dir.
func Chart(t T, name, dir string) Files {
	return FilesOf(t, filepath.Join(Root(), "testdata", "charts", name), dir)
}

// FilesOf returns the files under a directory, as they would stand under dir.
func FilesOf(t T, source, dir string) Files {
	files := Files{}
	Must(t, fs.WalkDir(os.DirFS(source), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(source, path))
		files[filepath.Join(dir, path)] = string(data)
		return err
	}))
	return files
}

// gitBackend serves the repositories under root to anyone, through git http-backend.
func gitBackend(t T, root string) http.Handler {
	git, err := exec.LookPath("git")
	Must(t, err)
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
}

// gitServer is gitBackend for our GitHub token alone.
func gitServer(t T, root string, github *standin.GitHub) http.Handler {
	backend := gitBackend(t, root)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); !github.Accepts(token) {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
}

// Git runs git in the checkout and returns its output.
func (w *World) Git(args ...string) string {
	w.Helper()
	return w.Exec("git", args...)
}

// Commit commits files in the checkout and returns the SHA.
func (w *World) Commit(message string, files Files) string {
	w.Helper()
	return w.CommitAt(time.Now(), message, files)
}

// CommitAt is Commit with a date.
func (w *World) CommitAt(when time.Time, message string, files Files) string {
	w.Helper()
	Write(w, w.Checkout, files)
	date := when.UTC().Format(time.RFC3339)
	w.Git("add", "-A")
	w.Exec("env", "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date, "git", "commit", "-q", "--allow-empty", "-m", message)
	return w.Git("rev-parse", "HEAD")
}

// Push sends refs to the remote without updating the checkout's idea of it.
func (w *World) Push(refs ...string) {
	w.Helper()
	w.Git(append([]string{"push", "-q", "--force", w.Origin}, refs...)...)
}

// Propose commits files on top of main, and opens a pull request for them. The checkout is left at that commit.
func (w *World) Propose(files Files) *standin.Pull {
	w.Helper()
	head := w.Commit("Change the deployment", files)
	pull := w.GitHub.AddPull(standin.Pull{Head: head, Files: slices.Sorted(maps.Keys(files))})
	w.Push(fmt.Sprintf("HEAD:refs/pull/%d/head", pull.Number))
	return pull
}

// Withdraw puts the checkout back at main.
func (w *World) Withdraw() {
	w.Helper()
	w.Git("fetch", "-q", w.Origin, "main")
	w.Git("reset", "-q", "--hard", "FETCH_HEAD")
}

// Merge lands files on main as a squashed pull request, and returns it.
func (w *World) Merge(message string, files Files) *standin.Pull {
	w.Helper()
	return w.mergeAt(time.Now(), message, files)
}

func (w *World) mergeAt(when time.Time, message string, files Files) *standin.Pull {
	w.Helper()
	commit := w.CommitAt(when, message, files)
	w.Push("HEAD:refs/heads/main")
	return w.GitHub.AddPull(standin.Pull{Merged: commit, Files: strings.Fields(w.Git("show", "--name-only", "--format=", commit))})
}
