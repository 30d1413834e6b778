package standin

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync"
)

// ModuleRegistry speaks Terraform's module registry protocol.
type ModuleRegistry struct {
	// Token, if set, is what every request but discovery must have.
	Token string
	// InBody has it name a module's location in the reply's body, as OpenTofu's registry does.
	InBody bool

	mutex sync.Mutex
	// locations is by NAMESPACE/NAME/SYSTEM and then by version.
	locations map[string]map[string]string
}

// Add publishes a version, which is to be downloaded from a location.
func (m *ModuleRegistry) Add(module, version, location string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.locations == nil {
		m.locations = map[string]map[string]string{}
	}
	if m.locations[module] == nil {
		m.locations[module] = map[string]string{}
	}
	m.locations[module][version] = location
}

func (m *ModuleRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	reply := func(body Object) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body)
	}
	dir, action := path.Split(strings.TrimPrefix(r.URL.Path, "/v1/modules/"))
	dir = path.Clean(dir)
	location := m.locations[path.Dir(dir)][path.Base(dir)]
	switch {
	case r.URL.Path == "/.well-known/terraform.json":
		reply(Object{"modules.v1": "/v1/modules/"})
	case m.Token != "" && r.Header.Get("Authorization") != "Bearer "+m.Token:
		w.WriteHeader(http.StatusUnauthorized)
	case action == "versions" && m.locations[dir] != nil:
		var versions []Object
		for version := range m.locations[dir] {
			versions = append(versions, Object{"version": version})
		}
		reply(Object{"modules": []Object{{"versions": versions}}})
	case action != "download" || location == "":
		w.WriteHeader(http.StatusNotFound)
	case m.InBody:
		reply(Object{"location": location})
	default:
		w.Header().Set("X-Terraform-Get", location)
		w.WriteHeader(http.StatusNoContent)
	}
}
