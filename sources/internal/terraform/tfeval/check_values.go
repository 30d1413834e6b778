package tfeval

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// site is a place in a module instance where expressions are checked.
type site struct {
	*checker
	instance *instance
	address  string
	scope    expr.Scope
	// existence is the provenance of whatever decides that Terraform evaluates this place at all.
	existence value.Provenance
	// iterators names those of the dynamic blocks around the place.
	iterators []string
}

// checkInstance evaluates everything in a module instance, and in the instances that it calls, that a plan would.
func (c *checker) checkInstance(i *instance) {
	at := func(name string) site {
		address := strings.TrimSuffix(i.prefix+name, ".")
		return site{checker: c, instance: i, address: address, scope: i.scope(), existence: i.existence}
	}
	m := i.module
	for _, name := range sortedKeys(m.Variables) {
		at("").checkVariable(m.Variables[name])
	}
	for _, name := range sortedKeys(m.Locals) {
		at("local." + name).checkExpression(m.Locals[name].Expr)
	}
	for _, name := range sortedKeys(m.Resources) {
		at(name).checkResource(m.Resources[name])
	}
	for _, name := range sortedKeys(m.Calls) {
		at("module." + name).checkModule(name)
	}
	for _, name := range sortedKeys(m.Outputs) {
		at("output." + name).checkExpression(argument(m.Outputs[name], "value"))
		at("output." + name).checkPreconditions(m.Outputs[name])
	}
}

func (s site) report(refusal evidence.Refusal, at value.Location, cause value.Value) {
	s.add(Mistake{Refusal: refusal, Address: s.address, At: at, Provenance: s.existence.Union(cause.Provenance())})
}

// instanceOf returns the site of one instance of the block that s is the site of.
func (s site) instanceOf(x expansion, r repetition) site {
	s.address, s.scope, s.existence = s.address+r.suffix, r.scope, s.existence.Union(x.provenance())
	return s
}

func (s site) checkResource(block *hclsyntax.Block) {
	x := s.instance.expand(block)
	s.checkExpansion(block, x)
	for _, r := range x.repetitions {
		each := s.instanceOf(x, r)
		each.checkBody(block.Body, metaArguments)
		each.checkPreconditions(nestedBlock(block, "lifecycle"))
		each.noteProtected(block)
	}
}

func (s site) checkModule(name string) {
	m := s.instance.module.children[name]
	call, _ := s.instance.call(name)
	s.checkExpansion(m.call, call.expansion)
	for n, r := range call.repetitions {
		s.instanceOf(call.expansion, r).checkBody(m.call.Body, metaArguments)
		if m.err == nil && s.Err() == nil {
			s.checkInstance(call.instances[n])
		}
	}
	if len(call.repetitions) > 0 {
		return
	}
	// Terraform validates the inputs that need no other values even if the module has no instances.
	s.instance = s.instance.child(m, s.instance.placeholderRepetition(value.Derive("instances")), value.Provenance{})
	s.scope = s.instance.scope()
	for _, name := range sortedKeys(m.Variables) {
		if x := argument(m.call, name); x != nil && len(x.Variables()) == 0 && refersOnlyToItself(m.Variables[name]) {
			s.checkVariable(m.Variables[name])
		}
	}
}

// refersOnlyToItself reports whether the conditions of a variable's validation blocks use nothing but that variable.
func refersOnlyToItself(variable *hclsyntax.Block) bool {
	isOther := func(reference hcl.Traversal) bool {
		names := attributeNames(reference)
		return len(names) < 2 || names[0] != "var" || names[1] != variable.Labels[0]
	}
	return !slices.ContainsFunc(variable.Body.Blocks, func(rule *hclsyntax.Block) bool {
		condition := argument(rule, "condition")
		return condition != nil && slices.ContainsFunc(condition.Variables(), isOther)
	})
}

