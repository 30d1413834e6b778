package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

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
	created, _, err := c.api.Issues.CreateComment(ctx, c.owner, c.repo, number, &gogithub.IssueComment{Body: &body})
	c.rememberLogin(created.GetUser())
	return explainComment(err, number)
}

// UpdateComment implements forge.Comments.
func (c *Client) UpdateComment(ctx context.Context, number int, id int64, body string) error {
	_, _, err := c.api.Issues.EditComment(ctx, c.owner, c.repo, id, &gogithub.IssueComment{Body: &body})
	return explainComment(err, number)
}

// DeleteComment implements forge.Comments.
func (c *Client) DeleteComment(ctx context.Context, number int, id int64) error {
	_, err := c.api.Issues.DeleteComment(ctx, c.owner, c.repo, id)
	if statusCode(err) == http.StatusNotFound {
		return nil
	}
	return explainComment(err, number)
}

// isLocked reports whether GitHub refused a comment because the conversation is locked. It goes by the message, because
// a missing permission has the same status, 403.
func isLocked(err error) bool {
	failure, ok := errors.AsType[*gogithub.ErrorResponse](err)
	return ok && strings.Contains(failure.Message, "is locked")
}

func explainComment(err error, number int) error {
	if err == nil {
		return nil
	}
	if isLocked(err) {
		problem := &evidence.Problem{Summary: fmt.Sprintf("Pull request #%d is locked, so rollcall cannot comment on it", number)}
		return refusalError{problem: problem, kind: forge.ErrLocked}
	}
	return explain(err, fmt.Sprintf("comment on pull request #%d", number), writePullRequests)
}
