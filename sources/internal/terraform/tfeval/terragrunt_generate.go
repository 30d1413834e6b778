package tfeval

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// generate adds the files of a unit's generate blocks to the root module in the working tree. A Terraform file that
// cannot be generated becomes a gap that covers the whole unit, because the file may declare anything.
func (e *evaluation) generate(blocks map[string]value.Value) {
	generated, dir := tree.Memory{}, path.Join(e.in.Dir, terragruntCache, "generated")
	for _, label := range sortedKeys(blocks) {
		block := blocks[label]
		field := func(name string) value.Value {
			v, _ := block.Field(name)
			return v
		}
		name, _ := field("path").Text()
		ifExists, _ := field("if_exists").Text()
		disabled, _ := field("disable").Text()
		if disabled == "true" || ifExists == "skip" && tree.Exists(e.files.tree, path.Join(e.files.root, name)) {
			continue
		}
		name = path.Clean(name)
		contents := field("contents")
		isDecided := block.ShapeKnown() && field("path").Known() && field("disable").Known()
		text, isPlain := contents.Text()
		switch {
		case isDecided && !tfconfig.IsSource(name) && isPlain && isPlainText(contents.Provenance()):
			generated[name] = text
		case isDecided && !tfconfig.IsSource(name):
			generated[name], e.files.unknownContents[path.Join(dir, name)] = "", contents
		default:
			text = e.withPlaceholders(contents)
			if _, err := e.in.Cache.Parse(path.Join(dir, name), []byte(text)); err == nil && isDecided {
				generated[name] = text
				continue
			}
			message := "the generate block " + label + " cannot be evaluated"
			reason := value.Reason{Cause: value.Unsupported, Name: message, At: block.Location()}
			e.result.addGap(Gap{Location: block.Location()}, value.NewUnknown(reason), block)
		}
	}
	if len(generated) > 0 {
		e.files.tree.mount(dir, &tfconfig.RemoteModule{Files: generated})
		e.files.tree.overlays = append([]string{dir}, e.files.tree.overlays...)
	}
}

// isPlainText reports whether text with this provenance can be written into a generated file as it is. Sensitive text
// and text from state cannot, because a file would lose those marks.
func isPlainText(p value.Provenance) bool { return !p.Sensitive() && !p.State() }

// placeholderFunction is the name of a function that rollcall writes into generated code, in place of a part that is
// unknown, sensitive or another unit's output. Its argument is an index into evaluation.placeholders.
const placeholderFunction = "rollcall_generated"

// placeholderMark matches the temporary marks that withPlaceholders writes before it turns them into calls.
var placeholderMark = regexp.MustCompile(placeholderFunction + `_(\d+)_`)

// withPlaceholders returns generated code in which each part that is unknown, sensitive or another unit's output is
// replaced by a call of placeholderFunction. Most such parts are in a provider's settings, so the rest of the file can
// still be evaluated.
func (e *evaluation) withPlaceholders(contents value.Value) string {
	var marked strings.Builder
	var pending []value.Span
	flush := func() {
		if len(pending) > 0 {
			fmt.Fprintf(&marked, "%s_%d_", placeholderFunction, len(e.placeholders))
			e.placeholders, pending = append(e.placeholders, value.Concat(pending)), nil
		}
	}
	for _, span := range contents.Spans() {
		if span.Hole != nil || span.Text != "" && !isPlainText(span.Provenance) {
			pending = append(pending, span)
		} else if span.Text != "" {
			flush()
			marked.WriteString(span.Text)
		}
	}
	flush()

	// Only the lexer can tell whether a mark is within a string.
	var code strings.Builder
	end, text := 0, marked.String()
	tokens, _ := hclsyntax.LexConfig([]byte(text), "", hcl.InitialPos) // the caller parses the result
	for _, token := range tokens {
		inString := token.Type == hclsyntax.TokenQuotedLit || token.Type == hclsyntax.TokenStringLit
		code.WriteString(text[end:token.Range.Start.Byte])
		code.WriteString(placeholderMark.ReplaceAllStringFunc(string(token.Bytes), func(mark string) string {
			return e.placeholderCall(placeholderMark.FindStringSubmatch(mark)[1], inString)
		}))
		end = token.Range.End.Byte
	}
	return code.String()
}

// placeholderCall returns the code that calls placeholderFunction for one placeholder.
func (e *evaluation) placeholderCall(number string, inString bool) string {
	// Terraform parses the replaced text as code. The code's value equals the text only if the text is inside a string
	// and has no quotes, backslashes or braces. In every other case the value is unknown.
	if index, err := strconv.Atoi(number); err == nil && index < len(e.placeholders) {
		if text, known := e.placeholders[index].Text(); known && (!inString || strings.ContainsAny(text, `"\{`)) {
			const message = "generated code that holds a secret or another unit's output is not evaluated"
			reason := value.Reason{Cause: value.Unsupported, Name: message}
			e.placeholders[index] = value.NewUnknown(reason, e.placeholders[index])
		} else if !inString {
			e.placeholders[index] = value.Derive("generated code", e.placeholders[index])
		}
	}
	if inString {
		return "${" + placeholderFunction + "(" + number + ")}"
	}
	return placeholderFunction + "(" + number + ")"
}

// function evaluates the functions in a module's code that package expr cannot: placeholderFunction, and dirname and
// basename of an absolute path.
func (e *evaluation) function(name string, args []value.Value, at value.Location) (value.Value, bool) {
	if name == placeholderFunction && len(args) == 1 {
		number, _ := args[0].Text()
		if index, err := strconv.Atoi(number); err == nil && index >= 0 && index < len(e.placeholders) {
			return e.placeholders[index], true
		}
	}
	return e.files.pathFunction(name, args, at)
}
