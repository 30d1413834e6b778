package helm

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/fetch"
)

// Address is a chart in a repository or an OCI registry, or a URL in Chart. Repository may also be a name
// that `helm repo add` has given.
type Address struct {
	Repository, Chart, Version string
	Login                      fetch.Login
	// SensitiveChart stands for Chart and Version. No part of what is sensitive is put in a message.
	SensitiveChart, SensitiveRepository bool
}

const redacted = "[redacted]"

// String names the chart and its host. It leaves out the rest of a URL, any part of which may be a token.
func (a Address) String() string {
	if a.SensitiveChart {
		return redacted
	}
	name, _, _ := strings.Cut(a.Chart, "?")
	text := strings.TrimSpace(path.Base(name) + " " + a.Version)
	if link := a.URL(); link != nil && !a.SensitiveRepository {
		text += " from " + link.Host
	}
	return text
}

// URL returns what is asked for the chart, or nil if the address has no URL.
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

// addressPart matches a host, a name in a path, or a key or value of a query. Shorter ones are too common to hide.
var addressPart = regexp.MustCompile(`[^/:@?&=#\s]{4,}`)

// withoutSecrets masks each part of what is sensitive, since a library's error may quote the host or the path alone.
func (a Address) withoutSecrets(err error) error {
	var sensitive string
	if a.SensitiveChart {
		sensitive += a.Chart + " " + a.Version + " "
	}
	if a.SensitiveRepository {
		sensitive += a.Repository
	}
	var patterns []string
	for _, part := range addressPart.FindAllString(sensitive, -1) {
		decoded, _ := url.PathUnescape(part) // it is empty for a part that is not escaped text
		patterns = append(patterns, regexp.QuoteMeta(part), regexp.QuoteMeta(url.PathEscape(part)), regexp.QuoteMeta(strings.ToValidUTF8(decoded, "")))
	}
	if patterns = slices.DeleteFunc(patterns, func(p string) bool { return p == "" }); len(patterns) == 0 {
		return err
	}
	parts := regexp.MustCompile("(?i)" + strings.ToValidUTF8(strings.Join(patterns, "|"), ""))
	parts.Longest()
	return errors.New(parts.ReplaceAllLiteralString(err.Error(), redacted))
}
