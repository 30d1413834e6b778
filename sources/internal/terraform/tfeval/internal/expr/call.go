package expr

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// invocation is a function call whose arguments have been evaluated.
type invocation struct {
	*Evaluator
	name  string
	args  []value.Value
	scope Scope
	at    value.Location
}

func (c invocation) fail() value.Value { return value.Fail("the call of "+c.name, c.at, c.args...) }

func (c invocation) unknown() value.Value { return c.derive(c.name, c.args...) }

func (c invocation) provenance() value.Provenance {
	var p value.Provenance
	for _, arg := range c.args {
		p = p.Union(arg.Provenance())
	}
	return p
}

func (c invocation) known() bool {
	return !slices.ContainsFunc(c.args, func(arg value.Value) bool { return !arg.Known() })
}

// FunctionName returns the name of the function that x calls, without the optional prefix of Terraform's built-in
// functions. core::file and file are the same function.
func FunctionName(x *hclsyntax.FunctionCallExpr) string { return strings.TrimPrefix(x.Name, "core::") }

// call evaluates a function call, including the expansion of a last argument that is followed by "...".
func (e *Evaluator) call(x *hclsyntax.FunctionCallExpr, s Scope, at value.Location) value.Value {
	name := FunctionName(x)
	if (name == "try" || name == "can" && len(x.Args) == 1) && !x.ExpandFinal {
		return e.try(name, x.Args, s, at)
	}
	if ReadsFiles(name) {
		e.fileCalls[x] = true
	}
	c := invocation{Evaluator: e, name: name, args: e.evalAll(x.Args, s), scope: s, at: at}
	if failure, ok := firstFailure(c.args...); ok {
		return failure.Typed(cty.DynamicPseudoType)
	}
	if !x.ExpandFinal {
		return c.run()
	}
	last := c.args[len(c.args)-1]
	switch {
	case !last.ShapeKnown():
		return e.derive(name+"...", c.args...)
	case !last.IsSequence():
		return c.fail()
	}
	c.args = append(c.args[:len(c.args)-1], last.Items()...)
	return c.run().With(last.Own())
}

// Call calls a function on values that are already evaluated. As with Value, an error gives an unknown value.
func (e *Evaluator) Call(name string, s Scope, at value.Location, args ...value.Value) value.Value {
	before := e.possibleFailures
	v := invocation{Evaluator: e, name: name, args: args, scope: s, at: at}.run()
	e.possibleFailures = before
	return v.Uncatchable()
}

// try evaluates the functions try and can. An argument that operated on an unknown value may still fail in the real
// apply, so such an argument makes the result unknown, unless it is the last argument of try.
func (e *Evaluator) try(name string, args []hclsyntax.Expression, s Scope, at value.Location) value.Value {
	var skipped value.Provenance
	for i, arg := range args {
		before := e.possibleFailures
		v := e.eval(arg, s)
		mayFail := e.possibleFailures != before
		switch {
		case v.Failed():
			e.possibleFailures = before
			skipped = skipped.Union(v.Provenance())
		case name == "can" && mayFail:
			return e.derive(name, v).Typed(cty.Bool)
		case name == "can":
			return value.Bool(true).With(v.Provenance())
		case mayFail && i < len(args)-1:
			return e.derive(name, append([]value.Value{v}, e.evalAll(args[i+1:], s)...)...).With(skipped)
		default:
			return v.With(skipped)
		}
	}
	if name == "can" {
		return value.Bool(false).With(skipped)
	}
	return value.Fail("every argument of try", at).With(skipped)
}

// run calls the function. It looks in the scope's functions first, then in the special cases, then in the table of
// functions.
func (c invocation) run() value.Value {
	if c.scope.Functions != nil {
		if v, ok := c.scope.Functions(c.name, c.args, c.at); ok {
			return v
		}
	}
	if v, ok := c.specialFunction(); ok {
		return v
	}
	fn, ok := functions[c.name]
	if !ok {
		return c.unsupported()
	}
	if !c.SpendOn(c.args...) {
		return c.unknown()
	}
	if !c.convertArguments(fn) {
		return c.fail()
	}
	if c.tooCostly() {
		c.possibleFailures++
		return BeyondLimit("the result of "+c.name+" is too large", c.at, c.args...)
	}
	raws := make([]cty.Value, len(c.args))
	for i, arg := range c.args {
		raws[i] = arg.Cty()
	}
	raw, err := fn.Call(raws)
	switch {
	case err != nil && c.known():
		return c.fail()
	case err != nil:
		return c.unknown()
	}
	return c.result(raw)
}

