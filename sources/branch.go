package sources

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
)

// branch is the result of looking for the commit under test on the deployed branch.
type branch struct {
	evidence.Branch
	// history is nil if the repository was not opened.
	*history
	ancestry git.Ancestry
	// parent is the commit that the branch was at just before the commit under test landed on it.
	parent string
	// proposal is set only for a preview. Commit is then the proposal's base, and not the previewed commit.
	proposal proposal
	// onRemote means that the remote is known to have the commit, on this branch or not.
	onRemote bool
	// final means that reading the branch again would not give a better answer.
	final bool
}

// deployable reports whether Terraform would deploy the commit: it is on the branch, or in a tag that starts runs.
func (b *branch) deployable() bool { return b.OnBranch || b.Tag != "" }

// incomplete returns the reason why a file of the repository could not be fetched, or nil if all could be.
func (b *branch) incomplete() *evidence.Problem {
	if b.history == nil {
		return nil
	}
	return evidence.AsProblem(b.repo.Incomplete())
}

// readBranch opens the repository, decides which commit is meant, and looks for it on the deployed branch.
func readBranch(
	ctx context.Context, repository repoSettings, wanted commitSettings, workspace workspace, histories *historyFactory,
) branch {
	location := locate(repository, workspace.Workspace)
	b := branch{Branch: evidence.Branch{Remote: cmp.Or(location.remote, git.Display(location.address))}}
	isRequested := wanted.commit != "" || wanted.pullRequest != 0 || repository.repo != "" || repository.branch != "" || wanted.isPreview
	hasState := workspace.named || workspace.backend != nil
	switch {
	case !isRequested && !wanted.required && !hasState:
		b.Skipped = "no commit was given"
	case workspace.unreadable():
		// Only the workspace says which branch is deployed.
		b.Skipped = "the workspace could not be read"
		return b
	case location.address == "" && (isRequested || workspace.VCS):
		b.Problem = &evidence.Problem{
			Summary: "There is no git remote to ask",
			Hint:    "Run rollcall in a checkout that has a remote, or name one with --repo.",
		}
	case location.address == "":
		b.Skipped = "there is no git checkout with a remote, and no --repo"
	default:
		repository.progress("asking " + b.Remote)
		err := histories.attach(ctx, &b, repository, location, workspace)
		if err == nil {
			err = b.locateCommit(ctx, wanted, repository.branch, workspace.Workspace)
		}
		b.Problem = evidence.AsProblem(err)
	}
	b.final = b.Problem == nil
	return b
}

// locateCommit fills in the commit and where it is: on the branch, in a tag, or somewhere else. An empty branchName
// means the workspace's branch, or else the remote's default.
func (b *branch) locateCommit(ctx context.Context, wanted commitSettings, branchName string, workspace evidence.Workspace) error {
	if err := b.readTip(ctx, cmp.Or(branchName, workspace.Branch)); err != nil {
		return err
	}
	if wanted.isPreview {
		return b.locateProposal(ctx, wanted)
	}
	revision, err := b.revision(ctx, wanted)
	if err != nil {
		return err
	}
	if err := b.setCommit(ctx, revision); err != nil {
		return err
	}
	if !b.OnBranch {
		if err := b.findElsewhere(ctx, wanted, workspace.TagsRegex); err != nil {
			return err
		}
	}
	b.onRemote = b.deployable() || b.PullRequest != nil || len(b.Elsewhere) > 0
	if !b.deployable() {
		return nil
	}
	if err := b.findTag(ctx, workspace.TagsRegex); err != nil {
		return err
	}
	if b.OnBranch {
		if b.parent, err = b.repo.Parent(ctx, b.ancestry.Landing, b.Tip); err != nil {
			return err
		}
	}
	// Local changes are reported only outside CI. A job's checkout holds files made by its earlier steps, which nobody
	// means to commit.
	if b.checkout == nil || wanted.job.InCI {
		return nil
	}
	return b.findLocalChanges(ctx)
}

