// Package githubapi is a go-github client for one repository that keeps within GitHub's limits.
package githubapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// PageSize is the most that GitHub puts on a page.
const PageSize = 100

// Client reaches one repository.
type Client struct {
	*github.Client
	Owner, Repo string
	limits      *limiter
}

// FromEnvironment makes a client as the variables of GitHub Actions describe it.
func FromEnvironment(network httpx.Network) (*Client, error) {
	return New(cmp.Or(os.Getenv("GITHUB_API_URL"), "https://api.github.com"), os.Getenv("GITHUB_REPOSITORY"), os.Getenv("GITHUB_TOKEN"), network)
}

// New makes a client for OWNER/NAME.
func New(address, repository, token string, network httpx.Network) (*Client, error) {
	owner, repo, _ := strings.Cut(repository, "/")
	if owner == "" || repo == "" {
		return nil, errors.New("GITHUB_REPOSITORY must be set to OWNER/NAME")
	}
	if token == "" {
		return nil, errors.New("GITHUB_TOKEN is not set")
	}
	base, err := httpx.ParseService(address)
	if err != nil {
		return nil, fmt.Errorf("GITHUB_API_URL cannot be used: %w", err)
	}
	base.Path += "/"
	limits := &limiter{next: network.Transport(), longestWait: network.Retry().MaxWait, remaining: -1}
	client := github.NewClient(&http.Client{Transport: httpx.Authorize(limits, base, "Bearer "+token)})
	client.BaseURL, client.UserAgent = base, "rollcall"
	return &Client{Client: client, Owner: owner, Repo: repo, limits: limits}, nil
}

// Spare reports whether more than reserve requests are left of the hourly limit.
func (c *Client) Spare(reserve int) bool {
	c.limits.mutex.Lock()
	defer c.limits.mutex.Unlock()
	return c.limits.remaining < 0 || c.limits.remaining > reserve
}

// StatusCode returns the HTTP status that an error came with, or 0.
func StatusCode(err error) int {
	var failure *github.ErrorResponse
	if errors.As(err, &failure) && failure.Response != nil {
		return failure.Response.StatusCode
	}
	return 0
}

// Problem explains a failure to do something that needs the given workflow permission.
func Problem(err error, doing, permission string) *evidence.Problem {
	switch StatusCode(err) {
	case http.StatusUnauthorized:
		return &evidence.Problem{Summary: "GitHub rejected GITHUB_TOKEN", Remedy: "It is wrong or has expired."}
	case http.StatusForbidden, http.StatusNotFound:
		return &evidence.Problem{
			Summary: "GitHub did not let us " + doing,
			Remedy: "Give the job the permission `" + permission + "`. A pull_request run from a fork or from Dependabot gets a read-only token " +
				"whatever the workflow asks for; verify on push, and run the gate on pull_request_target.",
		}
	}
	return httpx.Problem("GitHub could not be asked to "+doing, err)
}

// All reads every page of a list.
func All[T any](page func(github.ListOptions) ([]T, *github.Response, error)) ([]T, error) {
	var all []T
	for options := (github.ListOptions{PerPage: PageSize}); ; {
		items, resp, err := page(options)
		if all = append(all, items...); err != nil || resp.NextPage <= options.Page {
			return all, err
		}
		options.Page = resp.NextPage
	}
}
