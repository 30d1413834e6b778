package github

import (
	"context"
	"fmt"
	"strings"

	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/forge"
)

// actionsLogin is the account behind a workflow's GITHUB_TOKEN.
const actionsLogin = "github-actions[bot]"

// Comments implements forge.Comments.
func (c *Client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	comments, err := allPages(func(page gogithub.ListOptions) ([]*gogithub.IssueComment, *gogithub.Response, error) {
		options := &gogithub.IssueListCommentsOptions{ListOptions: page}
		return c.api.Issues.ListComments(ctx, c.owner, c.repo, number, options)
	})
	if err != nil {
		return nil, explainComment(err, number)
	}
	converted := make([]forge.Comment, len(comments))
	for i, comment := range comments {
		converted[i] = forge.Comment{ID: comment.GetID(), Author: comment.GetUser().GetLogin(), Body: comment.GetBody()}
	}
	return converted, nil
}

// CreateComment implements forge.Comments.
func (c *Client) CreateComment(ctx context.Context, number int, body string) error {
	_, _, err := c.api.Issues.CreateComment(ctx, c.owner, c.repo, number, &gogithub.IssueComment{Body: &body})
	return explainComment(err, number)
}

// UpdateComment implements forge.Comments.
func (c *Client) UpdateComment(ctx context.Context, number int, id int64, body string) error {
	_, _, err := c.api.Issues.EditComment(ctx, c.owner, c.repo, id, &gogithub.IssueComment{Body: &body})
	return explainComment(err, number)
}

func explainComment(err error, number int) error {
	if err == nil {
		return nil
	}
	return explain(err, fmt.Sprintf("comment on pull request #%d", number), writePullRequests)
}

// Login implements forge.Comments.
func (c *Client) Login(ctx context.Context, commit, statusContext string) string {
	if c.login.Load() == nil {
		c.login.CompareAndSwap(nil, new(c.findLogin(ctx, commit, statusContext)))
	}
	return *c.login.Load()
}

func (c *Client) findLogin(ctx context.Context, commit, statusContext string) string {
	user, _, err := c.api.Users.Get(ctx, "")
	if err == nil && user.GetLogin() != "" {
		return user.GetLogin()
	}
	// Only a person's token may ask who it is. An App shows on the statuses that it has posted, and
	// if those cannot be read, a workflow's token is by far the likeliest.
	firstPage := &gogithub.ListOptions{PerPage: pageSize}
	statuses, _, _ := c.api.Repositories.ListStatuses(ctx, c.owner, c.repo, commit, firstPage)
	for _, status := range statuses {
		if strings.EqualFold(status.GetContext(), statusContext) && status.GetCreator().GetType() == "Bot" {
			return status.GetCreator().GetLogin()
		}
	}
	return actionsLogin
}
