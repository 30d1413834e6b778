package expr

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

var operatorNames = map[*hclsyntax.Operation]string{
	hclsyntax.OpLogicalOr: "||", hclsyntax.OpLogicalAnd: "&&", hclsyntax.OpLogicalNot: "!",
	hclsyntax.OpEqual: "==", hclsyntax.OpNotEqual: "!=",
	hclsyntax.OpGreaterThan: ">", hclsyntax.OpGreaterThanOrEqual: ">=",
	hclsyntax.OpLessThan: "<", hclsyntax.OpLessThanOrEqual: "<=",
	hclsyntax.OpAdd: "+", hclsyntax.OpSubtract: "-", hclsyntax.OpMultiply: "*", hclsyntax.OpDivide: "/",
	hclsyntax.OpModulo: "%", hclsyntax.OpNegate: "negation",
}

func (e *Evaluator) binary(x *hclsyntax.BinaryOpExpr, s Scope, at value.Location) value.Value {
	left, right := e.eval(x.LHS, s), e.eval(x.RHS, s)
	switch x.Op {
	case hclsyntax.OpLogicalAnd, hclsyntax.OpLogicalOr:
		left, right = convertOperand(left, cty.Bool, at), convertOperand(right, cty.Bool, at)
		// One known operand may decide the result: true for ||, and false for &&.
		deciding := x.Op == hclsyntax.OpLogicalOr
		for _, operand := range []value.Value{left, right} {
			if operand.Known() && operand.Cty().True() == deciding {
				// Only recent versions of Terraform ignore an error in the other operand.
				if left.Failed() || right.Failed() {
					e.possibleFailures++
				}
				return value.Bool(deciding).With(operand.Provenance())
			}
		}
		if left.Failed() != right.Failed() && !left.Known() && !right.Known() {
			return e.derive(operatorNames[x.Op], left, right).Typed(cty.Bool)
		}
	case hclsyntax.OpEqual, hclsyntax.OpNotEqual:
		if failure, ok := firstFailure(left, right); ok {
			return failure.Typed(cty.Bool)
		}
		e.SpendOn(left, right)
		equal, decided := equals(left, right)
		if !decided {
			return e.derive(operatorNames[x.Op], left, right).Typed(cty.Bool)
		}
		return value.Bool(equal == (x.Op == hclsyntax.OpEqual)).With(left.Provenance()).With(right.Provenance())
	}
	return e.operate(x.Op, at, left, right)
}

// equals evaluates a == b. decided is false if the answer depends on an unknown part or on an uncertain type.
func equals(a, b value.Value) (equal, decided bool) {
	if !a.Known() || b.IsNull() {
		a, b = b, a
	}
	switch {
	case a.IsNull():
		return b.IsNull(), b.IsNull() || b.NotNull()
	case !a.Known():
		return false, false
	case !b.Known():
		text, _ := a.Text()
		return false, a.Type() == cty.String && b.Type() == cty.String && !value.Matches(value.Literals(b.Spans()), text)
	case hasUncertainType(a) || hasUncertainType(b):
		return false, a.Len() != b.Len()
	}
	return a.Cty().Equals(b.Cty()).True(), true
}

// hasUncertainType reports whether v's type is uncertain in a way that matters to ==, which compares types as well as
// values.
func hasUncertainType(v value.Value) bool {
	if v.Type().IsPrimitiveType() {
		return v.Type() != cty.String && v.TypeUncertainty()&value.MaybeString != 0
	}
	return v.AnyTypeUncertainty() != 0
}

// operate evaluates a unary or binary operator with HCL's own implementation of it.
func (e *Evaluator) operate(op *hclsyntax.Operation, at value.Location, operands ...value.Value) value.Value {
	raws := make([]cty.Value, len(operands))
	var provenance value.Provenance
	known := true
	for i, parameter := range op.Impl.Params() {
		operands[i] = convertOperand(operands[i], parameter.Type, at)
		raws[i] = operands[i].Cty()
		provenance = provenance.Union(operands[i].Provenance())
		known = known && operands[i].Known()
	}
	if failure, ok := firstFailure(operands...); ok {
		return failure.Typed(op.Type)
	}
	if !known {
		return e.derive(operatorNames[op], operands...).Typed(op.Type)
	}
	result, err := op.Impl.Call(raws)
	if err != nil {
		return value.Fail("an operand", at, operands...).Typed(op.Type)
	}
	return value.FromCty(result).With(provenance)
}

