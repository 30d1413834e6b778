// Package tfconfig reads a Terraform configuration without evaluating it: which files it uses,
// and where it keeps its state.
package tfconfig

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Config is a root module and the local modules that it calls.
type Config struct {
	cache   *Cache
	files   tree.Tree
	root    string
	modules map[string]*module
}

type module struct {
	dir      string
	files    []file
	calls    map[string]block
	settings []*hcl.Block
}

type file struct {
	path string
	*hcl.File
}

type block struct {
	*hcl.Block
	file file
}

var topLevel = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "terraform"}, {Type: "module", LabelNames: []string{"name"}}, {Type: "resource", LabelNames: []string{"type", "name"}},
}}

// IsSource reports whether Terraform or OpenTofu loads a file of this name.
func IsSource(name string) bool {
	name = strings.TrimSuffix(path.Base(name), ".json")
	return (strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tofu")) && !strings.HasPrefix(name, ".")
}

// Load reads the root module in dir. A root with no files is not an error; Empty reports it.
func Load(files tree.Tree, dir string) (*Config, error) { return new(Cache).Load(files, dir) }

// Load is like the function Load, and parses only the files that the cache has not seen.
func (c *Cache) Load(files tree.Tree, dir string) (*Config, error) {
	config := &Config{cache: c, files: files, root: path.Clean(dir), modules: map[string]*module{}}
	return config, config.load(config.root)
}

// Empty reports whether the root has no Terraform files.
func (c *Config) Empty() bool { return len(c.modules[c.root].files) == 0 }

func (c *Config) load(dir string) error {
	if c.modules[dir] != nil {
		return nil
	}
	m := &module{dir: dir, calls: map[string]block{}}
	c.modules[dir] = m
	entries, err := c.files.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var problems []error
	for _, entry := range entries {
		if !entry.Dir && IsSource(entry.Name) {
			problems = append(problems, m.parse(c.cache, c.files, path.Join(dir, entry.Name)))
		}
	}
	for name := range m.calls {
		if source := m.source(name); source != "" {
			problems = append(problems, c.load(source))
		}
	}
	return errors.Join(problems...)
}

func (m *module) parse(cache *Cache, files tree.Tree, name string) error {
	parsed, err := cache.Read(files, name)
	if err != nil {
		return err
	}
	f := file{path: name, File: parsed.File}
	m.files = append(m.files, f)
	content, _, _ := f.Body.PartialContent(topLevel)
	for _, b := range content.Blocks {
		switch {
		case b.Type == "terraform":
			m.settings = append(m.settings, b)
		// An override file's module block need not repeat the source.
		case b.Type == "module" && (literal(b.Body, "source") != "" || m.calls[b.Labels[0]].Block == nil):
			m.calls[b.Labels[0]] = block{b, f}
		}
	}
	return nil
}

// source returns the directory of a local module call, or "".
func (m *module) source(call string) string {
	source := strings.ReplaceAll(literal(m.calls[call].Body, "source"), `\`, "/")
	if !strings.HasPrefix(source, "./") && !strings.HasPrefix(source, "../") {
		return ""
	}
	return path.Join(m.dir, source)
}

func attribute(body hcl.Body, name string) *hcl.Attribute {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	return content.Attributes[name]
}

// literal returns an attribute's value if it is a plain string.
func literal(body hcl.Body, name string) string {
	if attr := attribute(body, name); attr != nil {
		if value, diagnostics := attr.Expr.Value(&hcl.EvalContext{}); !diagnostics.HasErrors() && value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
			return value.AsString()
		}
	}
	return ""
}

func nested(body hcl.Body, kind string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}})
	return content.Blocks
}

// IsModule reports whether dir is the root, or a module whose files the tree has; a submodule's it has not.
func (c *Config) IsModule(dir string) bool {
	return dir == c.root || c.modules[dir] != nil && len(c.modules[dir].files) > 0
}
