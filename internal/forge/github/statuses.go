package github

import (
	"context"
	"errors"
	"strings"

	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/forge"
)

// Status implements forge.Statuses.
func (c *Client) Status(ctx context.Context, commit, statusContext string) (*forge.Status, error) {
	statuses, err := allPages(func(page gogithub.ListOptions) ([]*gogithub.RepoStatus, *gogithub.Response, error) {
		combined, resp, err := c.api.Repositories.GetCombinedStatus(ctx, c.owner, c.repo, commit, &page)
		if err != nil {
			return nil, nil, err
		}
		// An empty reply from a proxy must not read as a commit without statuses.
		if combined.State == nil {
			return nil, nil, errors.New("the reply is not what GitHub sends")
		}
		return combined.Statuses, resp, nil
	})
	if err != nil {
		return nil, explain(err, "read commit statuses", writeStatuses)
	}
	for _, status := range statuses {
		if strings.EqualFold(status.GetContext(), statusContext) {
			return &forge.Status{
				Context:     status.GetContext(),
				State:       forge.State(status.GetState()),
				Description: status.GetDescription(),
				URL:         status.GetTargetURL(),
				CreatedAt:   status.GetCreatedAt().Time,
			}, nil
		}
	}
	return nil, nil //nolint:nilnil // absence is an answer
}

// CreateStatus implements forge.Statuses.
func (c *Client) CreateStatus(ctx context.Context, commit string, status forge.Status) error {
	request := &gogithub.RepoStatus{
		Context:     &status.Context,
		State:       new(string(status.State)),
		Description: &status.Description,
	}
	if status.URL != "" {
		request.TargetURL = &status.URL
	}
	created, _, err := c.api.Repositories.CreateStatus(ctx, c.owner, c.repo, commit, request)
	if err != nil {
		return explain(err, "post a commit status", writeStatuses)
	}
	if login := created.GetCreator().GetLogin(); login != "" {
		c.login.Store(&login)
	}
	return nil
}
