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

// cloudObject is a state in a cloud's object storage that can be downloaded with one signed GET request.
type cloudObject struct {
	backend *Backend
	address *url.URL
	network httpx.Network
	// denied is the remedy to show if access is denied, and missing is the remedy if the object does not exist.
	denied, missing string
}

// download gets the object. It sends the credential only to the object's own host, and not after a redirect to another.
func (o cloudObject) download(ctx context.Context, sign signer, known stamp, consume func(io.Reader)) (stamp, error) {
	store := httpStore{
		name: o.backend.Name, address: o.address, atOrigin: o.network, elsewhere: o.network, sign: sign,
		signIn: o.denied, missing: o.missing,
	}
	return store.get(ctx, known, consume)
}

// signInLimit is the time allowed for obtaining a credential, which may take several requests or run a program.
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

// askForJSON sends a request and decodes the JSON response. The response holds a credential, so errors never quote it.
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
