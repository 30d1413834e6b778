package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// blockLabels holds the number of labels that each type of top-level block takes.
var blockLabels = map[string]int{
	"resource": 2, "data": 2, "module": 1, "variable": 1, "output": 1, "provider": 1,
	"terraform": 0, "locals": 0, "moved": 0, "import": 0, "removed": 0,
}

// jsonString says how a string in a JSON file is read.
type jsonString int

const (
	asTemplate jsonString = iota
	asLiteral
	asExpression
)

// stringModes lists the arguments, as BLOCK.NAME, whose JSON strings are not read as templates.
var stringModes = map[string]jsonString{
	"variable.default": asLiteral, "variable.type": asExpression, "module.providers": asExpression,
	"resource.provider": asExpression, "data.provider": asExpression, "lifecycle.ignore_changes": asExpression,
	"moved.from": asExpression, "moved.to": asExpression, "removed.from": asExpression, "import.to": asExpression,
	"dynamic.iterator": asExpression,
}

// fromJSON translates a valid JSON file into native syntax. Without a provider's schema, its nested blocks cannot be
// told from arguments, so they become arguments.
func fromJSON(name string, data []byte) *hclsyntax.Body {
	root, _ := hcljson.ParseExpression(data, name)
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for _, property := range properties(root) {
		key := keyOf(property)
		if !IsSource(name) {
			body.Attributes[key] = jsonAttribute(property, asLiteral)
		} else if labels, ok := blockLabels[key]; ok {
			body.Blocks = append(body.Blocks, jsonBlocks(key, nil, labels, property)...)
		}
	}
	return body
}

// properties returns the properties of a JSON object, or of each object in an array.
func properties(x hcl.Expression) []hcl.KeyValuePair {
	pairs, _ := hcl.ExprMap(x)
	items, _ := hcl.ExprList(x)
	for _, item := range items {
		pairs = append(pairs, properties(item)...)
	}
	return pairs
}

func keyOf(property hcl.KeyValuePair) string {
	key, _ := property.Key.Value(nil)
	return key.AsString()
}

// jsonBlocks translates a JSON property into blocks. Each label is one level of nesting in JSON: labels holds the
// labels read so far, and more is the number still to read.
func jsonBlocks(kind string, labels []string, more int, property hcl.KeyValuePair) hclsyntax.Blocks {
	var blocks hclsyntax.Blocks
	if more > 0 {
		for _, inner := range properties(property.Value) {
			named := append(slices.Clip(labels), keyOf(inner))
			blocks = append(blocks, jsonBlocks(kind, named, more-1, inner)...)
		}
		return blocks
	}
	bodies, diagnostics := hcl.ExprList(property.Value)
	if diagnostics.HasErrors() {
		bodies = []hcl.Expression{property.Value}
	}
	for _, x := range bodies {
		block := &hclsyntax.Block{Type: kind, Labels: labels, Body: jsonBody(kind, x), TypeRange: property.Key.Range()}
		blocks = append(blocks, block)
	}
	return blocks
}

func jsonBody(kind string, x hcl.Expression) *hclsyntax.Body {
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}, SrcRange: x.Range()}
	nests := kind != "locals" && kind != "module"
	for _, property := range properties(x) {
		key := keyOf(property)
		switch {
		case key == "//":
		case nests && key == "dynamic", kind == "terraform" && key == "backend":
			body.Blocks = append(body.Blocks, jsonBlocks(key, nil, 1, property)...)
		case nests && (key == "lifecycle" || key == "provisioner"),
			kind == "dynamic" && key == "content",
			kind == "terraform" && key == "cloud":
			body.Blocks = append(body.Blocks, jsonBlocks(key, nil, 0, property)...)
		default:
			body.Attributes[key] = jsonAttribute(property, stringModes[kind+"."+key])
		}
	}
	return body
}

func jsonAttribute(property hcl.KeyValuePair, mode jsonString) *hclsyntax.Attribute {
	at := property.Key.Range()
	expression := jsonExpression(property.Value, mode)
	return &hclsyntax.Attribute{Name: keyOf(property), Expr: expression, SrcRange: at, NameRange: at}
}

func jsonExpression(x hcl.Expression, mode jsonString) hclsyntax.Expression {
	at := x.Range()
	if items, diagnostics := hcl.ExprList(x); !diagnostics.HasErrors() {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: at}
		for _, item := range items {
			tuple.Exprs = append(tuple.Exprs, jsonExpression(item, mode))
		}
		return tuple
	}
	if pairs, diagnostics := hcl.ExprMap(x); !diagnostics.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: at}
		for _, pair := range pairs {
			key, value := jsonExpression(pair.Key, mode), jsonExpression(pair.Value, mode)
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: key, ValueExpr: value})
		}
		return object
	}
	literal, _ := x.Value(nil)
	if literal.Type() != cty.String || mode == asLiteral ||
		mode == asTemplate && !strings.Contains(literal.AsString(), "{") {
		return &hclsyntax.LiteralValueExpr{Val: literal, SrcRange: at}
	}
	parse, lex := hclsyntax.ParseTemplate, hclsyntax.LexTemplate
	if mode == asExpression {
		parse, lex = hclsyntax.ParseExpression, hclsyntax.LexExpression
	}
	text := []byte(literal.AsString())
	if checkLimits(at.Filename, text, maxCode, lex) == nil {
		if parsed, diagnostics := parse(text, at.Filename, at.Start); !diagnostics.HasErrors() {
			return parsed
		}
	}
	return &hclsyntax.ExprSyntaxError{Placeholder: cty.DynamicVal, SrcRange: at}
}
