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
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// BaseBranch is a branch that pull requests merge into. It is read from the git remote, and never from the files of a
// checkout, because those may belong to a pull request.
type BaseBranch struct {
	history   history
	name, tip string
	// inputs and downloads are used to evaluate the Terraform root at the tip.
	inputs    inputSettings
	downloads downloadSettings
	workspace evidence.Workspace
	// root is the Terraform root as the last call of Watched found it, or nil.
	root  *configuration
	roots parallel.Memo[string, *configuration]
	// parsed holds the Terraform files that have been parsed, which a preview against this branch uses too.
	parsed tfconfig.Cache
}

// OpenBaseBranch reads a branch from the remote: the one that the options name, or else the workspace's branch, or else
// the remote's default. The workspace may be zero. The caller must close the result.
func OpenBaseBranch(ctx context.Context, options Options, workspace evidence.Workspace) (*BaseBranch, error) {
	repository := newSettings(options).repository
	location := locate(repository, workspace)
	if location.address == "" {
		return nil, &evidence.Problem{
			Summary: "There is no git remote to read the base branch from",
			Hint:    "Run in a checkout that has a remote, or name one with --repo. In a job with no checkout, set GITHUB_SERVER_URL.",
		}
	}
	repo, err := openRepo(ctx, repository, location)
	if err != nil {
		return nil, err
	}
	base := &BaseBranch{
		history:   history{repoLocation: location, repo: repo},
		name:      cmp.Or(options.Branch, workspace.Branch),
		workspace: workspace,
	}
	// The checkout may hold a pull request, so its files and any cache in it get no more trust than in a preview.
	options.Preview = &PreviewOptions{Base: base}
	settings := newSettings(options.withDefaults())
	base.inputs, base.downloads = settings.inputs, settings.downloads
	if err := base.Update(ctx); err != nil {
		base.Close()
		return nil, err
	}
	return base, nil
}

// OpenIfNotOnDisk opens the base branch for a CI job that has neither a checkout nor a copy of the Terraform root. It
// returns nil in any other situation, and if the job's repository cannot be read.
func OpenIfNotOnDisk(ctx context.Context, options Options) *BaseBranch {
	options = options.withDefaults()
	settings := newSettings(options)
	location, root := locate(settings.repository, evidence.Workspace{}), settings.state.root.open()
	isOwn := location.address != "" && strings.EqualFold(git.Slug(location.address), options.Job.Repository)
	if !isOwn || git.FindCheckout(options.Dir, options.Env) != nil || isRoot(root.Files, root.Dir) {
		return nil
	}
	base, _ := OpenBaseBranch(ctx, options, evidence.Workspace{})
	return base
}

// Name returns the branch's name.
func (b *BaseBranch) Name() string { return b.name }

// IsDefault reports whether the branch is the remote's default branch.
func (b *BaseBranch) IsDefault() bool { return b.name == b.history.repo.DefaultBranch() }

// Tip returns the commit that the branch was at when the remote was last asked.
func (b *BaseBranch) Tip() string { return b.tip }

// Update asks the remote for the branch's current tip.
func (b *BaseBranch) Update(ctx context.Context) error {
	repo := b.history.repo
	if err := repo.ReadRefs(ctx); err != nil {
		return err
	}
	name, tip, err := deployedBranch(ctx, repo, b.name, git.Display(b.history.address))
	if err == nil {
		b.name, b.tip = name, tip
	}
	return err
}

// QueueEntries lists the entries of the branch's merge queue, each of which is a branch on the remote.
func (b *BaseBranch) QueueEntries() []forge.QueueEntry {
	return github.QueueEntries(b.history.repo.Refs("refs/heads/"), b.name)
}

// FetchError returns the reason why a file of the branch could not be fetched, or nil if all could be.
func (b *BaseBranch) FetchError() error { return b.history.repo.Incomplete() }

// Close removes the git cache.
func (b *BaseBranch) Close() { b.history.repo.Close() }

// Config returns the branch's copy of a rollcall configuration file, and a description of the file to use in errors. An
// empty name means the file in the Terraform root, which need not exist.
func (b *BaseBranch) Config(name string) (data []byte, file string, err error) {
	data, file, err = b.ConfigAt(b.tip, name)
	return data, file + " on " + b.name, err
}

