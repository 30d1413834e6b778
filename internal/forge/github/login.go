package github

import (
	"context"
	"net/http"
	"strings"

	gogithub "github.com/google/go-github/v60/github"
)

// actionsLogin is the account behind a workflow's GITHUB_TOKEN.
const actionsLogin = "github-actions[bot]"

// Login implements forge.Comments. It caches a name only when GitHub has confirmed it for this token, and never one
// that was inferred from a status.
func (c *Client) Login(ctx context.Context, commit, statusContext string) (string, error) {
	if c.login.Load() == nil && !c.isApp.Load() {
		user, _, err := c.api.Users.Get(ctx, "")
		switch {
		case err == nil:
			c.rememberLogin(user)
		case statusCode(err) == http.StatusForbidden:
			c.isApp.Store(true) // GitHub answers this request only for a user's token
		default:
			return "", explain(err, "find the token's account", writePullRequests)
		}
	}
	if login := c.login.Load(); login != nil {
		return *login, nil
	}
	// An App's name appears on the statuses that it has posted. If there is no such status, the token is most likely
	// that of a workflow.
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

// isForeign reports whether an account is not the App that rollcall runs as. It is always false if rollcall is not an
// App. The suffix [bot] is optional, because REST includes it in a login and GraphQL does not.
func (c *Client) isForeign(login, accountType string) bool {
	if c.appSlug == nil {
		return false
	}
	slug := c.appSlug.Load()
	return slug != nil && (accountType != "Bot" || strings.TrimSuffix(login, "[bot]") != *slug)
}
