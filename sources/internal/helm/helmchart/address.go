package helmchart

import (
	"errors"
	"net/url"
	"path"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/secrecy"
)

// Address says where to download a chart from. Repository is the URL of a chart repository or an OCI registry, or a
// name from `helm repo add`. Alternatively, Chart is the URL of the archive itself.
type Address struct {
	Repository, Chart, Version string
	Username, Password         string
	// SensitiveChart means that Chart or Version is sensitive, and SensitiveRepository means that Repository is. No
	// part of a sensitive field appears in a message.
	SensitiveChart, SensitiveRepository bool
}

// AddressOf returns the address of the chart that a release's arguments name.
func AddressOf(release *evidence.ReleaseInState) Address {
	return Address{
		Repository: release.Repository, Chart: release.Chart, Version: release.Version,
		Username: release.Username, Password: release.Password,
		SensitiveChart: release.SensitiveChart, SensitiveRepository: release.SensitiveRepository,
	}
}

// LocalPath returns the path at which the provider would look for the chart on disk, or "" for a URL. certain is false
// for "repo/name", which may also be a chart in a repository from `helm repo add`.
func (a Address) LocalPath() (dir string, certain bool) {
	if strings.Contains(a.Repository+a.Chart, "://") {
		return "", false
	}
	dir = strings.ReplaceAll(a.Chart, `\`, "/")
	if a.Repository != "" && !strings.Contains(dir, "/") {
		dir = strings.ReplaceAll(a.Repository, `\`, "/") + "/" + dir
	}
	return dir, strings.Count(dir, "/") != 1 || strings.HasPrefix(dir, ".") || strings.HasSuffix(dir, ".tgz")
}

// String names the chart and its host. It leaves out the rest of a URL, any part of which may be a token.
func (a Address) String() string {
	if a.SensitiveChart {
		return secrecy.Redacted
	}
	name, _, _ := strings.Cut(a.Chart, "?")
	text := strings.TrimSpace(path.Base(name) + " " + a.Version)
	link := a.URL()
	if link != nil && !a.SensitiveRepository {
		text += " from " + link.Host
	}
	return text
}

// URL returns the URL of the chart or of its repository, or nil if the address has no URL.
func (a Address) URL() *url.URL {
	links := []string{a.Chart, a.Repository}
	if strings.HasPrefix(a.Repository, "oci://") {
		links = []string{strings.TrimSuffix(a.Repository, "/") + "/" + a.Chart}
	}
	for _, link := range links {
		if parsed, err := url.Parse(link); err == nil && parsed.Host != "" {
			return parsed
		}
	}
	return nil
}

// HideIn returns an error with the sensitive parts of the address taken out of its text.
func (a Address) HideIn(err error) error {
	var sensitive string
	if a.SensitiveChart {
		sensitive += a.Chart + " " + a.Version + " "
	}
	if a.SensitiveRepository {
		sensitive += a.Repository
	}
	// A NotFoundError has no part of the address that String would not show.
	if sensitive == "" || errors.As(err, new(*NotFoundError)) {
		return err
	}
	return errors.New(secrecy.RedactAddress(err.Error(), sensitive))
}
