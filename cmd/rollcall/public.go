package main

import (
	"context"

	"github.com/rollcall/rollcall/internal/forge/github"
)

// hideValuesIfPublic turns --hide-values on where anyone could read the report, unless the user has chosen.
func (s *settings) hideValuesIfPublic(ctx context.Context, c *console) {
	if s.hideValues.Changed || s.policy.HideValues || !s.mayBePublic(ctx, c) {
		return
	}
	s.policy.HideValues = true
	c.log("values are hidden, because the repository is not known to be private; --hide-values=false shows them")
}

// mayBePublic is false for a report that goes neither to a workflow's log nor to GitHub.
func (s *settings) mayBePublic(ctx context.Context, c *console) bool {
	if private := github.ReadEvent(c.vars).Private; private != nil {
		return !*private
	}
	if !s.github {
		return false
	}
	client, err := github.New(c.vars, s.sources.Network)
	if err != nil {
		return false // nothing can be posted either
	}
	ctx, cancel := context.WithTimeout(ctx, s.requestTimeout)
	defer cancel()
	return !client.IsPrivate(ctx)
}
