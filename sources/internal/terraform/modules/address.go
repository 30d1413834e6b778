package modules

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/rollcall/rollcall/sources/internal/git"
)

// kind is the way in which a package is downloaded. A package is the repository or archive that contains a module.
type kind string

const (
	kindRegistry kind = "registry"
	kindGit      kind = "git"
	kindHTTP     kind = "http"
	kindS3       kind = "s3"
	kindOCI      kind = "oci"
	kindFile     kind = "file"
)

// address is a module's source, with its shorthands expanded.
type address struct {
	location
	// dir is the module's directory within the package, or a glob that matches it. It is "." for the top directory.
	dir string
}

// location identifies a package. It is comparable, so that module calls which use the same package share one download.
type location struct {
	kind kind
	// url is set for every kind except a registry. It may contain credentials.
	url string
	// host and module are set for a registry. host is empty for the default registry, and module is
	// NAMESPACE/NAME/SYSTEM.
	host, module string
	// constraint is the version constraint of a registry module. A Terragrunt source has it in its URL.
	constraint string
	terragrunt bool
}

var (
	forcedKind        = regexp.MustCompile(`^([A-Za-z0-9]+)::(.+)$`)
	scpAddress        = regexp.MustCompile(`^[\w.-]+@[\w.-]+:`)
	errAddress        = errors.New("its source is not a module address")
	errOutsidePackage = errors.New("the subdirectory in its source leads out of the package")
)

// parseAddress parses a module source that is not a local path, in the way that Terraform, OpenTofu and Terragrunt do.
func parseAddress(source string) (address, error) {
	var forced kind
	if match := forcedKind.FindStringSubmatch(source); match != nil {
		forced, source = kind(match[1]), match[2]
	}
	source, dir := splitSubdirectory(source)
	found, implied, err := parseLocation(source, forced)
	dir = path.Join(".", implied, dir)
	if err == nil && !fs.ValidPath(dir) {
		err = errOutsidePackage
	}
	return address{location: found, dir: dir}, err
}

// splitSubdirectory splits the //DIR part off a source. Any query stays with the rest of the source.
func splitSubdirectory(source string) (rest, dir string) {
	source, query, hasQuery := strings.Cut(source, "?")
	start := 0
	if scheme := strings.Index(source, "://"); scheme >= 0 {
		start = scheme + len("://")
	}
	rest, dir, _ = strings.Cut(source[start:], "//")
	rest = source[:start] + rest
	if hasQuery {
		rest += "?" + query
	}
	return rest, dir
}

// parseLocation parses a source that has no //DIR part. forced is the kind from a prefix such as git::, or "". It also
// returns the directory that a shorthand such as github.com/OWNER/NAME/DIR implies.
func parseLocation(source string, forced kind) (found location, dir string, err error) {
	if module, err := tfaddr.ParseModuleSource(source); err == nil && forced == "" {
		found = location{kind: kindRegistry, module: module.Package.ForRegistryProtocol()}
		if source != module.Package.ForRegistryProtocol() {
			found.host = module.Package.Host.String()
		}
		return found, "", nil
	}
	parsed, implied, dir, err := expandShorthand(source)
	if err != nil {
		return location{}, "", err
	}
	if parsed.Scheme == "tfr" {
		return location{
			kind: kindRegistry, host: parsed.Host, module: strings.Trim(parsed.Path, "/"),
			constraint: parsed.Query().Get("version"), terragrunt: true,
		}, "", nil
	}
	found = location{kind: implied, url: parsed.String()}
	if forced != "" {
		found.kind = forced
	}
	switch found.kind {
	case "https":
		found.kind = kindHTTP
	case kindGit, kindHTTP, kindS3, kindOCI, kindFile:
	default:
		err = fmt.Errorf("rollcall does not fetch sources of the type %s; run `terraform init` first, so that it is on disk", found.kind)
	}
	return found, dir, err
}

// expandShorthand turns a source into a URL, and returns the kind of download that the source's form implies.
func expandShorthand(source string) (parsed *url.URL, implied kind, dir string, err error) {
	host, _, _ := strings.Cut(source, "/")
	switch {
	case strings.Contains(source, "://") && !strings.Contains(host, "?") && strings.HasSuffix(host, ":"):
	case scpAddress.MatchString(source):
		parsed, err = git.ParseAddress(source)
		return parsed, kindGit, "", err
	case path.IsAbs(source):
		source = "file://" + source
	case host == "github.com" || host == "bitbucket.org":
		source, implied = "https://"+source, kindGit
	case strings.HasSuffix(host, ".amazonaws.com"):
		source, implied = "https://"+source, kindS3
	case strings.HasSuffix(host, "googleapis.com"):
		source, implied = "https://"+source, "gcs"
	default:
		return nil, "", "", errAddress
	}
	if parsed, err = url.Parse(source); err != nil {
		return nil, "", "", errAddress
	}
	switch implied {
	case "":
		implied = kind(parsed.Scheme)
	case kindGit:
		owner, rest, _ := strings.Cut(strings.TrimPrefix(parsed.Path, "/"), "/")
		var name string
		name, dir, _ = strings.Cut(rest, "/")
		parsed.Path = "/" + owner + "/" + strings.TrimSuffix(name, ".git") + ".git"
	default:
	}
	return parsed, implied, dir, nil
}

// takeParameters removes the named query parameters from an address and returns them. They are instructions for the
// downloader, and are not meant for the server.
func takeParameters(address *url.URL, names ...string) url.Values {
	query, taken := address.Query(), url.Values{}
	for _, name := range names {
		if query.Has(name) {
			taken[name] = query[name]
			query.Del(name)
		}
	}
	// Encoding sorts the remaining parameters, which could break a signed URL, so do it only if something was removed.
	if len(taken) > 0 {
		address.RawQuery = query.Encode()
	}
	return taken
}

// releaseName matches a tag or a file name that identifies one release, such as v1.2.3. Other names, such as v1 or
// latest, do not count as pinned, because publishers move them.
var releaseName = regexp.MustCompile(`\d+\.\d+`)
