package tfeval

import (
	"context"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Input is everything that an evaluation may depend on. Evaluate does not modify it.
type Input struct {
	// Files is the repository. Dir is the directory of the root module or Terragrunt unit in it.
	Files tree.Tree
	Dir   string
	// Wanted selects the resource types to evaluate for Result.Resources. If it is nil, only helm_release is selected.
	Wanted func(resourceType string) bool
	// Others selects further resource types, for Result.Others. If it is nil, Result.Others and Result.Providers stay
	// empty.
	Others func(resourceType string) bool
	// InstancesFromState applies to a block whose count or for_each is unknown. If it is set, the instances that state
	// has for the block are evaluated.
	InstancesFromState bool

	// Environment holds the TF_VAR_ values, by the variable's name without that prefix.
	Environment map[string]string
	// VarFiles and then Vars are applied in order, as -var-file and -var NAME=VALUE.
	VarFiles []VarFile
	Vars     []string
	// Overridden names the root variables for which the real apply is known to have had other values. They evaluate to
	// unknown.
	Overridden []string
	// Sensitive names root variables that are treated as sensitive even if their variable blocks do not say so.
	Sensitive []string
	// WorkspaceVariables holds the variables of an HCP Terraform workspace and of its variable sets, in any order.
	WorkspaceVariables []WorkspaceVariable
	// Workspace is the value of terraform.workspace. If it is empty, terraform.workspace is unknown.
	Workspace string

	// State holds the instances in state. It must be sorted by address, as tfstate.Read returns it.
	State []*tfstate.Instance
	// Withhold keeps secrets from a configuration that is not trusted. It is nil for a trusted configuration.
	Withhold *Withholding
	// Untracked describes the files that the real apply may have had besides those in git. It is nil if there were none.
	Untracked Untracked
	// Modules downloads remote modules. If it is nil, they are not read. Versions says which version to use for a call
	// that allows several, and may be nil too.
	Modules  tfconfig.Modules
	Versions map[CallKey]Selection
	// Outputs returns the outputs in the state of another Terragrunt unit, given that unit's directory. It may be nil.
	Outputs func(ctx context.Context, dir string) (map[string]tfstate.Output, error)
	// Machine evaluates the Terragrunt functions that depend on the machine that Terragrunt runs on, such as get_env. It
	// reports false if it does not know the result. It may be nil.
	Machine func(function string, arguments []string) (string, bool)
	// Cache holds parsed files. It may be nil. Concurrent evaluations may share it, even if they are of different
	// commits.
	Cache *tfconfig.Cache
}

// CallKey identifies a call of a remote module. It is the same at every commit in which the call has the same source.
type CallKey struct {
	// Address is the call's address without instance keys. It is empty for the source of a Terragrunt unit.
	Address string
	Source  tfconfig.RemoteSource
}

// Selection is the module version to use for a call. The zero Selection uses the version that a fresh `terraform init`
// would.
type Selection struct {
	Version string
	// Certain means that the call is treated as if its version were pinned.
	Certain bool
}

// VarFile is a -var-file.
type VarFile struct {
	// Name is relative to Dir. It ends in .json for JSON.
	Name string
	// Data is the content of a file that is not in the repository. If nil, Name is read from Files.
	Data []byte
}

// WorkspaceVariable is a variable of an HCP Terraform workspace or variable set.
type WorkspaceVariable struct {
	Key, Value string
	HCL        bool
	// Sensitive means that the API withheld Value.
	Sensitive bool
	// Environment means that the variable's category is env. It sets a Terraform variable only if Key starts with
	// TF_VAR_.
	Environment bool
	Scope       Scope
	// Set is the name of the variable set that the variable belongs to. Priority means that the set is a priority set.
	Set      string
	Priority bool
}

// Scope says what a workspace variable or its variable set is attached to, and who owns the set. It decides precedence.
type Scope int

// The scopes, narrowest first.
const (
	OnWorkspace Scope = iota
	// A project owns the sets of the next two scopes.
	ProjectsWorkspaceSet
	ProjectsProjectSet
	// The organization owns the sets of the remaining scopes.
	WorkspaceSet
	ProjectSet
	GlobalSet
)

// Untracked describes the files that are not in git but that the real apply may have had, such as files that git
// ignores. Such a file is unknown instead of missing.
type Untracked interface {
	MayExist(name string) bool
	MayMatch(glob string) bool
}
