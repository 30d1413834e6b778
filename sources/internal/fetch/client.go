// Package fetch is what the downloads of modules, charts and submodules have in common: which hosts may be
// asked and sent credentials, the cache on disk, and reports of progress.
package fetch

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcli"
)

// Client downloads what a configuration or a state names. It is safe for concurrent use.
type Client struct {
	Network httpx.Network
	Vars    env.Vars
	// CLI is Terraform's CLI configuration, which holds this machine's credentials for registries.
	CLI *tfcli.Config

	cache    *cache
	progress func(string)
	// restricted means that the addresses come from someone who is not trusted to choose them.
	restricted bool
	// also is one more origin that this client alone trusts.
	also string
	// These are shared with the clients that are derived from this one.
	trusted, secrets *stringSet
	public           func() http.RoundTripper
}

// New returns a client that may ask any host. With an empty cacheDir it keeps nothing on disk.
func New(network httpx.Network, vars env.Vars, cacheDir string, progress func(string)) *Client {
	network = network.WithDefaults()
	// A download that fails has a fallback or is reported. A verification does not wait for it to recover.
	network.Outages = nil
	return &Client{
		Network: network, Vars: vars, CLI: tfcli.Load(vars), cache: &cache{dir: cacheDir}, progress: progress,
		trusted: &stringSet{}, secrets: &stringSet{},
		public: sync.OnceValue(func() http.RoundTripper { return httpx.PublicOnly(network.Base, network.Resolver) }),
	}
}

// Restricted returns a client for addresses that are not trusted. It may ask the trusted hosts, and
// otherwise only public addresses over TLS, to which it sends no credential of this machine.
func (c *Client) Restricted() *Client {
	restricted := *c
	restricted.restricted = true
	return &restricted
}

// WithIdleTimeout returns a client that lets a server stay silent for another length of time.
func (c *Client) WithIdleTimeout(timeout time.Duration) *Client {
	other := *c
	other.Network.IdleTimeout = timeout
	return &other
}

// Transport returns a transport that retries, and that sends only what the client may send.
func (c *Client) Transport() *httpx.Transport {
	transport := c.Network.Transport()
	transport.Base = httpx.Func(c.roundTrip)
	return transport
}

// maxConnect is how long a host has to accept a connection. A firewall that drops packets would otherwise
// hold a runner with no internet for the whole request timeout.
const maxConnect = 5 * time.Second

func (c *Client) roundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	limit := max(maxConnect, c.Network.IdleTimeout/6) // a longer --request-timeout raises it
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("%w, with no connection after %s", httpx.ErrSilent, limit)) })
	defer timer.Stop()
	req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { timer.Stop() }}))
	req.Header.Del("Referer") // after a redirect it holds the first address, whose query may be a token
	base := c.Network.Base
	if !c.Trusts(req.URL) {
		base = c.public()
	}
	resp, err := base.RoundTrip(req)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return resp, err
}

// progressInterval is how often a download that is still running is reported again.
const progressInterval = 3 * time.Second

// Announce reports that a download has begun, and again from time to time until done is called.
func (c *Client) Announce(what string) (done func()) {
	c.progress("downloading " + what)
	started, ticker, stop := time.Now(), time.NewTicker(progressInterval), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-stop:
				return
			case <-ticker.C:
				c.progress(fmt.Sprintf("still downloading %s, after %s", what, time.Since(started).Round(time.Second)))
			}
		}
	}()
	return func() { close(stop) }
}

// Cached returns what the cache holds under a key, for content that came from an address.
func (c *Client) Cached(address *url.URL, key string) ([]byte, bool) {
	return c.cache.load(c.cacheKey(address, key))
}

// Store adds an entry for Cached, whose content is the parts joined. A cache that cannot be written only
// costs time, so it is no error.
func (c *Client) Store(address *url.URL, key string, parts ...[]byte) {
	if err := c.cache.store(c.cacheKey(address, key), parts...); err != nil {
		c.progress("the cache cannot be written: " + err.Error())
	}
}

// cacheKey keeps what was downloaded with credentials, or from a private network, from a client that
// could not have downloaded it.
func (c *Client) cacheKey(address *url.URL, key string) string {
	return fmt.Sprint(c.Trusts(address), " ", originOf(address), " ", key)
}
