package backend

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// locatingArguments holds, for each backend, the arguments that say which state is meant.
var locatingArguments = map[string]struct{ required, optional []string }{
	"s3":         {required: []string{"bucket", "key"}, optional: []string{"workspace_key_prefix", "region"}},
	"gcs":        {required: []string{"bucket"}, optional: []string{"prefix"}},
	"azurerm":    {required: []string{"storage_account_name", "container_name", "key"}, optional: []string{"resource_group_name"}},
	"kubernetes": {required: []string{"secret_suffix"}, optional: []string{"namespace", "config_context"}},
	"http":       {required: []string{"address"}},
	"local":      {optional: []string{"path", "workspace_dir"}},
}

// IsSupported reports whether this package reads a type of backend.
func IsSupported(backendType string) bool { return stores[backendType] != nil }

// IsPlainLocation reports whether an argument says which state is meant, and cannot hold a credential as an address can.
func IsPlainLocation(argument string) bool {
	for _, each := range locatingArguments {
		if slices.Contains(each.required, argument) || slices.Contains(each.optional, argument) {
			return argument != "address"
		}
	}
	return false
}

// Locate says which state a block names in a root's directory and workspace, without reading the state. Two states are the same
// if they have the same id, which is not for display. missing lists the arguments that the block needs and lacks.
func Locate(block *tfconfig.BackendBlock, dir, workspace string) (id string, missing []string) {
	arguments := locatingArguments[block.Type]
	parts := []string{block.Type, cmp.Or(workspace, defaultWorkspace)}
	for _, name := range slices.Concat(arguments.required, arguments.optional) {
		data, _ := dataOf(block.Arguments[name]) // a value that is not a constant counts as missing
		text := scalar(data)
		if text == "" && slices.Contains(arguments.required, name) {
			missing = append(missing, name)
		}
		if block.Type == "local" && !path.IsAbs(text) {
			text = path.Join(dir, text)
		}
		parts = append(parts, text)
	}
	// The same Secret in the clusters of two roots is two states.
	if block.Type == "kubernetes" {
		parts = append(parts, dir)
	}
	return fmt.Sprintf("%q", parts), missing
}
