package fetch

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/rollcall/rollcall/internal/evidence"

	"github.com/rollcall/rollcall/internal/httpx"
)

// Error is a download that failed. It names only the host, because any other part of an address may
// hold a token.
type Error struct {
	Host string
	// Status is the server's answer. If there was none, Err says why.
	Status int
	Err    error
	// SignIn says which credential the host needs. It is shown if the answer may be a refusal.
	SignIn string
}

// Failure returns an *Error for a request to an address, or nil for nil.
func Failure(address *url.URL, err error) error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	} else if err == nil {
		return nil
	}
	host := cmp.Or(address.Host, "the local file system")
	if ofRequest, ok := errors.AsType[*url.Error](err); ok {
		// After a redirect, this is the address that failed.
		if last, parseErr := url.Parse(ofRequest.URL); parseErr == nil {
			host = cmp.Or(last.Host, host)
		}
		err = ofRequest.Err
	}
	return &Error{Host: host, Err: err}
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	switch {
	case errors.Is(e.Err, httpx.ErrNotPublic):
		return e.Host + " was not asked, since it is neither a trusted host nor a public address with https; " +
			"if it may be asked, add it to trustedHosts"
	case errors.As(e.Err, &x509.UnknownAuthorityError{}):
		return e.Host + " has a certificate from an unknown authority; name that authority's certificate with --ca-file"
	case e.Err != nil:
		return e.Host + " could not be read: " + evidence.RequestProblem("", e.Err).Detail
	}
	answer := fmt.Sprintf("%s answered %d %s", e.Host, e.Status, http.StatusText(e.Status))
	switch {
	case e.SignIn == "" || !MayBeRefusal(e):
		return answer
	case e.Status == http.StatusNotFound:
		return answer + "; if the address is right and private, " + e.SignIn
	}
	return answer + "; " + e.SignIn
}

// MayBeRefusal reports whether another credential might get past an error. Many servers answer 404 for
// what the caller may not see.
func MayBeRefusal(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.Status == http.StatusUnauthorized || failure.Status == http.StatusForbidden || failure.Status == http.StatusNotFound)
}

// WithSignIn adds to an error from an address which credential that needs, in words that follow a semicolon.
func (c *Client) WithSignIn(err error, address *url.URL, signIn string) error {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.SignIn != "" {
		return err
	}
	if !c.Trusts(address) {
		signIn = "add " + address.Host + " to trustedHosts, and " + signIn
	}
	explained := *failure
	explained.SignIn = signIn
	return &explained
}
