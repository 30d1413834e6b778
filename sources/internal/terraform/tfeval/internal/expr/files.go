package expr

import (
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// File is a file that a function read.
type File struct {
	Name string
	Data []byte
}

// Files gives the file functions access to the repository. Each path is a string that may have holes.
type Files interface {
	// Read returns the file. If it cannot, it returns nil and the failure or unknown value that the function should
	// return.
	Read(path value.Value, at value.Location) (*File, value.Value)
	// Exists evaluates fileexists.
	Exists(path value.Value, at value.Location) value.Value
	// Glob evaluates fileset.
	Glob(dir, pattern value.Value, at value.Location) value.Value
	// Watch records that the configuration uses a path, without reading it. If pattern is not null, it records the files
	// that fileset(path, pattern) would match.
	Watch(path, pattern value.Value)
	// Absolute evaluates abspath.
	Absolute(path value.Value, at value.Location) value.Value
	// Template parses a file as a template.
	Template(file *File) (hclsyntax.Expression, error)
}

// ReadsFiles reports whether a function's first argument is a path that it reads.
func ReadsFiles(name string) bool {
	encoding, ok := strings.CutPrefix(name, "file")
	return name == "templatefile" ||
		ok && (encoding == "" || encoding == "exists" || encoding == "set" || fileEncoder(encoding) != nil)
}

// fileEncoder returns the encoding that a function such as filebase64 or filemd5 applies to a file's bytes, or nil.
// encoding is the function's name without "file".
func fileEncoder(encoding string) func([]byte) string {
	if encoding == "base64" {
		return encoders["base64encode"]
	}
	return encoders[encoding]
}

// WatchPaths passes the path of a file function's call to Files.Watch, without calling the function. It does nothing if
// the call has already been evaluated.
func (e *Evaluator) WatchPaths(x *hclsyntax.FunctionCallExpr, s Scope) {
	if e.fileCalls[x] || len(x.Args) == 0 {
		return
	}
	var pattern value.Value
	if FunctionName(x) == "fileset" && len(x.Args) == 2 {
		pattern = e.Value(x.Args[1], s)
	}
	e.files.Watch(e.Value(x.Args[0], s), pattern)
}

func (c invocation) fileFunction() value.Value {
	arity := 1
	if c.name == "templatefile" || c.name == "fileset" {
		arity = 2
	}
	if len(c.args) != arity {
		return c.fail()
	}
	path := convertOperand(c.args[0], cty.String, c.at)
	var result value.Value
	switch {
	case path.Failed():
		return path
	case c.name == "fileexists":
		result = c.files.Exists(path, c.at)
	case c.name == "fileset":
		result = c.files.Glob(path, c.args[1], c.at).With(c.args[1].Provenance())
	default:
		var file *File
		file, result = c.files.Read(path, c.at)
		if file != nil {
			return c.content(file).With(value.FromFile(file.Name)).With(path.Provenance())
		}
	}
	if !result.Known() && !result.Failed() {
		return c.derive(c.name, append([]value.Value{result}, c.args[1:]...)...)
	}
	return result.With(path.Provenance())
}

// content returns what the function makes of a file that it has read.
func (c invocation) content(file *File) value.Value {
	c.Spend(len(file.Data) / bytesPerStep)
	if encode := fileEncoder(strings.TrimPrefix(c.name, "file")); encode != nil {
		return value.String(encode(file.Data))
	}
	if !utf8.Valid(file.Data) {
		return c.fail()
	}
	if c.name == "templatefile" {
		return c.render(file)
	}
	start := value.Location{File: file.Name, Line: 1}
	return value.Concat([]value.Span{{Text: string(file.Data), At: start, Verbatim: true}}).At(start)
}

func (c invocation) templateString() value.Value {
	if len(c.args) != 2 {
		return c.fail()
	}
	text, ok := c.args[0].Text()
	if !ok {
		return c.unknown()
	}
	return c.render(&File{Data: []byte(text)}).With(c.args[0].Provenance())
}

// render evaluates a file as a template, with the call's second argument as its variables.
func (c invocation) render(file *File) value.Value {
	template, err := c.files.Template(file)
	variables := c.args[1]
	if err != nil || variables.ShapeKnown() && !variables.IsMapping() {
		// try must not catch this failure, because Terraform may accept a template that this parser rejects.
		c.possibleFailures++
		return value.Fail("the template", c.at, value.String(string(file.Data)), variables).Uncatchable()
	}
	names := templateNames{Evaluator: c.Evaluator, variables: variables}
	return c.eval(template, Scope{Names: names, Functions: c.scope.Functions})
}

// templateNames resolves the references in a template to the variables that the template was given.
type templateNames struct {
	*Evaluator
	variables value.Value
}

func (t templateNames) Resolve(root string, _ []value.Value, at value.Location) (value.Value, int) {
	return t.Index(t.variables, value.String(root), at), 0
}
