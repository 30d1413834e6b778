package tfeval

import (
	"maps"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// collects reports whether the instances of a resource type go into Result.Resources or Result.Others.
func (in Input) collects(resourceType string) bool {
	return in.Wanted(resourceType) || in.Others != nil && in.Others(resourceType)
}

// noteReference records, for Result.Others, an instance that a collected resource or its provider refers to.
func (i *instance) noteReference(address string, block *hclsyntax.Block, arguments map[string]Argument, decidedBy value.Provenance) {
	isPlaceholder := strings.Contains(address, placeholderKey)
	if i.referred == nil || block.Type != "resource" || isPlaceholder || i.in.collects(block.Labels[0]) {
		return
	}
	resource := i.commonFields(block, decidedBy)
	resource.Address, resource.Arguments = address, i.withModuleProvenance(maps.Clone(arguments))
	i.referred[address] = &resource
}
