package hcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	tfe "github.com/hashicorp/go-tfe"
	"golang.org/x/time/rate"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcli"
)

// Client reads one workspace.
type Client struct {
	target  Target
	token   string
	network httpx.Network
	api     *tfe.Client
	retry   httpx.Retry
	// runList keeps this client under the API's limit of 30 requests a minute for listing runs.
	runList *rate.Limiter
	// shared holds the limits that this client shares with others in the process, or is nil.
	shared *hostLimits
}

// Connect creates a client. ctx also applies to go-tfe's first request, which takes no context of its own. limits may
// be nil if the process has only one client.
func Connect(ctx context.Context, target Target, token string, network httpx.Network, limits *Limits) (*Client, error) {
	if token == "" {
		return nil, &evidence.Problem{
			Summary: "No token was found for " + target.Address.Host,
			Hint: "Set " + tfcli.Variable(target.Address.Host) + ", or run `terraform login`. " +
				"If TFE_TOKEN is for this host, set TFE_ADDRESS=" + target.Address.String() + ". " +
				"A team token with read access to the workspace is enough.",
		}
	}
	c := &Client{
		target: target, token: token, network: network.Conditional("hcp"), retry: network.Retry(),
		runList: rate.NewLimiter(rate.Every(2500*time.Millisecond), 5),
	}
	if limits != nil {
		c.shared = limits.of(target)
	}
	config := &tfe.Config{Address: target.Address.String(), Token: token, HTTPClient: c.httpClient(ctx, c.network.Transport())}
	var err error
	if config.BasePath, err = discoverAPI(ctx, target, config.HTTPClient); err == nil {
		c.api, err = tfe.NewClient(config)
	}
	if err != nil {
		return nil, c.problem(err, "its API", "")
	}
	return c, nil
}

// httpClient returns a client that sends the token only to the target's host. Left to itself, go-tfe would send the
// token to any host that a download link names.
func (c *Client) httpClient(ctx context.Context, transport *httpx.Transport) *http.Client {
	return &http.Client{Transport: httpx.Authorize(c.withinRateLimit(ctx, transport), c.target.Address, "Bearer "+c.token)}
}

// discoverAPI asks a host for the path of its API, as Terraform does. It returns "" if the default path applies.
func discoverAPI(ctx context.Context, target Target, client *http.Client) (path string, err error) {
	if target.servedBy(defaultHost) || target.servedBy(europeanHost) {
		return "", nil
	}
	document := target.Address.JoinPath(".well-known", "terraform.json")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, document.String(), nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	var services struct {
		API string `json:"tfe.v2"`
	}
	_ = json.NewDecoder(resp.Body).Decode(&services) // a proxy in front of the host may not serve the document
	if api, err := document.Parse(services.API); err == nil && services.API != "" && httpx.SameOrigin(api, target.Address) {
		path = api.Path
	}
	return path, nil
}

// withinRateLimit returns a transport that handles rate limits itself and hides them from go-tfe. go-tfe would retry a
// 429 response 30 times, and it exits the process if a rate limit header is not a number.
func (c *Client) withinRateLimit(session context.Context, next *httpx.Transport) http.RoundTripper {
	const smallestUsableLimit = 4
	next.RateLimit = func(resp *http.Response) (time.Duration, bool) {
		if resp.StatusCode != http.StatusTooManyRequests {
			return 0, false
		}
		seconds, _ := strconv.ParseFloat(resp.Header.Get("X-RateLimit-Reset"), 64)
		return time.Duration(seconds * float64(time.Second)), true
	}
	return httpx.Func(func(req *http.Request) (*http.Response, error) {
		if req.Context().Done() == nil {
			req = req.WithContext(session)
		}
		if c.shared != nil {
			if err := c.shared.requests.wait(req.Context(), c.retry); err != nil {
				return nil, err
			}
		}
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if limit, err := strconv.Atoi(resp.Header.Get("X-RateLimit-Limit")); err != nil || limit < smallestUsableLimit {
			resp.Header.Del("X-RateLimit-Limit")
		}
		return resp, nil
	})
}

// problem explains a failed request. what names the thing that was requested, and permission is the workspace
// permission that the request needs.
func (c *Client) problem(err error, what, permission string) *evidence.Problem {
	host := c.target.Address.Host
	switch {
	case errors.Is(err, tfe.ErrUnauthorized):
		return &evidence.Problem{
			Summary: host + " rejected the token",
			Hint:    "It is wrong, has expired, or is for another host. Set " + tfcli.Variable(c.target.Address.Host) + " or TFE_TOKEN.",
		}
	case errors.Is(err, tfe.ErrResourceNotFound):
		return &evidence.Problem{
			Summary: fmt.Sprintf(
				"%s answered 404 for %s, which means that it does not exist or that the token lacks permission to read it", host, what),
			Hint: fmt.Sprintf("Check the name, and give the token's team the permission %q on the workspace.", permission),
		}
	}
	return evidence.RequestProblem(fmt.Sprintf("%s could not be asked for %s", host, what), err)
}

// Workspace reads the target's workspace. If the target names none, it reads the workspace of the given run.
func (c *Client) Workspace(ctx context.Context, runID string) (evidence.Workspace, error) {
	var found *tfe.Workspace
	var err error
	what := "workspace " + c.target.Organization + "/" + c.target.Name
	if c.target.Name != "" {
		found, err = c.api.Workspaces.Read(ctx, c.target.Organization, c.target.Name)
	} else {
		var run *tfe.Run
		what = "run " + runID
		if run, err = c.api.Runs.Read(ctx, runID); err == nil && run.Workspace != nil {
			found, err = c.api.Workspaces.ReadByID(ctx, run.Workspace.ID)
		}
	}
	if err == nil && (found == nil || found.ID == "") {
		err = errNotJSONAPI
	}
	if err != nil {
		return evidence.Workspace{}, c.problem(err, what, "Read runs")
	}
	workspace := evidence.Workspace{
		ID: found.ID, Organization: c.target.Organization, Name: found.Name, Address: c.target.Address.String(),
		Local: found.ExecutionMode == "local", WorkingDirectory: found.WorkingDirectory,
		FileTriggers: found.FileTriggersEnabled, TriggerPrefixes: found.TriggerPrefixes, TriggerPatterns: found.TriggerPatterns,
	}
	if found.Organization != nil && workspace.Organization == "" {
		workspace.Organization = found.Organization.Name
	}
	if vcs := found.VCSRepo; vcs != nil && (vcs.Identifier != "" || vcs.RepositoryHTTPURL != "" || vcs.Branch != "") {
		workspace.VCS, workspace.RepoURL, workspace.Branch, workspace.TagsRegex = true, vcs.RepositoryHTTPURL, vcs.Branch, vcs.TagsRegex
	}
	return workspace, nil
}

var errNotJSONAPI = errors.New("the reply is not what its API sends")
