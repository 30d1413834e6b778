package tfeval

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

func (e *evaluation) isProtected(block *hclsyntax.Block) bool {
	return e.boolArgument(nestedBlock(block, "lifecycle"), "prevent_destroy", false)
}

// protectedBlocks returns the blocks with prevent_destroy in a module and in the modules that it calls, for
// Result.Protected. A block protects its instances in state even if it, or its module, no longer has any instances.
func (e *evaluation) protectedBlocks(m *module) map[string]value.Location {
	protected := map[string]value.Location{}
	for name, block := range m.Resources {
		if e.isProtected(block) {
			protected[m.prefix()+name] = locate(block)
		}
	}
	for _, child := range m.children {
		maps.Copy(protected, e.protectedBlocks(child))
	}
	return protected
}

// noteProtected records an instance of a block for Checked.Protected.
func (s site) noteProtected(block *hclsyntax.Block) {
	if !s.isProtected(block) || s.writesObjects(block.Labels[0]) {
		return
	}
	resource := s.instance.commonFields(block, s.existence)
	resource.Address, resource.Triggers = s.address, s.instance.triggers(block, s.scope)
	resource.Arguments = s.arguments(block.Body, s.scope, metaArguments)
	s.Protected[s.address] = &resource
}

// checkDeletions reports the instances in state whose block has prevent_destroy, and that are tainted or no longer
// declared.
func (c *checker) checkDeletions(root *module) {
	protected := c.protectedBlocks(root)
	for _, inState := range c.in.State {
		address := c.result.Moves.Apply(inState.Address)
		at, isProtected := protected[WithoutKeys(address)]
		isUndecided := slices.ContainsFunc(c.undecided, func(block string) bool { return Within(address, block) })
		if !isProtected || isUndecided || c.writesObjects(inState.Type) {
			continue
		}
		mistake := Mistake{Refusal: evidence.Refusal{Reason: evidence.DestroyPrevented}, Address: inState.Address, At: at}
		switch {
		case c.Protected[address] == nil && c.Protected[withCountToggled(address)] == nil:
			mistake.Detail, mistake.Provenance = "it is no longer among the instances of its block", provenanceOver(address, c.expansions)
		case inState.Tainted:
			mistake.Detail = "it is tainted, so it would be replaced"
		default:
			continue
		}
		c.add(mistake)
	}
}
