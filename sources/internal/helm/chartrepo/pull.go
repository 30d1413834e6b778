// Package chartrepo downloads charts from Helm repositories and OCI registries. Start with Puller.Pull.
package chartrepo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// Puller downloads charts, each at most once. Before it uses an archive from the disk cache, it asks the repository for
// the version's current digest, because a version may have been published again. It is safe for concurrent use.
type Puller struct {
	client  *fetch.Client
	charts  *parallel.Memo[helmchart.Address, *helmchart.Chart]
	indexes *parallel.Memo[helmchart.Address, *repository]
}

// NewPuller returns a puller that has downloaded nothing yet.
func NewPuller(client *fetch.Client) *Puller {
	return &Puller{
		client:  client,
		charts:  &parallel.Memo[helmchart.Address, *helmchart.Chart]{},
		indexes: &parallel.Memo[helmchart.Address, *repository]{},
	}
}

// Restricted returns a puller for untrusted addresses, which shares the downloads of p. It returns nil if p is nil.
func (p *Puller) Restricted() *Puller {
	if p == nil {
		return nil
	}
	return &Puller{client: p.client.Restricted(), charts: p.charts, indexes: p.indexes}
}

// Pull downloads a chart.
func (p *Puller) Pull(ctx context.Context, address helmchart.Address) (*helmchart.Chart, error) {
	return p.charts.Get(address, func() (*helmchart.Chart, error) {
		archive, err := p.download(ctx, p.withRepositoryURL(address))
		if err != nil {
			return nil, address.HideIn(err)
		}
		return helmchart.FromArchive(archive)
	})
}

// Func returns Pull as a function. It returns nil if p is nil, which means that downloading charts is turned off.
func (p *Puller) Func() func(context.Context, helmchart.Address) (*helmchart.Chart, error) {
	if p == nil {
		return nil
	}
	return p.Pull
}

func loginOf(address helmchart.Address) fetch.Login {
	return fetch.Login{Username: address.Username, Password: address.Password}
}

func (p *Puller) download(ctx context.Context, address helmchart.Address) ([]byte, error) {
	link := address.URL()
	if link == nil {
		return nil, errors.New("it has no URL, and Helm on this machine has no repository of that name")
	}
	p.client.RecordAddress(link)
	p.client.AddSecrets(address.Password)
	switch {
	case link.Scheme == "oci":
		defer p.announce(address)()
		return p.fromRegistry(ctx, link, address)
	case link.Scheme != "http" && link.Scheme != "https":
		return nil, fmt.Errorf("a repository of the type %s needs a Helm plugin, which rollcall does not run", link.Scheme)
	case strings.Contains(address.Chart, "://"):
		defer p.announce(address)()
		reply, _, err := p.getWithEachLogin(ctx, link, link, loginOf(address))
		return reply.Body, err
	}
	return p.fromRepository(ctx, link, address)
}

func (p *Puller) announce(address helmchart.Address) (done func()) {
	return p.client.Announce("the chart " + address.String())
}

// repository is a chart repository's index, and the login that it was read with.
type repository struct {
	index []byte
	login fetch.Login
}

func (p *Puller) fromRepository(ctx context.Context, base *url.URL, address helmchart.Address) ([]byte, error) {
	key := helmchart.Address{Repository: address.Repository, Username: address.Username, Password: address.Password}
	repo, err := p.indexes.Get(key, func() (*repository, error) {
		defer p.client.Announce("the index for the chart " + address.String() + ", if it has changed")()
		reply, login, err := p.getWithEachLogin(ctx, base, base.JoinPath("index.yaml"), loginOf(address))
		return &repository{index: reply.Body, login: login}, err
	})
	if err != nil {
		return nil, err
	}
	entry, err := findInIndex(repo.index, address)
	if err != nil {
		return nil, err
	}
	link, err := archiveURL(base, entry.URLs[0])
	if err != nil {
		return nil, errors.New("the repository's index has no valid URL for it")
	}
	defer p.client.TakeTurn(base, "chart "+entry.Digest)()
	if archive, found := p.client.Cached(base, "chart "+entry.Digest); found {
		return archive, nil
	}
	// Like Helm, send the repository's login only to the repository's own host.
	login := fetch.LoginIn(link)
	if link.Scheme == base.Scheme && link.Host == base.Host {
		login = repo.login
	}
	defer p.announce(address)()
	if entry.Digest == "" {
		// The index cannot show that a cached archive is current, but the archive's own ETag can.
		reply, err := p.client.GetCached(ctx, link, fetch.Authorized(login.Authorization()))
		return reply.Body, err
	}
	reply, err := p.client.Get(ctx, link, fetch.Authorized(login.Authorization()))
	if err == nil && fmt.Sprintf("%x", sha256.Sum256(reply.Body)) == strings.TrimPrefix(entry.Digest, "sha256:") {
		p.client.Store(base, "chart "+entry.Digest, reply.Body)
	}
	return reply.Body, err
}

