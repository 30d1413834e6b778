package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// maxListedFiles is the most files that GitHub lists for a pull request.
const maxListedFiles = 3000

// PullRequest implements forge.PullRequests.
func (c *Client) PullRequest(ctx context.Context, number int) (*evidence.PullRequest, error) {
	pull, _, err := c.api.PullRequests.Get(ctx, c.owner, c.repo, number)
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
	pulls, err := allPages(func(page gogithub.ListOptions) ([]*gogithub.PullRequest, *gogithub.Response, error) {
		return c.api.PullRequests.ListPullRequestsWithCommit(ctx, c.owner, c.repo, commit, &page)
	})
	// 422 is GitHub's answer for a commit that it has never seen.
	if err != nil && statusCode(err) != http.StatusUnprocessableEntity {
		return nil, explain(err, "find the commit's pull request", writePullRequests)
	}
	var open *evidence.PullRequest
	for _, pull := range pulls {
		switch {
		case branch != "" && pull.GetBase().GetRef() != branch:
		case pull.MergedAt != nil:
			return convertPullRequest(pull), nil
		case pull.GetState() == "open":
			open = convertPullRequest(pull)
		}
	}
	return open, nil
}

// OpenPullRequests implements forge.PullRequests.
func (c *Client) OpenPullRequests(ctx context.Context, branch string) ([]evidence.PullRequest, error) {
	pulls, err := allPages(func(page gogithub.ListOptions) ([]*gogithub.PullRequest, *gogithub.Response, error) {
		return c.api.PullRequests.List(ctx, c.owner, c.repo, &gogithub.PullRequestListOptions{
			State: "open", Base: branch, Sort: "updated", Direction: "desc", ListOptions: page,
		})
	})
	if err != nil {
		return nil, explain(err, "list the open pull requests", writePullRequests)
	}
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

func convertPullRequest(pull *gogithub.PullRequest) *evidence.PullRequest {
	converted := &evidence.PullRequest{
		Number: pull.GetNumber(),
		Head:   pull.GetHead().GetSHA(),
		Base:   pull.GetBase().GetRef(),
		URL:    pull.GetHTMLURL(),
	}
	// Until a pull request is merged, its merge commit is a trial that lands nowhere.
	if pull.GetMerged() || !pull.GetMergedAt().IsZero() {
		converted.Commit = pull.GetMergeCommitSHA()
	}
	converted.Open = converted.Commit == "" && pull.GetState() != "closed"
	if pull != nil {
		for _, label := range pull.Labels {
			converted.Labels = append(converted.Labels, label.GetName())
		}
	}
	return converted
}
