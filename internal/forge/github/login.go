package github

import (
	"context"
	"net/http"
	"strings"

	gogithub "github.com/google/go-github/v60/github"
)

// actionsLogin is the account behind a workflow's GITHUB_TOKEN.
const actionsLogin = "github-actions[bot]"

// Login implements forge.Comments. It remembers only what GitHub has said of our own token.
func (c *Client) Login(ctx context.Context, commit, statusContext string) (string, error) {
	if c.login.Load() == nil && !c.isApp.Load() {
		user, _, err := c.api.Users.Get(ctx, "")
		switch {
		case err == nil:
			c.rememberLogin(user)
		case statusCode(err) == http.StatusForbidden:
			c.isApp.Store(true) // only a person's token may ask who it is
		default:
			return "", explain(err, "find the token's account", writePullRequests)
		}
	}
	if login := c.login.Load(); login != nil {
		return *login, nil
	}
	// An App shows on the statuses that it has posted. With none, a workflow's token is the likeliest.
	firstPage := &gogithub.ListOptions{PerPage: pageSize}
	statuses, _, err := c.api.Repositories.ListStatuses(ctx, c.owner, c.repo, commit, firstPage)
	if err != nil {
		return "", explain(err, readStatuses, writeStatuses)
	}
	for _, status := range statuses {
		if strings.EqualFold(status.GetContext(), statusContext) && status.GetCreator().GetType() == "Bot" {
			return status.GetCreator().GetLogin(), nil
		}
	}
	return actionsLogin, nil
}

func (c *Client) rememberLogin(user *gogithub.User) {
	if login := user.GetLogin(); login != "" {
		c.login.Store(&login)
	}
}

// isForeign reports whether we are an App, and an account is not ours. GraphQL spells a bot's login without its suffix.
func (c *Client) isForeign(login, accountType string) bool {
	if c.appSlug == nil {
		return false
	}
	slug := c.appSlug.Load()
	return slug != nil && (accountType != "Bot" || strings.TrimSuffix(login, "[bot]") != *slug)
}
