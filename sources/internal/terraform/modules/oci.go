package modules

import (
	"cmp"
	"context"
	"net/url"

	"github.com/rollcall/rollcall/sources/internal/fetch"
)

// fromOCI downloads a module package from an OCI registry, which only OpenTofu supports.
func (l *Loader) fromOCI(ctx context.Context, link *url.URL) (download, error) {
	tag, digest := link.Query().Get("tag"), link.Query().Get("digest")
	defer l.Client.Announce("a module from " + link.Host)()
	repository := fetch.Repository{Client: l.Client, Address: link, Login: fetch.Login(l.CLI.OCILogin(link))}
	if !l.Client.Trusts(link) {
		repository.Login = fetch.Login{}
	}
	data, err := repository.Layer(ctx, cmp.Or(digest, tag, "latest"), "archive/zip")
	if err != nil {
		return download{}, l.Client.WithSignIn(err, link, "sign in with `docker login "+link.Host+"`")
	}
	return unpack(data, digest != "" || releaseName.MatchString(tag))
}
