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
		left, right = require(left, cty.Bool, at), require(right, cty.Bool, at)
		deciding := x.Op == hclsyntax.OpLogicalOr
		for _, operand := range []value.Value{left, right} {
			if operand.Known() && operand.Cty().True() == deciding {
				// Only recent versions of Terraform ignore an error in the other operand.
				if left.Failed() || right.Failed() {
					e.risks++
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
		e.Handle(left, right)
		equal, decided := equals(left, right)
		if !decided {
			return e.derive(operatorNames[x.Op], left, right).Typed(cty.Bool)
		}
		return value.Bool(equal == (x.Op == hclsyntax.OpEqual)).With(left.Provenance()).With(right.Provenance())
	}
	return e.operate(x.Op, at, left, right)
}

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
	case typeInDoubt(a) || typeInDoubt(b):
		return false, a.Len() != b.Len()
	}
	return a.Cty().Equals(b.Cty()).True(), true
}

// typeInDoubt reports whether a doubt about v's type matters to ==, which compares types too.
func typeInDoubt(v value.Value) bool {
	if v.Type().IsPrimitiveType() {
		return v.Type() != cty.String && v.TypeDoubt()&value.MaybeString != 0
	}
	return v.AnyDoubt() != 0
}

func (e *Evaluator) operate(op *hclsyntax.Operation, at value.Location, operands ...value.Value) value.Value {
	raws := make([]cty.Value, len(operands))
	var provenance value.Provenance
	known := true
	for i, parameter := range op.Impl.Params() {
		operands[i] = require(operands[i], parameter.Type, at)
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
	condition := require(e.eval(x.Condition, s), cty.Bool, at)
	if condition.Failed() {
		return condition.Typed(cty.DynamicPseudoType)
	}
	if !condition.Known() {
		return e.undecided(condition, e.eval(x.TrueResult, s), e.eval(x.FalseResult, s))
	}
	taken, skipped := x.TrueResult, x.FalseResult
	if condition.Cty().False() {
		taken, skipped = skipped, taken
	}
	// The other branch lends the result its type and its sensitivity, but not its errors.
	risks := e.risks
	other := e.eval(skipped, s)
	mayFail := e.risks != risks
	e.risks = risks
	v := e.eval(taken, s)
	// A branch that fails has no type to lend.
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

// unify converts the branch that was taken to the type that both branches share.
func (e *Evaluator) unify(v, other value.Value, at value.Location) value.Value {
	const anyDoubt = value.CollectionKind | value.MaybeString
	untyped := func(v value.Value) bool { return !v.Known() && !v.Failed() && v.Type().HasDynamicTypes() }
	switch {
	case v.Failed(), v.Type() == cty.String && other.Type() == cty.String, isUntypedNull(other):
		return v
	case untyped(v) || untyped(other):
		// The types may yet turn out not to match.
		e.risks++
		if !v.ShapeKnown() && v.Type() != cty.String {
			return v.Typed(cty.DynamicPseudoType)
		}
		return v.Doubting(anyDoubt)
	case other.Type() == cty.DynamicPseudoType:
		return v
	case v.Type() == cty.DynamicPseudoType:
		return v.Retype(cty.NullVal(other.Type()))
	}
	// Unifying sorts the element types, which takes quadratic time.
	elements := v.Len() + other.Len()
	if !e.Handle(v, other) || !e.Spend(elements*elements/bytesPerStep) {
		return v
	}
	doubt := other.AnyDoubt()
	t, conversions := convert.UnifyUnsafe([]cty.Type{v.Type(), other.Type()})
	switch {
	case t == cty.NilType && (doubt|v.AnyDoubt() != 0 || other.Failed()):
		e.risks++
		return v.Doubting(anyDoubt)
	case t == cty.NilType:
		return value.Fail("a conditional with branches of different types", at, v, other)
	case conversions[0] == nil:
		return v.Doubting(doubt)
	}
	raw, err := conversions[0](v.Cty())
	if err != nil {
		return value.Fail("a conditional with branches of different types", at, v, other)
	}
	return v.Retype(raw).Doubting(doubt)
}

func isUntypedNull(v value.Value) bool { return v.IsNull() && v.Type() == cty.DynamicPseudoType }

func (e *Evaluator) undecided(condition, yes, no value.Value) value.Value {
	result := e.derive("?", condition, yes, no)
	if !yes.Type().IsPrimitiveType() || !yes.Type().Equals(no.Type()) {
		return result
	}
	if yes.Type() == cty.String && yes.NotNull() && no.NotNull() {
		return result.AsHole(value.Hole{Choices: [][]value.Span{yes.Spans(), no.Spans()}})
	}
	return result.Typed(yes.Type())
}
