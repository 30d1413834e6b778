package forge

import "net/url"

// GitHost says at which address the forge serves git repositories, and which token to use there.
type GitHost struct {
	// Name is the forge's name, and TokenVariable is the environment variable for its token. Messages use them to tell
	// the user what to set.
	Name, TokenVariable string
	// Address is the base URL of the forge's git remotes. It is an empty URL if the environment gives an invalid one.
	Address *url.URL
	// IsExplicit means that the environment sets the address, as it does in a CI job. Otherwise Address is the default.
	IsExplicit bool
	// Token may be sent only to Address.
	Token string
	// JobCommit is the commit that the CI job runs for.
	JobCommit string
}
