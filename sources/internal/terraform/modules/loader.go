// Package modules downloads the remote modules of a Terraform configuration, as `terraform init` does.
//
// Start at [Loader.Load]. address.go parses a module's source, and each way of downloading a module (registry, git,
// HTTP, S3 and OCI) has a file of its own.
package modules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcli"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Access holds the clients and credentials with which modules are downloaded.
type Access struct {
	// Client is nil if nothing may be downloaded.
	Client *fetch.Client
	Git    *git.Downloads
	CLI    *tfcli.Config
	// Workspace is the address of the HCP Terraform host that holds the state, or nil. WorkspaceToken is also used for
	// that host's private module registry.
	Workspace      *url.URL
	WorkspaceToken string
	LoadAWS        func(context.Context, ...func(*config.LoadOptions) error) (aws.Config, error)
	// Installed is the directory .terraform/modules, or nil. It is the fallback for a module that cannot be downloaded.
	Installed tree.Tree
}

// Loader implements tfconfig.Modules. It downloads each package once, however many calls and commits use it.
type Loader struct {
	Access
	// trusted is set only in the loader for a commit under preview. It is the loader of that commit's base.
	trusted *Loader
	// named is the set of sources that the loader has been asked for.
	named sync.Map

	packages   parallel.Memo[packageKey, download]
	registries parallel.Memo[string, *registry]
	listings   parallel.Memo[location, []string]
}

type packageKey struct {
	location
	version string
}

// download is a package that has been downloaded.
type download struct {
	files tree.Tree
	id    string
	// dir is the directory within the package that a registry or a redirect pointed to.
	dir     string
	version string
	pinned  bool
}

func fromArchive(archive *tree.Archive, pinned bool) download {
	return download{files: archive, id: archive.ID, pinned: pinned}
}

// Restricted returns a loader for a commit that is not trusted. For a source that l has already been asked for, the new
// loader delegates to l, so that the source is not downloaded twice.
func (l *Loader) Restricted() *Loader {
	restricted := &Loader{Access: l.Access, trusted: l}
	if l.Client != nil {
		restricted.Client = l.Client.Restricted()
	}
	return restricted
}

// Retry forgets the downloads that failed, so that the next Load tries them again.
func (l *Loader) Retry() {
	l.packages.ForgetErrors()
	l.registries.ForgetErrors()
	l.listings.ForgetErrors()
}

// loaderOf returns the trusted loader if that has already been asked for a source. Otherwise it returns l, and
// remembers the source.
func (l *Loader) loaderOf(source tfconfig.RemoteSource) *Loader {
	if l.trusted != nil {
		if _, known := l.trusted.named.Load(source); known {
			return l.trusted
		}
	}
	l.named.Store(source, true)
	return l
}

// Load implements tfconfig.Modules.
func (l *Loader) Load(ctx context.Context, source tfconfig.RemoteSource, version string) (*tfconfig.RemoteModule, error) {
	l = l.loaderOf(source)
	module, err := l.fetch(ctx, source, version)
	if err == nil {
		return module, nil
	}
	if installed := l.installed(source); installed != nil && (version == "" || version == installed.Version) {
		return installed, nil
	}
	return nil, err
}

func (l *Loader) fetch(ctx context.Context, source tfconfig.RemoteSource, version string) (*tfconfig.RemoteModule, error) {
	if l.Client == nil {
		return nil, errors.New("is not installed in .terraform/modules, and --fetch-modules is false")
	}
	named, err := l.parse(source)
	var found download
	if err == nil {
		found, err = l.download(ctx, named.location, version)
	}
	if err != nil {
		return nil, fmt.Errorf("could not be fetched: %w", err)
	}
	dir, err := findDirectory(found.files, path.Join(found.dir, named.dir))
	if err != nil {
		return nil, err
	}
	return &tfconfig.RemoteModule{
		Files: found.files, Dir: dir, ID: found.id, Version: found.version,
		Pinned: found.pinned, Range: named.kind == kindRegistry && !found.pinned,
	}, nil
}

// parse parses a source. For a registry module, it fills in the host and the version constraint.
func (l *Loader) parse(source tfconfig.RemoteSource) (address, error) {
	named, err := parseAddress(source.Address)
	if err == nil && named.kind == kindRegistry {
		named.host, named.constraint = l.registryHost(named.location, source.OpenTofu), cmp.Or(named.constraint, source.Constraint)
	}
	return named, err
}

