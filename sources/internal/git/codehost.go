package git

import (
	"cmp"
	"net/url"

	"github.com/rollcall/rollcall/internal/env"
)

// CodeHost is what the environment says about the service that hosts repositories and runs CI jobs.
type CodeHost struct {
	// Name and TokenVariable are for messages that tell the user what to set.
	Name, TokenVariable string
	// Address is where the service serves git. It is empty if the environment gives one that is not a URL.
	Address *url.URL
	// IsExplicit means that the environment gives the address, as it does in a CI job. Otherwise it is the default one.
	IsExplicit bool
	// Token may be sent only to Address.
	Token string
	// JobCommit is the commit that the CI job runs for.
	JobCommit string
}

// CodeHostOf reads the variables of GitHub Actions.
func CodeHostOf(vars env.Vars) CodeHost {
	address, err := url.Parse(cmp.Or(vars["GITHUB_SERVER_URL"], "https://github.com"))
	if err != nil {
		address = &url.URL{}
	}
	return CodeHost{
		Name: "GitHub", TokenVariable: "GITHUB_TOKEN",
		Address: address, IsExplicit: vars["GITHUB_SERVER_URL"] != "",
		Token: vars["GITHUB_TOKEN"], JobCommit: vars["GITHUB_SHA"],
	}
}
