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

// metaArguments holds the arguments and blocks that Terraform itself interprets. They never reach a provider or a
// module.
var metaArguments = map[string]bool{
	"count": true, "for_each": true, "depends_on": true, "provider": true, "providers": true,
	"lifecycle": true, "provisioner": true, "connection": true,
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func locate(block *hclsyntax.Block) value.Location { return expr.Locate(block.TypeRange) }

// argument returns the expression of a block's argument, or nil if the argument is not set. block may be nil.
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

// stringArgument returns the value of a constant argument as a string. It returns "" if the argument is not set or not
// constant.
func (e *evaluation) stringArgument(block *hclsyntax.Block, name string) string {
	text, _ := e.evalOrNull(argument(block, name), expr.Scope{}).Text()
	return text
}

// boolArgument returns the value of a constant bool argument. It returns fallback if the argument is not set or not
// constant.
func (e *evaluation) boolArgument(block *hclsyntax.Block, name string, fallback bool) bool {
	if text := e.stringArgument(block, name); text != "" {
		return text == "true"
	}
	return fallback
}

// arguments evaluates the arguments and nested blocks of a body, except those named in skip. All the nested blocks of
// one type become a single Argument.
func (e *evaluation) arguments(body *hclsyntax.Body, s expr.Scope, skip map[string]bool) map[string]Argument {
	arguments := make(map[string]Argument, len(body.Attributes))
	for _, name := range sortedKeys(body.Attributes) {
		if attribute := body.Attributes[name]; !skip[name] {
			arguments[name] = Argument{Value: e.Value(attribute.Expr, s), Location: expr.Locate(attribute.NameRange)}
		}
	}
	type group struct {
		items     []value.Value
		decidedBy value.Provenance
		at        value.Location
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
		items, decidedBy := e.blockItems(block, s)
		groups[name].items = append(groups[name].items, items...)
		groups[name].decidedBy = groups[name].decidedBy.Union(decidedBy.Influence())
	}
	for name, g := range groups {
		arguments[name] = Argument{Value: value.Tuple(g.items).With(g.decidedBy).At(g.at), Location: g.at, Blocks: true}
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

// blockItems evaluates a nested block. An ordinary block gives one object, and a dynamic block gives one for each
// element. It also returns the provenance of whatever decided the number of objects.
func (e *evaluation) blockItems(block *hclsyntax.Block, s expr.Scope) ([]value.Value, value.Provenance) {
	at, content := locate(block), nestedBlock(block, "content")
	if block.Type != "dynamic" || content == nil {
		return []value.Value{objectOf(e.arguments(block.Body, s, nil)).At(at)}, value.Provenance{}
	}
	generate := func(element expr.Element) value.Value {
		return objectOf(e.arguments(content.Body, s.Bind(iteratorOf(block), keyValueObject(element)), nil)).At(at)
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

// keyValueObject returns the value of `each`, or of a dynamic block's iterator, for one element.
func keyValueObject(element expr.Element) value.Value {
	return value.Object(map[string]value.Value{"key": element.Key, "value": element.Value})
}

// ignoredPaths returns the paths in a resource's ignore_changes. For `all` it returns one empty path.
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
		// Terraform still accepts references in quotes, as version 0.11 wrote them.
		if quoted, ok := item.(*hclsyntax.TemplateExpr); ok && quoted.IsStringLiteral() {
			if text, _ := quoted.Value(nil); text.Type() == cty.String {
				item, _ = tfconfig.Expression("", text.AsString())
			}
		}
		paths = append(paths, pathOf(item))
	}
	return paths
}

// pathOf returns the steps of a reference. For any other expression it returns an empty path, which covers every
// argument.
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
