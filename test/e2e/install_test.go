//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// runner is a job that has no rollcall on its PATH, and a small Go module as the Action's source.
type runner struct {
	*lab.World
	source string
}

func newRunner(t *testing.T) runner {
	t.Parallel()
	w := lab.NewWorld(t)
	cache, err := os.UserCacheDir()
	lab.Must(t, err)
	path := slices.DeleteFunc(filepath.SplitList(w.Env["PATH"]), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "rollcall"))
		return err == nil
	})
	r := runner{World: w, source: filepath.Dir(w.File("source/go.mod", "module example.test/rollcall\n"))}
	w.File("source/cmd/rollcall/main.go", "package main\n\nvar version string\n\nfunc main() { println(version) }\n")
	maps.Copy(w.Env, map[string]string{
		"PATH":        strings.Join(append([]string{filepath.Join(w.Home, "bin")}, path...), ":"),
		"GOCACHE":     filepath.Join(cache, "go-build"),
		"GOPROXY":     "off",
		"GOTOOLCHAIN": "local", // as actions/setup-go leaves it
	})
	return r
}

// program puts a shell script at the front of PATH.
func (r runner) program(name, script string) string {
	path := r.File("bin/"+name, "#!/bin/sh\n"+script+"\n")
	lab.Must(r, os.Chmod(path, 0o700))
	return path
}

// step runs one of the Action's scripts, and returns its outputs.
func (r runner) step(script, ref string) (map[string]string, error) {
	maps.Copy(r.Env, map[string]string{
		"RUNNER_OS": "Linux", "RUNNER_ARCH": "X64", "RUNNER_TEMP": r.Env["TMPDIR"],
		"GITHUB_ACTION_PATH": r.source, "ACTION_REF": ref, "GITHUB_OUTPUT": r.File("outputs", "\n"),
	})
	_, err := r.Try("bash", filepath.Join(lab.Root(), "scripts", script))
	outputs := map[string]string{}
	for line := range strings.Lines(r.Exec("cat", r.Env["GITHUB_OUTPUT"])) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		outputs[name] = value
	}
	return outputs, err
}

func TestTheActionFindsItsRelease(t *testing.T) {
	r := newRunner(t)
	site := filepath.Join(r.Home, "site")
	released := r.Commit("released", lab.Files{"a": "1"})
	r.Git("tag", "--annotate", "--message", "release", "v1.2.3")
	r.Git("tag", "v1")
	r.Git("branch", "stable")
	unreleased := r.Commit("unreleased", lab.Files{"a": "2"})
	r.Git("clone", "-q", "--bare", ".", filepath.Join(site, "acme/rollcall.git"))
	r.Git("-C", filepath.Join(site, "acme/rollcall.git"), "update-server-info")
	r.Dir = filepath.Dir(r.File("site/acme/rollcall/releases/download/v1.2.3/rollcall", "released"))
	r.Exec("sh", "-c",
		"tar -czf rollcall_linux_amd64.tar.gz rollcall && (sha256sum *.gz || shasum -a 256 *.gz) > checksums.txt")
	r.Env["GITHUB_SERVER_URL"] = r.Serve("releases", http.FileServer(http.Dir(site)))
	r.Env["ACTION_REPOSITORY"] = "acme/rollcall"

	for _, ref := range []string{"v1.2.3", "v1", "stable", released} {
		if outputs, err := r.step("install.sh", ref); err != nil || r.Exec("cat", outputs["binary"]) != "released" {
			t.Errorf("%s gave %v, %v", ref, outputs, err)
		}
	}
	for _, ref := range []string{"main", unreleased, "v1.2.4", ""} {
		if outputs, err := r.step("install.sh", ref); err != nil || outputs["cache-key"] == "" {
			t.Errorf("%q gave %v, %v", ref, outputs, err)
		}
	}

	// This gh keeps the release's files in the directory that the site serves.
	edge := filepath.Dir(r.File("site/acme/rollcall/releases/download/edge/.keep", "\n"))
	r.program("gh", `cd "`+edge+`" && case $2 in upload) shift 4 && cp "$@" . ;; view) ls ;; delete-asset) rm "$4" ;; esac`)
	publish := func() {
		r.File("dist/rollcall", "edge")
		r.Exec("sh", "-c", `cd "$0" && cp -r "$HOME/dist" . && cd dist && tar -czf rollcall_linux_amd64.tar.gz rollcall &&
			(sha256sum *.gz || shasum -a 256 *.gz) > checksums.txt && cd .. && "$1"`, r.Checkout, filepath.Join(lab.Root(), "scripts", "publish-edge.sh"))
	}
	publish()
	for _, ref := range []string{"main", unreleased} {
		if outputs, err := r.step("install.sh", ref); err != nil || r.Exec("cat", outputs["binary"]) != "edge" {
			t.Errorf("%s gave %v, %v", ref, outputs, err)
		}
	}
	r.Exec("sh", "-c", `for i in $(seq 50); do git -C "$0" commit -q --allow-empty -m later; done`, r.Checkout)
	if publish(); strings.Contains(r.Exec("ls", edge), unreleased) {
		t.Error("the files of an old commit were kept")
	}

	r.Exec("sh", "-c", "echo tampered >> rollcall_linux_amd64.tar.gz")
	outputs, err := r.step("install.sh", "v1")
	if err == nil || outputs["binary"] != "" || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a tampered archive gave %v, %v", outputs, err)
	}
	onPath := r.program("rollcall", "")
	if outputs, err := r.step("install.sh", "v1.2.3"); err != nil || outputs["binary"] != onPath {
		t.Errorf("PATH gave %v, %v", outputs, err)
	}
}

