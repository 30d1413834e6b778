// Package expr evaluates HCL expressions as Terraform does.
//
// It walks HCL's syntax tree itself. HCL's own evaluation makes a whole template unknown for one
// unknown part, and cannot tell an error from something that we were unable to evaluate.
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

// Limits on one evaluation.
const (
	maxSteps = 5_000_000
	maxDepth = 2_000
	maxSize  = 16 * textfile.MiB
	// passSteps is what one pass of a loop costs, beside its expressions.
	passSteps = 10
	// bytesPerStep turns the size of the data that an operation handles into steps.
	bytesPerStep = 64
)

// ErrTooCostly ends an evaluation that has used up its steps.
var ErrTooCostly = errors.New("the configuration takes more than the limit of 5 million steps to evaluate")

// Names resolves the references of a module.
type Names interface {
	// Resolve returns the value of root and of as many keys after it as it used.
	Resolve(root string, keys []value.Value, at value.Location) (v value.Value, used int)
}

// Scope is where an expression is evaluated. In the zero Scope every reference is an error.
type Scope struct {
	Names Names
	// Functions is tried before Terraform's own. It may be nil.
	Functions func(name string, args []value.Value, at value.Location) (value.Value, bool)
	bound     *binding
}

type binding struct {
	name  string
	value value.Value
	outer *binding
}

// Bind returns the scope with one more name.
func (s Scope) Bind(name string, v value.Value) Scope {
	s.bound = &binding{name: name, value: v, outer: s.bound}
	return s
}

// Evaluator holds the budget of one evaluation. It is not safe for concurrent use.
type Evaluator struct {
	ctx   context.Context
	files Files
	err   error

	steps, depth int
	// risks counts operations on unknown values, any of which might fail once they are known.
	risks int
	// splatItems holds the current element of each splat that is being evaluated.
	splatItems map[*hclsyntax.AnonSymbolExpr]value.Value
	fileCalls  map[*hclsyntax.FunctionCallExpr]bool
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

// Err says why evaluation stopped. Every value since then is unknown.
func (e *Evaluator) Err() error { return e.err }

// Spend uses steps, and reports whether evaluation may go on.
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

// Handle spends the steps for reading all of the values.
func (e *Evaluator) Handle(values ...value.Value) bool {
	size := 0
	for _, v := range values {
		size += v.Size()
	}
	return e.Spend(1 + size/bytesPerStep)
}

// Locate returns where a range starts.
func Locate(r hcl.Range) value.Location { return value.Location{File: r.Filename, Line: r.Start.Line} }

// Limited returns the unknown that stands for something beyond a limit.
func Limited(what string, at value.Location, inputs ...value.Value) value.Value {
	return value.NewUnknown(value.Reason{Cause: value.Limit, Name: what, At: at}, inputs...)
}

// Value evaluates the whole expression of an argument, local or output. An error in it is an unknown.
func (e *Evaluator) Value(x hclsyntax.Expression, s Scope) value.Value {
	risks := e.risks
	v := e.eval(x, s)
	e.risks = risks
	return v.Settled()
}

func (e *Evaluator) eval(x hclsyntax.Expression, s Scope) value.Value {
	if !e.Spend(1) || e.depth >= maxDepth {
		e.risks++
		return Limited("expressions and references are nested too deeply", value.Location{})
	}
	at := Locate(x.StartRange())
	e.depth++
	v := e.dispatch(x, s, at)
	e.depth--
	if v.Size() > maxSize {
		e.Handle(v)
		return Limited("a value is larger than 16 MiB", at, v)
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
		return e.keepKeys(e.object(x, s, at))
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(x.Wrapped); name != "" && !x.ForceNonLiteral {
			return value.String(name)
		}
		return e.eval(x.Wrapped, s)
	case *hclsyntax.ForExpr:
		return e.keepKeys(e.loop(x, s, at))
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
		return e.keepKeys(v)
	}
	return value.Fail("an expression", at).Settled()
}

func (e *Evaluator) evalAll(xs []hclsyntax.Expression, s Scope) []value.Value {
	values := make([]value.Value, len(xs))
	for i, x := range xs {
		values[i] = e.eval(x, s)
	}
	return values
}

// derive returns the result of an operation on unknown operands.
func (e *Evaluator) derive(operation string, operands ...value.Value) value.Value {
	e.risks++
	if !e.Handle(operands...) {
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

// tupleOf keeps the type of a tuple that failed, since a conditional's other branch is converted to it.
func tupleOf(items []value.Value) value.Value {
	tuple := value.Tuple(items)
	if failure, ok := firstFailure(items...); ok {
		return failure.Typed(tuple.Type())
	}
	return tuple
}
