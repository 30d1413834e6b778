package tfeval

import (
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Move is a moved block.
type Move struct {
	// Module names the module calls that lead to the moved block. From and To are relative to each instance of that
	// module.
	Module   []string
	From, To string
	// Exact means that From is the full address of one instance and To is its final address. A plan records moves in
	// this form.
	Exact    bool
	Location value.Location
}

// Moves holds the moved blocks of every module.
type Moves []Move

// Apply returns the address that results from applying every move. It follows chains, such as a to b and then b to c.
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

// apply returns the address after this one move. It reports false if the move does not cover the address.
func (m Move) apply(address string) (string, bool) {
	rest := address
	var ok bool
	for _, name := range m.Module {
		rest, ok = strings.CutPrefix(rest, "module."+name)
		if !ok {
			return "", false
		}
		key := leadingKey.FindString(rest)
		rest, ok = strings.CutPrefix(rest[len(key):], ".")
		if !ok {
			return "", false
		}
	}
	if !Within(rest, m.From) {
		return "", false
	}
	// If either From or To has an instance key, the block moves a single instance and not every instance of From.
	tail := rest[len(m.From):]
	if strings.HasPrefix(tail, "[") && strings.HasSuffix(m.To, "]") {
		return "", false
	}
	// When a module is moved into its own child, the instances that are already in the child must not move again.
	if Within(m.To, m.From) && Within(rest, m.To) {
		return "", false
	}
	return address[:len(address)-len(rest)] + m.To + tail, true
}

// readRefactorings collects the moved and removed blocks of a module and of the modules that it calls.
func (e *evaluation) readRefactorings(m *module) {
	for _, block := range m.Moved {
		from, to := e.address(argument(block, "from"), expr.Scope{}), e.address(argument(block, "to"), expr.Scope{})
		if from != "" && to != "" {
			e.result.Moves = append(e.result.Moves, Move{Module: m.path, From: from, To: to, Location: locate(block)})
		}
	}
	for _, block := range m.Removed {
		if from := e.address(argument(block, "from"), expr.Scope{}); from != "" {
			destroy := e.boolArgument(nestedBlock(block, "lifecycle"), "destroy", true)
			removal := Removal{From: m.prefix() + from, Destroy: destroy, Location: locate(block)}
			e.result.Removed = append(e.result.Removed, removal)
		}
	}
	for _, name := range sortedKeys(m.children) {
		e.readRefactorings(m.children[name])
	}
}

// readImports collects the import blocks of the module instance.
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
