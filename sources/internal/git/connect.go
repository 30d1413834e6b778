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

// Azure DevOps refuses a client without multi_ack, which go-git hides because it cannot negotiate in
// rounds. We send everything that we have at once, and go-git can read the answer to that.
func init() { transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack} }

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
		if remote := withoutSSH(endpoint, r.vars); remote != nil && !r.isOther && len(command.keys) == 0 {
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

// advertiseOrGiveUp ends with ctx. Except over HTTP, go-git waits for ever for a server that says nothing.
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

// connectHTTP tries each credential until one is not refused.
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

// isRefusal includes a repository that is not found, which is what GitHub tells a token that may not see it.
func isRefusal(err error) bool {
	return errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) ||
		errors.Is(err, transport.ErrRepositoryNotFound)
}

// statusIn returns the status of an answer that go-git did not expect, or 0. Its own error quotes the address.
func statusIn(err error) int {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		if answer, ok := errors.AsType[*githttp.Err](unexpected.Err); ok {
			return answer.StatusCode()
		}
	}
	return 0
}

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
