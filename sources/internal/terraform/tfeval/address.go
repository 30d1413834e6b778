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

const keyPattern = `\[(?:"(?:[^"\\]|\\.)*"|\d+)\]`

var (
	anyKey     = regexp.MustCompile(keyPattern)
	leadingKey = regexp.MustCompile("^" + keyPattern)
)

// WithoutKeys returns the address of the block that an instance belongs to.
func WithoutKeys(address string) string { return anyKey.ReplaceAllString(address, "") }

// Within reports whether an address is prefix itself, an instance of it, or inside the module that it names. The empty
// prefix is the root module, which contains every address.
func Within(address, prefix string) bool {
	rest, ok := strings.CutPrefix(address, prefix)
	return ok && (prefix == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// countTwin returns the address that an instance has with `count = 1` added or removed.
func countTwin(address string) string {
	if strings.HasSuffix(address, "]") {
		return strings.TrimSuffix(address, "[0]")
	}
	return address + "[0]"
}

func keySuffix(key value.Value) string {
	text, _ := key.Text()
	if key.Type() == cty.Number {
		return "[" + text + "]"
	}
	return tfstate.InstanceKey(text)
}

// Move is a moved block.
type Move struct {
	// Module names the calls that lead to the block. From and To are relative to each instance of it.
	Module   []string
	From, To string
	// Exact means that From is one instance and To its final address, as a plan records them.
	Exact    bool
	Location value.Location
}

// Moves is the moved blocks of every module.
type Moves []Move

// Apply returns an address after every move, through chains of them.
func (moves Moves) Apply(address string) string {
	used := make([]bool, len(moves))
	for again := true; again; {
		again = false
		for i, move := range moves {
			if move.Exact && move.From == address {
				return move.To
			}
			if used[i] || move.Exact {
				continue
			}
			if moved, ok := move.apply(address); ok {
				address, used[i], again = moved, true, true
			}
		}
	}
	return address
}

func (m Move) apply(address string) (string, bool) {
	rest := address
	var ok bool
	for _, name := range m.Module {
		if rest, ok = strings.CutPrefix(rest, "module."+name); !ok {
			return "", false
		}
		if rest, ok = strings.CutPrefix(rest[len(leadingKey.FindString(rest)):], "."); !ok {
			return "", false
		}
	}
	if !Within(rest, m.From) {
		return "", false
	}
	// A key on either side makes it the move of one instance.
	tail := rest[len(m.From):]
	if strings.HasPrefix(tail, "[") && strings.HasSuffix(m.To, "]") {
		return "", false
	}
	// A module that is moved into its own child must leave alone what is there already.
	if Within(m.To, m.From) && Within(rest, m.To) {
		return "", false
	}
	return address[:len(address)-len(rest)] + m.To + tail, true
}

// readRefactorings collects the moved and removed blocks of a module and of those that it calls.
func (e *evaluation) readRefactorings(m *module) {
	for _, block := range m.Moved {
		from, to := e.address(argument(block, "from"), expr.Scope{}), e.address(argument(block, "to"), expr.Scope{})
		if from != "" && to != "" {
			e.result.Moves = append(e.result.Moves, Move{Module: m.path, From: from, To: to, Location: locate(block)})
		}
	}
	for _, block := range m.Removed {
		if from := e.address(argument(block, "from"), expr.Scope{}); from != "" {
			destroy := e.flag(nestedBlock(block, "lifecycle"), "destroy", true)
			removal := Removal{From: m.prefix() + from, Destroy: destroy, Location: locate(block)}
			e.result.Removed = append(e.result.Removed, removal)
		}
	}
	for _, name := range sortedKeys(m.children) {
		e.readRefactorings(m.children[name])
	}
}

func (i *instance) readImports() {
	for _, block := range i.module.Imports {
		for _, r := range i.expand(block).repetitions {
			if to := i.address(argument(block, "to"), r.scope); to != "" {
				id := i.evalOrNull(argument(block, "id"), r.scope)
				i.result.Imports = append(i.result.Imports, Import{To: to, ID: id, Location: locate(block)})
			}
		}
	}
}

// address spells a reference as an address. It is empty if x is not one, or if a key is unknown.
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

// alias names the configuration of a resource's provider.
func (i *instance) alias(block *hclsyntax.Block) string {
	owner, provider := i.providerOf(block)
	_, alias, _ := strings.Cut(provider, ".")
	return strings.TrimSuffix(owner.module.prefix()+alias, ".")
}

// providerOf follows a resource's provider up through the module calls to the module that configures it.
// The name is the one that it has there, as NAME or NAME.ALIAS.
func (i *instance) providerOf(block *hclsyntax.Block) (owner *instance, name string) {
	provider := i.address(argument(block, "provider"), expr.Scope{})
	if indexed, ok := argument(block, "provider").(*hclsyntax.IndexExpr); ok {
		provider = i.address(indexed.Collection, expr.Scope{})
	}
	if provider == "" {
		provider, _, _ = strings.Cut(block.Labels[0], "_")
	}
	for owner = i; owner.parent != nil && i.configuration(owner.module, provider) == nil; owner = owner.parent {
		passed, ok := argument(owner.module.call, "providers").(*hclsyntax.ObjectConsExpr)
		if !ok {
			continue
		}
		for _, item := range passed.Items {
			key := item.KeyExpr
			if wrapped, ok := key.(*hclsyntax.ObjectConsKeyExpr); ok {
				key = wrapped.Wrapped
			}
			if i.address(key, expr.Scope{}) == provider {
				provider = i.address(item.ValueExpr, expr.Scope{})
				break
			}
		}
	}
	return owner, WithoutKeys(provider)
}

// configuration returns a module's own block for a provider. It is nil if there is none, or only an empty stand-in.
func (e *evaluation) configuration(m *module, provider string) *hclsyntax.Block {
	for _, block := range m.Providers {
		name, settings := block.Labels[0], len(block.Body.Attributes)+len(block.Body.Blocks)
		if alias := e.literal(block, "alias"); alias != "" {
			name += "." + alias
			settings--
		}
		if name == provider && settings > 0 {
			return block
		}
	}
	return nil
}
