// Package tfconfig reads a Terraform configuration without evaluating it: which files it has, what they declare, and
// where it keeps its state.
//
// Start at [Cache.Declarations], which parses one module, or at [ReadBackend]. Package tfeval evaluates what this
// package parses.
package tfconfig

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// BackendBlock is a `backend` block of any type, or a `cloud` block, whose Type is "cloud".
type BackendBlock struct {
	Type string
	// Arguments holds the block's arguments. An argument that is not a constant, which OpenTofu allows, is an unknown
	// value. A nested block, such as `workspaces`, is a tuple that holds one object.
	Arguments map[string]cty.Value
}

// HCPSettings holds the settings of a `cloud` or `backend "remote"` block, which keep the state in HCP Terraform or
// Terraform Enterprise.
type HCPSettings struct {
	Hostname, Organization, Token string
	// Workspace and Prefix are the arguments `name` and `prefix` of the nested `workspaces` block.
	Workspace, Prefix string
	// Partial means that a `backend "remote"` block names neither a host nor an organization. They are then given to
	// `terraform init` with -backend-config, so the block may be for any host.
	Partial bool
	// Remote means that the block is `backend "remote"` rather than `cloud`.
	Remote bool
}

// HCP returns the block's settings if it is for HCP Terraform, and otherwise nil. The block may be nil.
func (b *BackendBlock) HCP() *HCPSettings {
	if b == nil || b.Type != "cloud" && b.Type != "remote" {
		return nil
	}
	workspaces := b.Arguments["workspaces"]
	if isKnown(workspaces) && workspaces.Type().IsTupleType() && workspaces.LengthInt() > 0 {
		workspaces = workspaces.Index(cty.Zero)
	}
	var selector map[string]cty.Value
	if isKnown(workspaces) && workspaces.Type().IsObjectType() {
		selector = workspaces.AsValueMap()
	}
	return &HCPSettings{
		Hostname: textOf(b.Arguments["hostname"]), Organization: textOf(b.Arguments["organization"]), Token: textOf(b.Arguments["token"]),
		Workspace: textOf(selector["name"]), Prefix: textOf(selector["prefix"]),
		Remote:  b.Type == "remote",
		Partial: b.Type == "remote" && textOf(b.Arguments["hostname"]) == "" && textOf(b.Arguments["organization"]) == "",
	}
}

// Text returns an argument that is a constant string, and otherwise "".
func (b *BackendBlock) Text(name string) string { return textOf(b.Arguments[name]) }

func isKnown(v cty.Value) bool { return v.IsKnown() && !v.IsNull() }

// textOf returns a known string, or "" for any other value.
func textOf(v cty.Value) string {
	if isKnown(v) && v.Type() == cty.String {
		return v.AsString()
	}
	return ""
}

// ErrNoFiles means that a directory has no Terraform files.
var ErrNoFiles = errors.New("no Terraform files")

// ReadBackend returns the backend or cloud block of the root module in dir, or nil. If a file cannot be parsed, it
// returns an error. It still returns the block if one of the other files has it.
func (c *Cache) ReadBackend(files tree.Tree, dir string) (*BackendBlock, error) {
	const includeTofuFiles = true
	names, err := SourceFiles(files, dir, includeTofuFiles)
	if err == nil && len(names) == 0 {
		return nil, ErrNoFiles
	}
	var parsed []*File
	for _, name := range names {
		file, fileErr := c.Read(files, name)
		if fileErr == nil {
			parsed = append(parsed, file)
		}
		err = errors.Join(err, fileErr)
	}
	backendType, body := FindBackend(parsed)
	if body == nil {
		return nil, err
	}
	return &BackendBlock{Type: backendType, Arguments: constantsIn(body)}, err
}

// FindBackend returns the type and the body of a root's backend or cloud block. The body is nil if the root has
// neither. A block in an override file takes precedence.
func FindBackend(files []*File) (backendType string, body *hclsyntax.Body) {
	for _, file := range files {
		for _, settings := range file.Syntax.Blocks {
			if settings.Type != "terraform" || body != nil && !isOverride(file.Path) {
				continue
			}
			for _, block := range settings.Body.Blocks {
				if block.Type == "cloud" {
					backendType, body = block.Type, block.Body
				} else if block.Type == "backend" && len(block.Labels) == 1 {
					backendType, body = block.Labels[0], block.Body
				}
			}
		}
	}
	return backendType, body
}

// ReadBackendConfig returns the arguments in a file for -backend-config, in the form of BackendBlock.Arguments.
func ReadBackendConfig(files tree.Tree, name string) (map[string]cty.Value, error) {
	file, err := (*Cache)(nil).Read(files, name)
	if err != nil {
		return nil, err
	}
	return constantsIn(file.Syntax), nil
}

// constantsIn evaluates a block's arguments without any variables or functions. See BackendBlock.Arguments for the result.
func constantsIn(body *hclsyntax.Body) map[string]cty.Value {
	arguments := map[string]cty.Value{}
	for name, attribute := range body.Attributes {
		value, diagnostics := attribute.Expr.Value(&hcl.EvalContext{})
		if diagnostics.HasErrors() {
			value = cty.DynamicVal
		}
		arguments[name] = value
	}
	for _, block := range body.Blocks {
		arguments[block.Type] = cty.TupleVal([]cty.Value{cty.ObjectVal(constantsIn(block.Body))})
	}
	return arguments
}
