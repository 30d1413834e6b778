package tfeval

import (
	"context"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Input is everything that an evaluation may depend on. Evaluate does not modify it.
type Input struct {
	// Files is the repository, and Dir the root module or Terragrunt unit in it.
	Files tree.Tree
	Dir   string
	// Wanted picks the resource types to evaluate. Nil picks helm_release.
	Wanted func(resourceType string) bool
	// Others picks further types, for Result.Others. If it is nil, that and Result.Providers stay empty.
	Others func(resourceType string) bool
	// InstancesFromState has the instances that state holds evaluated where count or for_each is unknown.
	InstancesFromState bool

	// Environment holds the TF_VAR_ values, by the variable's name without that prefix.
	Environment map[string]string
	// VarFiles and then Vars are applied in order, as -var-file and -var NAME=VALUE.
	VarFiles []VarFile
	Vars     []string
	// Overridden names root variables that the real run had other values for. They are unknown.
	Overridden []string
	// Sensitive names root variables that are sensitive whatever their blocks say.
	Sensitive []string
	// WorkspaceVariables are those of an HCP Terraform workspace and its variable sets, in any order.
	WorkspaceVariables []WorkspaceVariable
	// Workspace is terraform.workspace, which is unknown if this is empty.
	Workspace string

	// State comes from tfstate.Read, which sorts it by address.
	State []*tfstate.Instance
	// Withhold is nil unless the configuration is not trusted.
	Withhold *Withholding
	// Untracked may be nil, if the run had only the repository's own files.
	Untracked Untracked
	// Modules may be nil. Versions says which version to take where a call allows several, and may be nil too.
	Modules  tfconfig.Modules
	Versions map[CallKey]Selection
	// Outputs returns those in the state of another Terragrunt unit, by its directory. It may be nil.
	Outputs func(ctx context.Context, dir string) (map[string]tfstate.Output, error)
	// Machine answers the Terragrunt functions that ask about the machine that it runs on, such as get_env.
	// It may be nil, and reports false for what it does not know.
	Machine func(function string, arguments []string) (string, bool)
	// Cache may be nil, or shared by concurrent evaluations of any commits.
	Cache *tfconfig.Cache
}

// CallKey is a call of a remote module. It is the same at every commit that gives the call the same source.
type CallKey struct {
	// Address has no instance keys. It is empty for the source of a Terragrunt unit.
	Address string
	Source  tfconfig.RemoteSource
}

// Selection is the version to take for a call. The zero Selection is what a fresh init would take.
type Selection struct {
	Version string
	// Certain means that the call's code counts as if its version were pinned.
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
	// Environment is the category env. Only keys that start with TF_VAR_ count there.
	Environment bool
	Scope       Scope
	// Set is the name of the variable set, and Priority its flag of that name.
	Set      string
	Priority bool
}

// Scope is what a workspace variable is attached to, and who owns its set.
type Scope int

// The scopes, narrowest first.
const (
	OnWorkspace Scope = iota
	ProjectsWorkspaceSet
	ProjectsProjectSet
	// The organization owns these.
	WorkspaceSet
	ProjectSet
	GlobalSet
)

// Untracked knows of files that git lacks and that the real run may have had. Their absence proves nothing.
type Untracked interface {
	MayExist(name string) bool
	MayMatch(glob string) bool
}
