package fetch

import (
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/httpx"
)

// Trust allows restricted clients to contact the hosts of the addresses, and to send them this machine's credentials. A
// host without a scheme means https.
func (c *Client) Trust(addresses ...string) {
	for _, address := range addresses {
		if parsed, err := httpx.ParseHost(address); err == nil && (parsed.Host != "" || parsed.Scheme == "file") {
			c.trusted.add(originOf(parsed))
		}
	}
}

// Trusts reports whether an address may be contacted even on a private network, and may be sent this machine's
// credentials.
func (c *Client) Trusts(address *url.URL) bool {
	return !c.restricted || c.trusted.has(originOf(address)) || originOf(address) == c.extraOrigin
}

// Following returns the client to use for an address that a server replied with, such as a module registry's download
// link. If the server is trusted, the returned client trusts that address too. Other clients are not affected.
func (c *Client) Following(server, answer *url.URL) *Client {
	if c.Trusts(answer) || !c.Trusts(server) || answer.Scheme == "file" {
		return c
	}
	following := *c
	following.extraOrigin = originOf(answer)
	return &following
}

// RecordAddress records an address that a configuration names. Call it before downloading from the address. Any credentials in
// the address are added to Secrets. If the client is not restricted, the address's host also becomes trusted. This is
// why a pull request may use the hosts that its base branch names.
func (c *Client) RecordAddress(address *url.URL) {
	c.AddSecrets(secretsIn(address)...)
	if !c.restricted {
		c.trusted.add(originOf(address))
	}
}

// originOf returns the unit of trust that an address belongs to: a scheme, host and port, or one local directory. SSH,
// OCI and loopback HTTP addresses count as HTTPS on the same host.
func originOf(address *url.URL) string {
	scheme, host := address.Scheme, strings.ToLower(address.Host)
	switch {
	case scheme == "file":
		return "file://" + path.Clean(address.Path)
	case scheme == "ssh":
		scheme, host = "https", strings.TrimSuffix(host, ":"+address.Port())
	case scheme == "oci", scheme == "http" && httpx.Loopback(address.Hostname()):
		scheme = "https"
	}
	return scheme + "://" + strings.TrimSuffix(host, ":443")
}

// AddSecrets records credentials, so that they are redacted from reports.
func (c *Client) AddSecrets(secrets ...string) { c.secrets.add(secrets...) }

// Secrets lists the credentials that have been used, or seen in an address.
func (c *Client) Secrets() []string { return c.secrets.sorted() }

// secretParameters are substrings that mark a query parameter as a credential. They match names such as sshkey,
// private_token, aws_access_key_secret, X-Amz-Signature and Azure's sig.
var secretParameters = []string{"key", "token", "secret", "sig", "password"}

// minSecret is the length below which text in an address is not treated as a secret. Otherwise a user name such as git,
// or the 1 in key=1, would be redacted everywhere in a report.
const minSecret = 8

// secretsIn returns the credentials in an address's user information and query.
func secretsIn(address *url.URL) []string {
	password, hasPassword := address.User.Password()
	secrets := []string{password}
	if !hasPassword && address.Scheme != "ssh" {
		secrets = append(secrets, address.User.Username()) // GitHub takes a token in place of the user
	}
	for name, values := range address.Query() {
		if slices.ContainsFunc(secretParameters, func(part string) bool { return strings.Contains(strings.ToLower(name), part) }) {
			secrets = append(secrets, values...)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecret })
}

// stringSet is a set that is safe for concurrent use. It never holds the empty string.
type stringSet struct {
	mutex sync.Mutex
	items map[string]bool
}

func (s *stringSet) add(items ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.items == nil {
		s.items = map[string]bool{}
	}
	for _, item := range items {
		s.items[item] = true
	}
	delete(s.items, "")
}

func (s *stringSet) has(item string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.items[item]
}

func (s *stringSet) sorted() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Sorted(maps.Keys(s.items))
}
