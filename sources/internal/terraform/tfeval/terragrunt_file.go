package tfeval

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// gruntReader reads the Terragrunt files of one unit.
type gruntReader struct {
	*evaluation
	// read holds the results of read_terragrunt_config.
	read memo[value.Value]
	err  error
}

// gruntFile is one Terragrunt file.
type gruntFile struct {
	*gruntReader
	name string
	// dir is get_terragrunt_dir. For an included file it is that of the file that includes it.
	dir string
	// includer is nil unless the file is included.
	includer *gruntFile
	body     *hclsyntax.Body
	locals   hclsyntax.Attributes
	includes []include
	values   memo[value.Value]
}

type include struct {
	block *hclsyntax.Block
	file  *gruntFile
}

func (r *gruntReader) open(name, dir string, includer *gruntFile) *gruntFile {
	c := &gruntFile{
		gruntReader: r, name: name, dir: dir, includer: includer,
		body: &hclsyntax.Body{}, locals: hclsyntax.Attributes{},
	}
	r.files.watch(&r.files.used.Paths, name)
	file, err := r.in.Cache.Read(r.files.tree, name)
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return c
	}
	c.body = file.Syntax
	for _, block := range c.body.Blocks {
		if block.Type == "locals" {
			for key, attribute := range block.Body.Attributes {
				c.locals[key] = attribute
			}
		}
	}
	// Terragrunt allows one level of includes.
	for _, block := range c.body.Blocks {
		if block.Type != "include" || c.includer != nil {
			continue
		}
		p := resolvePath(dir, c.eval(argument(block, "path")))
		if !p.exact || outside(p.name) {
			r.err = cmp.Or(r.err, fmt.Errorf("%s: the included file cannot be found in the repository", locate(block)))
			continue
		}
		c.includes = append(c.includes, include{block: block, file: r.open(p.name, dir, c)})
	}
	// Locals that nothing uses may still name files to watch.
	c.allLocals()
	return c
}

func (c *gruntFile) eval(x hclsyntax.Expression) value.Value {
	outer := c.files.base
	c.files.base = c.dir
	defer func() { c.files.base = outer }()
	return c.evalOrNull(x, expr.Scope{Names: c, Functions: c.function})
}

func (c *gruntFile) local(name string) value.Value {
	attribute := c.locals[name]
	return named(&c.values, "local", name, expr.Locate(attribute.NameRange), func() value.Value {
		return c.eval(attribute.Expr).With(value.FromFile(c.name))
	})
}

func (c *gruntFile) allLocals() value.Value {
	fields := map[string]value.Value{}
	for _, name := range sortedKeys(c.locals) {
		fields[name] = c.local(name)
	}
	return value.Object(fields)
}

// exposed is the file as read_terragrunt_config and an exposed include show it.
func (c *gruntFile) exposed(u unit) value.Value {
	rest := value.NewUnknown(value.Reason{Cause: value.Function, Name: "read_terragrunt_config"}, value.String(c.name))
	terraform := value.Open(rest, map[string]value.Value{"source": u.source})
	return value.Open(rest, map[string]value.Value{
		"locals": c.allLocals(), "inputs": u.inputs, "terraform": terraform,
		"remote_state": u.remoteState, "generate": value.Object(u.generated),
	})
}

// Resolve implements expr.Names.
func (c *gruntFile) Resolve(root string, keys []value.Value, at value.Location) (value.Value, int) {
	var name string
	if len(keys) > 0 {
		name, _ = keys[0].Text()
	}
	switch root {
	case "local":
		if c.locals[name] != nil {
			return c.local(name), 1
		}
	case "include":
		for _, include := range c.includes {
			if labels := include.block.Labels; len(labels) == 0 || labels[0] == name {
				return include.file.exposed(include.file.own()), len(labels)
			}
		}
	case "dependency":
		return named(&c.values, "dependency", name, at, func() value.Value { return c.dependency(name, at) }), min(len(keys), 1)
	}
	return undeclared(root+"."+name, at), min(len(keys), 1)
}

