package httpx

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
)

// ErrNotPublic means that PublicOnly refused a request, because it did not use https or its host is not public.
var ErrNotPublic = errors.New("it is not a public https address")

// Resolver looks up host names. *net.Resolver implements it.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// PublicOnly returns a transport for URLs that someone untrusted has chosen, such as the author of a pull request. It
// sends requests only over TLS and only to public IP addresses, so they cannot reach the private network that rollcall
// runs in. A redirect is a new request, so it is checked too. If base is not an *http.Transport, its connections cannot
// be checked, and every request is refused.
func PublicOnly(base http.RoundTripper, resolver Resolver) http.RoundTripper {
	proxied, ok := base.(*http.Transport)
	if !ok {
		return Func(func(*http.Request) (*http.Response, error) { return nil, ErrNotPublic })
	}
	dial := proxied.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	direct := proxied.Clone()
	direct.Proxy = nil
	// Dial the IP address that was checked, and not the name. A second DNS lookup could return a private address.
	direct.DialContext = func(ctx context.Context, network, address string) (connection net.Conn, err error) {
		host, port, _ := net.SplitHostPort(address) // cannot fail, since the transport built the address
		addresses, err := publicAddresses(ctx, resolver, host)
		for _, each := range addresses {
			if connection, err = dial(ctx, network, net.JoinHostPort(each.String(), port)); err == nil {
				break
			}
		}
		return connection, err
	}
	return Func(func(req *http.Request) (*http.Response, error) {
		if req.URL.Scheme != "https" {
			return nil, ErrNotPublic
		}
		if !usesProxy(proxied, req) {
			return direct.RoundTrip(req)
		}
		// With a proxy, rollcall does not make the connection itself. Many networks that have a proxy can resolve only
		// internal names, so a name that does not resolve here is passed on to the proxy.
		if _, err := publicAddresses(req.Context(), resolver, req.URL.Hostname()); errors.Is(err, ErrNotPublic) {
			return nil, err
		}
		return proxied.RoundTrip(req)
	})
}

func usesProxy(transport *http.Transport, req *http.Request) bool {
	if transport.Proxy == nil {
		return false
	}
	proxy, err := transport.Proxy(req)
	return proxy != nil || err != nil
}

// publicAddresses resolves a host, and refuses it if any of its addresses is not public.
func publicAddresses(ctx context.Context, resolver Resolver, host string) ([]netip.Addr, error) {
	addresses, err := resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
		if !isPublic(addresses[i]) {
			return nil, ErrNotPublic
		}
	}
	return addresses, nil
}

// reserved lists the ranges that netip counts as global, although they lead into a private network or are not routed.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // shared address space, which many clusters give their pods
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

// nat64 is the prefix through which an IPv6-only network reaches IPv4 addresses. The last four bytes are the IPv4
// address.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(address netip.Addr) bool {
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}
