package modules

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcli"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const (
	terraformRegistry = "registry.terraform.io"
	openTofuRegistry  = "registry.opentofu.org"
	// workspaceAlias is the host name that stands for whichever HCP Terraform host runs the configuration.
	workspaceAlias = "localterraform.com"
)

// registryHost returns the host of a registry address, which may leave it out or use workspaceAlias.
func (l *Loader) registryHost(named location, openTofu bool) string {
	switch {
	case named.host == workspaceAlias && l.Workspace != nil:
		return l.Workspace.Host
	case named.host != "":
		return named.host
	case named.terragrunt && l.Client.Vars["TG_TF_DEFAULT_REGISTRY_HOST"] != "":
		return l.Client.Vars["TG_TF_DEFAULT_REGISTRY_HOST"]
	// Without a lock file, the CLI configuration may be the only sign that OpenTofu is in use.
	case openTofu, l.CLI.ModuleRegistry(openTofuRegistry) != "" && l.CLI.ModuleRegistry(terraformRegistry) == "":
		return openTofuRegistry
	}
	return terraformRegistry
}

// registry is the module service of one host.
type registry struct {
	client *fetch.Client
	// host is the host that module sources name, and service is the URL of its module API.
	host, service *url.URL
	authorization string
}

// hostURL returns the address of a registry's host.
func (l *Loader) hostURL(host string) *url.URL {
	if l.Workspace != nil && strings.EqualFold(host, l.Workspace.Host) {
		return l.Workspace
	}
	return &url.URL{Scheme: "https", Host: host}
}

// registryOf discovers a host's module API. It does not use the discovery in HashiCorp's svchost library, which takes
// no context, does its own retries, and writes to the process's log.
func (l *Loader) registryOf(ctx context.Context, named location) (*registry, error) {
	return l.registries.Get(named.host, func() (*registry, error) {
		r := &registry{client: l.Client, host: l.hostURL(named.host)}
		if token := l.tokenFor(ctx, r.host, named.terragrunt); token != "" {
			r.authorization = "Bearer " + token
		}
		base, service := r.host, l.CLI.ModuleRegistry(named.host)
		if service == "" {
			var services struct {
				Modules string `json:"modules.v1"`
			}
			reply, err := r.get(ctx, r.host.JoinPath(".well-known", "terraform.json"))
			if err != nil {
				return nil, err
			} else if json.Unmarshal(reply.Body, &services) != nil || services.Modules == "" {
				return nil, errors.New(named.host + " is not a module registry")
			}
			base, service = reply.URL, services.Modules
		}
		var err error
		if r.service, err = base.Parse(service); err != nil {
			return nil, errors.New("the address of the module registry of " + named.host + " is not a URL")
		}
		r.client = l.Client.Following(r.host, r.service)
		return r, nil
	})
}

// tokenFor returns the token for a registry, or "". A host that is not trusted is never given a token.
func (l *Loader) tokenFor(ctx context.Context, host *url.URL, terragrunt bool) string {
	if !l.Client.Trusts(host) {
		return ""
	}
	token := l.CLI.Token(ctx, host.Host)
	if l.Workspace != nil && httpx.SameOrigin(l.Workspace, host) {
		token = cmp.Or(token, l.WorkspaceToken)
	}
	if terragrunt {
		token = cmp.Or(token, l.Client.Vars["TG_TF_REGISTRY_TOKEN"])
	}
	return token
}

func (r *registry) get(ctx context.Context, address *url.URL) (fetch.Reply, error) {
	reply, err := r.client.Get(ctx, address, fetch.Authorized(r.authorization))
	signIn := fmt.Sprintf("set %s to a token that may read its modules, or run `terraform login %s`",
		tfcli.Variable(r.host.Host), r.host.Host)
	return reply, r.client.WithSignIn(err, r.host, signIn)
}

// exactVersion returns the one version that a constraint names, or nil if it is a range.
func exactVersion(constraint string) *version.Version {
	exact, _ := version.NewVersion(strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(constraint), "=")))
	return exact
}

// allows reports whether a constraint lets init install a version. Init installs a prerelease only if the constraint
// names it exactly.
func allows(constraint string, candidate *version.Version) bool {
	if exact := exactVersion(constraint); exact != nil {
		return exact.Equal(candidate)
	}
	constraints, err := version.NewConstraint(cmp.Or(constraint, ">= 0"))
	return err == nil && candidate.Prerelease() == "" && constraints.Check(candidate)
}

// allowedVersions returns the published versions that meet the constraint, newest first. It is an error if there are
// none.
func (l *Loader) allowedVersions(ctx context.Context, named location) ([]string, error) {
	published, err := l.publishedVersions(ctx, named)
	if err != nil {
		return nil, err
	}
	var allowed version.Collection
	for _, each := range published {
		if candidate, err := version.NewVersion(each); err == nil && allows(named.constraint, candidate) {
			allowed = append(allowed, candidate)
		}
	}
	if len(allowed) == 0 {
		return nil, fmt.Errorf("%s has no version of it that meets the constraint %q", named.host, named.constraint)
	}
	slices.SortFunc(allowed, func(a, b *version.Version) int { return b.Compare(a) })
	versions := make([]string, len(allowed))
	for i, each := range allowed {
		versions[i] = each.Original()
	}
	return versions, nil
}