// FindCommit returns the full SHA of the commit that a verification with the same options would verify. A SHA that is
// given in full is returned as it is, without contacting the remote.
func FindCommit(ctx context.Context, options Options) (string, error) {
	options.NeedsCommit = true
	settings := newSettings(options.withDefaults())
	checkout := locate(settings.repository, evidence.Workspace{}).checkout
	named := cmp.Or(options.Commit, options.Job.Event.Commit, checkout.Ref("HEAD"))
	if plumbing.IsHash(named) && options.PullRequest == 0 {
		return strings.ToLower(named), nil
	}
	client := newFetchClient(settings.downloads)
	histories := newHistoryFactory(settings, client)
	defer histories.close()
	b := readBranch(ctx, settings.repository, settings.commit, workspace{}, histories)
	switch {
	case b.Problem != nil:
		return "", b.Problem
	case !b.onRemote:
		return "", &evidence.Problem{
			Summary: "The commit was not found on the remote",
			Hint:    "Name it with --commit, or run in its checkout.",
		}
	default:
		return b.Commit, nil
	}
}

// readTip asks the remote for the tip of a branch. An empty name means the remote's default branch.
func (b *branch) readTip(ctx context.Context, name string) (err error) {
	if err := b.repo.ReadRefs(ctx); err != nil {
		return err
	}
	b.Name, b.Tip, err = deployedBranch(ctx, b.repo, name, b.Remote)
	return err
}

// revision returns the revision that should be deployed. In order of preference, that comes from --commit or --pr, the
// CI event, the checkout's HEAD, or the branch's tip.
func (b *branch) revision(ctx context.Context, wanted commitSettings) (string, error) {
	event := wanted.job.Event
	if wanted.pullRequest == 0 && wanted.commit == "" {
		// A scheduled workflow always runs on the default branch, so its commit says nothing about another deployed
		// branch.
		if event.ScheduledOn != "" && event.ScheduledOn != b.Name {
			return b.Tip, nil
		}
		b.PullRequest = event.PullRequest
		if event.Commit != "" {
			return event.Commit, nil
		}
		head, err := b.checkout.Head()
		return cmp.Or(head, b.Tip), err
	}
	if wanted.pullRequest == 0 {
		return wanted.commit, nil
	}
	host, err := wanted.forge()
	if err != nil {
		return b.mergeOf(ctx, wanted.pullRequest, &evidence.Problem{Summary: "--pr needs GitHub's API, and " + err.Error()})
	}
	if b.PullRequest, err = host.PullRequest(ctx, wanted.pullRequest); err != nil {
		return "", err
	}
	return cmp.Or(wanted.commit, b.PullRequest.Commit, b.PullRequest.Head), nil
}

// mergeOf finds the commit that merged a pull request, using only git. That works only for a true merge, which puts the
// pull request's head on the branch. After a squash or a rebase it returns the error otherwise.
func (b *branch) mergeOf(ctx context.Context, number int, otherwise error) (string, error) {
	head := b.repo.Refs("refs/pull/")[strconv.Itoa(number)+"/head"]
	if head == "" {
		return "", otherwise
	}
	if err := b.setCommit(ctx, head); err != nil || b.OnBranch {
		return b.ancestry.Landing, err
	}
	b.Commit = ""
	return "", otherwise
}

// setCommit resolves a revision, makes it the commit under test, and finds out whether the branch contains it. A commit
// that does not exist is not an error: it is simply not on the branch.
func (b *branch) setCommit(ctx context.Context, revision string) (err error) {
	b.Commit, err = b.repo.Resolve(ctx, revision, b.Tip)
	if errors.Is(err, git.ErrNoCommit) {
		return nil
	} else if err != nil {
		return err
	}
	b.Title, b.Author = b.repo.TitleAndAuthor(b.Commit)
	b.ancestry, err = b.repo.Contains(ctx, b.Tip, b.Commit, b.Tip)
	b.OnBranch, b.Landed = b.ancestry.Contains, b.ancestry.Landed
	return err
}

// lineage lists the commits after the commit under test, and those before it with the watched files that each changed. It
// goes back to the baseline, and at least 30 commits.
func (b *branch) lineage(ctx context.Context, baseline evidence.Baseline) (evidence.Lineage, error) {
	earlierCommits := max(30, baseline.Distance)
	lineage := evidence.Lineage{Branch: b.Name}
	if b.PullRequest != nil {
		lineage.PullRequest = b.PullRequest.Number
	}
	if !b.OnBranch || !b.WasRead() {
		return lineage, nil
	}
	lineage.Later = b.ancestry.Later
	config, err := b.configAt(ctx, b.Commit)
	for sha := b.parent; err == nil && sha != "" && len(lineage.Earlier) < earlierCommits; {
		var commit evidence.Commit
		commit, sha, err = b.describe(ctx, sha, b.Tip, config)
		lineage.Earlier = append(lineage.Earlier, commit)
	}
	return lineage, err
}
