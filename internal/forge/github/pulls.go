package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// maxListedFiles is the most files that GitHub lists for a pull request.
const maxListedFiles = 3000

// pullRequest is go-github's type with the field "stack", which that library lacks.
type pullRequest struct {
	gogithub.PullRequest
	// Stack is set on each pull request in a stack. Its Base is the branch that the whole stack is merged into.
	Stack struct {
		Base *gogithub.PullRequestBranch `json:"base"`
	} `json:"stack"`
}

// target returns the branch that the pull request's changes end up on. The pull requests of a stack are merged into the
// stack's base together, and that branch's required checks apply to each of them.
func (p *pullRequest) target() string { return cmp.Or(p.Stack.Base.GetRef(), p.GetBase().GetRef()) }

// listPullRequests reads every page of a list of pull requests.
func (c *Client) listPullRequests(ctx context.Context, path string, query url.Values) ([]*pullRequest, error) {
	return allPages(func(page gogithub.ListOptions) (pulls []*pullRequest, _ *gogithub.Response, _ error) {
		query.Set("per_page", strconv.Itoa(page.PerPage))
		query.Set("page", strconv.Itoa(max(page.Page, 1)))
		response, err := c.get(ctx, path+"?"+query.Encode(), &pulls)
		return slices.DeleteFunc(pulls, func(p *pullRequest) bool { return p == nil }), response, err
	})
}

// PullRequest implements forge.PullRequests.
func (c *Client) PullRequest(ctx context.Context, number int) (*evidence.PullRequest, error) {
	pull := &pullRequest{}
	_, err := c.get(ctx, "/pulls/"+strconv.Itoa(number), pull)
	if err == nil && pull.GetHead().GetSHA() == "" {
		err = errors.New("the reply has no head commit")
	}
	if err != nil {
		return nil, explain(err, fmt.Sprintf("read pull request #%d", number), readPullRequests)
	}
	return convertPullRequest(pull), nil
}

// PullRequestOf implements forge.PullRequests.
func (c *Client) PullRequestOf(ctx context.Context, commit, branch string) (*evidence.PullRequest, error) {
	pulls, err := c.listPullRequests(ctx, "/commits/"+url.PathEscape(commit)+"/pulls", url.Values{})
	// 422 is GitHub's answer for a commit that it has never seen.
	if err != nil && statusCode(err) != http.StatusUnprocessableEntity {
		return nil, explain(err, "find the commit's pull request", writePullRequests)
	}
	var open *evidence.PullRequest
	for _, pull := range pulls {
		switch {
		case branch != "" && pull.target() != branch:
		case pull.MergedAt != nil:
			return convertPullRequest(pull), nil
		case pull.GetState() == "open":
			open = convertPullRequest(pull)
		}
	}
	return open, nil
}

// listOpenPullRequests lists all open pull requests, for the caller to filter and sort. GitHub's filter by base branch leaves out the
// upper pull requests of a stack. If GitHub sorted by update time, a pull request that is updated between two page requests could be
// missed.
func (c *Client) listOpenPullRequests(ctx context.Context) ([]*pullRequest, error) {
	pulls, err := c.listPullRequests(ctx, "/pulls", url.Values{"state": {"open"}, "sort": {"created"}, "direction": {"asc"}})
	if err != nil {
		return nil, explain(err, "list the open pull requests", writePullRequests)
	}
	return pulls, nil
}

// OpenPullRequests implements forge.PullRequests.
func (c *Client) OpenPullRequests(ctx context.Context, branch string) ([]evidence.PullRequest, error) {
	pulls, err := c.listOpenPullRequests(ctx)
	if err != nil {
		return nil, err
	}
	pulls = slices.DeleteFunc(pulls, func(p *pullRequest) bool { return p.target() != branch })
	slices.SortStableFunc(pulls, func(a, b *pullRequest) int { return b.GetUpdatedAt().Compare(a.GetUpdatedAt().Time) })
	converted := make([]evidence.PullRequest, len(pulls))
	for i, pull := range pulls {
		converted[i] = *convertPullRequest(pull)
	}
	return converted, nil
}

// ChangedFiles implements forge.PullRequests.
func (c *Client) ChangedFiles(ctx context.Context, number int) (forge.ChangedFiles, error) {
	files, err := allPages(func(page gogithub.ListOptions) ([]*gogithub.CommitFile, *gogithub.Response, error) {
		return c.api.PullRequests.ListFiles(ctx, c.owner, c.repo, number, &page)
	})
	if err != nil {
		action := fmt.Sprintf("list the files of pull request #%d", number)
		return forge.ChangedFiles{}, explain(err, action, readPullRequests)
	}
	changed := forge.ChangedFiles{Truncated: len(files) >= maxListedFiles}
	for _, file := range files {
		changed.Paths = append(changed.Paths, file.GetFilename())
		if previous := file.GetPreviousFilename(); previous != "" {
			changed.Paths = append(changed.Paths, previous)
		}
	}
	return changed, nil
}

func convertPullRequest(pull *pullRequest) *evidence.PullRequest {
	converted := &evidence.PullRequest{
		Number: pull.GetNumber(),
		Head:   pull.GetHead().GetSHA(),
		Base:   pull.target(),
		URL:    pull.GetHTMLURL(),
	}
	// The head has no repository once its fork has been deleted, which differs from the base's too.
	converted.Fork = pull.GetHead().GetRepo().GetID() != pull.GetBase().GetRepo().GetID()
	// Until a pull request is merged, merge_commit_sha is a temporary commit that never reaches the branch.
	if pull.GetMerged() || !pull.GetMergedAt().IsZero() {
		converted.Commit = pull.GetMergeCommitSHA()
	}
	converted.Open = converted.Commit == "" && pull.GetState() != "closed"
	for _, label := range pull.Labels {
		converted.Labels = append(converted.Labels, label.GetName())
	}
	return converted
}
