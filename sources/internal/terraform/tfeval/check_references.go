package tfeval

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// uncheckedRoots holds the first words of the references that are not looked up: those that Terraform defines itself,
// those to blocks that rollcall does not read, and the names of types.
var uncheckedRoots = []string{
	"path", "terraform", "tofu", "each", "count", "self", "caller", "ephemeral", "action", "list", "resource",
	"string", "number", "bool", "any",
}

// keywordArguments lists the arguments that hold keywords or other names, and not references. They are keyed by the type
// of their block.
var keywordArguments = map[string][]string{
	"resource": {"provider"}, "data": {"provider"}, "module": {"providers"}, "variable": {"type"}, "output": {"type"},
	"lifecycle": {"ignore_changes"}, "provisioner": {"when", "on_failure"}, "dynamic": {"iterator", "labels"},
	"action_trigger": {"events", "on_failure"},
}

// referenceChecker looks up the references in one module's code.
type referenceChecker struct {
	*checker
	module *module
	// iterators names those of the dynamic blocks around the code, and decidedBy is the provenance of whatever decides
	// that Terraform looks at the code.
	iterators []string
	decidedBy value.Provenance
}

// declaredIn lists everything that a module's code can refer to, such as var.region or data.aws_region.current, in order.
func (c *checker) declaredIn(m *module) []string {
	if c.declared[m.Declarations] == nil {
		declared := sortedKeys(m.Resources)
		for prefix, names := range map[string][]string{
			"var.": sortedKeys(m.Variables), "local.": sortedKeys(m.Locals), "module.": sortedKeys(m.Calls),
		} {
			for _, name := range names {
				declared = append(declared, prefix+name)
			}
		}
		slices.Sort(declared)
		c.declared[m.Declarations] = declared
	}
	return c.declared[m.Declarations]
}

// checkReferences finds the references to what a module does not declare. Neither try nor a condition hides those.
func (c *checker) checkReferences(m *module) {
	r := referenceChecker{checker: c, module: m, decidedBy: m.provenance}
	for _, name := range sortedKeys(m.Locals) {
		r.checkExpression(m.Locals[name].Expr)
	}
	for _, blocks := range []map[string]*hclsyntax.Block{m.Variables, m.Resources, m.Calls, m.Outputs} {
		for _, name := range sortedKeys(blocks) {
			r.checkBlock(blocks[name])
		}
	}
	for _, block := range m.Providers {
		// Terraform skips a provider configuration that nothing uses.
		if m.parent == nil && argument(block, "alias") == nil && m.usesDefaultProvider(block.Labels[0]) {
			r.checkBlock(block)
		}
	}
}

// usesDefaultProvider reports whether a resource of the module, or of a module that inherits its providers, uses the
// default configuration of a provider.
func (m *module) usesDefaultProvider(name string) bool {
	for _, block := range m.Resources {
		if strings.HasPrefix(block.Labels[0], name+"_") && argument(block, "provider") == nil {
			return true
		}
	}
	for _, child := range m.children {
		if argument(child.call, "providers") == nil && len(child.Providers) == 0 && child.usesDefaultProvider(name) {
			return true
		}
	}
	return false
}

// checkBlock checks a block and the blocks inside it. It leaves out the content of dynamic blocks, which Terraform does
// not look at unless they have elements.
func (r referenceChecker) checkBlock(block *hclsyntax.Block) {
	for _, name := range sortedKeys(block.Body.Attributes) {
		if !slices.Contains(keywordArguments[block.Type], name) {
			r.checkExpression(block.Body.Attributes[name].Expr)
		}
	}
	for _, inner := range block.Body.Blocks {
		if block.Type != "dynamic" {
			r.checkBlock(inner)
		}
	}
}

func (r referenceChecker) checkExpression(x hclsyntax.Expression) {
	if isJSON(x) {
		return
	}
	for _, reference := range x.Variables() {
		root, steps := reference.RootName(), attributeNames(reference)
		length := 2
		if root == "data" {
			length = 3
		}
		name := strings.Join(steps[:min(length, len(steps))], ".")
		_, isDeclared := slices.BinarySearch(r.declaredIn(r.module), name)
		if isDeclared || slices.Contains(uncheckedRoots, root) || slices.Contains(r.iterators, root) || len(r.Mistakes) >= maxMistakes {
			continue
		}
		refusal := evidence.Refusal{Reason: evidence.UndeclaredReference, Name: name, Nearest: nearest(name, r.declaredIn(r.module))}
		r.add(Mistake{Refusal: refusal, Address: r.module.address(), At: expr.Locate(reference.SourceRange()), Provenance: r.decidedBy})
	}
}

// isJSON reports whether an expression is in a JSON file. Such an expression is not checked, because only a provider's
// schema can tell its nested blocks, comments and iterators from values.
func isJSON(x hclsyntax.Expression) bool { return strings.HasSuffix(x.Range().Filename, ".json") }

// attributeNames returns the names in a reference, without its indexes. For module.a[0].b they are module, a and b.
func attributeNames(reference hcl.Traversal) []string {
	names := []string{reference.RootName()}
	for _, step := range reference {
		if attribute, isAttribute := step.(hcl.TraverseAttr); isAttribute {
			names = append(names, attribute.Name)
		}
	}
	return names
}

// iteratorOf returns the name by which the content of a dynamic block refers to the current element.
func iteratorOf(dynamic *hclsyntax.Block) string {
	if x := argument(dynamic, "iterator"); x != nil {
		return hcl.ExprAsKeyword(x)
	}
	return tfconfig.BlockName(dynamic)
}
