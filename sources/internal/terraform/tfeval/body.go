package tfeval

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// metaArguments steer Terraform, and never reach a provider or a module.
var metaArguments = map[string]bool{
	"count": true, "for_each": true, "depends_on": true, "provider": true, "providers": true,
	"lifecycle": true, "provisioner": true, "connection": true,
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func locate(block *hclsyntax.Block) value.Location { return expr.Locate(block.TypeRange) }

// argument returns an argument's expression, or nil. block may be nil.
func argument(block *hclsyntax.Block, name string) hclsyntax.Expression {
	if block == nil || block.Body.Attributes[name] == nil {
		return nil
	}
	return block.Body.Attributes[name].Expr
}

// nestedBlock returns the first nested block of a type, or nil.
func nestedBlock(block *hclsyntax.Block, kind string) *hclsyntax.Block {
	for _, inner := range block.Body.Blocks {
		if inner.Type == kind {
			return inner
		}
	}
	return nil
}

func (e *evaluation) evalOrNull(x hclsyntax.Expression, s expr.Scope) value.Value {
	if x == nil {
		return value.Null()
	}
	return e.Value(x, s)
}

// literal returns a constant argument as a string, or "".
func (e *evaluation) literal(block *hclsyntax.Block, name string) string {
	text, _ := e.evalOrNull(argument(block, name), expr.Scope{}).Text()
	return text
}

func (e *evaluation) flag(block *hclsyntax.Block, name string, fallback bool) bool {
	if text := e.literal(block, name); text != "" {
		return text == "true"
	}
	return fallback
}

// arguments evaluates a body, apart from the names in skip.
func (e *evaluation) arguments(body *hclsyntax.Body, s expr.Scope, skip map[string]bool) map[string]Argument {
	arguments := make(map[string]Argument, len(body.Attributes))
	for _, name := range sortedKeys(body.Attributes) {
		if attribute := body.Attributes[name]; !skip[name] {
			arguments[name] = Argument{Value: e.Value(attribute.Expr, s), Location: expr.Locate(attribute.NameRange)}
		}
	}
	type group struct {
		items []value.Value
		shape value.Provenance
		at    value.Location
	}
	groups := map[string]*group{}
	for _, block := range body.Blocks {
		name := tfconfig.BlockName(block)
		if skip[name] {
			continue
		}
		if groups[name] == nil {
			groups[name] = &group{at: locate(block)}
		}
		items, shape := e.blockItems(block, s)
		groups[name].items = append(groups[name].items, items...)
		groups[name].shape = groups[name].shape.Union(shape.Influence())
	}
	for name, g := range groups {
		arguments[name] = Argument{Value: value.Tuple(g.items).With(g.shape).At(g.at), Location: g.at, Blocks: true}
	}
	return arguments
}

func objectOf(arguments map[string]Argument) value.Value {
	fields := make(map[string]value.Value, len(arguments))
	for name, a := range arguments {
		fields[name] = a.Value
	}
	return value.Object(fields)
}

// blockItems returns the objects that a nested block yields, and what decided their number.
func (e *evaluation) blockItems(block *hclsyntax.Block, s expr.Scope) ([]value.Value, value.Provenance) {
	at, content := locate(block), nestedBlock(block, "content")
	if block.Type != "dynamic" || content == nil {
		return []value.Value{objectOf(e.arguments(block.Body, s, nil)).At(at)}, value.Provenance{}
	}
	iterator := tfconfig.BlockName(block)
	if x := argument(block, "iterator"); x != nil {
		iterator = hcl.ExprAsKeyword(x)
	}
	generate := func(element expr.Element) value.Value {
		return objectOf(e.arguments(content.Body, s.Bind(iterator, pair(element)), nil)).At(at)
	}
	collection := e.evalOrNull(argument(block, "for_each"), s)
	if !collection.IsSequence() && !collection.IsMapping() {
		return []value.Value{value.Derive("dynamic", collection, generate(expr.AnyElement(collection)))}, collection.Own()
	}
	var items []value.Value
	for _, element := range expr.Elements(collection) {
		if e.Spend(1) {
			items = append(items, generate(element))
		}
	}
	return items, collection.Own()
}

func pair(element expr.Element) value.Value {
	return value.Object(map[string]value.Value{"key": element.Key, "value": element.Value})
}

func ignoredPaths(block *hclsyntax.Block) [][]string {
	x := argument(nestedBlock(block, "lifecycle"), "ignore_changes")
	if x == nil {
		return nil
	}
	list, ok := x.(*hclsyntax.TupleConsExpr)
	if !ok {
		return [][]string{{}}
	}
	var paths [][]string
	for _, item := range list.Exprs {
		// Terraform still accepts the quoted references of 0.11.
		if quoted, ok := item.(*hclsyntax.TemplateExpr); ok && quoted.IsStringLiteral() {
			if text, _ := quoted.Value(nil); text.Type() == cty.String {
				item, _ = tfconfig.Expression("", text.AsString())
			}
		}
		paths = append(paths, pathOf(item))
	}
	return paths
}

// pathOf returns the steps of a reference. What is not one has none, and so covers everything.
func pathOf(x hclsyntax.Expression) []string {
	reference, ok := x.(*hclsyntax.ScopeTraversalExpr)
	if !ok {
		return nil
	}
	path := []string{reference.Traversal.RootName()}
	for _, step := range reference.Traversal {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			path = append(path, step.Name)
		case hcl.TraverseIndex:
			key, _ := value.FromCty(step.Key).Text()
			path = append(path, key)
		}
	}
	return path
}
