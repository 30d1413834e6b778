package sources

import (
	"context"
	"sync"

	"github.com/rollcall/rollcall/sources/internal/fetch"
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
	repo := f.base.repoAt(location.address)
	if repo == nil {
		var err error
		if repo, err = openRepo(ctx, settings, location); err != nil {
			return err
		}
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

// replace removes the caches of the previous history, which a failed attempt may have left incomplete.
func (f *historyFactory) replace(next *history) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.newest != nil {
		if f.newest.repo != f.base.repoAt(f.newest.address) {
			f.newest.repo.Close()
		}
		f.newest.downloads.close()
	}
	f.newest = next
}

func (f *historyFactory) close() { f.replace(nil) }
