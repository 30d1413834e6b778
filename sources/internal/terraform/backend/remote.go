package backend

import (
	"cmp"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// HCP returns the settings of a cloud or remote block, or nil for any other. What a remote block leaves to
// -backend-config comes from the record of `terraform init`. A cloud block takes no -backend-config.
func HCP(block *tfconfig.BackendBlock, root tfconfig.Root) (*tfconfig.Backend, error) {
	declared := block.HCP()
	if declared == nil || block.Type != "remote" {
		return declared, nil
	}
	recorded, err := readRecord(root, block.Type)
	if recorded.Config == nil {
		return declared, err
	}
	given := recorded.Config
	completed := *declared
	completed.Partial = false
	completed.Hostname = cmp.Or(declared.Hostname, given.text("hostname"))
	completed.Organization = cmp.Or(declared.Organization, given.text("organization"))
	// The recorded token is for the recorded host, which the block may have left since.
	if completed.Hostname == given.text("hostname") {
		completed.Token = cmp.Or(declared.Token, given.text("token"))
	}
	if workspaces := given.object("workspaces"); declared.Workspace == "" && declared.Prefix == "" {
		completed.Workspace, completed.Prefix = workspaces.text("name"), workspaces.text("prefix")
	}
	return &completed, nil
}