// archiveURL resolves a link in the index as Helm does. A relative link keeps the repository's path and query.
func archiveURL(base *url.URL, link string) (*url.URL, error) {
	resolved, err := base.JoinPath("/").Parse(link)
	if err == nil && !strings.Contains(link, "://") {
		resolved.RawQuery = base.RawQuery
	}
	return resolved, err
}

// getWithEachLogin tries the login from the release's arguments, then this machine's login, and then no login. The
// login in state may have expired since the apply. It also returns the login that worked.
func (p *Puller) getWithEachLogin(
	ctx context.Context, base, link *url.URL, given fetch.Login,
) (reply fetch.Reply, login fetch.Login, err error) {
	logins := []fetch.Login{cmp.Or(fetch.LoginIn(base), given), p.storedLogin(base)}
	logins = append(slices.DeleteFunc(slices.Compact(logins), func(each fetch.Login) bool { return each == fetch.Login{} }), fetch.Login{})
	for _, login = range logins {
		reply, err = p.client.GetCached(ctx, link, fetch.Authorized(login.Authorization()))
		if !fetch.MayBeRefusal(err) {
			break
		}
	}
	return reply, login, p.client.WithSignIn(err, base, "give it a login with `helm repo add`")
}

// These are the media types of a chart in an OCI registry, since Helm 3.7 and before it.
const (
	chartLayer      = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	olderChartLayer = "application/tar+gzip"
)

func (p *Puller) fromRegistry(ctx context.Context, link *url.URL, address helmchart.Address) (archive []byte, err error) {
	// The chart's own address may end in :TAG, in @DIGEST, or in both.
	name, digest, _ := strings.Cut(link.Path, "@")
	name, tag, _ := strings.Cut(name, ":")
	registry := fetch.Repository{
		Client: p.client, Address: &url.URL{Scheme: link.Scheme, Host: link.Host, Path: name},
		Login: loginOf(address), LoginFiles: []string{p.configFile("HELM_REGISTRY_CONFIG", "registry/config.json")},
	}
	reference := cmp.Or(digest, tag)
	if reference == "" {
		reference, err = tagOf(ctx, registry, address)
	}
	if err == nil {
		// A tag cannot hold the + of a version's build metadata, so Helm writes _ for it.
		archive, err = registry.Layer(ctx, strings.ReplaceAll(reference, "+", "_"), chartLayer, olderChartLayer)
	}
	// A registry also answers 404 for what the caller may not see, so only its list of tags shows that a version is missing.
	failure, failed := errors.AsType[*fetch.Error](err)
	if failed && failure.Status == http.StatusNotFound && digest == "" && reference != "" {
		address.Version = strings.ReplaceAll(reference, "_", "+")
		if versions, _ := versionsIn(ctx, registry); len(versions) > 0 && bestVersion(versions, address.Version) < 0 {
			return nil, address.NotAmongVersions(versions)
		}
	}
	return archive, p.client.WithSignIn(err, link, "sign in with `helm registry login "+link.Host+"`")
}

func tagOf(ctx context.Context, registry fetch.Repository, address helmchart.Address) (string, error) {
	if helmchart.IsExactVersion(address.Version) {
		return address.Version, nil
	}
	versions, err := versionsIn(ctx, registry)
	if err != nil {
		return "", err
	}
	at := bestVersion(versions, address.Version)
	if at < 0 {
		return "", missingVersion(address, versions)
	}
	return versions[at], nil
}

// versionsIn lists a registry's tags as versions.
func versionsIn(ctx context.Context, registry fetch.Repository) ([]string, error) {
	tags, err := registry.Tags(ctx)
	for i, tag := range tags {
		tags[i] = strings.ReplaceAll(tag, "_", "+")
	}
	return tags, err
}
