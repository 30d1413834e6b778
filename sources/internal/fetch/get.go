package fetch

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/jdx/go-netrc"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/textfile"
)

// Login is a user name and a password. The zero Login means no credentials.
type Login struct{ Username, Password string }

// LoginIn returns the user name and password that are embedded in an address.
func LoginIn(address *url.URL) Login {
	password, _ := address.User.Password()
	return Login{Username: address.User.Username(), Password: password}
}

// Authorization returns the value of the Authorization header for a login, or "" for the zero Login.
func (l Login) Authorization() string {
	if l == (Login{}) {
		return ""
	}
	return httpx.Basic(l.Username, l.Password)
}

// Netrc returns the login for an address from the user's .netrc file, which curl, git and Terraform also read. It
// returns the zero Login for an untrusted address.
func (c *Client) Netrc(address *url.URL) Login {
	name := ".netrc"
	if runtime.GOOS == "windows" {
		name = "_netrc"
	}
	text, _ := os.ReadFile(cmp.Or(c.Vars["NETRC"], filepath.Join(c.Vars.Home(), name))) // most users have none
	file, err := netrc.ParseString(string(textfile.UTF8(text)))
	if err != nil || !c.Trusts(address) {
		return Login{}
	}
	machine := cmp.Or(file.Machine(address.Host), file.Machine(address.Hostname()))
	if machine == nil {
		return Login{}
	}
	c.AddSecrets(machine.Get("password"))
	return Login{Username: machine.Get("login"), Password: machine.Get("password")}
}

// Authorized returns headers with the given Authorization value, or no headers if the value is empty.
func Authorized(authorization string) http.Header {
	if authorization == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {authorization}}
}

// Reply is a server's answer.
type Reply struct {
	Header http.Header
	Body   []byte
	// URL is the address that answered, after any redirects.
	URL *url.URL

	notModified bool
}

// Get downloads an address. The headers in credentials are not sent to another origin after a redirect. Any error is an
// *Error.
func (c *Client) Get(ctx context.Context, address *url.URL, credentials http.Header) (Reply, error) {
	return c.get(ctx, address, credentials, "")
}

// GetCached is like Get, but caches the reply. It always contacts the server, and sends the cached ETag so that the
// server need not send an unchanged body again.
func (c *Client) GetCached(ctx context.Context, address *url.URL, credentials http.Header) (Reply, error) {
	key := "reply " + address.String()
	defer c.TakeTurn(address, key)()
	entry, _ := c.Cached(address, key)
	etag, body, _ := bytes.Cut(entry, []byte("\n"))
	reply, err := c.get(ctx, address, credentials, string(etag))
	newETag := reply.Header.Get("ETag")
	switch {
	case reply.notModified:
		reply.Body = body
	case newETag != "":
		c.Store(address, key, []byte(newETag+"\n"), reply.Body)
	}
	return reply, err
}

func (c *Client) get(ctx context.Context, address *url.URL, credentials http.Header, etag string) (Reply, error) {
	scheme, secret, _ := strings.Cut(credentials.Get("Authorization"), " ")
	if scheme == "Basic" || scheme == "Bearer" {
		c.AddSecrets(secret)
	}
	withoutLogin := *address
	withoutLogin.User = nil
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, withoutLogin.String(), nil)
	if err != nil {
		return Reply{}, Failure(address, err)
	}
	if etag != "" {
		req.Header.Set("If-None-Match", etag)
	}
	transport := c.Transport()
	resp, err := (&http.Client{Transport: httpx.Func(func(req *http.Request) (*http.Response, error) {
		if httpx.SameOrigin(req.URL, address) {
			req = req.Clone(req.Context())
			maps.Copy(req.Header, credentials)
		}
		return transport.RoundTrip(req)
	})}).Do(req)
	if err != nil {
		return Reply{}, Failure(address, err)
	}
	defer func() { _ = resp.Body.Close() }()
	reply := Reply{Header: resp.Header, URL: resp.Request.URL, notModified: etag != "" && resp.StatusCode == http.StatusNotModified}
	if resp.StatusCode >= http.StatusMultipleChoices && !reply.notModified {
		return Reply{}, &Error{Host: reply.URL.Host, Status: resp.StatusCode}
	}
	reply.Body, err = io.ReadAll(resp.Body) // the transport has read it already, within its limit
	return reply, Failure(address, err)
}
