package github

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/forge"
)

const readStatuses = "read commit statuses"

var errNotGitHub = errors.New("the reply is not what GitHub sends")

// Statuses implements forge.Statuses. It uses GraphQL for several commits. For a single commit, or if GraphQL fails, it
// uses REST and reads only the first commit.
func (c *Client) Statuses(ctx context.Context, commits []string) ([][]forge.Status, error) {
	if len(commits) > 1 {
		if statuses := c.graphQL.statuses(ctx, c.owner, c.repo, commits, c.isForeign); len(statuses) > 0 {
			return statuses, nil
		}
	}
	read := c.combinedStatus
	if c.appSlug != nil {
		read = c.newestStatuses // a combined status does not say who posted what
	}
	statuses, err := read(ctx, commits[0])
	if err != nil {
		return nil, err
	}
	return [][]forge.Status{statuses}, nil
}

// combinedStatus returns a commit's newest status in each context, without the accounts that posted them.
func (c *Client) combinedStatus(ctx context.Context, commit string) ([]forge.Status, error) {
	statuses, err := allPages(func(page gogithub.ListOptions) ([]*gogithub.RepoStatus, *gogithub.Response, error) {
		combined, resp, err := c.api.Repositories.GetCombinedStatus(ctx, c.owner, c.repo, commit, &page)
		if err != nil {
			return nil, nil, err
		}
		// An empty reply from a proxy must not be mistaken for a commit with no statuses.
		if combined.State == nil {
			return nil, nil, errNotGitHub
		}
		return combined.Statuses, resp, nil
	})
	if err != nil {
		return nil, explain(err, readStatuses, writeStatuses)
	}
	converted := make([]forge.Status, len(statuses))
	for i, status := range statuses {
		converted[i] = c.convertStatus(status)
	}
	return converted, nil
}

// newestStatuses is like combinedStatus, but reads the commit's full list of statuses, which says who posted each one.
func (c *Client) newestStatuses(ctx context.Context, commit string) ([]forge.Status, error) {
	all, _, err := c.allStatuses(ctx, commit)
	var newest []forge.Status
	for _, status := range all {
		if !slices.ContainsFunc(newest, func(s forge.Status) bool { return strings.EqualFold(s.Context, status.GetContext()) }) {
			newest = append(newest, c.convertStatus(status))
		}
	}
	return newest, err
}

// allStatuses lists a commit's statuses, newest first. ahead is the most by which the local clock can be ahead of
// GitHub's.
func (c *Client) allStatuses(ctx context.Context, commit string) (statuses []*gogithub.RepoStatus, ahead time.Duration, err error) {
	statuses, err = allPages(func(page gogithub.ListOptions) ([]*gogithub.RepoStatus, *gogithub.Response, error) {
		statuses, resp, err := c.api.Repositories.ListStatuses(ctx, c.owner, c.repo, commit, &page)
		if err != nil {
			return nil, nil, err
		}
		if statuses == nil {
			return nil, nil, errNotGitHub
		}
		if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
			ahead = c.clock.Now().Sub(date)
		}
		return statuses, resp, nil
	})
	if err != nil {
		return nil, 0, explain(err, readStatuses, writeStatuses)
	}
	return statuses, ahead, nil
}

// StatusHistory implements forge.Statuses.
func (c *Client) StatusHistory(ctx context.Context, commit, statusContext string) ([]forge.Status, error) {
	statuses, ahead, err := c.allStatuses(ctx, commit)
	var history []forge.Status
	for _, status := range statuses {
		if strings.EqualFold(status.GetContext(), statusContext) {
			converted := c.convertStatus(status)
			converted.CreatedAt = converted.CreatedAt.Add(ahead + time.Second) // GitHub rounds down to a second
			history = append(history, converted)
		}
	}
	return history, err
}

func (c *Client) convertStatus(status *gogithub.RepoStatus) forge.Status {
	return forge.Status{
		Context:     status.GetContext(),
		State:       forge.State(status.GetState()),
		Description: status.GetDescription(),
		URL:         status.GetTargetURL(),
		CreatedAt:   status.GetCreatedAt().Time,
		Foreign:     c.isForeign(status.GetCreator().GetLogin(), status.GetCreator().GetType()),
	}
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
	c.rememberLogin(created.GetCreator())
	return nil
}