// ConfigAt is like Config, for a commit of the branch that has been read. It returns the file's path in the repository.
func (b *BaseBranch) ConfigAt(commit, name string) (data []byte, file string, err error) {
	file = path.Join(b.history.dir, ConfigFileName)
	if name != "" {
		file = rootIn(b.history.checkout, filepath.Clean(name), evidence.Workspace{})
	}
	files, err := b.history.repo.Snapshot(commit)
	if err == nil {
		data, err = files.Read(file)
	}
	if name == "" && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return data, file, cmp.Or(b.history.repo.Incomplete(), err)
}

// Watched returns the files that a Terraform root uses at the tip, followed by extra. dir is the root, as --dir would name it, or is
// empty for the root that the branch was opened with. For that root, it uses the given var files and assignments only if the options
// that the branch was opened with have none. If there is no Terraform root and no extra path, the error matches evidence.ErrNoRoot.
func (b *BaseBranch) Watched(ctx context.Context, dir string, extra []string, variables evidence.Variables) (_ evidence.Paths, err error) {
	dir = b.InRepository(dir)
	// A refresh asks again before each gate that it opens.
	b.roots.ForgetErrors()
	b.root, err = b.roots.Get(fmt.Sprintf("%s %q %q", b.tip, dir, variables), func() (*configuration, error) {
		return b.rootAt(ctx, b.tip, dir, workspaceFromSettings(b.workspace), variables)
	})
	switch {
	case err != nil:
		return nil, err
	case b.root.isRoot(dir):
		return slices.Concat(b.root.watchedWithoutState(), extra), nil
	case len(extra) > 0:
		return extra, nil
	}
	// This must be an error. Otherwise, with a wrong --dir, every pull request would pass as not affected.
	return nil, fmt.Errorf("%w: %w", evidence.ErrNoRoot, &evidence.Problem{
		Summary: fmt.Sprintf("There is no Terraform file in %s on %s", dir, b.name),
		Hint:    "Point --dir at the Terraform root.",
	})
}

// InRepository returns a directory, named as --dir would name it, as a path within the repository. An empty name means the root that
// the branch was opened with.
func (b *BaseBranch) InRepository(dir string) string {
	if dir == "" {
		return b.history.dir
	}
	return rootIn(b.history.checkout, dir, evidence.Workspace{})
}

// FromTop is the inverse of InRepository: it names a path within the repository as --dir or --config would.
func (b *BaseBranch) FromTop(name string) string {
	if b.history.checkout == nil {
		return name
	}
	return filepath.Join(b.history.checkout.Root, name)
}

// rootAt finds the files that the Terraform root in dir uses at a commit of the branch, without using any file of the checkout.
func (b *BaseBranch) rootAt(
	ctx context.Context, commit, dir string, workspace workspace, variables evidence.Variables,
) (*configuration, error) {
	inputs := b.inputs
	if len(inputs.varFiles) == 0 || dir != b.history.dir {
		inputs.varFiles = variables.Files
	}
	if len(inputs.vars) == 0 || dir != b.history.dir {
		inputs.vars = variables.Assignments
	}
	location := b.history.repoLocation
	location.dir = dir
	commits := &history{
		repoLocation: location, repo: b.history.repo, inputs: terraformInputs(inputs, workspace, location).withoutDisk(),
		downloads: newDownloads(b.downloads, newFetchClient(b.downloads), location, workspace, nil),
	}
	defer commits.downloads.close()
	return commits.configAt(ctx, commit)
}

// Describe returns a commit of the branch with the watched files that it changed, and its first parent. A var file that
// nobody named counts as changed if the commit changed a value in it for one of the root's variables. That needs an
// earlier call of Watched.
func (b *BaseBranch) Describe(ctx context.Context, sha string, watched evidence.Paths) (evidence.Commit, string, error) {
	root := configuration{watched: watched}
	if b.root != nil {
		root.varFiles = b.root.varFiles
	}
	return b.history.describe(ctx, sha, b.tip, &root)
}