func TestTheActionOnEnterpriseServerAsksTheRightHost(t *testing.T) {
	r := newRunner(t)
	// This curl only writes down its last argument.
	r.program("curl", `for url; do :; done; echo "$url" >"$HOME/asked"; exit 22`)
	r.Env["GITHUB_SERVER_URL"] = "https://ghe.example.test"
	for _, test := range []struct{ repository, mirror, want string }{
		{repository: "rollcall/rollcall", want: "https://github.com/rollcall/rollcall/"},
		{repository: "tools/rollcall", want: "https://ghe.example.test/tools/rollcall/"},
		{repository: "tools/rollcall", mirror: "https://mirror.example.test/r", want: "https://mirror.example.test/r/"},
	} {
		r.Env["ACTION_REPOSITORY"], r.Env["ROLLCALL_RELEASE_REPOSITORY"] = test.repository, test.mirror
		_, err := r.step("install.sh", "v1.2.3")
		if asked := r.Exec("cat", filepath.Join(r.Home, "asked")); err != nil || !strings.HasPrefix(asked, test.want) {
			t.Errorf("%+v asked for %s, %v", test, asked, err)
		}
	}
}

func TestTheActionBuildsWithTheToolchainThatItNeeds(t *testing.T) {
	r := newRunner(t)
	r.Env["ACTION_REPOSITORY"] = "acme/rollcall"
	install := func() map[string]string {
		outputs, err := r.step("install.sh", "main")
		lab.Must(t, err)
		r.Env["BINARY"] = outputs["binary"]
		_, err = r.step("build.sh", outputs["ref"])
		lab.Must(t, err)
		return outputs
	}
	first := install()
	if version := r.Exec("sh", "-c", first["binary"]+" 2>&1"); version != "main" {
		t.Errorf("the build says that it is %q", version)
	}
	// Go looks for a newer toolchain on PATH before it downloads one.
	r.File("source/go.mod", "module example.test/rollcall\n\ngo 1.999.0\n")
	r.program("go1.999.0", `echo newer >"$HOME/toolchain"`)
	if second := install(); second["cache-key"] == first["cache-key"] {
		t.Error("other source has the same cache key")
	}
	if used := r.Exec("cat", filepath.Join(r.Home, "toolchain")); used != "newer" {
		t.Errorf("the toolchain was %q", used)
	}
}
