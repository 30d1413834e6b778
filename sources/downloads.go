package sources

import (
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/modules"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// newFetchClient returns the client that downloads modules, charts and submodules. It trusts the hosts that the
// operator has named.
func newFetchClient(settings downloadSettings) *fetch.Client {
	cacheDir := settings.cacheDir
	// A pull request could commit forged entries to a cache that lies inside the checkout.
	if cacheDir != "" && !settings.trustsOnDisk(".", cacheDir) {
		cacheDir = ""
	}
	client := fetch.New(settings.network, settings.env, cacheDir, settings.progress)
	client.Trust(settings.trustedHosts...)
	client.Trust(client.CLI.Hosts()...)
	client.Trust(settings.hcpAddress, settings.env["TG_TF_DEFAULT_REGISTRY_HOST"])
	codeHost := github.GitHost(settings.env)
	if codeHost.Token != "" {
		client.Trust(codeHost.Address.String())
	}
	return client
}

// downloads fetches the modules and submodules of one repository's commits. Close it when done.
type downloads struct {
	git *git.Downloads
	// deployed is used for the commits of the deployed branch. proposed is used for the commit of a preview, and is
	// restricted.
	deployed, proposed access
}

// access holds the client and the module loader for one kind of commit. They decide which hosts it may download from.
type access struct {
	client  *fetch.Client
	modules *modules.Loader
}

// newDownloads sets up the downloads for one repository, and lets them use the repository's own host and the
// workspace's. installed holds the modules that `terraform init` has installed, and may be nil.
func newDownloads(
	settings downloadSettings, client *fetch.Client, location repoLocation, workspace workspace, installed tree.Tree,
) *downloads {
	if own, err := git.ParseAddress(location.address); err == nil && !strings.EqualFold(own.Scheme, "file") {
		client.RecordAddress(own)
	}
	if workspace.address != nil {
		client.RecordAddress(workspace.address)
	}
	if settings.untrusted {
		client = client.Restricted()
	}
	d := &downloads{git: &git.Downloads{Own: location.address, Checkout: location.checkout}}
	loader := &modules.Loader{Access: modules.Access{
		Git: d.git, CLI: client.CLI, Workspace: workspace.address, WorkspaceToken: workspace.token,
		LoadAWS: settings.awsConfig, Installed: installed,
	}}
	if settings.fetchModules {
		loader.Client = client
	}
	d.deployed = access{client: client, modules: loader}
	d.proposed = access{client: client.Restricted(), modules: loader.Restricted()}
	return d
}

// retry forgets failed downloads, so that they are tried again when next needed.
func (d *downloads) retry() {
	d.git.Retry()
	d.deployed.modules.Retry()
}

func (d *downloads) close() { d.git.Close() }

// accessOf returns the access that a commit has, which depends on whether it is being previewed.
func (h *history) accessOf(commit string) access {
	if slices.Contains(h.proposed, commit) {
		return h.downloads.proposed
	}
	return h.downloads.deployed
}

// filesAt returns a commit's files, including those of its submodules.
func (h *history) filesAt(ctx context.Context, commit string) (git.Snapshot, error) {
	client := h.accessOf(commit).client
	files, err := h.repo.Snapshot(commit)
	return files.WithSubmodules(func(submodule git.Submodule) (*tree.Archive, error) {
		return h.downloads.git.Submodule(ctx, client, submodule)
	}), err
}
