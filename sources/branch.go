package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/tfconfig"
)

// history is the repository, and where the commit stands in it.
type history struct {
	place
	// repo is nil when git was not asked for.
	repo     *git.Repo
	ancestry git.Ancestry
	// parent is the branch as it was before the commit landed.
	parent  string
	configs parallel.Memo[string, *configuration]
}

// configuration is the Terraform root at one commit.
type configuration struct {
	*tfconfig.Config
	files   git.Snapshot
	watched evidence.Paths
}

func (h *history) configAt(commit string) (*configuration, error) {
	return h.configs.Get(commit, func() (*configuration, error) {
		files, err := h.repo.Snapshot(commit)
		if err != nil {
			return nil, err
		}
		config, err := tfconfig.Load(files, h.dir)
		if err != nil {
			// What a file that we cannot parse uses is not known, so anything may be.
			return &configuration{config, files, evidence.Paths{"."}}, nil //nolint:nilerr // handled by watching everything
		}
		return &configuration{config, files, config.Watched()}, nil
	})
}

func (g *Gatherer) readBranch(ctx context.Context) {
	options, workspace := g.options, g.seen.Run.Workspace
	g.Close()
	h := &history{place: locate(options, workspace)}
	g.history = h
	asked := options.Commit != "" || options.PullRequest != 0 || options.Repo != "" || options.Branch != ""
	b := evidence.Branch{Remote: cmp.Or(h.remote, git.Display(h.address))}
	switch {
	case !asked && !options.NeedsCommit && options.State == "" && !g.hasWorkspace():
		b.Skipped = "no commit was given"
	case g.hasWorkspace() && workspace.ID == "":
		// The workspace says which branch is deployed. Marking this unread has the next look try again.
		b.Skipped, g.history = "the workspace could not be read", nil
	case h.address == "" && (asked || workspace.VCS):
		b.Problem = &evidence.Problem{Summary: "There is no git remote to ask", Remedy: "Run rollcall in a checkout that has the remote origin, or give --repo."}
	case h.address == "":
		b.Skipped = "there is no git checkout with a remote, and no --repo"
	default:
		options.Progress("asking " + b.Remote)
		b.Problem = evidence.AsProblem(g.placeCommit(ctx, &b))
	}
	g.seen.Branch = b
}

func (g *Gatherer) placeCommit(ctx context.Context, b *evidence.Branch) (err error) {
	h := g.history
	if h.repo, err = git.Open(h.address, h.checkout, g.options.Network); err != nil {
		return err
	}
	if err := h.repo.Ask(ctx); err != nil {
		return err
	}
	if b.Name, b.Tip, err = deployedBranch(ctx, h.repo, cmp.Or(g.options.Branch, g.seen.Run.Workspace.Branch), b.Remote); err != nil {
		return err
	}
	revision, err := g.revision(ctx, b)
	if err != nil {
		return err
	}
	if err := g.follow(ctx, b, revision); err != nil {
		return err
	}
	if !b.OnBranch {
		if err := g.whereabouts(ctx, b); err != nil {
			return err
		}
	}
	if b.OnBranch || b.Tag != "" || b.PullRequest != nil || len(b.Elsewhere) > 0 {
		g.options.OnCommit(b.Commit, b.Name)
	}
	if !b.OnBranch && b.Tag == "" {
		return nil
	}
	if err := g.findTag(ctx, b); err != nil {
		return err
	}
	if b.OnBranch {
		if h.parent, err = h.repo.Parent(ctx, h.ancestry.Landing, b.Tip); err != nil {
			return err
		}
	}
	return g.localWork(ctx, b)
}

// deployedBranch returns a branch, by default the remote's, with its tip at hand.
func deployedBranch(ctx context.Context, repo *git.Repo, name, remote string) (branch, tip string, err error) {
	branch = cmp.Or(name, repo.DefaultBranch())
	if tip = repo.Refs("refs/heads/")[branch]; tip == "" {
		return branch, "", &evidence.Problem{Summary: fmt.Sprintf("The remote %s has no branch %q", remote, branch), Remedy: "Name the deployed branch with --branch."}
	}
	return branch, tip, repo.Fetch(ctx, tip)
}

// revision says what should be deployed: a flag's commit or pull request, the event's, HEAD, or the tip.
func (g *Gatherer) revision(ctx context.Context, b *evidence.Branch) (string, error) {
	number := g.options.PullRequest
	if number == 0 && g.options.Commit == "" {
		happened := github.ReadEvent(env.Parse(os.Environ()))
		b.PullRequest = happened.PullRequest
		return cmp.Or(happened.Commit, g.history.checkout.Ref("HEAD"), b.Tip), nil
	}
	if number == 0 {
		return g.options.Commit, nil
	}
	api, err := github.New(env.Parse(os.Environ()), g.options.Network)
	if err != nil {
		// Without the API, a true merge can still be proved by the pull request's head.
		head := g.history.repo.Refs("refs/pull/")[strconv.Itoa(number)+"/head"]
		noAPI := &evidence.Problem{Summary: "--pr needs GitHub's API, and " + err.Error()}
		if head == "" {
			return "", noAPI
		}
		if err := g.follow(ctx, b, head); err != nil || b.OnBranch {
			return g.history.ancestry.Landing, err
		}
		b.Commit = ""
		return "", noAPI
	}
	pull, err := api.PullRequest(ctx, number)
	if err != nil {
		return "", err
	}
	b.PullRequest = pull
	return cmp.Or(g.options.Commit, b.PullRequest.Commit, b.PullRequest.Head), nil
}

// follow resolves a revision and asks whether the branch has it.
func (g *Gatherer) follow(ctx context.Context, b *evidence.Branch, revision string) (err error) {
	h := g.history
	if b.Commit, err = h.repo.Resolve(ctx, revision, b.Tip); errors.Is(err, git.ErrNoCommit) {
		return nil
	} else if err != nil {
		return err
	}
	h.ancestry, err = h.repo.Contains(ctx, b.Tip, b.Commit, b.Tip)
	b.OnBranch, b.Landed = h.ancestry.Contains, h.ancestry.Landed
	return err
}

// Lineage places the verified commit among its neighbours.
func (g *Gatherer) Lineage(ctx context.Context) (evidence.Lineage, error) {
	const earlierCommits = 30
	b := g.seen.Branch
	lineage := evidence.Lineage{Branch: b.Name}
	if b.PullRequest != nil {
		lineage.PullRequest = b.PullRequest.Number
	}
	if !b.OnBranch || !b.Read() {
		return lineage, nil
	}
	h := g.history
	lineage.Later = h.ancestry.Later
	config, err := h.configAt(b.Commit)
	if err != nil {
		return lineage, err
	}
	for sha := h.parent; err == nil && sha != "" && len(lineage.Earlier) < earlierCommits; {
		var commit evidence.Commit
		commit, sha, err = h.repo.Describe(ctx, sha, b.Tip, config.watched)
		lineage.Earlier = append(lineage.Earlier, commit)
	}
	return lineage, err
}
