package httpx

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"testing"
)

// fixedDNS answers for the names that it holds, and reads any other as an address.
type fixedDNS map[string][]string

func (d fixedDNS) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	texts, known := d[host]
	if _, err := netip.ParseAddr(host); err == nil {
		texts = []string{host}
	} else if !known {
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	var addresses []netip.Addr
	for _, text := range texts {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	return addresses, nil
}

// The dialler of these tests connects to loopback, whatever address it is given.
func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	const public = "203.0.113.7"
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if next := r.URL.Query().Get("next"); next != "" {
			http.Redirect(w, r, next, http.StatusFound)
		}
	}))
	defer server.Close()
	dns := fixedDNS{"example.com": {public}, "inside.example.com": {"10.0.0.1"}, "both.example.com": {public, "192.168.0.1"}}
	for address, allowed := range map[string]bool{
		"https://example.com/":                                 true,
		"https://example.com/?next=https://example.com/other":  true,
		"http://example.com/":                                  false,
		"https://inside.example.com/":                          false,
		"https://both.example.com/":                            false,
		"https://example.com/?next=https://inside.example.com": false,
		"https://example.com/?next=http://example.com":         false,
		"https://127.0.0.1/":                                   false,
	} {
		var dialled []string
		base := server.Client().Transport.(*http.Transport).Clone()
		base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			dialled = append(dialled, address)
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		}
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		resp, err := (&http.Client{Transport: PublicOnly(base, dns)}).Do(req)
		if err == nil {
			_ = resp.Body.Close()
		}
		if allowed && err != nil || !allowed && !errors.Is(err, ErrNotPublic) {
			t.Errorf("%s: got %v", address, err)
		}
		if slices.ContainsFunc(dialled, func(each string) bool { return each != public+":443" }) {
			t.Errorf("%s: dialled %v", address, dialled)
		}
	}
}

func TestAProxyIsAskedOnlyForNamesThatAreNotKnownToBePrivate(t *testing.T) {
	var asked []string
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	address, _ := url.Parse(proxy.URL)
	dns := fixedDNS{"inside.test": {"10.0.0.1"}, "outside.test": {"203.0.113.7"}}
	transport := PublicOnly(&http.Transport{Proxy: http.ProxyURL(address)}, dns)
	for _, host := range []string{"inside.test", "outside.test", "unresolved.test"} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+host, nil)
		if resp, err := transport.RoundTrip(req); err == nil {
			_ = resp.Body.Close()
		}
	}
	if !slices.Equal(asked, []string{"outside.test:443", "unresolved.test:443"}) {
		t.Errorf("the proxy was asked for %v", asked)
	}
}

func TestWhichAddressesArePublic(t *testing.T) {
	for address, want := range map[string]bool{
		"203.0.113.7": true, "2606:4700::1": true, "64:ff9b::cb00:7107": true,
		"127.0.0.1": false, "::1": false, "0.0.0.0": false, "10.1.2.3": false, "172.16.0.1": false, "192.168.1.1": false,
		"169.254.1.1": false, "100.64.0.1": false, "fd00::1": false, "fe80::1": false, "64:ff9b::a00:1": false, "224.0.0.1": false,
	} {
		if got := isPublic(netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: public is %t", address, got)
		}
	}
}