// checkExpansion checks a block's count or for_each, and records what is known of the block's instances.
func (s site) checkExpansion(block *hclsyntax.Block, x expansion) {
	if !x.unknown {
		s.expansions = append(s.expansions, Expansion{Address: s.address, Provenance: x.provenance()})
		return
	}
	s.undecided = append(s.undecided, s.address)
	for _, name := range []string{"count", "for_each"} {
		v := s.checkExpression(argument(block, name))
		if argument(block, name) == nil || !v.Known() || v.AnyTypeUncertainty() != 0 {
			continue
		}
		number, _ := v.Convert(cty.Number)
		text, _ := number.Text()
		n, err := strconv.Atoi(text)
		var detail string
		switch {
		case name == "count" && (err != nil || n < 0):
			detail = "count takes a whole number that is not negative"
		case name == "for_each" && !v.IsMapping() && (v.IsNull() || !v.Type().IsSetType()):
			detail = "for_each takes a map or a set of strings; toset makes a set from a list"
		default:
			continue
		}
		s.report(evidence.Refusal{Reason: evidence.InvalidExpression, Detail: detail}, expr.Locate(argument(block, name).Range()), v)
	}
}

// checkBody checks the arguments and nested blocks of a body, except those named in skip.
func (s site) checkBody(body *hclsyntax.Body, skip map[string]bool) {
	for _, name := range sortedKeys(body.Attributes) {
		if !skip[name] {
			s.checkExpression(body.Attributes[name].Expr)
		}
	}
	for _, block := range body.Blocks {
		switch {
		case skip[block.Type]:
		case block.Type == "dynamic" && nestedBlock(block, "content") != nil:
			s.checkDynamic(block)
		default:
			s.checkBody(block.Body, nil)
		}
	}
}

// checkDynamic checks the content of a dynamic block for each of its elements.
func (s site) checkDynamic(block *hclsyntax.Block) {
	collection, content := s.checkExpression(argument(block, "for_each")), nestedBlock(block, "content")
	if !collection.IsSequence() && !collection.IsMapping() || collection.Len() == 0 {
		return
	}
	s.existence, s.iterators = s.existence.Union(collection.Own()), append(slices.Clip(s.iterators), iteratorOf(block))
	referenceChecker{checker: s.checker, module: s.instance.module, iterators: s.iterators, decidedBy: s.existence}.checkBlock(content)
	for _, element := range expr.Elements(collection) {
		each := s
		each.scope = s.scope.Bind(iteratorOf(block), keyValueObject(element))
		if s.Spend(1) {
			each.checkBody(content.Body, nil)
		}
	}
}

// checkExpression reports an expression, which may be nil, if evaluating it is an error. It returns the value.
func (s site) checkExpression(x hclsyntax.Expression) value.Value {
	if x == nil {
		return value.Null()
	}
	v := s.ValueOrFailure(x, s.scope)
	if !v.Failed() || isJSON(x) {
		return v
	}
	reason, at := v.Unknown().Reasons[0], expr.Locate(x.Range())
	refusal := evidence.Refusal{Reason: evidence.InvalidExpression, Detail: reason.String()}
	if reason.At.File != "" {
		at = reason.At
	}
	for _, reference := range x.Variables() {
		names := attributeNames(reference)
		if expr.Locate(reference.SourceRange()) != at || len(names) < 2 {
			continue
		}
		// A data source may write a file while the plan runs, as archive_file does.
		if names[0] == "data" {
			return v
		}
		called := s.instance.module.children[names[1]]
		if names[0] == "module" && called != nil && len(names) > 2 && called.lacksOutput(reference, names[2]) {
			refusal = evidence.Refusal{
				Reason: evidence.UndeclaredReference, Name: "the output " + names[2] + " of module." + names[1],
				Nearest: nearest(names[2], sortedKeys(called.Outputs)),
			}
		}
	}
	s.report(refusal, at, v)
	return v
}

// lacksOutput reports whether name, the third name in a reference to the module, asks for an output that it does not have.
func (m *module) lacksOutput(reference hcl.Traversal, name string) bool {
	_, followsCall := reference[2].(hcl.TraverseAttr)
	isInstanceKey := followsCall && argument(m.call, "for_each") != nil
	return m.err == nil && !isInstanceKey && m.Outputs[name] == nil
}

