package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/internal/evidence"
)

// route returns the blocks on the way to a release: the module calls, as far as they are local,
// and then its own block.
func (c *Config) route(intent *evidence.Intent) []block {
	var blocks []block
	m := c.modules[c.root]
	for _, name := range intent.Module {
		call, ok := m.calls[name]
		if !ok {
			return blocks
		}
		blocks = append(blocks, call)
		if m = c.modules[m.source(name)]; m == nil {
			return blocks
		}
	}
	if release, ok := m.releases[intent.Resource]; ok {
		blocks = append(blocks, release)
	}
	return blocks
}

func (b block) location() *evidence.Block {
	return &evidence.Block{File: b.file.path, Line: b.DefRange.Start.Line}
}

// Locate finds where a release is written, or returns nil. before is the configuration as it was
// before the commit, and may be nil.
func (c *Config) Locate(intent *evidence.Intent, before *Config) *evidence.Block {
	route := c.route(intent)
	if len(route) == 0 {
		return nil
	}
	last := route[len(route)-1]
	found := last.location()
	ignoresChanges := slices.ContainsFunc(nested(last.Body, "lifecycle"), func(b *hcl.Block) bool { return attribute(b.Body, "ignore_changes") != nil })
	if last.Type == "resource" && !ignoresChanges {
		found.Version = literal(last.Body, "version")
	}
	if before != nil {
		for i, old := range before.route(intent) {
			if i < len(route) && old.meaning() != route[i].meaning() {
				found.Changed = route[i].location()
			}
		}
	}
	return found
}

// meaning is a block's arguments without their layout, their order, comments, or what only
// steers Terraform.
func (b block) meaning() string {
	body, ok := b.Body.(*hclsyntax.Body)
	if !ok {
		return ""
	}
	var parts []string
	add := func(name string, at hcl.Range) {
		if slices.Contains([]string{"depends_on", "lifecycle", "count", "for_each", "provider", "providers"}, name) {
			return
		}
		var text strings.Builder
		tokens, _ := hclsyntax.LexConfig(at.SliceBytes(b.file.Bytes), "", hcl.InitialPos)
		for _, token := range tokens {
			if token.Type != hclsyntax.TokenComment && token.Type != hclsyntax.TokenNewline && token.Type != hclsyntax.TokenComma {
				text.Write(token.Bytes)
			}
		}
		parts = append(parts, strings.ReplaceAll(text.String(), "\r", ""))
	}
	for name, attr := range body.Attributes {
		add(name, attr.Range())
	}
	for _, inner := range body.Blocks {
		add(inner.Type, inner.Range())
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}
