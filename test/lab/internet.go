package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"time"
)

// Internet is an HTTP proxy on loopback that answers for named hosts itself, over TLS, and refuses every
// other. Commands of a World reach all hosts through it, so none of their traffic leaves the machine.
type Internet struct {
	// URL is the proxy's, and Authority the certificate in PEM that its hosts' certificates lead to.
	URL, Authority string

	key       *ecdsa.PrivateKey
	authority *x509.Certificate
	hosts     *httptest.Server

	mutex    sync.Mutex
	handlers map[string]http.Handler
	requests []string
}

// NewInternet starts a proxy that has no hosts yet.
func NewInternet(t T) *Internet {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	i := &Internet{key: key, handlers: map[string]http.Handler{}}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "lab"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	der, err := i.sign(template, template)
	Must(t, err)
	i.authority, err = x509.ParseCertificate(der)
	Must(t, err)
	i.Authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))

	i.hosts = httptest.NewUnstartedServer(http.HandlerFunc(i.answer))
	i.hosts.Config.ErrorLog = log.New(io.Discard, "", 0) // it would report each client that does not trust it
	i.hosts.TLS = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		der, err := i.sign(&x509.Certificate{Subject: pkix.Name{CommonName: hello.ServerName}, DNSNames: []string{hello.ServerName}}, i.authority)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}}
	i.hosts.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(i.tunnel))
	t.Cleanup(i.hosts.Close)
	t.Cleanup(proxy.Close)
	i.URL = proxy.URL
	return i
}

func (i *Internet) sign(template, parent *x509.Certificate) ([]byte, error) {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	return x509.CreateCertificate(rand.Reader, template, parent, &i.key.PublicKey, i.key)
}

// Serve has a handler answer for a host. With nil, the host can no longer be reached.
func (i *Internet) Serve(host string, handler http.Handler) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.handlers[host] = handler
}

// Requests returns those that the hosts have had since the last call, each as HOST/PATH.
func (i *Internet) Requests() []string {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	requests := slices.Clone(i.requests)
	i.requests = nil
	return requests
}

// Address is where the hosts listen, for a test that does the dialling itself.
func (i *Internet) Address() string { return i.hosts.Listener.Addr().String() }

// Transport reaches the hosts from within the test's own process.
func (i *Internet) Transport() *http.Transport {
	proxy, _ := url.Parse(i.URL) // httptest has made it
	roots := x509.NewCertPool()
	roots.AddCert(i.authority)
	return &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		Proxy: func(req *http.Request) (*url.URL, error) {
			if net.ParseIP(req.URL.Hostname()).IsLoopback() {
				return nil, nil // this is how a transport is told to use no proxy
			}
			return proxy, nil
		},
	}
}

func (i *Internet) handlerOf(host string) http.Handler {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.handlers[(&url.URL{Host: host}).Hostname()]
}

func (i *Internet) answer(w http.ResponseWriter, r *http.Request) {
	handler := i.handlerOf(r.Host)
	if handler == nil {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	i.mutex.Lock()
	i.requests = append(i.requests, r.Host+r.URL.Path)
	i.mutex.Unlock()
	handler.ServeHTTP(w, r)
}

func (i *Internet) tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || i.handlerOf(r.Host) == nil {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", i.Address())
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = server.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// The tunnel ends when either side closes it, which is no error.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	_, _ = io.Copy(server, buffered)
}
