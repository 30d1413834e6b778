package githubapi

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/httpx"
)

// The contexts of our statuses, before any name.
const (
	VerifyContext = "rollcall/verify"
	GateContext   = "rollcall/gate"
)

// Context adds an environment's name to a context.
func Context(base, name string) string { return strings.TrimSuffix(base+"/"+name, "/") }

var errNotGitHub = errors.New("the reply is not what GitHub sends")

// Status returns a commit's newest status in a context, or nil.
func (c *Client) Status(ctx context.Context, sha, name string) (*github.RepoStatus, error) {
	statuses, err := All(func(options github.ListOptions) ([]*github.RepoStatus, *github.Response, error) {
		combined, resp, err := c.Repositories.GetCombinedStatus(ctx, c.Owner, c.Repo, sha, &options)
		if err == nil && combined.State == nil {
			err = errNotGitHub
		}
		if err != nil {
			return nil, nil, err
		}
		return combined.Statuses, resp, nil
	})
	if err != nil {
		return nil, Problem(err, "read commit statuses", "statuses: write")
	}
	for _, status := range statuses {
		if strings.EqualFold(status.GetContext(), name) {
			return status, nil
		}
	}
	return nil, nil //nolint:nilnil // absence is an answer
}

// ReportOnlyPrefix starts the description of a success that stands for another verdict. The gate
// reads it back, so that adopting with --report-only cannot open it.
func ReportOnlyPrefix(verdict string) string { return "Report only (" + verdict + "): " }

var reportOnly = regexp.MustCompile(`^Report only \((\w+)\): `)

// VerdictOf returns the name of the verdict that a status stands for.
func VerdictOf(status *github.RepoStatus) string {
	if match := reportOnly.FindStringSubmatch(status.GetDescription()); match != nil {
		return match[1]
	}
	return map[string]string{"success": "pass", "failure": "fail", "pending": "pending", "error": "unknown"}[status.GetState()]
}

// PullRequestOf returns the merged pull request that brought a commit to a branch, else an open
// one that has it, else nil. patient retries the empty answer that GitHub gives just after a merge.
func (c *Client) PullRequestOf(ctx context.Context, sha, branch string, patient bool) (*github.PullRequest, error) {
	const tries = 4
	for try := 1; ; try++ {
		pulls, err := All(func(options github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
			return c.PullRequests.ListPullRequestsWithCommit(ctx, c.Owner, c.Repo, sha, &options)
		})
		// 422 is GitHub's answer for a commit that it has never seen.
		if err != nil && StatusCode(err) != http.StatusUnprocessableEntity {
			return nil, Problem(err, "find the commit's pull request", "pull-requests: write")
		}
		var open *github.PullRequest
		for _, pull := range pulls {
			if pull.MergedAt != nil && (branch == "" || pull.GetBase().GetRef() == branch) {
				return pull, nil
			} else if pull.GetState() == "open" && (branch == "" || pull.GetBase().GetRef() == branch) {
				open = pull
			}
		}
		if !patient || try == tries {
			return open, nil
		}
		if err := httpx.Sleep(ctx, min(c.limits.longestWait/90, time.Second)*time.Duration(try)); err != nil {
			return nil, err
		}
	}
}
