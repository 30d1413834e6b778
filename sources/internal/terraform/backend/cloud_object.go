package backend

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// signer adds a credential to a request for the state.
type signer func(*http.Request)

// cloudObject is a state in a cloud's object storage, which serves it to a GET with a credential.
type cloudObject struct {
	backend *Backend
	address *url.URL
	network httpx.Network
	// denied and missing are the remedies for those two answers.
	denied, missing string
}

// download sends the credential to the object's own host alone.
func (o cloudObject) download(ctx context.Context, sign signer, known stamp, consume func(io.Reader)) (stamp, error) {
	store := httpStore{
		name: o.backend.Name, address: o.address, atOrigin: o.network, elsewhere: o.network, sign: sign,
		signIn: o.denied, missing: o.missing,
	}
	return store.get(ctx, known, consume)
}

// signInLimit is how long finding a credential may take. That can be several requests, or a program.
func signInLimit(network httpx.Network) time.Duration {
	return 2 * httpx.Attempts * network.WithDefaults().IdleTimeout
}

func noCredentials(cloud, state, remedy string, cause error) *evidence.Problem {
	return &evidence.Problem{
		Summary: fmt.Sprintf("No usable %s credentials were found for %s", cloud, state),
		Detail:  evidence.RequestProblem("", cause).Detail,
		Hint:    remedy,
	}
}

// askForJSON sends a request whose answer holds a credential, so its errors never quote that.
func askForJSON(client *http.Client, req *http.Request, answer any) error {
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK || json.NewDecoder(resp.Body).Decode(answer) != nil {
		return fmt.Errorf("%s answered %d %s", req.URL.Host, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}
