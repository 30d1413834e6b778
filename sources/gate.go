package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/githubapi"
	"github.com/rollcall/rollcall/sources/internal/git"
)

const (
	// Asking about a commit costs a request. Past the newest, only those that changed a watched
	// file are asked about, since in a busy repository only those may be verified.
	alwaysAsked = 100
	maxAsked    = 120
	maxWalked   = 4000
	// maxListedFiles is the most files that GitHub lists for a pull request.
	maxListedFiles = 3000
)

// Base is the branch that pull requests merge into, read through git and never from a checkout's files.
type Base struct {
	history
	api         *githubapi.Client
	branch, tip string
}

// OpenBase asks the remote for the branch that options name.
func OpenBase(ctx context.Context, options Options, api *githubapi.Client) (*Base, error) {
	return openBase(ctx, locate(options, evidence.Workspace{}), options, api)
}

// Base opens the branch that this gatherer verifies. It is safe to call from OnCommit.
func (g *Gatherer) Base(ctx context.Context, branch string, api *githubapi.Client) (*Base, error) {
	options := g.options
	options.Branch = cmp.Or(branch, options.Branch, g.seen.Run.Workspace.Branch)
	return openBase(ctx, locate(options, g.seen.Run.Workspace), options, api)
}

func openBase(ctx context.Context, where place, options Options, api *githubapi.Client) (base *Base, err error) {
	if where.address == "" {
		return nil, &evidence.Problem{Summary: "There is no git remote to read the base branch from", Remedy: "Give --repo, or set GITHUB_SERVER_URL."}
	}
	base = &Base{history: history{place: where}, api: api}
	if base.repo, err = git.Open(where.address, where.checkout, options.Network); err != nil {
		return nil, err
	}
	if err = base.repo.Ask(ctx); err == nil {
		base.branch, base.tip, err = deployedBranch(ctx, base.repo, options.Branch, git.Display(where.address))
	}
	if err != nil {
		base.Close()
		return nil, err
	}
	return base, nil
}

// Close removes the git cache.
func (b *Base) Close() { b.repo.Close() }

// Config returns the branch's copy of a configuration file; by default, that of the Terraform
// root, which need not exist.
func (b *Base) Config(name string) (data []byte, file string, err error) {
	file = path.Join(b.dir, config.FileName)
	if name != "" {
		file = rootIn(b.checkout, filepath.Clean(name), evidence.Workspace{})
	}
	files, err := b.repo.Snapshot(b.tip)
	if err == nil {
		data, err = files.Read(file)
	}
	if name == "" && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return data, file + " on " + b.branch, err
}

// Watch returns the deployment with its watched files, and no verification yet.
func (b *Base) Watch(extra []string) evidence.Deployment {
	deployment := evidence.Deployment{Branch: b.branch, Now: time.Now()}
	root, err := b.configAt(b.tip)
	switch {
	case err != nil:
		deployment.Problem = evidence.AsProblem(err)
	// With a wrong --dir every pull request would pass as not affected.
	case root.Empty() && len(extra) == 0:
		deployment.Problem = &evidence.Problem{Summary: fmt.Sprintf("There is no Terraform file in %s on %s", b.dir, b.branch), Remedy: "Point --dir at the Terraform root."}
	case root.Empty():
		deployment.Watched = extra
	default:
		deployment.Watched = slices.Concat(root.watched, extra)
	}
	return deployment
}

// Follow walks back from the tip to the newest commit on which the named environment has a verdict.
func (b *Base) Follow(ctx context.Context, deployment evidence.Deployment, name string) evidence.Deployment {
	asked := 0
	for sha := b.tip; deployment.Problem == nil && sha != "" && asked < maxAsked && len(deployment.Since) < maxWalked; {
		commit, parent, err := b.repo.Describe(ctx, sha, b.tip, deployment.Watched)
		var status *github.RepoStatus
		if err == nil && (asked < alwaysAsked || len(commit.Watched) > 0) {
			status, err = b.api.Status(ctx, sha, githubapi.Context(githubapi.VerifyContext, name))
			asked++
		}
		if deployment.Problem = evidence.AsProblem(err); status != nil {
			found := &evidence.Verification{Commit: commit, Verdict: cmp.Or(githubapi.VerdictOf(status), "unknown"), URL: status.GetTargetURL()}
			if deployment.Verified = cmp.Or(deployment.Verified, found); found.Verdict != "pending" {
				deployment.Settled = found
				break
			}
		}
		deployment.Since, sha = append(deployment.Since, commit), parent
	}
	return deployment
}

// Proposals lists the open pull requests against the branch, most recently updated first.
func (b *Base) Proposals(ctx context.Context) ([]evidence.Proposal, error) {
	pulls, err := githubapi.All(func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
		options := &github.PullRequestListOptions{State: "open", Base: b.branch, Sort: "updated", Direction: "desc", ListOptions: page}
		return b.api.PullRequests.List(ctx, b.api.Owner, b.api.Repo, options)
	})
	if err != nil {
		return nil, githubapi.Problem(err, "list the open pull requests", "pull-requests: write")
	}
	proposals := make([]evidence.Proposal, len(pulls))
	for i, pull := range pulls {
		proposals[i] = propose(pull)
	}
	return proposals, nil
}

// Affects reports whether a pull request touches a watched file.
func (b *Base) Affects(ctx context.Context, number int, watched evidence.Paths) (bool, error) {
	files, err := githubapi.All(func(page github.ListOptions) ([]*github.CommitFile, *github.Response, error) {
		return b.api.PullRequests.ListFiles(ctx, b.api.Owner, b.api.Repo, number, &page)
	})
	if err != nil {
		return false, githubapi.Problem(err, fmt.Sprintf("list the files of pull request #%d", number), "pull-requests: read")
	}
	return len(files) >= maxListedFiles || slices.ContainsFunc(files, func(file *github.CommitFile) bool {
		return watched.Has(file.GetFilename()) || file.PreviousFilename != nil && watched.Has(file.GetPreviousFilename())
	}), nil
}

func propose(pull *github.PullRequest) evidence.Proposal {
	proposal := evidence.Proposal{Number: pull.GetNumber(), Head: pull.GetHead().GetSHA(), Base: pull.GetBase().GetRef()}
	for _, label := range pull.Labels {
		proposal.Labels = append(proposal.Labels, label.GetName())
	}
	return proposal
}

// ReadProposal reads the pull request with the given number, or that of the Actions event. Its
// labels come from the API, because a job that is run again gets its old event.
func ReadProposal(ctx context.Context, api *githubapi.Client, number int) (evidence.Proposal, error) {
	var happened event
	if number == 0 {
		happened = readEvent()
		if number = happened.pullNumber(); number == 0 {
			return evidence.Proposal{}, errors.New("there is no pull request to decide on: run the gate on pull_request_target or merge_group, or give --pr")
		}
	}
	pull, _, err := api.PullRequests.Get(ctx, api.Owner, api.Repo, number)
	if err == nil && pull.GetHead().GetSHA() == "" {
		err = errors.New("the reply has no head commit")
	}
	if err != nil {
		pull = happened.PullRequest
	}
	proposal := propose(cmp.Or(pull, &github.PullRequest{}))
	proposal.Number, proposal.Head = number, cmp.Or(happened.MergeGroup.Head, proposal.Head)
	if err != nil {
		proposal.Problem = githubapi.Problem(err, fmt.Sprintf("read pull request #%d", number), "pull-requests: read")
	}
	return proposal, nil
}
