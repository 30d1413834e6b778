package sources

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/gate"
	"github.com/rollcall/rollcall/internal/httpx"
)

// This file keeps the gate's released names working. Wherever one takes an API, nil means the
// repository that the process's GITHUB_* variables describe.

// Base is a BaseBranch together with its pull requests and statuses on GitHub.
type Base struct {
	branch *BaseBranch
	api    func() (forge.Forge, error)
}

// OpenBase asks the remote for the branch that options name.
//
// Deprecated: use OpenBaseBranch, which reads only git.
func OpenBase(ctx context.Context, options Options, api forge.Forge) (*Base, error) {
	branch, err := OpenBaseBranch(ctx, options.withProcessEnv(), evidence.Workspace{})
	if err != nil {
		return nil, err
	}
	return &Base{branch: branch, api: forgeOrDefault(api, options.Network)}, nil
}

// Base opens the branch that this gatherer verifies. It is safe to call from OnCommit.
//
// Deprecated: use OpenBaseBranch, which reads only git.
func (g *Gatherer) Base(ctx context.Context, name string, api forge.Forge) (*Base, error) {
	options := g.reader.options
	options.Branch = cmp.Or(name, options.Branch)
	branch, err := OpenBaseBranch(ctx, options, g.snapshot.Workspace())
	if err != nil {
		return nil, err
	}
	return &Base{branch: branch, api: forgeOrDefault(api, options.Network)}, nil
}

func forgeOrDefault(api forge.Forge, network httpx.Network) func() (forge.Forge, error) {
	return sync.OnceValues(func() (forge.Forge, error) {
		if api != nil {
			return api, nil
		}
		return github.New(env.Parse(os.Environ()), network)
	})
}

// Close removes the git cache.
func (b *Base) Close() { b.branch.Close() }

// Config returns the branch's copy of a configuration file; by default, that of the Terraform
// root, which need not exist.
func (b *Base) Config(name string) (data []byte, file string, err error) {
	return b.branch.Config(name)
}

// Watch returns the deployment with its watched files, and no verification yet.
func (b *Base) Watch(extra []string) evidence.Deployment {
	watched, err := b.branch.Watched(context.Background(), extra, evidence.Variables{})
	return evidence.Deployment{
		Problem: evidence.AsProblem(err),
		Now:     time.Now(),
		Branch:  b.branch.Name(),
		Watched: watched,
	}
}

// Follow walks back from the tip to the newest commit on which the named environment has a verdict.
func (b *Base) Follow(ctx context.Context, deployment evidence.Deployment, name string) evidence.Deployment {
	if deployment.Problem != nil {
		return deployment
	}
	api, err := b.api()
	if err == nil {
		deployment, err = gate.FindVerification(ctx, api, b.branch, name, deployment)
	}
	deployment.Problem = evidence.AsProblem(err)
	return deployment
}

// Proposals lists the open pull requests against the branch, most recently updated first.
func (b *Base) Proposals(ctx context.Context) ([]evidence.GatedPullRequest, error) {
	api, err := b.api()
	if err != nil {
		return nil, err
	}
	pulls, err := api.OpenPullRequests(ctx, b.branch.Name())
	if err != nil {
		return nil, err
	}
	gated := make([]evidence.GatedPullRequest, len(pulls))
	for i, pull := range pulls {
		gated[i] = pull.Gated()
	}
	return gated, nil
}

// Affects reports whether a pull request touches a watched file.
func (b *Base) Affects(ctx context.Context, number int, watched evidence.Paths) (bool, error) {
	api, err := b.api()
	if err != nil {
		return false, err
	}
	return gate.Affects(ctx, api, number, watched)
}

// ReadProposal reads the pull request with the given number, or that of the Actions event.
func ReadProposal(ctx context.Context, api forge.Forge, number int) (evidence.GatedPullRequest, error) {
	api, err := forgeOrDefault(api, httpx.Network{})()
	if err != nil {
		return evidence.GatedPullRequest{}, err
	}
	return gate.ReadPullRequest(ctx, api, number, github.ReadEvent(env.Parse(os.Environ())))
}

// EventCommit returns the commit that the Actions event is about, or "".
func EventCommit() string { return github.ReadEvent(env.Parse(os.Environ())).Commit }
