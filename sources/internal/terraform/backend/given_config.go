package backend

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// WithGivenConfig returns a backend block with the root's BackendConfig applied as `terraform init` applies -backend-config: in
// order, with each argument replacing an earlier one of the same name. The block may be nil.
func WithGivenConfig(block *tfconfig.BackendBlock, root tfconfig.Root) (*tfconfig.BackendBlock, error) {
	if len(root.BackendConfig) == 0 {
		return block, nil
	}
	if block == nil || block.Type == "cloud" {
		return nil, &evidence.Problem{
			Summary: "--backend-config is given, but no backend block was found for it to complete",
			Hint:    "Check the root's directory, or leave --backend-config out. A cloud block takes none.",
		}
	}
	completed := &tfconfig.BackendBlock{Type: block.Type, Arguments: map[string]cty.Value{}}
	maps.Copy(completed.Arguments, block.Arguments)
	for i, given := range root.BackendConfig {
		arguments, err := argumentsIn(given, root)
		if err != nil {
			return nil, &evidence.Problem{
				Summary: fmt.Sprintf("--backend-config number %d cannot be read", i+1),
				Detail:  err.Error(),
				Hint:    "Give a file, relative to the root, or KEY=VALUE.",
			}
		}
		maps.Copy(completed.Arguments, arguments)
	}
	return completed, nil
}

// argumentsIn returns the arguments that one value of -backend-config sets. Its errors never quote an argument's value.
func argumentsIn(given string, root tfconfig.Root) (map[string]cty.Value, error) {
	key, text, isAssignment := strings.Cut(given, "=")
	switch {
	case isAssignment:
		key = strings.TrimSpace(key)
		value, err := assignedValue(key, text)
		return map[string]cty.Value{key: value}, err
	case !filepath.IsAbs(given):
		return tfconfig.ReadBackendConfig(root.Files, path.Join(root.Dir, filepath.ToSlash(given)))
	case root.Untrusted || root.Previewed:
		return nil, errors.New("a preview and the service read only files of the repository, by a relative path")
	}
	return tfconfig.ReadBackendConfig(tree.Disk(filepath.Dir(given)), filepath.Base(given))
}

// structuredArguments are the backends' arguments that take a list or an object.
var structuredArguments = []string{
	"assume_role", "assume_role_with_web_identity", "endpoints", "shared_config_files", "shared_credentials_files",
	"impersonate_service_account_delegates", "config_paths", "headers",
}

// assignedValue returns the value of KEY=VALUE. As in Terraform, it is plain text unless the argument takes a list or an object.
func assignedValue(key, text string) (cty.Value, error) {
	if !slices.Contains(structuredArguments, key) {
		return cty.StringVal(text), nil
	}
	if expression, err := tfconfig.Expression(key, text); err == nil {
		if parsed, diagnostics := expression.Value(nil); !diagnostics.HasErrors() {
			return parsed, nil
		}
	}
	return cty.NilVal, fmt.Errorf("the value of %s is not a constant list or object", key)
}
