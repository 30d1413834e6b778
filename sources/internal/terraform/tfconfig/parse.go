package tfconfig

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/rollcall/rollcall/internal/textfile"
)

// These limit the size of what is parsed. HCL's parser needs up to 200 times a file's size in memory. A template is mostly plain
// text, which costs far less, and may hold large CRDs.
const (
	maxCode     = 4 * textfile.MiB
	maxTemplate = 16 * textfile.MiB
)

// File is a parsed file. It is shared, so it must not be modified.
type File struct {
	Path string
	*hcl.File
	// Syntax is the body in native syntax, even for a JSON file.
	Syntax *hclsyntax.Body
	// Calls holds every function call in the file.
	Calls []*hclsyntax.FunctionCallExpr
}

// Cache keeps parsed files by path and content, so that a file which is the same in many commits is parsed once. It is
// safe for concurrent use. The zero Cache is ready to use, and a nil *Cache parses without caching.
type Cache struct {
	files, templates, modules sync.Map
}

type cacheKey struct{ name, content string }

func cached[T any](store *sync.Map, name string, data []byte, parse func() (T, error)) (T, error) {
	entry, _ := store.LoadOrStore(cacheKey{name: name, content: string(data)}, sync.OnceValues(parse))
	return entry.(func() (T, error))()
}

// Parse parses a code file or a var file, as JSON if the name ends in .json. Its errors never quote a value, which
// could be a secret.
func (c *Cache) Parse(name string, data []byte) (*File, error) {
	if c == nil {
		return parseFile(name, data)
	}
	return cached(&c.files, name, data, func() (*File, error) { return parseFile(name, data) })
}

// Template parses a file for the templatefile function.
func (c *Cache) Template(name string, data []byte) (hclsyntax.Expression, error) {
	parse := func() (hclsyntax.Expression, error) {
		if err := checkLimits(name, data, maxTemplate, hclsyntax.LexTemplate); err != nil {
			return nil, err
		}
		template, diagnostics := hclsyntax.ParseTemplate(data, name, hcl.InitialPos)
		return template, syntaxError(name, diagnostics)
	}
	if c == nil {
		return parse()
	}
	return cached(&c.templates, name, data, parse)
}

// Expression parses one expression, such as the value of a -var.
func Expression(name, text string) (hclsyntax.Expression, error) {
	if err := checkLimits(name, []byte(text), maxCode, hclsyntax.LexExpression); err != nil {
		return nil, err
	}
	expression, diagnostics := hclsyntax.ParseExpression([]byte(text), name, hcl.InitialPos)
	return expression, syntaxError(name, diagnostics)
}

func parseFile(name string, data []byte) (*File, error) {
	data = textfile.UTF8(data)
	if err := checkLimits(name, data, maxCode, hclsyntax.LexConfig); err != nil {
		return nil, err
	}
	f := &File{Path: name}
	var diagnostics hcl.Diagnostics
	if strings.HasSuffix(name, ".json") {
		f.File, diagnostics = hcljson.Parse(data, name)
	} else {
		f.File, diagnostics = hclsyntax.ParseConfig(data, name, hcl.InitialPos)
	}
	if err := syntaxError(name, diagnostics); err != nil {
		return nil, err
	}
	var native bool
	f.Syntax, native = f.Body.(*hclsyntax.Body)
	if !native {
		f.Syntax = fromJSON(name, data)
	}
	_ = hclsyntax.VisitAll(f.Syntax, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			f.Calls = append(f.Calls, call)
		}
		return nil
	})
	return f, nil
}

// SyntaxError is a mistake in a file that keeps Terraform from loading it.
type SyntaxError struct {
	File    string
	Line    int
	Summary string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("%s, line %d: %s", e.File, e.Line, e.Summary)
}

func syntaxError(name string, diagnostics hcl.Diagnostics) error {
	for _, diagnostic := range diagnostics {
		if diagnostic.Severity == hcl.DiagError && diagnostic.Subject != nil {
			return &SyntaxError{File: name, Line: diagnostic.Subject.Start.Line, Summary: diagnostic.Summary}
		}
	}
	return nil
}

// maxNesting keeps HCL's parser, which has no limit of its own, from overflowing the stack.
const maxNesting = 10_000

type lexer func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

func checkLimits(name string, data []byte, maxSize int64, lex lexer) error {
	if int64(len(data)) > maxSize {
		return fmt.Errorf("%s: %w", name, textfile.TooLargeError{Limit: maxSize})
	}
	// Lexing costs as much as parsing, so skip it if the file has too few nesting characters to exceed the limit.
	nestingChars := 0
	for _, char := range []byte("([{?!-*") {
		nestingChars += bytes.Count(data, []byte{char})
	}
	if nestingChars <= maxNesting {
		return nil
	}
	if tokens, _ := lex(data, name, hcl.InitialPos); tooDeep(tokens) {
		return fmt.Errorf("%s is nested more than %d levels deep", name, maxNesting)
	}
	return nil
}

// tooDeep reports whether the parser would recurse deeper than maxNesting. It estimates the depth from brackets,
// template directives and chains of operators.
func tooDeep(tokens hclsyntax.Tokens) bool {
	var outer []int
	base, depth, directives := 0, 0, 0
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace,
			hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			outer = append(outer, base, depth)
			depth++
			base = depth
		case hclsyntax.TokenCParen, hclsyntax.TokenCBrack, hclsyntax.TokenCBrace, hclsyntax.TokenTemplateSeqEnd:
			if n := len(outer); n > 0 {
				base, depth, outer = outer[n-2], outer[n-1], outer[:n-2]
			}
		case hclsyntax.TokenQuestion, hclsyntax.TokenBang, hclsyntax.TokenMinus:
			depth++
		case hclsyntax.TokenStar:
			// A splat's brackets close before the parser descends into what follows.
			if n := len(outer); n > 0 {
				outer[n-1]++
			}
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			depth = base
		case hclsyntax.TokenIdent:
			if i > 0 && tokens[i-1].Type == hclsyntax.TokenTemplateControl {
				directives = max(0, directives+directiveDepth[string(token.Bytes)])
			}
		default:
		}
		if depth+directives > maxNesting {
			return true
		}
	}
	return false
}

var directiveDepth = map[string]int{"if": 1, "for": 1, "endif": -1, "endfor": -1}
