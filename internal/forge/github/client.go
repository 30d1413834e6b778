// Package github implements forge.Forge on GitHub's REST API, within GitHub's rate limits.
package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
)

const (
	defaultAddress = "https://api.github.com"
	// pageSize is the most that GitHub puts on a page.
	pageSize = 100
)

// The workflow permissions that an error may tell the user to grant.
const (
	readPullRequests  = "pull-requests: read"
	writePullRequests = "pull-requests: write"
	writeStatuses     = "statuses: write"
)

// Client reaches one repository.
type Client struct {
	api         *gogithub.Client
	owner, repo string
	limits      *limiter
	// login is the account that our token posts as, once it is known.
	login atomic.Pointer[string]
}

var _ forge.Forge = (*Client)(nil)

// New makes a client from GITHUB_REPOSITORY, GITHUB_TOKEN and GITHUB_API_URL. It sends no request.
func New(vars env.Vars, network httpx.Network) (*Client, error) {
	owner, repo, _ := strings.Cut(vars["GITHUB_REPOSITORY"], "/")
	if owner == "" || repo == "" {
		return nil, errors.New("GITHUB_REPOSITORY must be set to OWNER/NAME")
	}
	token := vars["GITHUB_TOKEN"]
	if token == "" {
		return nil, errors.New("GITHUB_TOKEN is not set")
	}
	address, err := httpx.ParseService(cmp.Or(vars["GITHUB_API_URL"], defaultAddress))
	if err != nil {
		return nil, fmt.Errorf("GITHUB_API_URL cannot be used: %w", err)
	}
	address.Path += "/"
	limits := newLimiter(network)
	api := gogithub.NewClient(&http.Client{Transport: httpx.Authorize(limits, address, "Bearer "+token)})
	api.BaseURL = address
	api.UserAgent = "rollcall"
	return &Client{api: api, owner: owner, repo: repo, limits: limits}, nil
}

// HasQuota implements forge.Forge. It is true until a reply has said what is left.
func (c *Client) HasQuota(reserve int) bool { return c.limits.hasQuota(reserve) }

// statusCode returns the HTTP status that an error came with, or 0.
func statusCode(err error) int {
	var failure *gogithub.ErrorResponse
	if errors.As(err, &failure) && failure.Response != nil {
		return failure.Response.StatusCode
	}
	return 0
}

// explain describes the failure of an action that needs the given workflow permission.
func explain(err error, action, permission string) error {
	if errors.Is(err, httpx.ErrRateLimited) {
		return rateLimitError{}
	}
	switch statusCode(err) {
	case http.StatusUnauthorized:
		return &evidence.Problem{Summary: "GitHub rejected GITHUB_TOKEN", Remedy: "It is wrong or has expired."}
	case http.StatusForbidden, http.StatusNotFound:
		return &evidence.Problem{
			Summary: "GitHub denied permission to " + action,
			Remedy: "Give the job the permission `" + permission + "`. " +
				"A pull_request run from a fork or from Dependabot gets a read-only token " +
				"whatever the workflow asks for; verify on push, and run the gate on pull_request_target.",
		}
	}
	return httpx.Problem("The request to GitHub to "+action+" failed", err)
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
