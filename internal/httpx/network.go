package httpx

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/textfile"
)

// DefaultIdleTimeout is the value of Network.IdleTimeout when that is not set.
const DefaultIdleTimeout = 30 * time.Second

// Network holds the settings that all of rollcall's HTTP clients share. Its zero value is usable.
type Network struct {
	// Base is the underlying transport. The default is http.DefaultTransport.
	Base http.RoundTripper
	// IdleTimeout is how long a server may stay silent.
	IdleTimeout time.Duration
	// Clock gives the current time for the evidence, and times the pauses between attempts.
	Clock clock.Clock
	// Outages, if set, records the requests that still failed after all their attempts.
	Outages *Outages
	// Replies, if set, is the cache that Conditional uses.
	Replies *Replies
	// Resolver looks up host names for PublicOnly. The default is the system's resolver.
	Resolver Resolver
}

// NewNetwork returns a network that trusts the system's certificate authorities, and also those in caFile if that is
// not empty.
func NewNetwork(caFile string, idleTimeout time.Duration) (Network, error) {
	base := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	// With HTTP/2 a request that times out leaves its connection open. Without pings, every later request would be sent down a
	// connection that has died silently.
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: idleTimeout / 2, PingTimeout: idleTimeout / 2}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return Network{}, fmt.Errorf("read --ca-file: %w", err)
		}
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		if !pool.AppendCertsFromPEM(textfile.UTF8(pem)) {
			return Network{}, fmt.Errorf("--ca-file %s holds no PEM certificate", caFile)
		}
		base.TLSClientConfig = &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
	}
	return Network{Base: base, IdleTimeout: idleTimeout}.WithDefaults(), nil
}

// WithDefaults fills in the fields that are not set.
func (n Network) WithDefaults() Network {
	if n.Base == nil {
		n.Base = http.DefaultTransport
	}
	if n.Clock == nil {
		n.Clock = clock.RealClock{}
	}
	if n.Resolver == nil {
		n.Resolver = net.DefaultResolver
	}
	n.IdleTimeout = cmp.Or(n.IdleTimeout, DefaultIdleTimeout)
	return n
}

// Retry returns the network's retry policy, whose times are proportional to the idle timeout. By default the first
// pause is 0.3 s, and a server may ask for a wait of up to 90 s, which is enough for a per-minute rate limit to reset.
func (n Network) Retry() Retry {
	const pausesPerTimeout, timeoutsPerWait = 100, 3
	n = n.WithDefaults()
	return Retry{
		Clock:      n.Clock,
		FirstPause: min(n.IdleTimeout/pausesPerTimeout, time.Second),
		MaxWait:    timeoutsPerWait * n.IdleTimeout,
	}
}

// Transport returns a new Transport with the network's settings.
func (n Network) Transport() *Transport {
	n = n.WithDefaults()
	return &Transport{Base: n.Base, IdleTimeout: n.IdleTimeout, Retry: n.Retry(), Outages: n.Outages}
}

// Authorize returns a transport that adds an Authorization header to the requests for origin, and removes it from all
// others. A redirect or a link to another host therefore never receives the credential.
func Authorize(next http.RoundTripper, origin *url.URL, authorization string) http.RoundTripper {
	return Func(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Del("Authorization")
		if authorization != "" && SameOrigin(req.URL, origin) {
			req.Header.Set("Authorization", authorization)
		}
		return next.RoundTrip(req)
	})
}

// Basic returns the Authorization header for a user name and password.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// SameOrigin reports whether two URLs have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string { return strings.TrimSuffix(strings.ToLower(u.Host), ":443") }
	return a.Scheme == b.Scheme && host(a) == host(b)
}

// Loopback reports whether a host name is this machine.
func Loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// ParseHost parses a URL. An address with no scheme is taken to use https.
func ParseHost(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	return url.Parse(address)
}

// ParseService parses the address of a service that rollcall will send a token to. An address with no scheme is taken
// to use https. Plain http is allowed only for loopback.
func ParseService(address string) (*url.URL, error) {
	parsed, err := ParseHost(address)
	switch {
	case err != nil || parsed.Host == "" || parsed.User != nil:
		return nil, errors.New("it is not an address of the form https://HOST")
	case parsed.Scheme == "https", parsed.Scheme == "http" && Loopback(parsed.Hostname()):
		parsed.Path = strings.TrimRight(parsed.Path, "/")
		return parsed, nil
	}
	return nil, fmt.Errorf("%s is not https, and plain http is for loopback only", parsed)
}

// transient reports whether a request that failed with err might succeed if it were sent again.
func transient(err error) bool {
	var certificate *tls.CertificateVerificationError
	var large textfile.TooLargeError
	return !errors.As(err, &certificate) && !errors.As(err, &large) && !IsPlainHTTP(err) && !errors.Is(err, ErrNotPublic) &&
		!errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// IsPlainHTTP reports whether a request with https failed because the server does not speak TLS.
func IsPlainHTTP(err error) bool { return errors.As(err, &tls.RecordHeaderError{}) }

// TransientStatus reports whether a request that got this HTTP status is worth retrying.
func TransientStatus(code int) bool {
	return code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code >= 500 && code != http.StatusNotImplemented
}
