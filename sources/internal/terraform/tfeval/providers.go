package tfeval

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
)

// alias returns the name of the provider configuration that a resource uses, in the format of Resource.Alias.
func (i *instance) alias(block *hclsyntax.Block) string {
	owner, provider := i.providerOf(block)
	_, alias, _ := strings.Cut(provider, ".")
	return strings.TrimSuffix(owner.module.prefix()+alias, ".")
}

// providerOf follows a resource's provider up through the module calls, and returns the module instance that configures
// it. It also returns the provider's name in that module, as NAME or NAME.ALIAS.
func (i *instance) providerOf(block *hclsyntax.Block) (owner *instance, name string) {
	provider := i.address(argument(block, "provider"), expr.Scope{})
	if indexed, ok := argument(block, "provider").(*hclsyntax.IndexExpr); ok {
		provider = i.address(indexed.Collection, expr.Scope{})
	}
	if provider == "" {
		provider, _, _ = strings.Cut(block.Labels[0], "_")
	}
	for owner = i; owner.parent != nil && i.providerBlock(owner.module, provider) == nil; owner = owner.parent {
		passed, ok := argument(owner.module.call, "providers").(*hclsyntax.ObjectConsExpr)
		if !ok {
			continue
		}
		for _, item := range passed.Items {
			key := item.KeyExpr
			if wrapped, ok := key.(*hclsyntax.ObjectConsKeyExpr); ok {
				key = wrapped.Wrapped
			}
			if i.address(key, expr.Scope{}) == provider {
				provider = i.address(item.ValueExpr, expr.Scope{})
				break
			}
		}
	}
	return owner, WithoutKeys(provider)
}

// providerBlock returns the block that configures a provider in a module. It returns nil if the module has no such
// block, or only an empty block, which declares a configuration that the caller passes in.
func (e *evaluation) providerBlock(m *module, provider string) *hclsyntax.Block {
	for _, block := range m.Providers {
		name, settings := block.Labels[0], len(block.Body.Attributes)+len(block.Body.Blocks)
		if alias := e.stringArgument(block, "alias"); alias != "" {
			name += "." + alias
			settings--
		}
		if name == provider && settings > 0 {
			return block
		}
	}
	return nil
}

// unrelatedProviderSettings holds the provider settings that affect neither which cluster is used nor what is written to
// it.
var unrelatedProviderSettings = map[string]bool{
	"alias": true, "version": true, "default_tags": true, "ignore_tags": true, "max_retries": true, "retry_mode": true,
	"burst_limit": true, "qps": true, "debug": true, "apply_retry_count": true, "ignore_annotations": true, "ignore_labels": true,
	"plugins_path": true, "repository_cache": true, "registry": true, "registries": true, "registry_config_path": true,
}

// noteProvider adds the configuration of a resource's provider to Result.Providers, unless it is already there.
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
	if settings := i.providerBlock(owner.module, name); settings != nil {
		provider.Location, provider.Arguments = locate(settings), owner.arguments(settings.Body, owner.scope(), unrelatedProviderSettings)
	}
	i.result.Providers = append(i.result.Providers, provider)
}
