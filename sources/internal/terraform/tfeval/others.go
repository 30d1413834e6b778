package tfeval

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// collects reports whether the instances of a type are listed, in Resources or in Others.
func (in Input) collects(resourceType string) bool {
	return in.Wanted(resourceType) || in.Others != nil && in.Others(resourceType)
}

// noteReference adds to Others an instance that a listed resource, or its provider, refers to.
func (i *instance) noteReference(address string, block *hclsyntax.Block, arguments map[string]Argument, shape value.Provenance) {
	isStandIn := strings.Contains(address, anyInstance)
	if i.referred == nil || block.Type != "resource" || isStandIn || i.in.collects(block.Labels[0]) {
		return
	}
	resource := i.template(block, shape)
	resource.Address, resource.Arguments = address, i.withCode(maps.Clone(arguments))
	i.referred[address] = &resource
}

// notAboutTheCluster holds the settings of a provider that choose neither a cluster nor what is written to it.
var notAboutTheCluster = map[string]bool{
	"alias": true, "version": true, "default_tags": true, "ignore_tags": true, "max_retries": true, "retry_mode": true,
	"burst_limit": true, "qps": true, "debug": true, "apply_retry_count": true, "ignore_annotations": true, "ignore_labels": true,
	"plugins_path": true, "repository_cache": true, "registry": true, "registries": true, "registry_config_path": true,
}

// noteProvider adds the configuration of a resource's provider to Providers.
func (i *instance) noteProvider(block *hclsyntax.Block) {
	if i.referred == nil {
		return
	}
	owner, name := i.providerOf(block)
	address := owner.prefix + "provider." + name
	if slices.ContainsFunc(i.result.Providers, func(known *Resource) bool { return known.Address == address }) {
		return
	}
	provider := &Resource{Address: address, Location: locate(block), Calls: owner.module.calls}
	if settings := i.configuration(owner.module, name); settings != nil {
		provider.Location, provider.Arguments = locate(settings), owner.arguments(settings.Body, owner.scope(), notAboutTheCluster)
	}
	i.result.Providers = append(i.result.Providers, provider)
}
