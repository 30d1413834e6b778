// Package expr evaluates HCL expressions as Terraform does, on values that may be partly unknown. Start with
// Evaluator.Value. The caller resolves references through Names, and gives access to files through Files.
//
// The package walks HCL's syntax tree itself, for two reasons. HCL's own evaluator makes a whole template unknown if one
// part of it is unknown. It also cannot tell a real error from something that rollcall was unable to evaluate.
package expr

import (
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Limits on one evaluation. Work is counted in steps, and evaluating one expression costs one step.
const (
	maxSteps = 5_000_000
	maxDepth = 2_000
	maxSize  = 16 * textfile.MiB
	// iterationSteps is the cost of one iteration of a loop, in addition to the cost of its expressions.
	iterationSteps = 10
	// bytesPerStep is how many bytes of data an operation may process for one step.
	bytesPerStep = 64
)

// ErrTooCostly ends an evaluation that has used up its steps.
var ErrTooCostly = errors.New("the configuration takes more than the limit of 5 million steps to evaluate")

// Names resolves the references of a module.
type Names interface {
	// Resolve returns the value of a reference that starts with root and continues with keys, and how many of the keys
	// it used. For var.a.b, root is "var", and Resolve returns the variable a and 1. The evaluator applies the remaining
	// keys.
	Resolve(root string, keys []value.Value, at value.Location) (v value.Value, used int)
}

// Scope holds the names and functions that an expression can use. In the zero Scope every reference is an error.
type Scope struct {
	Names Names
	// Functions is tried before Terraform's built-in functions, and reports false for a call that it does not handle. It
	// may be nil.
	Functions func(name string, args []value.Value, at value.Location) (value.Value, bool)
	bound     *binding
}

// binding is a name that is defined locally, such as a loop variable or each. Bindings form a list, innermost first.
type binding struct {
	name  string
	value value.Value
	outer *binding
}

// Bind returns a copy of the scope in which name has the value v.
func (s Scope) Bind(name string, v value.Value) Scope {
	s.bound = &binding{name: name, value: v, outer: s.bound}
	return s
}

// Evaluator evaluates expressions, and counts the steps that one evaluation has used. It is not safe for concurrent use.
type Evaluator struct {
	ctx   context.Context
	files Files
	err   error

	steps, depth int
	// possibleFailures counts the operations on unknown values, any of which might fail once the values are known. The
	// functions try and can compare the count before and after an argument, to learn whether the argument is certain to
	// succeed.
	possibleFailures int
	// splatItems holds the current element of each splat that is being evaluated.
	splatItems map[*hclsyntax.AnonSymbolExpr]value.Value
	// fileCalls holds the calls of file functions that have been evaluated.
	fileCalls map[*hclsyntax.FunctionCallExpr]bool
	// secrets holds the strings that were marked as sensitive, and secretKeys holds the keys of sensitive maps.
	secrets    map[string]bool
	secretKeys map[string]bool
}

// New returns an Evaluator whose file functions use files.
func New(ctx context.Context, files Files) *Evaluator {
	return &Evaluator{
		secrets: map[string]bool{}, secretKeys: map[string]bool{},
		ctx: ctx, files: files,
		splatItems: map[*hclsyntax.AnonSymbolExpr]value.Value{},
		fileCalls:  map[*hclsyntax.FunctionCallExpr]bool{},
	}
}

// Err returns the error that stopped the evaluation, or nil. Every value that is evaluated after that error is unknown.
func (e *Evaluator) Err() error { return e.err }

// Spend counts steps against the limit, and reports whether the evaluation may continue.
func (e *Evaluator) Spend(steps int) bool {
	const checkEvery = 1024
	before := e.steps
	e.steps += steps
	switch {
	case e.err != nil:
	case e.steps > maxSteps:
		e.err = ErrTooCostly
	case before == 0 || before/checkEvery != e.steps/checkEvery:
		e.err = e.ctx.Err()
	}
	return e.err == nil
}

// SpendOn spends the steps that it costs to read all of the values, and reports whether the evaluation may continue.
func (e *Evaluator) SpendOn(values ...value.Value) bool {
	size := 0
	for _, v := range values {
		size += v.Size()
	}
	return e.Spend(1 + size/bytesPerStep)
}

// Locate returns where a range starts.
func Locate(r hcl.Range) value.Location { return value.Location{File: r.Filename, Line: r.Start.Line} }

// BeyondLimit returns the unknown value for something that exceeds one of the evaluator's limits.
func BeyondLimit(what string, at value.Location, inputs ...value.Value) value.Value {
	return value.NewUnknown(value.Reason{Cause: value.Limit, Name: what, At: at}, inputs...)
}

// Value evaluates the whole expression of an argument, local or output. An error in the expression gives an unknown
// value, which a try in another expression cannot catch.
func (e *Evaluator) Value(x hclsyntax.Expression, s Scope) value.Value {
	return e.ValueOrFailure(x, s).Uncatchable()
}

// ValueOrFailure is like Value, but the result's Failed method tells whether Terraform is certain to reject the
// expression itself.
func (e *Evaluator) ValueOrFailure(x hclsyntax.Expression, s Scope) value.Value {
	before := e.possibleFailures
	v := e.eval(x, s)
	e.possibleFailures = before
	return v
}

// eval evaluates an expression within the limits. Unlike Value, it returns an error as a failure that try can catch.
func (e *Evaluator) eval(x hclsyntax.Expression, s Scope) value.Value {
	if !e.Spend(1) || e.depth >= maxDepth {
		e.possibleFailures++
		return BeyondLimit("expressions and references are nested too deeply", value.Location{})
	}
	at := Locate(x.StartRange())
	e.depth++
	v := e.dispatch(x, s, at)
	e.depth--
	if v.Size() > maxSize {
		e.SpendOn(v)
		return BeyondLimit("a value is larger than 16 MiB", at, v)
	}
	return v.At(at)
}

func (e *Evaluator) dispatch(x hclsyntax.Expression, s Scope, at value.Location) value.Value {
	switch x := x.(type) {
	case *hclsyntax.LiteralValueExpr:
		return value.FromCty(x.Val)
	case *hclsyntax.ParenthesesExpr:
		return e.eval(x.Expression, s)
	case *hclsyntax.TemplateWrapExpr:
		return e.eval(x.Wrapped, s)
	case *hclsyntax.TemplateExpr:
		return e.template(x, s, at)
	case *hclsyntax.TemplateJoinExpr:
		return e.templateLoop(x, s, at)
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.RelativeTraversalExpr, *hclsyntax.IndexExpr:
		return e.access(x, s, at)
	case *hclsyntax.SplatExpr:
		return e.splat(x, s, at)
	case *hclsyntax.AnonSymbolExpr:
		return e.splatItems[x]
	case *hclsyntax.TupleConsExpr:
		return tupleOf(e.evalAll(x.Exprs, s))
	case *hclsyntax.ObjectConsExpr:
		return e.recordSecretKeys(e.object(x, s, at))
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(x.Wrapped); name != "" && !x.ForceNonLiteral {
			return value.String(name)
		}
		return e.eval(x.Wrapped, s)
	case *hclsyntax.ForExpr:
		return e.recordSecretKeys(e.loop(x, s, at))
	case *hclsyntax.ConditionalExpr:
		return e.conditional(x, s, at)
	case *hclsyntax.BinaryOpExpr:
		return e.binary(x, s, at)
	case *hclsyntax.UnaryOpExpr:
		return e.operate(x.Op, at, e.eval(x.Val, s))
	case *hclsyntax.FunctionCallExpr:
		v := e.call(x, s, at)
		if v.Failed() {
			return v.Typed(cty.DynamicPseudoType)
		}
		return e.recordSecretKeys(v)
	}
	return value.Fail("an expression", at).Uncatchable()
}

func (e *Evaluator) evalAll(xs []hclsyntax.Expression, s Scope) []value.Value {
	values := make([]value.Value, len(xs))
	for i, x := range xs {
		values[i] = e.eval(x, s)
	}
	return values
}

// derive returns the unknown result of an operation on unknown operands, and notes that the operation might fail.
func (e *Evaluator) derive(operation string, operands ...value.Value) value.Value {
	e.possibleFailures++
	if !e.SpendOn(operands...) {
		return value.Derive(operation)
	}
	return value.Derive(operation, operands...)
}

func firstFailure(values ...value.Value) (value.Value, bool) {
	for _, v := range values {
		if v.Failed() {
			return v, true
		}
	}
	return value.Value{}, false
}

// tupleOf returns a tuple of the items, or the first failure among them. The failure gets the tuple's type, because a
// conditional converts its other branch to that type.
func tupleOf(items []value.Value) value.Value {
	tuple := value.Tuple(items)
	if failure, ok := firstFailure(items...); ok {
		return failure.Typed(tuple.Type())
	}
	return tuple
}