// unsupported returns the unknown result of a function that rollcall does not evaluate.
func (c invocation) unsupported() value.Value {
	v := value.NewUnknown(value.Reason{Cause: value.Function, Name: c.name, At: c.at}, c.args...)
	if wordFunctions[c.name] {
		return v.AsHole(value.Hole{Shape: value.Word})
	}
	c.possibleFailures++
	return v
}

// convertArguments converts the arguments in place to the types of the function's parameters. It reports false if
// Terraform would reject them.
func (c invocation) convertArguments(fn function.Function) bool {
	parameters, variadic := fn.Params(), fn.VarParam()
	if len(c.args) < len(parameters) || variadic == nil && len(c.args) > len(parameters) {
		return false
	}
	for i, arg := range c.args {
		parameter := variadic
		if i < len(parameters) {
			parameter = &parameters[i]
		}
		converted, ok := arg.Convert(parameter.Type)
		if !ok && arg.Known() {
			return false
		}
		c.args[i] = converted
	}
	return true
}

// result wraps the result that cty computed, and restores the provenance and the holes of the arguments, which cty does
// not track.
func (c invocation) result(raw cty.Value) value.Value {
	if v, ok := c.rearrangeElements(raw); ok {
		return v
	}
	if !c.known() {
		c.possibleFailures++
	}
	if v, ok := c.editString(); ok && (!raw.IsKnown() || v.Cty().RawEquals(raw)) {
		return v
	}
	var uncertainty value.TypeUncertainty
	for _, arg := range c.args {
		uncertainty |= arg.AnyTypeUncertainty()
	}
	switch {
	case !raw.IsWhollyKnown() && wordFunctions[c.name]:
		return c.unknown().AsHole(value.Hole{Shape: value.Word})
	case !raw.IsWhollyKnown() || c.name == "contains" && containsIsUncertain(c.args):
		return c.unknown().Typed(raw.Type())
	case raw.Type().IsPrimitiveType():
		uncertainty = 0
	}
	return value.FromCty(raw).With(c.provenance()).WithUncertainType(uncertainty)
}

// containsIsUncertain reports whether the result of contains cannot be relied on. That is the case if an argument may
// really be a string, or if the value to find is null, which only some versions of Terraform accept.
func containsIsUncertain(args []value.Value) bool {
	return args[1].IsNull() || slices.ContainsFunc(args, mayBeString)
}

// mayBeString reports whether v, or any item in it, is a number or bool that may really be a string.
func mayBeString(v value.Value) bool {
	if v.Type() == cty.Number || v.Type() == cty.Bool {
		return v.TypeUncertainty()&value.MaybeString != 0
	}
	return slices.ContainsFunc(v.Items(), mayBeString)
}

// specialFunction evaluates the functions that need more than the plain cty values of their arguments, such as files,
// sensitive marks or holes. It reports false for any other function.
func (c invocation) specialFunction() (value.Value, bool) {
	if ReadsFiles(c.name) {
		return c.fileFunction(), true
	}
	switch c.name {
	case "lookup":
		return c.lookup(), true
	case "coalesce":
		return c.coalesce(), true
	case "templatestring":
		return c.templateString(), true
	}
	if len(c.args) != 1 {
		return value.Value{}, false
	}
	arg := c.args[0]
	switch c.name {
	case "sensitive":
		return c.MarkSensitive(arg), true
	case "nonsensitive":
		return arg.Nonsensitive(), true
	case "length":
		if arg.IsMapping() || arg.IsSequence() {
			return value.Int(arg.Len()).With(arg.Own()), true
		}
	case "yamlencode":
		return c.yamlEncode(arg), true
	case "jsonencode":
		return c.jsonEncode(arg), true
	case "abspath":
		return c.files.Absolute(arg, c.at), true
	}
	return value.Value{}, false
}