// function evaluates Terragrunt's own functions. Any other, such as run_cmd, is unknown.
func (c *gruntFile) function(name string, args []value.Value, at value.Location) (value.Value, bool) {
	switch name {
	case "find_in_parent_folders":
		return c.findInParents(args, at), true
	case "read_terragrunt_config":
		return c.readConfig(args, at), true
	case "get_terragrunt_dir":
		return absolute(c.dir), true
	case "get_original_terragrunt_dir":
		return absolute(c.in.Dir), true
	case "get_repo_root":
		return absolute("."), true
	case "get_path_from_repo_root":
		return value.String(c.dir), true
	case "get_path_to_repo_root":
		return value.String(relative(c.dir, ".")), true
	case "get_parent_terragrunt_dir":
		return absolute(c.parentDir(args)), true
	case "path_relative_to_include":
		return value.String(relative(c.parentDir(args), c.dir)), true
	case "path_relative_from_include":
		return value.String(relative(c.dir, c.parentDir(args))), true
	case "sops_decrypt_file", "read_tfvars_file":
		if len(args) == 1 {
			return c.opaqueFile(name, args[0], at), true
		}
	}
	if text, known := c.askMachine(name, args); known {
		return value.String(text), true
	}
	return c.files.pathFunction(name, args, at)
}

func (c *gruntFile) askMachine(function string, args []value.Value) (string, bool) {
	texts := make([]string, len(args))
	for i, arg := range args {
		var known bool
		if texts[i], known = arg.Text(); !known {
			return "", false
		}
	}
	if c.in.Machine == nil {
		return "", false
	}
	return c.in.Machine(function, texts)
}

// opaqueFile is the unknown result of a function that reads a file. An edit changes its fingerprint.
func (c *gruntFile) opaqueFile(function string, path value.Value, at value.Location) value.Value {
	file, content := c.files.Read(path, at)
	if file != nil {
		content = value.String(string(file.Data))
	}
	v := value.NewUnknown(value.Reason{Cause: value.Function, Name: function, At: at}, content)
	if function == "sops_decrypt_file" {
		return v.With(value.Sensitive)
	}
	return v
}

// parentDir is the directory of the included file that a function's optional argument names.
func (c *gruntFile) parentDir(args []value.Value) string {
	for _, include := range c.includes {
		if len(args) == 0 {
			return path.Dir(include.file.name)
		}
		if name, _ := args[0].Text(); name == strings.Join(include.block.Labels, ".") {
			return path.Dir(include.file.name)
		}
	}
	return path.Dir(c.name)
}

func (c *gruntFile) findInParents(args []value.Value, at value.Location) value.Value {
	name := unitFile
	if len(args) > 0 {
		var ok bool
		if name, ok = args[0].Text(); !ok {
			return value.Derive("find_in_parent_folders", args...)
		}
	}
	for dir := c.dir; dir != "."; {
		dir = path.Dir(dir)
		candidate := path.Join(dir, name)
		// A nearer file would win once it is added. A directory is only a landmark.
		if entries, _ := c.files.tree.List(candidate); len(entries) == 0 {
			c.files.watch(&c.files.used.Paths, candidate)
		}
		if tree.Exists(c.files.tree, candidate) {
			return absolute(candidate)
		}
	}
	if len(args) > 1 {
		return args[1]
	}
	return value.Fail("find_in_parent_folders of a missing file", at, args...)
}

func (c *gruntFile) readConfig(args []value.Value, at value.Location) value.Value {
	if len(args) == 0 {
		return value.Fail("the call of read_terragrunt_config", at)
	}
	file, problem := c.files.Read(args[0], at)
	switch {
	case file == nil && problem.Failed() && len(args) > 1:
		return args[1]
	case file == nil:
		return problem
	case !strings.HasSuffix(file.Name, ".hcl"):
		return c.opaqueFile("read_terragrunt_config", args[0], at)
	}
	return named(&c.read, "file", file.Name, at, func() value.Value {
		other := c.open(file.Name, path.Dir(file.Name), nil)
		return other.exposed(other.merged())
	})
}
