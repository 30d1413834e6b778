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

// Root says where a root module's files are, and how far they are trusted.
type Root struct {
	Files tree.Tree
	Dir   string
	Vars  env.Vars
	// Cache may be nil.
	Cache *Cache
	// BackendConfig holds the values of -backend-config. They are trusted no further than the root's files.
	BackendConfig []string
	// Untrusted means that the files may not choose which hosts rollcall contacts. Files must then be confined to the
	// repository.
	Untrusted bool
	// Previewed means that the files may choose a host, but that the host is not sent this machine's credentials.
	Previewed bool
	// TrustedHosts lists the hosts that are exempt from both restrictions.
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

// Selected returns the selected workspace: TF_WORKSPACE, or else the choice of `terraform workspace select`, or else
// "".
func (r Root) Selected() string {
	remembered, _ := r.Recorded("environment") // there is no file until one is selected
	return cmp.Or(r.Vars["TF_WORKSPACE"], strings.TrimSpace(string(remembered)))
}

// MayChoose reports whether the root's files may make rollcall contact an address. named lists further hosts or URLs
// that the operator has given for this purpose. A host without a scheme means https.
func (r Root) MayChoose(address *url.URL, named ...string) bool {
	return !r.Untrusted || r.isNamed(address, named)
}

// MaySendCredentials is like MayChoose, for a request that carries credentials which are not tied to one host, such as
// AWS keys. It also restricts a root that is being previewed.
func (r Root) MaySendCredentials(address *url.URL, named ...string) bool {
	return !r.Untrusted && !r.Previewed || r.isNamed(address, named)
}

func (r Root) isNamed(address *url.URL, named []string) bool {
	return slices.ContainsFunc(slices.Concat(r.TrustedHosts, named), func(host string) bool {
		parsed, err := httpx.ParseHost(host)
		return err == nil && parsed.Host != "" && httpx.SameOrigin(parsed, address)
	})
}
