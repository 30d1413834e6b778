package backend

import (
	"cmp"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// HCP returns the settings of a cloud or remote block, or nil for any other type. Settings that a remote block leaves
// to -backend-config are taken from what `terraform init` recorded. A cloud block does not accept -backend-config.
func HCP(block *tfconfig.BackendBlock, root tfconfig.Root) (*tfconfig.HCPSettings, error) {
	configured := block.HCP()
	if configured == nil || block.Type != "remote" {
		return configured, nil
	}
	recorded, err := readInitRecord(root, block.Type)
	if recorded.Config == nil {
		return configured, err
	}
	given := recorded.Config
	completed := *configured
	completed.Partial = false
	completed.Hostname = cmp.Or(configured.Hostname, given.text("hostname"))
	completed.Organization = cmp.Or(configured.Organization, given.text("organization"))
	// The recorded token belongs to the recorded host, and the block may have been changed to another host since.
	if completed.Hostname == given.text("hostname") {
		completed.Token = cmp.Or(configured.Token, given.text("token"))
	}
	if configured.Workspace == "" && configured.Prefix == "" {
		workspaces := given.object("workspaces")
		completed.Workspace, completed.Prefix = workspaces.text("name"), workspaces.text("prefix")
	}
	return &completed, nil
}
