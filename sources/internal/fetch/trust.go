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

// Trust lets restricted clients ask the hosts of some addresses, with this machine's credentials for them.
// A bare host means https.
func (c *Client) Trust(addresses ...string) {
	for _, address := range addresses {
		if parsed, err := httpx.ParseHost(address); err == nil && (parsed.Host != "" || parsed.Scheme == "file") {
			c.trusted.add(originOf(parsed))
		}
	}
}

// Trusts reports whether an address may be asked wherever it is, and sent this machine's credentials.
func (c *Client) Trusts(address *url.URL) bool {
	return !c.restricted || c.trusted.has(originOf(address)) || originOf(address) == c.also
}

// Following returns the client for an address that a server has answered with. If the server is trusted, so
// is that address, but only for that client.
func (c *Client) Following(server, answer *url.URL) *Client {
	if c.Trusts(answer) || !c.Trusts(server) || answer.Scheme == "file" {
		return c
	}
	following := *c
	following.also = originOf(answer)
	return &following
}

// Note takes note of an address that a configuration names, before anything is downloaded from it. Its
// credentials are added to Secrets. Unless the client is restricted, its host is trusted from then on, which
// is how a pull request comes to be allowed the hosts that its base branch names.
func (c *Client) Note(address *url.URL) {
	c.AddSecrets(secretsIn(address)...)
	if !c.restricted {
		c.trusted.add(originOf(address))
	}
}

// originOf returns what is trusted as one: a scheme, host and port, or one directory of this machine.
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

// AddSecrets records credentials, so that no report shows one.
func (c *Client) AddSecrets(secrets ...string) { c.secrets.add(secrets...) }

// Secrets lists the credentials that have been used, or seen in an address.
func (c *Client) Secrets() []string { return c.secrets.sorted() }

// secretParameters are the parts of a query's keys that mark a credential, as in sshkey, private_token,
// aws_access_key_secret, X-Amz-Signature and Azure's sig.
var secretParameters = []string{"key", "token", "secret", "sig", "password"}

// minSecret keeps a user name such as git, or a parameter such as key=1, from being hidden wherever it occurs.
const minSecret = 8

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

// stringSet is safe for concurrent use, and never holds the empty string.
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
