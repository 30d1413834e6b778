package main

import (
	"context"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/internal/forge/github"
)

// hideValuesIfPublic turns --hide-values on if anyone could read the report, unless the user has set the flag either
// way.
func (s *settings) hideValuesIfPublic(ctx context.Context, c *console) {
	if s.HasHideValues() || s.Policy.HideValues {
		return
	}
	if c.isPublic == nil || !*c.isPublic && s.Listing == (config.Listing{}) {
		if c.isPublic = new(s.mayBePublic(ctx, c)); *c.isPublic {
			c.log("values are hidden, because the repository is not known to be private; --hide-values=false shows them")
		}
	}
	s.Policy.HideValues = *c.isPublic
}

// mayBePublic reports whether the report goes to the workflow log or the pull requests of a repository that is not
// known to be private. It is false for a report that goes to neither.
func (s *settings) mayBePublic(ctx context.Context, c *console) bool {
	if c.job.Event.Private != nil {
		return !*c.job.Event.Private
	}
	if !s.GitHub {
		return false
	}
	client, err := github.New(c.vars, s.Sources.Network)
	if err != nil {
		return false // nothing can be posted either
	}
	ctx, cancel := context.WithTimeout(ctx, s.RequestTimeout)
	defer cancel()
	return !client.IsPrivate(ctx)
}
