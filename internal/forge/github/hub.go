package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v4"
	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// The environment variables with which rollcall authenticates as a GitHub App.
const (
	AppIDVariable  = "ROLLCALL_GITHUB_APP_ID"
	AppKeyVariable = "ROLLCALL_GITHUB_APP_PRIVATE_KEY"
)

// tokenMargin is how long an installation token must still be valid when it is handed out. It is generous because git
// uses the same token for a whole verification.
const tokenMargin = 15 * time.Minute

// Hub creates the clients of a long-running process. Clients that count against the same GitHub rate limit share one
// record of it. Each request uses the newest credential, so tokens can be rotated without a restart.
type Hub struct {
	vars    func() (env.Vars, error)
	address url.URL
	isApp   bool

	mutex    sync.Mutex
	accounts map[string]*account
}

// account is something that has its own GitHub rate limit: a token, or the App's installation for one owner.
type account struct {
	budget *budget

	// busy is a lock for token and expires, which is held while a token is requested. It is a channel so that a caller
	// can stop waiting when its context ends.
	busy    chan struct{}
	token   string
	expires time.Time
	// slug is the App's name as it appears in logins. It is nil until the first token has been requested.
	slug atomic.Pointer[string]
}

// NewHub checks the credentials' form and returns a Hub. It sends no request. vars is called whenever a credential is
// needed, so it can return one that has been rotated.
func NewHub(vars func() (env.Vars, error)) (*Hub, error) {
	first, err := vars()
	if err != nil {
		return nil, err
	}
	address, err := apiAddress(first)
	if err != nil {
		return nil, err
	}
	h := &Hub{vars: vars, address: *address, accounts: map[string]*account{}}
	h.isApp = cmp.Or(first[AppIDVariable], first[AppKeyVariable]) != ""
	if h.isApp {
		_, err = signAsApp(first)
	} else if first["GITHUB_TOKEN"] == "" {
		err = fmt.Errorf("set GITHUB_TOKEN, or %s and %s", AppIDVariable, AppKeyVariable)
	}
	return h, err
}

// Client returns a client for OWNER/NAME.
func (h *Hub) Client(repository string, network httpx.Network) *Client {
	a := h.account(repository)
	authorize := func(next http.RoundTripper, origin *url.URL) http.RoundTripper {
		return httpx.Func(func(req *http.Request) (*http.Response, error) {
			token, err := h.Token(req.Context(), repository, network)
			if err != nil {
				return nil, err
			}
			resp, err := httpx.Authorize(next, origin, "Bearer "+token).RoundTrip(req)
			if err == nil && resp.StatusCode == http.StatusUnauthorized {
				a.forget(req.Context(), token)
			}
			return resp, err
		})
	}
	client := newClient(repository, h.address, network, a.budget, authorize)
	if h.isApp {
		client.appSlug = &a.slug
	}
	return client
}

// Token returns the token for a repository, which works for both the API and git.
func (h *Hub) Token(ctx context.Context, repository string, network httpx.Network) (string, error) {
	if !h.isApp {
		vars, err := h.vars()
		return vars["GITHUB_TOKEN"], err
	}
	a := h.account(repository)
	select {
	case a.busy <- struct{}{}:
		defer func() { <-a.busy }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if time.Until(a.expires) > tokenMargin {
		return a.token, nil
	}
	token, expires, err := h.newToken(ctx, repository, network)
	if err != nil {
		problem := evidence.RequestProblem("The GitHub App could not get a token for "+repository, err)
		problem.Hint = cmp.Or(problem.Hint, "Check the App's ID and key, and that it is installed on the repository.")
		return "", problem
	}
	a.token, a.expires = token, expires
	return token, nil
}

// newToken requests an installation token, and returns it with its expiry. It looks up the installation every time,
// because reinstalling the App changes the installation's ID.
func (h *Hub) newToken(ctx context.Context, repository string, network httpx.Network) (string, time.Time, error) {
	vars, err := h.vars()
	if err != nil {
		return "", time.Time{}, err
	}
	signed, err := signAsApp(vars)
	if err != nil {
		return "", time.Time{}, err
	}
	apps := newAPI(h.address, httpx.Authorize(network.Conditional(apiName).Transport(), &h.address, "Bearer "+signed)).Apps
	owner, repo, _ := strings.Cut(repository, "/")
	installation, _, err := apps.FindRepositoryInstallation(ctx, owner, repo)
	if err != nil {
		return "", time.Time{}, appRefusal(err)
	}
	h.account(repository).slug.Store(installation.AppSlug)
	token, _, err := apps.CreateInstallationToken(ctx, installation.GetID(), &gogithub.InstallationTokenOptions{})
	return token.GetToken(), token.GetExpiresAt().Time, appRefusal(err)
}

// appRefusal reduces GitHub's error response to plain text. Otherwise its status code would be mistaken for the reply
// to the request that needed the token.
func appRefusal(err error) error {
	failure, refused := errors.AsType[*gogithub.ErrorResponse](err)
	if refused {
		return fmt.Errorf("%d %s", statusCode(err), failure.Message)
	}
	return err
}

// signAsApp returns the JSON web token with which the App requests an installation token. GitHub rejects one that was
// issued in the future or lasts more than ten minutes, so both times allow for a clock that is slightly wrong.
func signAsApp(vars env.Vars) (string, error) {
	id, err := strconv.ParseInt(vars[AppIDVariable], 10, 64)
	if err != nil {
		return "", fmt.Errorf("%s must be the App's numeric ID", AppIDVariable)
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(vars[AppKeyVariable]))
	if err != nil {
		return "", &evidence.Problem{Summary: AppKeyVariable + " must be the App's private key, in PEM"}
	}
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    strconv.FormatInt(id, 10),
		IssuedAt:  jwt.NewNumericDate(time.Now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(5 * time.Minute)),
	}).SignedString(key)
}

// forget marks a token that GitHub has rejected as expired, so that the next request gets a new one.
func (a *account) forget(ctx context.Context, token string) {
	select {
	case a.busy <- struct{}{}:
		if a.token == token {
			a.expires = time.Time{}
		}
		<-a.busy
	case <-ctx.Done():
	}
}

// account returns the account that a repository's requests count against, and creates it on first use.
func (h *Hub) account(repository string) *account {
	name := "token"
	if h.isApp {
		name, _, _ = strings.Cut(strings.ToLower(repository), "/")
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.accounts[name] == nil {
		h.accounts[name] = &account{budget: &budget{}, busy: make(chan struct{}, 1)}
	}
	return h.accounts[name]
}

// Remaining returns how many requests are left of each hourly limit, as GitHub last reported. The key is the owner of
// an installation, or "token" if rollcall is not an App.
func (h *Hub) Remaining() map[string]int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	all := map[string]int{}
	for name, a := range h.accounts {
		if remaining, known := a.budget.left(); known {
			all[name] = remaining
		}
	}
	return all
}
