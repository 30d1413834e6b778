package lab

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/test/standin"
)

// The hosts that a World publishes on.
const (
	RegistryHost = "registry.example.test"
	GitHost      = "git.example.test"
	ChartHost    = "charts.example.test"
)

// published is what a World has put on its Internet.
type published struct {
	modules *standin.ModuleRegistry
	// charts holds the entries of the chart repository's index, by name.
	charts map[string][]standin.Object
}

// Host has a handler answer for a host of the world's Internet.
func (w *World) Host(name string, handler http.Handler) {
	w.Internet.Serve(name, handler)
	authority := w.File("internet.pem", w.Internet.Authority)
	w.Env["SSL_CERT_FILE"], w.Env["GIT_SSL_CAINFO"] = authority, authority
}

// PublishToGit commits files to a public repository on GitHost, gives the commit a tag unless that is
// empty, and returns the repository's URL.
func (w *World) PublishToGit(name, tag string, files Files) string {
	w.Helper()
	root := filepath.Join(w.Home, GitHost)
	dir := filepath.Join(root, name+".git")
	if _, err := os.Stat(dir); err != nil {
		w.Git("init", "-q", "--template=", dir)
		w.Host(GitHost, gitBackend(w, root))
	}
	Write(w, dir, files)
	w.Git("-C", dir, "add", "-A")
	w.Git("-C", dir, "commit", "-q", "--allow-empty", "-m", "Publish "+tag)
	if tag != "" {
		w.Git("-C", dir, "tag", "-f", "-a", "-m", tag, tag)
	}
	return "https://" + GitHost + "/" + name + ".git"
}

// ModuleRegistry returns the registry on RegistryHost.
func (w *World) ModuleRegistry() *standin.ModuleRegistry {
	if w.published.modules == nil {
		w.published.modules = &standin.ModuleRegistry{}
		w.Host(RegistryHost, w.published.modules)
	}
	return w.published.modules
}

// PublishModule releases a version of acme/NAME/helm on RegistryHost, and returns its source. As with
// the public registries, its files are in git.
func (w *World) PublishModule(name, version string, files Files) string {
	w.Helper()
	repository := w.PublishToGit("terraform-helm-"+name, "v"+version, files)
	w.ModuleRegistry().Add("acme/"+name+"/helm", version, "git::"+repository+"?ref=v"+version)
	return RegistryHost + "/acme/" + name + "/helm"
}

// PublishChart puts a chart in the repository on ChartHost, and returns the path of its archive. The
// chart's files are those of one directory, as Chart returns them.
func (w *World) PublishChart(files Files) string {
	w.Helper()
	var metadata struct{ Name, Version string }
	for name, content := range files {
		if strings.Count(name, "/") == 1 && strings.HasSuffix(name, "/Chart.yaml") {
			Must(w, yaml.Unmarshal([]byte(content), &metadata))
		}
	}
	archive, name := TarGz(w, files), metadata.Name+"-"+metadata.Version+".tgz"
	if w.published.charts == nil {
		w.published.charts = map[string][]standin.Object{}
		w.Host(ChartHost, WithETags(os.DirFS(filepath.Join(w.Home, ChartHost))))
	}
	entries := slices.DeleteFunc(w.published.charts[metadata.Name], func(entry standin.Object) bool { return entry["version"] == metadata.Version })
	w.published.charts[metadata.Name] = append(entries, standin.Object{
		"apiVersion": "v2", "name": metadata.Name, "version": metadata.Version,
		"urls": []string{name}, "digest": fmt.Sprintf("%x", sha256.Sum256(archive)),
	})
	index, err := yaml.Marshal(standin.Object{"apiVersion": "v1", "entries": w.published.charts})
	Must(w, err)
	w.File(filepath.Join(ChartHost, "index.yaml"), string(index))
	return w.File(filepath.Join(ChartHost, name), string(archive))
}

// WithETags serves files as object storage does, with a hash of each as its ETag.
func WithETags(files fs.FS) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := fs.ReadFile(files, strings.TrimPrefix(r.URL.Path, "/"))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		http.ServeContent(w, r, r.URL.Path, time.Time{}, bytes.NewReader(data))
	})
}

// TarGz returns an archive of files.
func TarGz(t T, files Files) []byte {
	t.Helper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	entries := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		Must(t, entries.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := entries.Write([]byte(files[name]))
		Must(t, err)
	}
	Must(t, entries.Close())
	Must(t, compressed.Close())
	return archive.Bytes()
}

// Clone runs work in a fresh, shallow clone of a ref of the remote, as a job of a pipeline has it. The
// variables that only Terraform's own checkout has are left out.
func (w *World) Clone(ref string, work func()) {
	w.Helper()
	defer func(dir string, vars map[string]string) { w.Dir, w.Env = dir, vars }(w.Dir, w.Env)
	w.Dir, w.Env = w.TempDir(), maps.Clone(w.Env)
	delete(w.Env, "TF_DATA_DIR")
	w.Env["XDG_CACHE_HOME"] = w.TempDir()
	w.Git("init", "-q", "--template=")
	w.Git("fetch", "-q", "--depth=1", "file://"+w.Origin, ref)
	w.Git("checkout", "-q", "FETCH_HEAD")
	w.Git("remote", "add", "origin", w.Remote)
	work()
}
