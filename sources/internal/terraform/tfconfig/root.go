package tfconfig

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Root is where a root module's files are, and how far they are believed.
type Root struct {
	Files tree.Tree
	Dir   string
	Vars  env.Vars
	// Untrusted means that the files may not choose a host. Files must then be confined to the repository.
	Untrusted bool
	// Previewed means that they may choose a host, and that it is not sent this machine's credentials for that.
	Previewed bool
	// TrustedHosts are those that they may choose all the same.
	TrustedHosts []string
}

// Recorded reads a file that `terraform init` keeps in its data directory.
func (r Root) Recorded(name string) ([]byte, error) {
	files, dir := r.Files, path.Join(r.Dir, filepath.ToSlash(cmp.Or(r.Vars["TF_DATA_DIR"], ".terraform")))
	if filepath.IsAbs(r.Vars["TF_DATA_DIR"]) {
		files, dir = tree.Disk(r.Vars["TF_DATA_DIR"]), "."
	}
	data, err := files.Read(path.Join(dir, name))
	return textfile.UTF8(data), err
}

// Selected returns TF_WORKSPACE, else the workspace that `terraform workspace select` chose, else "".
func (r Root) Selected() string {
	remembered, _ := r.Recorded("environment") // there is no file until one is selected
	return cmp.Or(r.Vars["TF_WORKSPACE"], strings.TrimSpace(string(remembered)))
}

// MayChoose reports whether the files may send us to an address. named holds the hosts or URLs that
// the operator has given for this one purpose. A bare host means https.
func (r Root) MayChoose(address *url.URL, named ...string) bool {
	return !r.Untrusted || r.isNamed(address, named)
}

// MaySendCredentials is MayChoose for a request with credentials that are not tied to a host.
func (r Root) MaySendCredentials(address *url.URL, named ...string) bool {
	return !r.Untrusted && !r.Previewed || r.isNamed(address, named)
}

func (r Root) isNamed(address *url.URL, named []string) bool {
	return slices.ContainsFunc(slices.Concat(r.TrustedHosts, named), func(host string) bool {
		parsed, err := httpx.ParseHost(host)
		return err == nil && parsed.Host != "" && httpx.SameOrigin(parsed, address)
	})
}
