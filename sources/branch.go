package sources

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/git"
)

// branch is the result of placing the commit on the deployed branch.
type branch struct {
	evidence.Branch
	// history is nil when git was not asked.
	*history
	ancestry git.Ancestry
	// parent is the branch as it was before the commit landed.
	parent string
	// proposal is set for a preview, in which Commit is its base.
	proposal proposal
	// onRemote means that the remote is known to have the commit, on this branch or not.
	onRemote bool
	// final means that asking again would not help.
	final bool
}

// deployable reports whether the workspace would deploy the commit.
func (b *branch) deployable() bool { return b.OnBranch || b.Tag != "" }

// incomplete says why a file of the repository could not be fetched, or is nil.
func (b *branch) incomplete() *evidence.Problem {
	if b.history == nil {
		return nil
	}
	return evidence.AsProblem(b.repo.Incomplete())
}

func readBranch(ctx context.Context, options Options, workspace workspace, caches *gitCaches, client *fetch.Client) branch {
	place := locate(options, workspace.Workspace)
	b := branch{Branch: evidence.Branch{Remote: cmp.Or(place.remote, git.Display(place.address))}}
	asked := options.Commit != "" || options.PullRequest != 0 || options.Repo != "" || options.Branch != "" || options.Preview != nil
	switch {
	case !asked && !options.NeedsCommit && options.State == "" && !workspace.named && workspace.backend == nil:
		b.Skipped = "no commit was given"
	case workspace.unreadable():
		// Only the workspace says which branch is deployed.
		b.Skipped = "the workspace could not be read"
		return b
	case place.address == "" && (asked || workspace.VCS):
		b.Problem = &evidence.Problem{
			Summary: "There is no git remote to ask",
			Hint:    "Run rollcall in a checkout that has a remote, or name one with --repo.",
		}
	case place.address == "":
		b.Skipped = "there is no git checkout with a remote, and no --repo"
	default:
		options.Progress("asking " + b.Remote)
		repo, err := options.openRepo(ctx, place)
		if err == nil {
			b.history = &history{
				place: place, repo: repo, inputs: terraformInputs(options, workspace, place),
				downloads: newDownloads(options, client, place, workspace, installedModules(options, place)),
			}
			b.inputs.Outputs = newDependencyStates(options, &b, client).outputs
			caches.replace(b.history)
			err = b.placeCommit(ctx, options, workspace.Workspace)
		}
		b.Problem = evidence.AsProblem(err)
	}
	b.final = b.Problem == nil
	return b
}

func (b *branch) placeCommit(ctx context.Context, options Options, workspace evidence.Workspace) error {
	if err := b.readTip(ctx, cmp.Or(options.Branch, workspace.Branch)); err != nil {
		return err
	}
	if options.Preview != nil {
		return b.placeProposal(ctx, options)
	}
	event := options.Job.Event
	revision, err := b.revision(ctx, options, event)
	if err != nil {
		return err
	}
	if err := b.follow(ctx, revision); err != nil {
		return err
	}
	if !b.OnBranch {
		if err := b.findElsewhere(ctx, options, event, workspace.TagsRegex); err != nil {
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
	// A job's checkout holds what its earlier steps made, which nobody means to commit.
	if b.checkout == nil || options.Job.InCI {
		return nil
	}
	return b.findLocalChanges(ctx)
}

// FindCommit returns the full SHA of the commit that a verification with the same options would be of. One that is
// given in full is taken as it is, so that nothing has to be asked.
func FindCommit(ctx context.Context, options Options) (string, error) {
	options = options.withDefaults()
	where := locate(options, evidence.Workspace{})
	if named := cmp.Or(options.Commit, options.Job.Event.Commit, where.checkout.Ref("HEAD")); plumbing.IsHash(named) && options.PullRequest == 0 {
		return strings.ToLower(named), nil
	}
	options.NeedsCommit = true
	caches := &gitCaches{}
	defer caches.close()
	switch b := readBranch(ctx, options, workspace{}, caches, newFetchClient(options)); {
	case b.Problem != nil:
		return "", b.Problem
	case !b.onRemote:
		return "", &evidence.Problem{Summary: "The commit was not found on the remote", Hint: "Name it with --commit, or run in its checkout."}
	default:
		return b.Commit, nil
	}
}

// readTip asks the remote for a branch, by default its own.
func (b *branch) readTip(ctx context.Context, name string) (err error) {
	if err := b.repo.Ask(ctx); err != nil {
		return err
	}
	b.Name, b.Tip, err = deployedBranch(ctx, b.repo, name, b.Remote)
	return err
}

// revision says what should be deployed: a flag's commit or pull request, the event's, HEAD, or the tip.
func (b *branch) revision(ctx context.Context, options Options, event forge.Event) (string, error) {
	if options.PullRequest == 0 && options.Commit == "" {
		// A schedule always runs on the default branch, which says nothing of what is deployed.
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
	if options.PullRequest == 0 {
		return options.Commit, nil
	}
	host, err := options.Forge()
	if err != nil {
		return b.mergeOf(ctx, options.PullRequest, &evidence.Problem{Summary: "--pr needs GitHub's API, and " + err.Error()})
	}
	if b.PullRequest, err = host.PullRequest(ctx, options.PullRequest); err != nil {
		return "", err
	}
	return cmp.Or(options.Commit, b.PullRequest.Commit, b.PullRequest.Head), nil
}

// mergeOf finds a pull request's merge without the API. That works only for a true merge, which
// puts the pull request's head on the branch.
func (b *branch) mergeOf(ctx context.Context, number int, otherwise error) (string, error) {
	head := b.repo.Refs("refs/pull/")[strconv.Itoa(number)+"/head"]
	if head == "" {
		return "", otherwise
	}
	if err := b.follow(ctx, head); err != nil || b.OnBranch {
		return b.ancestry.Landing, err
	}
	b.Commit = ""
	return "", otherwise
}

// follow resolves a revision and asks whether the branch has it.
func (b *branch) follow(ctx context.Context, revision string) (err error) {
	b.Commit, err = b.repo.Resolve(ctx, revision, b.Tip)
	if errors.Is(err, git.ErrNoCommit) {
		return nil
	} else if err != nil {
		return err
	}
	b.ancestry, err = b.repo.Contains(ctx, b.Tip, b.Commit, b.Tip)
	b.OnBranch, b.Landed = b.ancestry.Contains, b.ancestry.Landed
	return err
}

func (b *branch) lineage(ctx context.Context) (evidence.Lineage, error) {
	const earlierCommits = 30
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
