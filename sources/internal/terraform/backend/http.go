package backend

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// httpStore downloads state with a GET request. It serves the http backend, and the gcs and azurerm backends use it
// too.
type httpStore struct {
	name    string
	address *url.URL
	// atOrigin and sign are used for requests to the origin of address. After a redirect to another origin, the request
	// goes through elsewhere and is not signed.
	atOrigin, elsewhere httpx.Network
	sign                signer
	// signIn is the remedy to show if access is denied, and missing is the remedy if the state does not exist.
	signIn, missing string
}

func newHTTP(b *Backend, s settings, access Access) (store, error) {
	vars := access.Root.Vars
	rawAddress := cmp.Or(s.text("address"), vars["TF_HTTP_ADDRESS"])
	if rawAddress == "" {
		return nil, missingArgument("http", "address")
	}
	address, err := url.Parse(rawAddress)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, &evidence.Problem{
			Summary: "The state's address is not a URL of the form https://HOST/PATH",
			Hint:    "Correct it, and give any credentials in TF_HTTP_USERNAME and TF_HTTP_PASSWORD.",
		}
	case b.Workspace != "" && b.Workspace != defaultWorkspace:
		return nil, &evidence.Problem{
			Summary: fmt.Sprintf("The workspace %s is selected, and the http backend has no workspaces", b.Workspace),
			Hint:    "Unset TF_WORKSPACE, or run `terraform workspace select default`.",
		}
	case !access.Root.MayChoose(address, vars["TF_HTTP_ADDRESS"]):
		return nil, hostNotNamed(address)
	}
	b.Name = Display(rawAddress)
	h := &httpStore{name: b.Name, address: address}
	h.signIn = "Set TF_HTTP_USERNAME and TF_HTTP_PASSWORD to an account that may read the state."
	h.missing = "Check the address, and that Terraform has applied. " +
		"Some servers give the same answer to an account that lacks permission to read the state."

	// The credentials in the other TF_HTTP_ variables are meant for the host of TF_HTTP_ADDRESS, so send them nowhere
	// else.
	if named, err := url.Parse(vars["TF_HTTP_ADDRESS"]); err == nil && named.Host != "" && !httpx.SameOrigin(named, address) {
		vars = nil
		h.signIn = "The credentials in TF_HTTP_ variables were not sent, since TF_HTTP_ADDRESS names another host. Correct or unset it."
	} else if !access.Root.MaySendCredentials(address, vars["TF_HTTP_ADDRESS"]) {
		vars = nil
		h.signIn = "A preview sends the credentials in TF_HTTP_ variables only to the host of TF_HTTP_ADDRESS. Set that too."
	}
	argument := func(name string) string { return cmp.Or(s.text(name), vars["TF_HTTP_"+strings.ToUpper(name)]) }

	credentials := credentialHeaders(b, address, argument, s.object("headers"))
	if len(credentials) > 0 && address.Scheme == "http" && !httpx.Loopback(address.Hostname()) {
		return nil, &evidence.Problem{
			Summary: fmt.Sprintf("The state %s needs credentials, and plain http is for loopback only", b.Name),
			Hint:    "Use https. " + pullRemedy,
		}
	}
	if access.Root.Untrusted {
		// Either setting would let another server pose as the host that the operator named.
		s = maps.Clone(s)
		delete(s, "skip_cert_verification")
		delete(s, "client_ca_certificate_pem")
	}
	h.atOrigin, err = originNetwork(access.Network, s.flag("skip_cert_verification"), argument)
	if err != nil {
		return nil, err
	}
	h.elsewhere = access.Network
	h.sign = func(req *http.Request) { maps.Copy(req.Header, credentials) }
	return h, nil
}

// credentialHeaders returns the headers that authenticate a request. It also removes the user and password from
// address.
func credentialHeaders(b *Backend, address *url.URL, argument func(string) string, extra settings) http.Header {
	headers := http.Header{}
	for name := range extra {
		headers.Set(name, extra.text(name))
		if strings.EqualFold(name, "Authorization") {
			b.addSecrets(extra.text(name))
		}
	}
	user, password := argument("username"), argument("password")
	inAddress, _ := address.User.Password()
	b.addSecrets(password, inAddress, address.RawQuery)
	if user == "" {
		user, password = address.User.Username(), inAddress
	}
	if user != "" || password != "" {
		basic := httpx.Basic(user, password)
		headers.Set("Authorization", basic)
		b.addSecrets(strings.TrimPrefix(basic, "Basic "))
	}
	address.User = nil
	return headers
}

