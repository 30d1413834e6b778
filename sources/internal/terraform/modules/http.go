package modules

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/rollcall/rollcall/sources/internal/fetch"
)

const (
	// redirectHeader is the response header in which a server gives a module's real source.
	redirectHeader = "X-Terraform-Get"
	// maxRedirects is the number of such redirects that Terraform follows.
	maxRedirects = 10
)

var archiveExtension = regexp.MustCompile(`\.(zip|tar|tar\.gz|tgz|tar\.bz2|tbz2|tar\.xz|txz)$`)

// fromHTTP downloads the URL if it names an archive. Otherwise it asks the server for the module's real source, and
// follows that.
func (l *Loader) fromHTTP(ctx context.Context, link *url.URL, redirects int) (download, error) {
	format := takeParameters(link, "archive", "checksum").Get("archive")
	isArchive := format != "false" && (format != "" || archiveExtension.MatchString(link.Path))
	if !isArchive {
		link.RawQuery = strings.TrimPrefix(link.RawQuery+"&terraform-get=1", "&")
	}
	defer l.Client.Announce("a module from " + link.Host)()
	login := cmp.Or(fetch.LoginIn(link), l.Client.Netrc(link))
	reply, err := l.Client.GetCached(ctx, link, fetch.Authorized(login.Authorization()))
	if err != nil {
		return download{}, l.Client.WithSignIn(err, link, "give "+link.Hostname()+" a login in .netrc")
	}
	source := reply.Header.Get(redirectHeader)
	if !isArchive && source == "" {
		source = sourceInPage(reply.Body)
	}
	switch {
	case isArchive || source == "":
		return unpack(reply.Body, releaseName.MatchString(link.Path))
	case redirects == 0:
		return download{}, errors.New(link.Host + " redirects it too many times")
	}
	// A redirected module is never pinned, because the server may give another source next time.
	found, err := l.follow(ctx, source, reply.URL, redirects-1)
	found.pinned = false
	return found, err
}

// sourceInPage returns the content of a page's <meta name="terraform-get">, or "".
func sourceInPage(page []byte) string {
	for tokens := html.NewTokenizer(bytes.NewReader(page)); tokens.Next() != html.ErrorToken; {
		token, attributes := tokens.Token(), map[string]string{}
		for _, attribute := range token.Attr {
			attributes[attribute.Key] = attribute.Val
		}
		if token.Data == "meta" && attributes["name"] == "terraform-get" {
			return attributes["content"]
		}
	}
	return ""
}
