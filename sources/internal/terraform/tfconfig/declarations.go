package tfconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Declarations is what the files of one module declare, with its override files applied.
type Declarations struct {
	Files []*File
	// Resources is keyed by TYPE.NAME, or data.TYPE.NAME.
	Resources, Variables, Outputs, Calls map[string]*hclsyntax.Block
	Locals                               hclsyntax.Attributes
	Providers, Moved, Imports, Removed   hclsyntax.Blocks
}

// IsSource reports whether Terraform or OpenTofu loads a file of this name.
func IsSource(name string) bool {
	name = strings.TrimSuffix(path.Base(name), ".json")
	return (strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tofu")) && !strings.HasPrefix(name, ".")
}

// SourceFiles lists a module's code files. If tofu is set, x.tofu is read in place of x.tf, as in OpenTofu. Otherwise
// .tofu files are ignored, as in Terraform.
func SourceFiles(files tree.Tree, dir string, tofu bool) ([]string, error) {
	entries, err := files.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		stem, isJSON := strings.CutSuffix(entry.Name, ".json")
		stem, isTerraform := strings.CutSuffix(stem, ".tf")
		tofuName := stem + ".tofu"
		if isJSON {
			tofuName += ".json"
		}
		isTofuFile := func(other tree.Entry) bool { return other.Name == tofuName && !other.Dir }
		switch {
		case entry.Dir || !IsSource(entry.Name):
		case isTerraform && tofu && slices.ContainsFunc(entries, isTofuFile):
		case isTerraform || tofu:
			names = append(names, path.Join(dir, entry.Name))
		}
	}
	slices.Sort(names)
	return names, nil
}

func isOverride(name string) bool {
	name = strings.TrimSuffix(path.Base(name), ".json")
	name = strings.TrimSuffix(name, path.Ext(name))
	return name == "override" || strings.HasSuffix(name, "_override")
}

// Declarations reads the named files as one module.
func (c *Cache) Declarations(files tree.Tree, names []string) (*Declarations, error) {
	d := &Declarations{
		Resources: map[string]*hclsyntax.Block{}, Variables: map[string]*hclsyntax.Block{},
		Outputs: map[string]*hclsyntax.Block{}, Calls: map[string]*hclsyntax.Block{}, Locals: hclsyntax.Attributes{},
	}
	for _, overrides := range []bool{false, true} {
		for _, name := range names {
			if isOverride(name) != overrides {
				continue
			}
			f, err := c.Read(files, name)
			if err != nil {
				return nil, err
			}
			d.Files = append(d.Files, f)
			for _, block := range f.Syntax.Blocks {
				if err := d.add(block, overrides); err != nil {
					return nil, &SyntaxError{File: name, Line: block.TypeRange.Start.Line, Summary: err.Error()}
				}
			}
		}
	}
	return d, nil
}

// PackageDeclarations is like Declarations, but caches the result. id must identify the content of the files.
func (c *Cache) PackageDeclarations(id string, files tree.Tree, names []string) (*Declarations, error) {
	return cached(&c.modules, id, []byte(strings.Join(names, "\n")), func() (*Declarations, error) { return c.Declarations(files, names) })
}

// Read parses a file of a tree.
func (c *Cache) Read(files tree.Tree, name string) (*File, error) {
	data, err := files.Read(name)
	if err != nil {
		return nil, err
	}
	return c.Parse(name, data)
}

func (d *Declarations) add(block *hclsyntax.Block, overrides bool) error {
	if labels, ok := blockLabels[block.Type]; ok && labels != len(block.Labels) {
		return fmt.Errorf("a %s block takes %d labels", block.Type, labels)
	}
	name := strings.Join(block.Labels, ".")
	var table map[string]*hclsyntax.Block
	switch block.Type {
	case "locals":
		for _, name := range slices.Sorted(maps.Keys(block.Body.Attributes)) {
			if d.Locals[name] != nil && !overrides {
				return fmt.Errorf("local %s is declared twice", name)
			}
			d.Locals[name] = block.Body.Attributes[name]
		}
	case "provider":
		d.Providers = append(d.Providers, block)
	case "moved":
		d.Moved = append(d.Moved, block)
	case "import":
		d.Imports = append(d.Imports, block)
	case "removed":
		d.Removed = append(d.Removed, block)
	case "data":
		table, name = d.Resources, "data."+name
	case "resource":
		table = d.Resources
	case "variable":
		table = d.Variables
	case "output":
		table = d.Outputs
	case "module":
		table = d.Calls
	}
	base := table[name]
	switch {
	case table == nil:
	case base == nil:
		table[name] = block
	case overrides:
		table[name] = override(base, block)
	default:
		return fmt.Errorf("%s %s is declared twice", block.Type, strings.Join(block.Labels, "."))
	}
	return nil
}

// override applies a block from an override file to its base block. Arguments are replaced one by one, and all nested
// blocks of one type are replaced together. Only a lifecycle block is merged.
func override(base, over *hclsyntax.Block) *hclsyntax.Block {
	merged := *base
	merged.Body = &hclsyntax.Body{Attributes: maps.Clone(base.Body.Attributes), SrcRange: base.Body.SrcRange}
	maps.Copy(merged.Body.Attributes, over.Body.Attributes)
	added := slices.Clone(over.Body.Blocks)
	for _, block := range base.Body.Blocks {
		name := BlockName(block)
		i := slices.IndexFunc(added, func(other *hclsyntax.Block) bool { return BlockName(other) == name })
		switch {
		case i >= 0 && name == "lifecycle":
			added[i] = override(block, added[i])
		case i < 0 && over.Body.Attributes[name] == nil:
			merged.Body.Blocks = append(merged.Body.Blocks, block)
		}
	}
	for _, block := range added {
		delete(merged.Body.Attributes, BlockName(block))
	}
	merged.Body.Blocks = append(merged.Body.Blocks, added...)
	return &merged
}

// BlockName returns a nested block's type, or the type that a dynamic block generates.
func BlockName(block *hclsyntax.Block) string {
	if block.Type == "dynamic" && len(block.Labels) == 1 {
		return block.Labels[0]
	}
	return block.Type
}