func (e *Evaluator) conditional(x *hclsyntax.ConditionalExpr, s Scope, at value.Location) value.Value {
	condition := convertOperand(e.eval(x.Condition, s), cty.Bool, at)
	if condition.Failed() {
		return condition.Typed(cty.DynamicPseudoType)
	}
	if !condition.Known() {
		return e.unknownConditional(condition, e.eval(x.TrueResult, s), e.eval(x.FalseResult, s))
	}
	taken, skipped := x.TrueResult, x.FalseResult
	if condition.Cty().False() {
		taken, skipped = skipped, taken
	}
	// The branch that is not taken affects the type and the sensitivity of the result, but its errors are ignored.
	before := e.possibleFailures
	other := e.eval(skipped, s)
	mayFail := e.possibleFailures != before
	e.possibleFailures = before
	v := e.eval(taken, s)
	// If the other branch fails in the real apply, its type does not affect the result, so its type cannot be relied on.
	if mayFail && !other.Known() && !other.Type().Equals(v.Type()) && v.Type() != cty.String {
		if other.Type().IsSetType() && v.Len() > 1 {
			return e.derive("?", condition, v, other)
		}
		other = value.Derive("?", other)
	}
	result := e.unify(v, other, at).With(condition.Provenance())
	if other.Own().Sensitive() {
		return result.With(value.Sensitive)
	}
	return result
}

// unify converts v, the branch of a conditional that was taken, to the type that it has in common with the other branch.
func (e *Evaluator) unify(v, other value.Value, at value.Location) value.Value {
	const anyUncertainty = value.MaybeOtherCollection | value.MaybeString
	untyped := func(v value.Value) bool { return !v.Known() && !v.Failed() && v.Type().HasDynamicTypes() }
	switch {
	case v.Failed(), v.Type() == cty.String && other.Type() == cty.String, isUntypedNull(other):
		return v
	case untyped(v) || untyped(other):
		// The types may yet turn out not to match.
		e.possibleFailures++
		if !v.ShapeKnown() && v.Type() != cty.String {
			return v.Typed(cty.DynamicPseudoType)
		}
		return v.WithUncertainType(anyUncertainty)
	case other.Type() == cty.DynamicPseudoType:
		return v
	case v.Type() == cty.DynamicPseudoType:
		return v.Retype(cty.NullVal(other.Type()))
	}
	// Unifying sorts the element types, which takes quadratic time.
	elements := v.Len() + other.Len()
	if !e.SpendOn(v, other) || !e.Spend(elements*elements/bytesPerStep) {
		return v
	}
	uncertainty := other.AnyTypeUncertainty()
	t, conversions := convert.UnifyUnsafe([]cty.Type{v.Type(), other.Type()})
	switch {
	case t == cty.NilType && (uncertainty|v.AnyTypeUncertainty() != 0 || other.Failed()):
		e.possibleFailures++
		return v.WithUncertainType(anyUncertainty)
	case t == cty.NilType:
		return value.Fail("a conditional with branches of different types", at, v, other)
	case conversions[0] == nil:
		return v.WithUncertainType(uncertainty)
	}
	raw, err := conversions[0](v.Cty())
	if err != nil {
		return value.Fail("a conditional with branches of different types", at, v, other)
	}
	return v.Retype(raw).WithUncertainType(uncertainty)
}

func isUntypedNull(v value.Value) bool { return v.IsNull() && v.Type() == cty.DynamicPseudoType }

// unknownConditional returns the result of a conditional whose condition is unknown. If both branches are strings, the
// result is a hole that keeps the text of each.
func (e *Evaluator) unknownConditional(condition, yes, no value.Value) value.Value {
	result := e.derive("?", condition, yes, no)
	if !yes.Type().IsPrimitiveType() || !yes.Type().Equals(no.Type()) {
		return result
	}
	if yes.Type() == cty.String && yes.NotNull() && no.NotNull() {
		return result.AsHole(value.Hole{Choices: [][]value.Span{yes.Spans(), no.Spans()}})
	}
	return result.Typed(yes.Type())
}
