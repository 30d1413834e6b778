package sources

import (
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

	mutex  sync.Mutex
	newest *history
}

// attach gives a branch that is being read a new history, over a repository that has just been opened.
func (f *historyFactory) attach(b *branch, location repoLocation, repo *git.Repo, workspace workspace) {
	b.history = &history{
		repoLocation: location,
		repo:         repo,
		inputs:       terraformInputs(f.inputs, workspace, location),
		downloads:    newDownloads(f.downloads, f.client, location, workspace, installedModules(f.inputs.root, location)),
	}
	b.inputs.Outputs = newDependencyStates(f.state, b, f.client).outputs
	f.replace(b.history)
}

// replace removes the caches of the previous history, which a failed attempt may have left incomplete.
func (f *historyFactory) replace(next *history) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.newest != nil {
		f.newest.repo.Close()
		f.newest.downloads.close()
	}
	f.newest = next
}

func (f *historyFactory) close() { f.replace(nil) }
