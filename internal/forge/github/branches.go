package github

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	gogithub "github.com/google/go-github/v60/github"
)

// The methods in this file ask the API for what rollcall otherwise reads from git. They are for when git cannot be read.

const readContents = "contents: read"

// BaseBranches returns the default branch, followed by the other branches that open pull requests would be merged into.
func (c *Client) BaseBranches(ctx context.Context) ([]string, error) {
	repository, _, err := c.api.Repositories.Get(ctx, c.owner, c.repo)
	if err != nil {
		return nil, explain(err, "read the repository", readContents)
	}
	pulls, err := c.listOpenPullRequests(ctx)
	branches := []string{repository.GetDefaultBranch()}
	for _, pull := range pulls {
		if !slices.Contains(branches, pull.target()) {
			branches = append(branches, pull.target())
		}
	}
	return branches, err
}

// Tip returns the newest commit of a branch.
func (c *Client) Tip(ctx context.Context, branch string) (string, error) {
	ref, _, err := c.api.Git.GetRef(ctx, c.owner, c.repo, "heads/"+branch)
	if err != nil {
		return "", explain(err, "read the branch "+branch, readContents)
	}
	return ref.GetObject().GetSHA(), nil
}

// File returns the content of a file at a commit, or nothing if there is no such file.
func (c *Client) File(ctx context.Context, commit, path string) ([]byte, error) {
	var file gogithub.RepositoryContent
	_, err := c.get(ctx, "/contents/"+(&url.URL{Path: path}).EscapedPath()+"?ref="+url.QueryEscape(commit), &file)
	if statusCode(err) == http.StatusNotFound {
		return nil, nil
	}
	content, decodeErr := file.GetContent()
	if err := errors.Join(err, decodeErr); err != nil {
		return nil, explain(err, "read "+path, readContents)
	}
	return []byte(content), nil
}