// checkVariable checks that a variable has a value, that the value fits its type, and that it passes its validation.
func (s site) checkVariable(block *hclsyntax.Block) {
	i, name := s.instance, block.Labels[0]
	given, origin := i.assignedValue(name)
	at := locate(block)
	final, _ := i.Resolve("var", []value.Value{value.String(name)}, at)
	if i.parent == nil {
		// Whether a secret fits a type would tell a commit something about the secret.
		given = s.in.Withhold.variable(name, given, s.assigned[name]).With(value.FromVariable(name, origin))
		if text, isText := final.Text(); !final.IsNull() && (!isText || text != "") {
			s.Values[name] = final.Fingerprint()
		}
		if given.Location().File != "" {
			at = given.Location()
		}
	} else if x := argument(i.module.call, name); x != nil {
		at = expr.Locate(x.Range())
	}
	switch why := s.misfit(given, block); {
	case origin == value.Unset && isRequired(block) && i.parent == nil:
		s.report(evidence.Refusal{Reason: evidence.MissingVariable, Name: name}, locate(block), given)
	case origin != value.Unset && why != "":
		s.report(evidence.Refusal{Reason: evidence.WrongType, Name: name, Detail: why}, at, given)
	}
	for _, rule := range block.Body.Blocks {
		if rule.Type == "validation" {
			s.checkCondition(rule, evidence.Refusal{Reason: evidence.ValidationFails, Name: name}, at)
		}
	}
}

// misfit says why Terraform is certain to refuse a value for a variable, or returns "".
func (e *evaluation) misfit(v value.Value, variable *hclsyntax.Block) string {
	t, defaults := typeOf(variable)
	if v.IsNull() && isRequired(variable) && !e.boolArgument(variable, "nullable", true) {
		return "it is not nullable, and its value is null"
	}
	// The types of unknown elements may yet turn out to match.
	if !v.Known() && t.HasDynamicTypes() || !e.SpendOn(v) {
		return ""
	}
	if defaults != nil {
		v = withDefaults(v, defaults)
	}
	if _, fits := v.Convert(t); fits {
		return ""
	}
	// The library's message may quote a key of the value.
	if _, err := convert.Convert(v.Cty(), t); err != nil && mayShow(v) && !e.boolArgument(variable, "sensitive", false) {
		return err.Error()
	}
	return "its type is " + t.FriendlyNameForConstraint()
}

// checkPreconditions checks the preconditions in an output or a lifecycle block, which may be nil.
func (s site) checkPreconditions(block *hclsyntax.Block) {
	if block == nil {
		return
	}
	for _, rule := range block.Body.Blocks {
		if rule.Type == "precondition" {
			s.checkCondition(rule, evidence.Refusal{Reason: evidence.PreconditionFails}, locate(rule))
		}
	}
}

// checkCondition reports a refusal, with the rule's message, if the condition of a validation or a precondition is false.
func (s site) checkCondition(rule *hclsyntax.Block, refusal evidence.Refusal, at value.Location) {
	condition := s.checkExpression(argument(rule, "condition"))
	if text, _ := condition.Text(); text == "false" {
		refusal.Detail = s.message(argument(rule, "error_message"))
		s.report(refusal, at, condition)
	}
}

// message evaluates an error_message. Each part that is unknown or may be a secret becomes an ellipsis.
func (s site) message(x hclsyntax.Expression) string {
	parts := []hclsyntax.Expression{x}
	if template, isTemplate := x.(*hclsyntax.TemplateExpr); isTemplate {
		parts = template.Parts
	}
	var message strings.Builder
	for _, part := range parts {
		v := s.evalOrNull(part, s.scope)
		text, known := v.Text()
		if !known || !mayShow(v) {
			text = "…"
		}
		message.WriteString(text)
	}
	return strings.TrimSpace(message.String())
}

// mayShow reports whether a value may be quoted. One that comes from outside the repository may be a secret, even if
// nothing marks it as sensitive.
func mayShow(v value.Value) bool {
	p := v.Provenance()
	return !p.Sensitive() && !p.State() && !slices.ContainsFunc(p.Variables(), func(v value.Variable) bool {
		return v.Origin.IsExplicit() || v.Origin == value.TerragruntInput
	})
}
