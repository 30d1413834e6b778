package modules

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// installedModule is an entry of .terraform/modules/modules.json.
type installedModule struct{ Key, Source, Version, Dir string }

// installed returns a module that `terraform init` left on disk and that matches the source and its version constraint,
// or nil.
func (l *Loader) installed(source tfconfig.RemoteSource) *tfconfig.RemoteModule {
	if l.Installed == nil {
		return nil
	}
	var manifest struct{ Modules []installedModule }
	data, _ := l.Installed.Read("modules.json") // without it, nothing is installed
	if json.Unmarshal(textfile.UTF8(data), &manifest) != nil {
		return nil
	}
	for _, entry := range manifest.Modules {
		// entry.Dir is relative to the root and depends on TF_DATA_DIR, so use only the part after modules/KEY/.
		_, dir, found := strings.Cut(strings.ReplaceAll(entry.Dir, `\`, "/")+"/", "modules/"+entry.Key+"/")
		if !found || !sameSource(entry.Source, source.Address) || !tree.Exists(l.Installed, path.Join(entry.Key, dir)) {
			continue
		}
		module := &tfconfig.RemoteModule{
			Files: tree.Sub{Tree: l.Installed, Dir: entry.Key}, Dir: path.Clean(dir), ID: "installed " + entry.Key, Version: entry.Version,
		}
		installed, err := version.NewVersion(entry.Version)
		switch {
		case entry.Version == "":
			module.Pinned = pinsCommit(refIn(source.Address))
		case err != nil || !allows(source.Constraint, installed):
			continue
		default:
			module.Pinned = exactVersion(source.Constraint) != nil
			module.Range = !module.Pinned
		}
		return module
	}
	return nil
}

func refIn(source string) string {
	_, query, _ := strings.Cut(source, "?")
	parameters, _ := url.ParseQuery(query) // a query that cannot be read pins nothing
	return parameters.Get("ref")
}

// sameSource reports whether a source in modules.json is the configured source. Init expands shorthands and adds the
// default registry's host before it records a source, so the two may be written differently.
func sameSource(recorded, configured string) bool {
	a, errA := parseAddress(recorded)
	b, errB := parseAddress(configured)
	if errA != nil || errB != nil {
		return recorded == configured
	}
	if a.host == terraformRegistry || a.host == openTofuRegistry {
		b.host = cmp.Or(b.host, a.host)
	}
	a.url, _ = url.QueryUnescape(a.url)
	b.url, _ = url.QueryUnescape(b.url)
	return a == b
}
