// Package github implements forge.Forge with GitHub's API, and keeps within GitHub's rate limits. It also reads the
// variables and the event of a GitHub Actions job.
//
// New makes the Client for a single run of the command. A long-running service gets its clients from a Hub, which can
// also authenticate as a GitHub App.
package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	gogithub "github.com/google/go-github/v60/github"
	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
)

const (
	defaultAddress = "https://api.github.com"
	userAgent      = "rollcall"
	apiName        = "github"
	// pageSize is the largest page that GitHub allows.
	pageSize = 100
)

// Client is a forge.Forge for one GitHub repository.
type Client struct {
	api         *gogithub.Client
	owner, repo string
	limits      *limiter
	graphQL     *graphQL
	clock       clock.PassiveClock
	// login is the account that the token posts as. It is nil until that is known.
	login atomic.Pointer[string]
	// isApp means that GitHub refused to name the token's account, as it does for the token of an App or a workflow.
	isApp atomic.Bool
	// appSlug points to the App's name. It is nil unless rollcall authenticates with the private key of an App.
	appSlug *atomic.Pointer[string]
}

var _ forge.Forge = (*Client)(nil)

// New makes a client from GITHUB_REPOSITORY, GITHUB_TOKEN and GITHUB_API_URL. It sends no request.
func New(vars env.Vars, network httpx.Network) (*Client, error) {
	owner, repo, _ := strings.Cut(Repository(vars), "/")
	if owner == "" || repo == "" {
		return nil, errors.New("GITHUB_REPOSITORY must be set to OWNER/NAME")
	}
	token := vars["GITHUB_TOKEN"]
	if token == "" {
		return nil, errors.New("GITHUB_TOKEN is not set")
	}
	address, err := apiAddress(vars)
	if err != nil {
		return nil, err
	}
	authorize := func(next http.RoundTripper, origin *url.URL) http.RoundTripper {
		return httpx.Authorize(next, origin, "Bearer "+token)
	}
	return newClient(Repository(vars), *address, network, &budget{}, authorize), nil
}

func apiAddress(vars env.Vars) (*url.URL, error) {
	address, err := httpx.ParseService(cmp.Or(vars["GITHUB_API_URL"], defaultAddress))
	if err != nil {
		return nil, fmt.Errorf("GITHUB_API_URL cannot be used: %w", err)
	}
	return address, nil
}

// authorizer adds a credential to the requests that go to origin.
type authorizer func(next http.RoundTripper, origin *url.URL) http.RoundTripper

func newClient(repository string, address url.URL, network httpx.Network, spent *budget, authorize authorizer) *Client {
	owner, repo, _ := strings.Cut(repository, "/")
	network = network.Conditional(apiName)
	limits := newLimiter(network, spent)
	return &Client{
		api:     newAPI(address, authorize(limits, &address)),
		owner:   owner,
		repo:    repo,
		limits:  limits,
		graphQL: newGraphQL(address, authorize, network),
		clock:   network.WithDefaults().Clock,
	}
}

func newAPI(address url.URL, transport http.RoundTripper) *gogithub.Client {
	address.Path += "/"
	api := gogithub.NewClient(&http.Client{Transport: transport})
	api.BaseURL, api.UserAgent = &address, userAgent
	return api
}

// HasQuota implements forge.Forge. It goes by the rate limit headers of the latest reply, and is true if there has been
// no reply since the limit was reset.
func (c *Client) HasQuota(reserve int) bool { return c.limits.hasQuota(reserve) }

// SpareWrite implements forge.Forge. It counts only the writes that this process has made.
func (c *Client) SpareWrite() error { return c.limits.spareWrite() }

// HasWrittenLess reports whether this process has made fewer than the given numbers of writes in the past minute and the past hour.
func (c *Client) HasWrittenLess(perMinute, perHour int) bool {
	return c.limits.hasWrittenLess(perMinute, perHour)
}

// IsPrivate reports whether GitHub says that the repository is private. It returns false if the request fails, because
// the repository may then be public.
func (c *Client) IsPrivate(ctx context.Context) bool {
	repository, _, err := c.api.Repositories.Get(ctx, c.owner, c.repo)
	return err == nil && repository.GetPrivate()
}

// get requests a path under the repository's API address, and decodes the reply. It is for replies with fields that
// go-github's types lack.
func (c *Client) get(ctx context.Context, path string, into any) (*gogithub.Response, error) {
	request, err := c.api.NewRequest(http.MethodGet, "repos/"+c.owner+"/"+c.repo+path, nil)
	if err != nil {
		return nil, err
	}
	return c.api.Do(ctx, request, into)
}

// allPages reads every page of a list.
func allPages[T any](list func(gogithub.ListOptions) ([]T, *gogithub.Response, error)) ([]T, error) {
	var all []T
	page := gogithub.ListOptions{PerPage: pageSize}
	for {
		items, resp, err := list(page)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if resp.NextPage <= page.Page {
			return all, nil
		}
		page.Page = resp.NextPage
	}
}
