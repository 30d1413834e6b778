package httpx

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
)

// ErrNotPublic means that a request was not sent, because it was not for a public address over TLS.
var ErrNotPublic = errors.New("it is not a public address with https")

// Resolver looks up host names. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// PublicOnly returns a transport for addresses that someone we do not trust has chosen. It sends requests
// only over TLS, and only to public addresses. A redirect is a new request, so it is checked too.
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
	// The address that was checked is the one that is dialled, so a second answer from DNS cannot replace it.
	direct.DialContext = func(ctx context.Context, network, address string) (connection net.Conn, err error) {
		host, port, _ := net.SplitHostPort(address) // the transport has joined them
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
		// The proxy does the dialling. Many networks with a proxy resolve only their own names, so a
		// name that has no address here is left to it.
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
		if addresses[i] = addresses[i].Unmap(); !isPublic(addresses[i]) {
			return nil, ErrNotPublic
		}
	}
	return addresses, nil
}

// reserved holds the ranges that netip calls global, and that lead into a private network or nowhere.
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

// nat64 is how an IPv6-only network reaches IPv4 addresses, each of which is the last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(address netip.Addr) bool {
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}