func (l *Loader) download(ctx context.Context, from location, version string) (download, error) {
	if from.kind == kindRegistry {
		return l.fromRegistry(ctx, from, version)
	}
	return l.packages.Get(packageKey{from, version}, func() (download, error) { return l.fromURL(ctx, from, version, maxRedirects) })
}

// fromURL downloads a package from anywhere but a registry. redirects is the number of redirects that may still be
// followed.
func (l *Loader) fromURL(ctx context.Context, from location, version string, redirects int) (download, error) {
	link, err := url.Parse(from.url)
	if err != nil {
		return download{}, errAddress
	}
	l.Client.RecordAddress(link)
	switch from.kind {
	case kindGit:
		return l.fromGit(ctx, link, version)
	case kindS3:
		return l.fromS3(ctx, link)
	case kindOCI:
		return l.fromOCI(ctx, link)
	case kindFile:
		if !l.Client.Trusts(link) {
			return download{}, errors.New("its source is a directory of this machine, which the repository is not trusted to name")
		}
		return download{files: tree.Confined(link.Path), id: link.Path}, nil
	default:
		return l.fromHTTP(ctx, link, redirects)
	}
}

// follow downloads the source that a web server redirected to.
func (l *Loader) follow(ctx context.Context, source string, answeredAt *url.URL, redirects int) (download, error) {
	target, err := parseAnswer(source, answeredAt)
	if err != nil {
		return download{}, err
	}
	found, err := l.fromURL(ctx, target.location, "", redirects)
	found.dir = path.Join(found.dir, target.dir)
	return found, err
}

// parseAnswer parses the source that a registry or a web server answered with, which may be relative to the request's
// URL. A server may not point to a registry or to a local file.
func parseAnswer(source string, answeredAt *url.URL) (address, error) {
	if strings.HasPrefix(source, "/") || strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
		if absolute, err := answeredAt.Parse(source); err == nil {
			source = absolute.String()
		}
	}
	target, err := parseAddress(source)
	if err != nil || target.kind == kindRegistry || target.kind == kindFile {
		return address{}, fmt.Errorf("%s did not answer with an address that the module can be downloaded from", answeredAt.Host)
	}
	return target, nil
}

// findDirectory expands a glob that must match exactly one directory. Sources use a glob for the top directory of a
// GitHub archive, whose name varies.
func findDirectory(files tree.Tree, pattern string) (string, error) {
	dir := "."
	for part := range strings.SplitSeq(path.Clean(pattern), "/") {
		entries, _ := files.List(dir) // a directory that cannot be listed has no match
		entries = slices.DeleteFunc(entries, func(entry tree.Entry) bool {
			matched, _ := path.Match(part, entry.Name)
			return !entry.Dir || !matched && part != entry.Name
		})
		switch {
		case part == ".":
		case len(entries) != 1 || !fs.ValidPath(part):
			return "", errors.New("names a subdirectory that its package does not have, or has more than one of")
		default:
			dir = path.Join(dir, entries[0].Name)
		}
	}
	return dir, nil
}

// maxAlternatives limits how many versions of one module are compared with state.
const maxAlternatives = 30

// Alternatives implements tfconfig.Modules.
func (l *Loader) Alternatives(ctx context.Context, source tfconfig.RemoteSource) (versions []string, complete bool) {
	l = l.loaderOf(source)
	if l.Client == nil {
		return nil, false
	}
	named, err := l.parse(source)
	switch {
	case err != nil:
		return nil, false
	case named.kind == kindGit:
		return l.earlierCommits(ctx, named.location), false
	case named.kind != kindRegistry:
		return nil, false
	}
	allowed, err := l.allowedVersions(ctx, named.location)
	if err != nil {
		return nil, false
	}
	versions = allowed[1:]
	// The version that init installed on this machine is the most likely to have been applied, so put it first.
	if installed := l.installed(source); installed != nil && slices.Contains(versions, installed.Version) {
		others := slices.DeleteFunc(slices.Clone(versions), func(version string) bool { return version == installed.Version })
		versions = append([]string{installed.Version}, others...)
	}
	return versions[:min(len(versions), maxAlternatives)], len(versions) <= maxAlternatives
}
