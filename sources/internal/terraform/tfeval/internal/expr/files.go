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

// Files is what the file functions see. A path is a string that may have holes.
type Files interface {
	// Read returns the file, or else nil and the failure or unknown to yield.
	Read(path value.Value, at value.Location) (*File, value.Value)
	Exists(path value.Value, at value.Location) value.Value
	Glob(dir, pattern value.Value, at value.Location) value.Value
	// Watch records a path, or with a pattern a fileset, without reading it.
	Watch(path, pattern value.Value)
	Absolute(path value.Value, at value.Location) value.Value
	Template(file *File) (hclsyntax.Expression, error)
}

// ReadsFiles reports whether a function's first argument is a path that it reads.
func ReadsFiles(name string) bool {
	encoding, ok := strings.CutPrefix(name, "file")
	return name == "templatefile" ||
		ok && (encoding == "" || encoding == "exists" || encoding == "set" || fileEncoder(encoding) != nil)
}

// fileEncoder returns what filebase64, filemd5 and their kin do with a file's bytes.
func fileEncoder(encoding string) func([]byte) string {
	if encoding == "base64" {
		return encoders["base64encode"]
	}
	return encoders[encoding]
}

// Touch evaluates only the paths of a file function that has not been called, so that Files hears of them.
func (e *Evaluator) Touch(x *hclsyntax.FunctionCallExpr, s Scope) {
	if e.fileCalls[x] || len(x.Args) == 0 {
		return
	}
	var pattern value.Value
	if x.Name == "fileset" && len(x.Args) == 2 {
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
	path := require(c.args[0], cty.String, c.at)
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
		if file, result = c.files.Read(path, c.at); file != nil {
			return c.content(file).With(value.FromFile(file.Name)).With(path.Provenance())
		}
	}
	if !result.Known() && !result.Failed() {
		return c.derive(c.name, append([]value.Value{result}, c.args[1:]...)...)
	}
	return result.With(path.Provenance())
}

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

func (c invocation) render(file *File) value.Value {
	template, err := c.files.Template(file)
	variables := c.args[1]
	if err != nil || variables.ShapeKnown() && !variables.IsMapping() {
		// Not a failure for try to catch: the template may only be beyond this parser.
		c.risks++
		return value.Fail("the template", c.at, value.String(string(file.Data)), variables).Settled()
	}
	names := templateNames{Evaluator: c.Evaluator, variables: variables}
	return c.eval(template, Scope{Names: names, Functions: c.scope.Functions})
}

type templateNames struct {
	*Evaluator
	variables value.Value
}

func (t templateNames) Resolve(root string, _ []value.Value, at value.Location) (value.Value, int) {
	return t.Index(t.variables, value.String(root), at), 0
}
