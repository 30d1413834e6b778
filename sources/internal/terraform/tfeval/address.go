package tfeval

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// keyPattern matches an instance key in an address, such as [0] or ["east"].
const keyPattern = `\[(?:"(?:[^"\\]|\\.)*"|\d+)\]`

var (
	anyKey     = regexp.MustCompile(keyPattern)
	leadingKey = regexp.MustCompile("^" + keyPattern)
)

// WithoutKeys removes the instance keys from an address, which gives the address of the instance's block.
func WithoutKeys(address string) string { return anyKey.ReplaceAllString(address, "") }

// Within reports whether an address is prefix itself, an instance of it, or inside the module that it names. The empty
// prefix is the root module, which contains every address.
func Within(address, prefix string) bool {
	rest, ok := strings.CutPrefix(address, prefix)
	return ok && (prefix == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// withCountToggled returns the address that an instance would have if `count = 1` were added to its block or removed
// from it. For example, it turns a.b into a.b[0], and a.b[0] into a.b.
func withCountToggled(address string) string {
	if strings.HasSuffix(address, "]") {
		return strings.TrimSuffix(address, "[0]")
	}
	return address + "[0]"
}

// keySuffix formats an instance key as it appears in an address, such as [0] or ["east"].
func keySuffix(key value.Value) string {
	text, _ := key.Text()
	if key.Type() == cty.Number {
		return "[" + text + "]"
	}
	return tfstate.InstanceKey(text)
}

// address converts a reference to an address. It returns "" if x is not a reference, or if one of its keys is unknown.
func (e *evaluation) address(x hclsyntax.Expression, s expr.Scope) string {
	var address string
	var steps hcl.Traversal
	switch x := x.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		address, steps = x.Traversal.RootName(), x.Traversal[1:]
	case *hclsyntax.RelativeTraversalExpr:
		address, steps = e.address(x.Source, s), x.Traversal
	case *hclsyntax.IndexExpr:
		if key := e.Value(x.Key, s); key.Known() {
			address, steps = e.address(x.Collection, s), hcl.Traversal{hcl.TraverseIndex{Key: key.Cty()}}
		}
	}
	if address == "" {
		return ""
	}
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			address += "." + step.Name
		case hcl.TraverseIndex:
			address += keySuffix(value.FromCty(step.Key))
		}
	}
	return address
}
