package expr

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// template evaluates a quoted string or a heredoc.
func (e *Evaluator) template(x *hclsyntax.TemplateExpr, s Scope, at value.Location) value.Value {
	if x.IsStringLiteral() && x.SrcRange.Start.Line == x.SrcRange.End.Line {
		return convertOperand(e.eval(x.Parts[0], s), cty.String, at)
	}
	parts := make([]value.Value, len(x.Parts))
	for i, part := range x.Parts {
		literal, ok := part.(*hclsyntax.LiteralValueExpr)
		if !ok || literal.Val.Type() != cty.String {
			parts[i] = e.eval(part, s)
			continue
		}
		parts[i] = value.Concat([]value.Span{literalSpan(literal)})
	}
	return e.interpolate(parts, at)
}

func literalSpan(x *hclsyntax.LiteralValueExpr) value.Span {
	span := value.Span{Text: x.Val.AsString(), At: Locate(x.SrcRange)}
	span.Verbatim = x.SrcRange.End.Line > x.SrcRange.Start.Line
	return span
}

// interpolate joins values into a string, with a hole for each that is unknown.
func (e *Evaluator) interpolate(parts []value.Value, at value.Location) value.Value {
	if !e.SpendOn(parts...) {
		return e.derive("template")
	}
	spans := make([]value.Span, 0, len(parts))
	for _, part := range parts {
		switch {
		case part.Failed():
			return part.Typed(cty.String)
		case part.IsNull() || part.IsSequence() || part.IsMapping():
			return value.Fail("an interpolation", at, part).Typed(cty.String)
		case !part.NotNull() || !part.Type().IsPrimitiveType():
			e.possibleFailures++
		}
		inner := part.Spans()
		// Whatever decided an encoded value as a whole also decided which keys it lacks. An empty span records that.
		if len(inner) > 0 && inner[0].Encoded {
			spans = append(spans, value.Span{Provenance: part.Own().Influence()})
		}
		spans = append(spans, inner...)
	}
	return value.Concat(spans)
}

// templateLoop evaluates a %{ for } directive.
func (e *Evaluator) templateLoop(x *hclsyntax.TemplateJoinExpr, s Scope, at value.Location) value.Value {
	loop, ok := x.Tuple.(*hclsyntax.ForExpr)
	if !ok {
		return e.derive("template", e.eval(x.Tuple, s))
	}
	collection := e.eval(loop.CollExpr, s)
	if !collection.ShapeKnown() && !collection.Failed() {
		p, _ := e.runIteration(loop, s, AnyElement(collection), at)
		hole := value.Hole{Choices: [][]value.Span{nil, p.value.Spans()}}
		return e.derive("template", collection, p.value).AsHole(hole)
	}
	iterations := e.loopOver(collection, loop, s, at)
	if !iterations.IsSequence() {
		return iterations.Typed(cty.String)
	}
	return e.interpolate(iterations.Items(), at).With(iterations.Own())
}
