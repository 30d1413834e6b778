package git

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/rollcall/rollcall/internal/httpx"
)

// Azure DevOps rejects clients that do not offer the multi_ack capability. go-git disables it by default, because
// go-git cannot negotiate over several rounds. rollcall lists all the commits that it has in a single round, and go-git
// can read the reply to that, so the capability is safe to enable.
func init() { transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack} }

// connect opens a session with the remote, and returns the refs that the remote advertises. An HTTP session is reused.
func (r *Repo) connect(ctx context.Context) (transport.UploadPackSession, *packp.AdvRefs, error) {
	if r.stateless != nil {
		return r.stateless, r.advertised, nil
	}
	endpoint, err := transport.NewEndpoint(Display(r.address))
	if err != nil {
		return nil, nil, errors.New("the address is not a git URL or path")
	}
	var auth transport.AuthMethod
	switch endpoint.Protocol {
	case "http", "https":
		remote, err := url.Parse(r.address)
		if err != nil {
			return nil, nil, errors.New("the address is not a git URL")
		}
		return r.connectHTTP(ctx, remote)
	case "ssh":
		command := r.sshCommand()
		remote := withoutSSH(endpoint, r.vars)
		if remote != nil && !r.isOther && len(command.keys) == 0 {
			return r.connectHTTP(ctx, remote)
		}
		if auth, err = r.sshAuth(endpoint, command); err != nil {
			return nil, nil, err
		}
	}
	protocol, err := client.NewClient(endpoint)
	if err != nil {
		return nil, nil, err
	}
	return advertiseOrGiveUp(ctx, protocol, endpoint, auth)
}

// advertiseOrGiveUp calls advertise, but returns as soon as ctx ends. With any protocol except HTTP, go-git would wait
// forever for a server that does not respond.
func advertiseOrGiveUp(
	ctx context.Context, protocol transport.Transport, endpoint *transport.Endpoint, auth transport.AuthMethod,
) (transport.UploadPackSession, *packp.AdvRefs, error) {
	type outcome struct {
		session    transport.UploadPackSession
		advertised *packp.AdvRefs
		err        error
	}
	done := make(chan outcome)
	go func() {
		var found outcome
		defer func() {
			if recover() != nil {
				found.err = errors.New("rollcall had an internal error while connecting")
			}
			select {
			case done <- found:
			case <-ctx.Done():
				if found.err == nil {
					_ = found.session.Close()
				}
			}
		}()
		found.session, found.advertised, found.err = advertise(ctx, protocol, endpoint, auth)
	}()
	select {
	case found := <-done:
		return found.session, found.advertised, found.err
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
}

// connectHTTP tries each credential in turn until the remote accepts one.
func (r *Repo) connectHTTP(ctx context.Context, remote *url.URL) (transport.UploadPackSession, *packp.AdvRefs, error) {
	endpoint, err := transport.NewEndpoint(Display(remote.String()))
	if err != nil {
		return nil, nil, errors.New("the address is not a git URL")
	}
	streaming := r.network.Transport()
	streaming.Stream = true
	var advertised *packp.AdvRefs
	for authorization := range r.authorizations(ctx, remote) {
		r.authorization = authorization
		protocol := githttp.NewClient(&http.Client{Transport: httpx.Authorize(streaming, remote, authorization)})
		r.stateless, advertised, err = advertise(ctx, protocol, endpoint, nil)
		if !isRefusal(err) {
			break
		}
	}
	return r.stateless, advertised, err
}

// isRefusal reports whether the remote rejected the credentials. "Not found" counts as a rejection, because that is
// GitHub's answer to a token that has no access to the repository.
func isRefusal(err error) bool {
	return errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) ||
		errors.Is(err, transport.ErrRepositoryNotFound)
}

// statusIn returns the HTTP status of a response that go-git did not expect, or 0. Callers report the status instead of
// go-git's error, whose text includes the address.
func statusIn(err error) int {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		if answer, ok := errors.AsType[*githttp.Err](unexpected.Err); ok {
			return answer.StatusCode()
		}
	}
	return 0
}

// advertise opens a session and reads the remote's list of refs and capabilities.
func advertise(
	ctx context.Context, protocol transport.Transport, endpoint *transport.Endpoint, auth transport.AuthMethod,
) (transport.UploadPackSession, *packp.AdvRefs, error) {
	session, err := protocol.NewUploadPackSession(endpoint, auth)
	if err != nil {
		return nil, nil, err
	}
	advertised, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		_ = session.Close()
		return nil, nil, err
	}
	return session, advertised, nil
}
