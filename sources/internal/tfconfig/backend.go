package tfconfig

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Backend is a `cloud` or `backend "remote"` block.
type Backend struct {
	Hostname, Organization, Token string
	Workspace, Prefix             string
}

// Backend returns the root's HCP Terraform settings, or nil.
func (c *Config) Backend() *Backend {
	for _, settings := range c.modules[c.root].settings {
		remote := slices.DeleteFunc(nested(settings.Body, "backend", "type"), func(b *hcl.Block) bool { return b.Labels[0] != "remote" })
		for _, b := range append(nested(settings.Body, "cloud"), remote...) {
			backend := &Backend{
				Hostname: literal(b.Body, "hostname"), Organization: literal(b.Body, "organization"), Token: literal(b.Body, "token"),
			}
			for _, workspaces := range nested(b.Body, "workspaces") {
				backend.Workspace, backend.Prefix = literal(workspaces.Body, "name"), literal(workspaces.Body, "prefix")
			}
			return backend
		}
	}
	return nil
}

// BackendBlock is a `backend` block of any type.
type BackendBlock struct {
	Type string
	// Arguments has an unknown for each that is not a constant, which OpenTofu allows.
	Arguments map[string]cty.Value
}

// BackendBlock returns the root's block, or nil. One in an override file replaces the other.
func (c *Config) BackendBlock() *BackendBlock {
	var found *hcl.Block
	for _, settings := range c.modules[c.root].settings {
		for _, b := range nested(settings.Body, "backend", "type") {
			if found == nil || isOverride(b.DefRange.Filename) || !isOverride(found.DefRange.Filename) {
				found = b
			}
		}
	}
	if found == nil {
		return nil
	}
	block := &BackendBlock{Type: found.Labels[0], Arguments: map[string]cty.Value{}}
	attributes, _ := found.Body.JustAttributes() // the backends that we read have no nested block
	for name, attribute := range attributes {
		value, diagnostics := attribute.Expr.Value(&hcl.EvalContext{})
		if diagnostics.HasErrors() {
			value = cty.DynamicVal
		}
		block.Arguments[name] = value
	}
	return block
}
