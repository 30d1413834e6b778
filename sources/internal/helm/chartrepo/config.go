package chartrepo

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// configFile returns the path of one of Helm's configuration files on this machine. The environment variable overrides
// the default path.
func (p *Puller) configFile(variable, name string) string {
	vars := p.client.Vars
	configHome := filepath.Join(vars.Home(), ".config")
	switch runtime.GOOS {
	case "darwin":
		configHome = filepath.Join(vars.Home(), "Library", "Preferences")
	case "windows":
		configHome = vars["APPDATA"]
	}
	dir := cmp.Or(vars["HELM_CONFIG_HOME"], filepath.Join(cmp.Or(vars["XDG_CONFIG_HOME"], configHome), "helm"))
	return cmp.Or(vars[variable], filepath.Join(dir, filepath.FromSlash(name)))
}

// addedRepository is a repository that `helm repo add` has recorded.
type addedRepository struct{ Name, URL, Username, Password string }

func (p *Puller) addedRepositories() []addedRepository {
	var file struct{ Repositories []addedRepository }
	data, _ := os.ReadFile(p.configFile("HELM_REPOSITORY_CONFIG", "repositories.yaml")) // most runners have none
	if yaml.Unmarshal(textfile.UTF8(data), &file) != nil {
		return nil
	}
	return file.Repositories
}

// withRepositoryURL replaces the name of a repository from `helm repo add` with its URL. A release gives that name in
// its repository argument, or as NAME/CHART. A chart's dependency gives it as @NAME or alias:NAME.
func (p *Puller) withRepositoryURL(address helmchart.Address) helmchart.Address {
	if address.URL() != nil {
		return address
	}
	name := strings.TrimPrefix(strings.TrimPrefix(address.Repository, "@"), "alias:")
	name, chart, _ := strings.Cut(strings.TrimPrefix(name+"/"+address.Chart, "/"), "/")
	for _, added := range p.addedRepositories() {
		if added.Name == name {
			p.client.Trust(added.URL) // the operator added it
			address.Repository, address.Chart = added.URL, chart
		}
	}
	return address
}

// storedLogin returns this machine's login for a trusted repository.
func (p *Puller) storedLogin(base *url.URL) fetch.Login {
	for _, added := range p.addedRepositories() {
		if strings.TrimSuffix(added.URL, "/") == strings.TrimSuffix(base.String(), "/") && p.client.Trusts(base) {
			p.client.AddSecrets(added.Password)
			return fetch.Login{Username: added.Username, Password: added.Password}
		}
	}
	return fetch.Login{}
}
