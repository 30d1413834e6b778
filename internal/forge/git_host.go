package forge

import "net/url"

// GitHost says where the forge serves git, and with which token.
type GitHost struct {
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
