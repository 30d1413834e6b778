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

// terragruntReader reads the Terragrunt files of one unit.
type terragruntReader struct {
	*evaluation
	// read holds the results of read_terragrunt_config.
	read memo[value.Value]
	// err is the first failure to find, read or parse a file.
	err error
}

// terragruntFile is one Terragrunt file.
type terragruntFile struct {
	*terragruntReader
	name string
	// dir is the value of get_terragrunt_dir. For an included file it is the directory of the including file.
	dir string
	// includer is the file that includes this file, or nil.
	includer *terragruntFile
	body     *hclsyntax.Body
	locals   hclsyntax.Attributes
	includes []include
	values   memo[value.Value]
}

type include struct {
	block *hclsyntax.Block
	file  *terragruntFile
}

// open parses a Terragrunt file and the files that it includes. On failure it sets r.err and returns an empty file.
func (r *terragruntReader) open(name, dir string, includer *terragruntFile) *terragruntFile {
	f := &terragruntFile{
		terragruntReader: r, name: name, dir: dir, includer: includer,
		body: &hclsyntax.Body{}, locals: hclsyntax.Attributes{},
	}
	r.files.watch(&r.files.used.Paths, name)
	file, err := r.in.Cache.Read(r.files.tree, name)
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return f
	}
	f.body = file.Syntax
	for _, block := range f.body.Blocks {
		if block.Type == "locals" {
			for key, attribute := range block.Body.Attributes {
				f.locals[key] = attribute
			}
		}
	}
	// Terragrunt allows one level of includes.
	for _, block := range f.body.Blocks {
		if block.Type != "include" || f.includer != nil {
			continue
		}
		p := resolvePath(dir, f.eval(argument(block, "path")))
		if !p.exact || outside(p.name) {
			r.err = cmp.Or(r.err, fmt.Errorf("%s: the included file cannot be found in the repository", locate(block)))
			continue
		}
		f.includes = append(f.includes, include{block: block, file: r.open(p.name, dir, f)})
	}
	// Every local is evaluated, because even an unused local may name files to watch.
	f.allLocals()
	return f
}

// eval evaluates an expression of the file. Relative paths in it start from f.dir.
func (f *terragruntFile) eval(x hclsyntax.Expression) value.Value {
	outer := f.files.base
	f.files.base = f.dir
	defer func() { f.files.base = outer }()
	return f.evalOrNull(x, expr.Scope{Names: f, Functions: f.function})
}

func (f *terragruntFile) local(name string) value.Value {
	attribute := f.locals[name]
	return memoized(&f.values, "local", name, expr.Locate(attribute.NameRange), func() value.Value {
		return f.eval(attribute.Expr).With(value.FromFile(f.name))
	})
}

func (f *terragruntFile) allLocals() value.Value {
	fields := map[string]value.Value{}
	for _, name := range sortedKeys(f.locals) {
		fields[name] = f.local(name)
	}
	return value.Object(fields)
}

// exposed returns the file as other Terragrunt files see it, through read_terragrunt_config or an include with `expose =
// true`.
func (f *terragruntFile) exposed(u terragruntUnit) value.Value {
	rest := value.NewUnknown(value.Reason{Cause: value.Function, Name: "read_terragrunt_config"}, value.String(f.name))
	terraform := value.Open(rest, map[string]value.Value{"source": u.source})
	return value.Open(rest, map[string]value.Value{
		"locals": f.allLocals(), "inputs": u.inputs, "terraform": terraform,
		"remote_state": u.remoteState, "generate": value.Object(u.generated),
	})
}

// Resolve implements expr.Names.
func (f *terragruntFile) Resolve(root string, keys []value.Value, at value.Location) (value.Value, int) {
	var name string
	if len(keys) > 0 {
		name, _ = keys[0].Text()
	}
	switch root {
	case "local":
		if f.locals[name] != nil {
			return f.local(name), 1
		}
	case "include":
		for _, include := range f.includes {
			if labels := include.block.Labels; len(labels) == 0 || labels[0] == name {
				return include.file.exposed(include.file.withoutIncludes()), len(labels)
			}
		}
	case "dependency":
		return memoized(&f.values, "dependency", name, at, func() value.Value { return f.dependency(name, at) }), min(len(keys), 1)
	}
	return undeclared(root+"."+name, at), min(len(keys), 1)
}

