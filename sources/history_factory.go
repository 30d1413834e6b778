package sources

import (
	"context"
	"sync"

	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/git"
)

// historyFactory builds the history for each attempt to read the branch, and owns the temporary git caches of the
// newest one. Close it when done.
type historyFactory struct {
	inputs    inputSettings
	downloads downloadSettings
	// state is used to read the outputs of the Terragrunt units that the root depends on.
	state  stateSettings
	client *fetch.Client
	// base is set for a preview, which reads through the base branch's repository. That has fetched most of what it needs.
	base *BaseBranch

	mutex  sync.Mutex
	newest *history
}

func newHistoryFactory(settings settings, client *fetch.Client) *historyFactory {
	return &historyFactory{
		inputs: settings.inputs, downloads: settings.downloads, state: settings.state, client: client, base: settings.preview.base(),
	}
}

// attach gives a branch that is being read a new history.
func (f *historyFactory) attach(ctx context.Context, b *branch, settings repoSettings, location repoLocation, workspace workspace) error {
	repo, err := f.open(ctx, settings, location)
	if err != nil {
		return err
	}
	b.history = &history{
		repoLocation: location,
		repo:         repo,
		inputs:       terraformInputs(f.inputs, workspace, location),
		downloads:    newDownloads(f.downloads, f.client, location, workspace, installedModules(f.inputs.root, location)),
	}
	b.inputs.Outputs = newDependencyStates(f.state, b, f.client).outputs
	f.replace(b.history)
	return nil
}

// open returns the base branch's repository for a preview's first attempt, unless a fetch from it has failed. That keeps the refs
// that the base branch was read with, so the preview and its settings are of the same commit.
func (f *historyFactory) open(ctx context.Context, settings repoSettings, location repoLocation) (*git.Repo, error) {
	f.mutex.Lock()
	isFirstAttempt := f.newest == nil
	f.mutex.Unlock()
	if f.base == nil || !isFirstAttempt || f.base.history.address != location.address || f.base.FetchError() != nil {
		return openRepo(ctx, settings, location)
	}
	f.base.history.repo.KeepRefs()
	return f.base.history.repo, nil
}

// replace removes the caches of the previous history, which a failed attempt may have left incomplete.
func (f *historyFactory) replace(next *history) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.newest != nil {
		if f.base == nil || f.newest.repo != f.base.history.repo {
			f.newest.repo.Close()
		}
		f.newest.downloads.close()
	}
	f.newest = next
}

func (f *historyFactory) close() { f.replace(nil) }