// originNetwork returns the network with the backend's TLS settings.
func originNetwork(network httpx.Network, skipVerification bool, argument func(string) string) (httpx.Network, error) {
	authority := argument("client_ca_certificate_pem")
	certificate, key := argument("client_certificate_pem"), argument("client_private_key_pem")
	if !skipVerification && authority+certificate+key == "" {
		return network, nil
	}
	const remedy = "Give the PEM text itself, and not the name of a file."
	config := tlsConfigOf(network)
	config.InsecureSkipVerify = skipVerification
	if authority != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(authority)) {
			return network, &evidence.Problem{
				Summary: "The http backend's client_ca_certificate_pem holds no certificate",
				Hint:    remedy,
			}
		}
	}
	if certificate+key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return network, &evidence.Problem{
				Summary: "The http backend's client_certificate_pem and client_private_key_pem are not a pair",
				Hint:    remedy,
			}
		}
		config.Certificates = []tls.Certificate{pair}
	}
	network.Base = &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, TLSClientConfig: config,
	}
	return network, nil
}

// tlsConfigOf returns a new TLS configuration that trusts the network's certificate authorities, including those of
// --ca-file.
func tlsConfigOf(network httpx.Network) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if base, ok := network.Base.(*http.Transport); ok && base.TLSClientConfig != nil && base.TLSClientConfig.RootCAs != nil {
		config.RootCAs = base.TLSClientConfig.RootCAs.Clone()
	}
	return config
}

// client returns an HTTP client that streams the response body to consume.
func (h *httpStore) client(consume func(io.Reader)) *http.Client {
	return &http.Client{Transport: httpx.Func(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Del("Referer") // after a redirect it holds the query, which may be a signature
		network := h.elsewhere
		if httpx.SameOrigin(req.URL, h.address) {
			network = h.atOrigin
			h.sign(req)
		}
		transport := network.Transport()
		transport.Consume = consume
		return transport.RoundTrip(req)
	})}
}

func (h *httpStore) get(ctx context.Context, known stamp, consume func(io.Reader)) (stamp, error) {
	failed := "The state " + h.name + " could not be downloaded"
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, h.address.String(), nil)
	if err != nil {
		return stamp{}, &evidence.Problem{Summary: failed}
	}
	if known.tag != "" {
		req.Header.Set("If-None-Match", known.tag)
	} else if known.settled {
		req.Header.Set("If-Modified-Since", known.written.UTC().Format(http.TimeFormat))
	}
	conditional := len(req.Header) > 0
	resp, err := h.client(consume).Do(req)
	if err != nil {
		problem := evidence.RequestProblem(failed, err)
		problem.Hint = cmp.Or(problem.Hint, "Check the address, and that it can be reached from here.")
		return stamp{}, problem
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusNotModified && conditional {
		return known, nil
	}
	if resp.StatusCode != http.StatusOK {
		return stamp{}, h.statusProblem(resp.StatusCode)
	}
	written, _ := http.ParseTime(resp.Header.Get("Last-Modified")) // either may be missing
	sent, _ := http.ParseTime(resp.Header.Get("Date"))
	// HTTP dates are in whole seconds, so a second write in the same second would have the same date.
	settled := !written.IsZero() && sent.After(written.Add(time.Second))
	return stamp{tag: resp.Header.Get("ETag"), written: written, settled: settled}, nil
}

// errDenied marks an error that another credential might avoid.
var errDenied = errors.New("access was denied")

// statusProblem explains an unsuccessful HTTP status. It never quotes the response body, which could contain anything.
func (h *httpStore) statusProblem(status int) error {
	problem := &evidence.Problem{
		Summary: fmt.Sprintf("The server answered %d %s for the state %s", status, http.StatusText(status), h.name),
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		problem.Hint = h.signIn
		return errors.Join(errDenied, problem)
	case http.StatusNotFound, http.StatusNoContent:
		problem.Hint = h.missing
	default:
		problem.Hint = "Check that `terraform state pull` works from here."
	}
	return problem
}