// function evaluates Terragrunt's own functions. It reports false for any other function, and for those that it cannot
// evaluate, such as run_cmd.
func (f *terragruntFile) function(name string, args []value.Value, at value.Location) (value.Value, bool) {
	switch name {
	case "find_in_parent_folders":
		return f.findInParents(args, at), true
	case "read_terragrunt_config":
		return f.readConfig(args, at), true
	case "get_terragrunt_dir":
		return absolute(f.dir), true
	case "get_original_terragrunt_dir":
		return absolute(f.in.Dir), true
	case "get_repo_root":
		return absolute("."), true
	case "get_path_from_repo_root":
		return value.String(f.dir), true
	case "get_path_to_repo_root":
		return value.String(relative(f.dir, ".")), true
	case "get_parent_terragrunt_dir":
		return absolute(f.parentDir(args)), true
	case "path_relative_to_include":
		return value.String(relative(f.parentDir(args), f.dir)), true
	case "path_relative_from_include":
		return value.String(relative(f.dir, f.parentDir(args))), true
	case "sops_decrypt_file", "read_tfvars_file":
		if len(args) == 1 {
			return f.unknownFromFile(name, args[0], at), true
		}
	}
	if text, known := f.askMachine(name, args); known {
		return value.String(text), true
	}
	return f.files.pathFunction(name, args, at)
}

// askMachine evaluates a function such as get_env through Input.Machine. It reports false if the result is not known.
func (f *terragruntFile) askMachine(function string, args []value.Value) (string, bool) {
	texts := make([]string, len(args))
	for i, arg := range args {
		var known bool
		texts[i], known = arg.Text()
		if !known {
			return "", false
		}
	}
	if f.in.Machine == nil {
		return "", false
	}
	return f.in.Machine(function, texts)
}

// unknownFromFile returns the unknown result of a function that reads a file and that rollcall does not evaluate. An
// edit to the file changes the result's fingerprint.
func (f *terragruntFile) unknownFromFile(function string, path value.Value, at value.Location) value.Value {
	file, content := f.files.Read(path, at)
	if file != nil {
		content = value.String(string(file.Data))
	}
	v := value.NewUnknown(value.Reason{Cause: value.Function, Name: function, At: at}, content)
	if function == "sops_decrypt_file" {
		return v.With(value.Sensitive)
	}
	return v
}

// parentDir returns the directory of the included file that a function's optional argument names, or of the first
// included file if there is no argument. If there is no such file, it returns this file's own directory.
func (f *terragruntFile) parentDir(args []value.Value) string {
	for _, include := range f.includes {
		if len(args) == 0 {
			return path.Dir(include.file.name)
		}
		if name, _ := args[0].Text(); name == strings.Join(include.block.Labels, ".") {
			return path.Dir(include.file.name)
		}
	}
	return path.Dir(f.name)
}

// findInParents evaluates find_in_parent_folders.
func (f *terragruntFile) findInParents(args []value.Value, at value.Location) value.Value {
	name := unitFile
	if len(args) > 0 {
		var ok bool
		name, ok = args[0].Text()
		if !ok {
			return value.Derive("find_in_parent_folders", args...)
		}
	}
	for dir := f.dir; dir != "."; {
		dir = path.Dir(dir)
		candidate := path.Join(dir, name)
		// Every candidate is watched, because a nearer file would be used if it were added. A directory is not watched,
		// because the function only uses its location and not its contents.
		if entries, _ := f.files.tree.List(candidate); len(entries) == 0 {
			f.files.watch(&f.files.used.Paths, candidate)
		}
		if tree.Exists(f.files.tree, candidate) {
			return absolute(candidate)
		}
	}
	if len(args) > 1 {
		return args[1]
	}
	return value.Fail("find_in_parent_folders of a missing file", at, args...)
}

// readConfig evaluates read_terragrunt_config.
func (f *terragruntFile) readConfig(args []value.Value, at value.Location) value.Value {
	if len(args) == 0 {
		return value.Fail("the call of read_terragrunt_config", at)
	}
	file, problem := f.files.Read(args[0], at)
	switch {
	case file == nil && problem.Failed() && len(args) > 1:
		return args[1]
	case file == nil:
		return problem
	case !strings.HasSuffix(file.Name, ".hcl"):
		return f.unknownFromFile("read_terragrunt_config", args[0], at)
	}
	return memoized(&f.read, "file", file.Name, at, func() value.Value {
		other := f.open(file.Name, path.Dir(file.Name), nil)
		return other.exposed(other.withIncludes())
	})
}