// publishedVersions asks the registry for a module's versions. If that fails, it returns the last list that was cached,
// if any.
func (l *Loader) publishedVersions(ctx context.Context, named location) ([]string, error) {
	named.constraint = ""
	return l.listings.Get(named, func() ([]string, error) {
		host, key := l.hostURL(named.host), "module versions "+named.module
		versions, err := l.listVersions(ctx, named)
		if err == nil {
			l.Client.Store(host, key, []byte(strings.Join(versions, " ")))
		} else if last, found := l.Client.Cached(host, key); found {
			return strings.Fields(string(last)), nil
		}
		return versions, err
	})
}

func (l *Loader) listVersions(ctx context.Context, named location) ([]string, error) {
	r, err := l.registryOf(ctx, named)
	if err != nil {
		return nil, err
	}
	reply, err := r.get(ctx, r.service.JoinPath(named.module, "versions"))
	if err != nil {
		return nil, err
	}
	var listing struct {
		Modules []struct{ Versions []struct{ Version string } }
	}
	if json.Unmarshal(reply.Body, &listing) != nil || len(listing.Modules) == 0 {
		return nil, errors.New(named.host + " did not answer with a list of versions")
	}
	var versions []string
	for _, each := range listing.Modules[0].Versions {
		versions = append(versions, each.Version)
	}
	return versions, nil
}

// fromRegistry downloads the selected version of a module. If selected is empty, it downloads the newest allowed
// version.
func (l *Loader) fromRegistry(ctx context.Context, named location, selected string) (download, error) {
	l.Client.RecordAddress(l.hostURL(named.host))
	exact := exactVersion(named.constraint)
	if exact != nil {
		selected = exact.String()
	} else if selected == "" {
		allowed, err := l.allowedVersions(ctx, named)
		if err != nil {
			return download{}, err
		}
		selected = allowed[0]
	}
	named.constraint = selected
	found, err := l.packages.Get(packageKey{location: named}, func() (download, error) { return l.release(ctx, named) })
	found.version, found.pinned = selected, exact != nil
	return found, err
}

// release downloads the version that an exact constraint names. A published version never changes, so a cached version
// needs no request at all.
func (l *Loader) release(ctx context.Context, named location) (download, error) {
	host, key := l.hostURL(named.host), "module "+named.module+" "+named.constraint
	defer l.Client.TakeTurn(host, key)()
	if entry, found := l.Client.Cached(host, key); found {
		dir, data, _ := bytes.Cut(entry, []byte{0})
		if archive, err := tree.OpenArchive(data); err == nil {
			return download{files: archive, id: archive.ID, dir: string(dir)}, nil
		}
	}
	defer l.Client.Announce("a module from " + named.host)()
	listed, err := l.allowedVersions(ctx, named) // the registry may list the version with a v prefix
	if err != nil {
		return download{}, err
	}
	r, err := l.registryOf(ctx, named)
	if err != nil {
		return download{}, err
	}
	found, err := l.downloadRelease(ctx, r, r.service.JoinPath(named.module, listed[0], "download"))
	if archive, isArchive := found.files.(*tree.Archive); err == nil && isArchive {
		l.Client.Store(host, key, []byte(found.dir+"\x00"), archive.Bytes)
	}
	return found, err
}

// downloadRelease asks a registry where a version's package is, and downloads it from there.
func (l *Loader) downloadRelease(ctx context.Context, r *registry, link *url.URL) (download, error) {
	reply, err := r.get(ctx, link)
	if err != nil {
		return download{}, err
	}
	// OpenTofu's registry gives the package's location in the body, and Terraform's gives it in a header.
	var answer struct {
		Location       string
		UseCredentials *bool `json:"use_registry_credentials"`
	}
	_ = json.Unmarshal(reply.Body, &answer)
	target, err := parseAnswer(cmp.Or(answer.Location, reply.Header.Get(redirectHeader)), reply.URL)
	if err != nil {
		return download{}, err
	}
	packageURL, _ := url.Parse(target.url) // cannot fail: parseAnswer built it from a parsed URL
	// A private registry often keeps its packages on another private host, so extend the registry's trust to that host.
	following := &Loader{Access: l.Access}
	following.Client = l.Client.Following(r.host, packageURL)
	var found download
	if answer.UseCredentials != nil && *answer.UseCredentials && target.kind == kindHTTP {
		if reply, err = following.Client.Get(ctx, packageURL, fetch.Authorized(r.authorization)); err == nil {
			found, err = unpack(reply.Body, true)
		}
	} else {
		found, err = following.fromURL(ctx, target.location, "", maxRedirects)
	}
	found.dir = path.Join(found.dir, target.dir)
	return found, err
}
