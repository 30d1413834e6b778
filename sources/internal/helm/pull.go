package helm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"oras.land/oras-go/v2/registry/remote/auth"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// Address is a chart in a repository or an OCI registry, or a URL in Chart.
type Address struct{ Repository, Chart, Version, Username, Password string }

// String leaves out credentials.
func (a Address) String() string {
	text := strings.TrimPrefix(strings.TrimSuffix(a.Repository, "/")+"/"+a.Chart, "/")
	if parsed, err := url.Parse(text); err == nil {
		parsed.User, parsed.RawQuery = nil, ""
		text = parsed.String()
	}
	return strings.TrimSpace(text + " " + a.Version)
}

// Host returns the host that the chart is pulled from, or "".
func (a Address) Host() string {
	for _, link := range []string{a.Chart, a.Repository} {
		if parsed, err := url.Parse(link); err == nil && parsed.Host != "" {
			return strings.ToLower(parsed.Host)
		}
	}
	return ""
}

// Puller downloads each chart once, into memory, so that no cache can hide a version that was pushed again.
type Puller struct {
	Network httpx.Network
	// Trusts, if set, says which registries may be sent this machine's logins.
	Trusts  func(host string) bool
	charts  parallel.Memo[Address, *Chart]
	indexes parallel.Memo[Address, *repo.IndexFile]
}

// Pull downloads a chart.
func (p *Puller) Pull(ctx context.Context, address Address) (*Chart, error) {
	return p.charts.Get(address, func() (*Chart, error) {
		var archive []byte
		var err error
		switch {
		case registry.IsOCI(address.Repository) || registry.IsOCI(address.Chart):
			archive, err = p.fromRegistry(ctx, address)
		case strings.HasPrefix(address.Chart, "http://") || strings.HasPrefix(address.Chart, "https://"):
			archive, err = p.download(ctx, Address{Repository: address.Chart, Username: address.Username, Password: address.Password}, address.Chart)
		case strings.HasPrefix(address.Repository, "http://") || strings.HasPrefix(address.Repository, "https://"):
			archive, err = p.fromRepository(ctx, address)
		default:
			err = errors.New("its repository is not an http, https or oci URL")
		}
		if err != nil {
			return nil, err
		}
		return fromArchive(archive)
	})
}

func (p *Puller) fromRepository(ctx context.Context, address Address) ([]byte, error) {
	repository := Address{Repository: address.Repository, Username: address.Username, Password: address.Password}
	index, err := p.indexes.Get(repository, func() (*repo.IndexFile, error) {
		data, err := p.download(ctx, repository, "index.yaml")
		if err != nil {
			return nil, err
		}
		return parseIndex(data)
	})
	if err != nil {
		return nil, err
	}
	entry, err := index.Get(address.Chart, address.Version)
	if err != nil || len(entry.URLs) == 0 {
		return nil, errors.New("the repository's index does not have this version")
	}
	return p.download(ctx, repository, entry.URLs[0])
}

// parseIndex stands in for repo.LoadIndexFile, which reads only from disk.
func parseIndex(data []byte) (*repo.IndexFile, error) {
	var index repo.IndexFile
	if yaml.Unmarshal(data, &index) != nil || index.APIVersion == "" {
		return nil, errors.New("its index.yaml is not a chart index")
	}
	for name, versions := range index.Entries {
		index.Entries[name] = slices.DeleteFunc(versions, func(v *repo.ChartVersion) bool { return v == nil || v.Metadata == nil })
	}
	index.SortEntries()
	return &index, nil
}

// download sends the repository's credentials to the repository's host alone.
func (p *Puller) download(ctx context.Context, repository Address, link string) ([]byte, error) {
	base, err := url.Parse(strings.TrimSuffix(repository.Repository, "/") + "/")
	var target *url.URL
	if err == nil {
		target, err = base.Parse(link)
	}
	if err != nil {
		return nil, errors.New("its URL cannot be read")
	}
	if base.User != nil {
		repository.Username = base.User.Username()
		repository.Password, _ = base.User.Password()
	}
	authorization := ""
	if repository.Username != "" {
		authorization = httpx.Basic(repository.Username, repository.Password)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := (&http.Client{Transport: httpx.Authorize(p.Network.Transport(), base, authorization)}).Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the repository answered %s", resp.Status)
	}
	return textfile.ReadAll(resp.Body, maxChart)
}

func (p *Puller) fromRegistry(ctx context.Context, address Address) ([]byte, error) {
	reference := strings.TrimPrefix(address.Chart, registry.OCIScheme+"://")
	if registry.IsOCI(address.Repository) {
		reference = strings.TrimSuffix(strings.TrimPrefix(address.Repository, registry.OCIScheme+"://"), "/") + "/" + address.Chart
	}
	transport := p.Network.Transport()
	httpClient := &http.Client{Transport: httpx.Func(func(req *http.Request) (*http.Response, error) {
		resp, err := transport.RoundTrip(req.WithContext(ctx))
		if err != nil && httpx.Loopback(req.URL.Hostname()) && strings.Contains(err.Error(), "not look like a TLS handshake") {
			plain := req.Clone(ctx)
			plain.URL.Scheme = "http"
			return transport.RoundTrip(plain)
		}
		return resp, err
	})}
	options := []registry.ClientOption{registry.ClientOptWriter(io.Discard), registry.ClientOptHTTPClient(httpClient)}
	host, _, _ := strings.Cut(reference, "/")
	if address.Username != "" {
		options = append(options, registry.ClientOptBasicAuth(address.Username, address.Password))
	} else if p.Trusts != nil && !p.Trusts(host) {
		options = append(options, registry.ClientOptAuthorizer(auth.Client{Client: httpClient}))
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return nil, err
	}
	if name := reference[strings.LastIndex(reference, "/")+1:]; !strings.ContainsAny(name, ":@") {
		version := address.Version
		if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil {
			tags, err := client.Tags(reference)
			if err != nil {
				return nil, err
			}
			if version, err = registry.GetTagMatchingVersionOrConstraint(tags, version); err != nil {
				return nil, err
			}
		}
		reference += ":" + version
	}
	result, err := client.Pull(reference)
	if err != nil {
		return nil, err
	}
	return result.Chart.Data, nil
}
