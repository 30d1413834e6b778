package fetch

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"

	"github.com/rollcall/rollcall/internal/httpx"
)

// Error is a download that failed. It names only the host, because any other part of an address may
// hold a token.
type Error struct {
	Host string
	// Status is the HTTP status of the response. If there was no response, Err says why.
	Status int
	Err    error
	// SignIn tells the user how to supply credentials for the host. It is shown if the status may mean that access was
	// denied.
	SignIn string
}

// Failure wraps the error of a request to an address in an *Error. It returns nil if err is nil.
func Failure(address *url.URL, err error) error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	} else if err == nil {
		return nil
	}
	host := cmp.Or(address.Host, "the local file system")
	if ofRequest, ok := errors.AsType[*url.Error](err); ok {
		// After a redirect, the host that failed is not the one that was first requested.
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
		return e.Host + " was not contacted, because it is neither a trusted host nor a public address with https; " +
			"to allow it, add it to trustedHosts"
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
		return answer + "; if the address is correct and needs credentials, " + e.SignIn
	}
	return answer + "; " + e.SignIn
}

// MayBeRefusal reports whether a request might succeed with different credentials. That includes 404, which many
// servers return for content that the caller may not see.
func MayBeRefusal(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, failure.Status)
}

// WithSignIn adds advice on how to supply credentials to an *Error that has none yet. signIn is printed after a
// semicolon, so it should be a clause such as "sign in with `helm registry login`".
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
