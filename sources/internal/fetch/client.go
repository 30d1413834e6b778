// Package fetch holds what the downloads of modules, charts and submodules have in common: the rules for which hosts
// may be contacted and sent credentials, the cache on disk, and progress messages.
//
// Start with Client. A client from New may contact any host. Client.Restricted returns one for addresses that come from
// an untrusted source, such as a pull request. The rules for such a client are in trust.go.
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

// Client downloads from the addresses that a Terraform configuration or state names. It is safe for concurrent use.
type Client struct {
	Network httpx.Network
	Vars    env.Vars
	// CLI is Terraform's CLI configuration, which holds this machine's credentials for registries.
	CLI *tfcli.Config

	// Turns holds a lock for each download. Clients that share it and their cache make each download only once.
	Turns *sync.Map

	cache    *cache
	progress func(string)
	// restricted means that the addresses come from an untrusted source.
	restricted bool
	// extraOrigin is an origin that only this client trusts, in addition to the shared ones. See Following.
	extraOrigin string
	// trusted holds the origins that restricted clients trust, and secrets holds the credentials to redact. Both are
	// shared with every client that is derived from this one.
	trusted, secrets *stringSet
	// public returns the transport for untrusted addresses, which only connects to public addresses over TLS.
	public func() http.RoundTripper
}

// New returns a client that may contact any host. If cacheDir is empty, it keeps nothing on disk.
func New(network httpx.Network, vars env.Vars, cacheDir string, progress func(string)) *Client {
	network = network.WithDefaults()
	// A verification does not wait for a download server to recover from an outage. It uses a fallback or reports the
	// failure.
	network.Outages = nil
	return &Client{
		Network: network, Vars: vars, CLI: tfcli.Load(vars), Turns: &sync.Map{}, cache: &cache{dir: cacheDir}, progress: progress,
		trusted: &stringSet{}, secrets: &stringSet{},
		public: sync.OnceValue(func() http.RoundTripper { return httpx.PublicOnly(network.Base, network.Resolver) }),
	}
}

// Restricted returns a client for untrusted addresses. It may contact the trusted hosts as usual. It may contact any
// other host only at a public address and over TLS, and never sends it this machine's credentials.
func (c *Client) Restricted() *Client {
	restricted := *c
	restricted.restricted = true
	return &restricted
}

// WithIdleTimeout returns a copy of the client with a different limit on how long a server may stay silent.
func (c *Client) WithIdleTimeout(timeout time.Duration) *Client {
	other := *c
	other.Network.IdleTimeout = timeout
	return &other
}

// Transport returns a transport that retries, and that enforces the client's rules on which hosts may be contacted.
func (c *Client) Transport() *httpx.Transport {
	transport := c.Network.Transport()
	transport.Base = httpx.Func(c.roundTrip)
	return transport
}

// maxConnect is how long a host has to accept a connection. Without it, a CI runner behind a firewall that drops
// packets would wait for the whole request timeout.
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

// Announce prints a progress message when a download starts, and repeats it until done is called.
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

// TakeTurn waits until no other client is downloading the cache entry for a key, and keeps the others waiting until done is called.
func (c *Client) TakeTurn(address *url.URL, key string) (done func()) {
	entry, _ := c.Turns.LoadOrStore(c.cacheKey(address, key), &sync.Mutex{})
	lock := entry.(*sync.Mutex)
	lock.Lock()
	return lock.Unlock
}

// Cached returns the cache entry for a key. address is where the content was downloaded from.
func (c *Client) Cached(address *url.URL, key string) ([]byte, bool) {
	return c.cache.load(c.cacheKey(address, key))
}

// Store writes a cache entry whose content is the concatenation of parts. A failure only makes later downloads slower,
// so it is reported as a progress message and not as an error.
func (c *Client) Store(address *url.URL, key string, parts ...[]byte) {
	if err := c.cache.store(c.cacheKey(address, key), parts...); err != nil {
		c.progress("the cache cannot be written: " + err.Error())
	}
}

// cacheKey includes whether the client trusts the address. Otherwise a restricted client could read an entry that was
// downloaded with credentials or from a private network.
func (c *Client) cacheKey(address *url.URL, key string) string {
	return fmt.Sprint(c.Trusts(address), " ", originOf(address), " ", key)
}
