package github

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge"
)

// TokenVariable is the environment variable that holds the token for GitHub's API and git remotes.
const TokenVariable = "GITHUB_TOKEN"

// GitHost returns the GitHub server that the variables name. By default that is github.com.
func GitHost(vars env.Vars) forge.GitHost {
	address, err := url.Parse(WebAddress(vars))
	if err != nil {
		address = &url.URL{}
	}
	return forge.GitHost{
		Name: "GitHub", TokenVariable: TokenVariable,
		Address: address, IsExplicit: vars["GITHUB_SERVER_URL"] != "",
		Token: vars[TokenVariable], JobCommit: vars["GITHUB_SHA"],
	}
}

// WithoutJob returns a copy of the variables for `rollcall serve`, which must ignore any Actions job that it happens to
// run in. Of the GITHUB_ variables it keeps only the token and the server's addresses, and it removes the App's ID and
// key. It always sets GITHUB_SERVER_URL, so that a remote such as git@github.com:OWNER/NAME is read with the token when
// there is no SSH key.
func WithoutJob(vars env.Vars) env.Vars {
	kept := env.Vars{}
	for name, value := range vars {
		isOfJob := strings.HasPrefix(name, "GITHUB_") && name != TokenVariable && name != "GITHUB_API_URL"
		if !isOfJob && !strings.HasPrefix(name, "ROLLCALL_GITHUB_APP_") {
			kept[name] = value
		}
	}
	kept["GITHUB_SERVER_URL"] = WebAddress(vars)
	return kept
}

// WithRepository returns a copy of the variables in which GITHUB_REPOSITORY is the given OWNER/NAME.
func WithRepository(vars env.Vars, repository string) env.Vars {
	copied := env.Vars{"GITHUB_REPOSITORY": repository}
	for name, value := range vars {
		copied[name] = cmp.Or(copied[name], value)
	}
	return copied
}
