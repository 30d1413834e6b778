package server

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/sources"
)

// This file holds what it takes to take back a pass when git cannot be read.

// guessCommit is used when git, or the workspace that says which branch is deployed, has not answered since the server started. A pass
// from before the start may still be keeping the gates open, so the problem must be posted somewhere. It asks GitHub's API for the tip
// of the configured branch, or else for a branch that has been given the target's statuses.
func (s *Server) guessCommit(ctx context.Context, t *target, sess *session) {
	if t.GitHubRepository == "" || t.Sources.Commit != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	client := s.hub.Client(t.GitHubRepository, s.network(t))
	branches := candidateBranches(ctx, client, t)
	poster := publish.Poster{Forge: client, Name: t.statusName()}
	// The deployed branch of a list's target is that of the list.
	isKnown := t.Sources.Branch != "" || t.membership() != nil
	take := func(branch string, isDeployed func(tip string) bool) bool {
		tip, err := client.Tip(ctx, branch)
		if err == nil && isDeployed(tip) {
			sess.branch, sess.commit, sess.isGuessed = branch, tip, true
		}
		return sess.isGuessed
	}
	for _, branch := range branches {
		if take(branch, func(tip string) bool { return isKnown || s.postedStatus(ctx, t, tip).Posted }) {
			return
		}
	}
	// A commit may have landed while the server was down. Then only the gates show that this is the deployed branch.
	if len(branches) > 0 {
		take(branches[0], func(string) bool { return hasOpenGate(ctx, poster, branches[0]) })
	}
}

// candidateBranches returns the branches that a target may be deployed from, the likeliest first. It returns none if GitHub cannot be
// asked.
func candidateBranches(ctx context.Context, client *github.Client, t *target) []string {
	if t.Sources.Branch != "" {
		return []string{t.Sources.Branch}
	}
	branches, _ := client.BaseBranches(ctx)
	return branches
}

// tipFromGitHub returns the tip of the configured branch, or else of the default branch. It returns "" if GitHub cannot be asked.
func (s *Server) tipFromGitHub(ctx context.Context, t *target) (tip string) {
	client := s.hub.Client(t.GitHubRepository, s.network(t))
	if branches := candidateBranches(ctx, client, t); len(branches) > 0 {
		tip, _ = client.Tip(ctx, branches[0])
	}
	return tip
}

func hasOpenGate(ctx context.Context, poster publish.Poster, branch string) bool {
	pulls, _ := poster.Forge.OpenPullRequests(ctx, branch) // the next verification asks again
	gates, _ := poster.GateStatuses(ctx, headsOf(pulls))
	return slices.ContainsFunc(gates, publish.Status.Open)
}

// readListingFromGitHub is readListing through GitHub's API. Without the list, the server would not know whose passes to take back.
func (s *Server) readListingFromGitHub(ctx context.Context, t *target) (listing Listing, tip string, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	client := s.hub.Client(t.GitHubRepository, s.network(t))
	branches := candidateBranches(ctx, client, t)
	if len(branches) == 0 {
		return listing, "", errNoAnswer
	}
	if tip, err = client.Tip(ctx, branches[0]); err != nil {
		return listing, "", err
	}
	data, err := client.File(ctx, tip, cmp.Or(t.ConfigFile, sources.ConfigFileName))
	if err == nil {
		listing, err = t.List(data, branches[0])
	}
	return listing, tip, err
}

// closeGatesWithoutGit changes the session's gate so that it closes gates even if git cannot be read. It does not wait for a remote
// that is known to be failing.
func (sess *session) closeGatesWithoutGit() {
	g := sess.request.Gate
	openBase := g.OpenBase
	g.OpenBase = func(ctx context.Context, branch string) (gate.Base, error) {
		cause := sess.problem
		if !sess.isGuessed && !sess.gitIsFailing {
			base, err := openBase(ctx, branch)
			if err == nil {
				return base, nil
			}
			cause = err
		}
		base := gate.UnreadableBase(sess.branch, sess.commit, cause)
		if g.Group != nil {
			return unreadableList{base}, nil
		}
		return base, nil
	}
	if g.Group != nil {
		// The gate calls this only if it finds no list. It then cannot know whose statuses to read, so the problem decides it.
		g.Configure = func(*gate.Settings, string, []byte) error { return sess.problem }
	}
}

// unreadableList is an unreadable branch whose configuration file seems to be empty, so that the gate goes on to configure itself.
type unreadableList struct{ gate.Base }

func (unreadableList) Config(string) ([]byte, string, error) { return nil, "", nil }
