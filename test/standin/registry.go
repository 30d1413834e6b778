package standin

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Registry is as much of an OCI registry as helm push and a pull need.
type Registry struct {
	mutex   sync.Mutex
	content map[string][]byte
}

// NewRegistry returns an empty registry.
func NewRegistry() *Registry { return &Registry{content: map[string][]byte{}} }

// Put stores a blob or a manifest under its digest, and under some tags. All repositories share their tags.
func (g *Registry) Put(content []byte, tags ...string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, name := range append(tags, fmt.Sprintf("sha256:%x", sha256.Sum256(content))) {
		g.content[name] = content
	}
}

func (g *Registry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	name := path.Base(r.URL.Path)
	content, found := g.content[name]
	if r.Method == http.MethodPut {
		content, _ = io.ReadAll(r.Body)
	}
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
	w.Header().Set("Docker-Content-Digest", digest)
	switch {
	case r.Method == http.MethodPost:
		w.Header().Set("Location", r.URL.Path+"upload")
		w.WriteHeader(http.StatusAccepted)
	case r.Method == http.MethodPut:
		g.content[name], g.content[digest] = content, content
		w.WriteHeader(http.StatusCreated)
	case found:
		if strings.Contains(r.URL.Path, "/manifests/") {
			manifest := struct{ MediaType string }{MediaType: ocispec.MediaTypeImageManifest}
			_ = json.Unmarshal(content, &manifest) // a client will refuse what is no manifest
			w.Header().Set("Content-Type", manifest.MediaType)
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content)
	case name != "v2":
		w.WriteHeader(http.StatusNotFound)
	}
}
