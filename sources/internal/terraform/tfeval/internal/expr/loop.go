package expr

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Element is the key and value that one iteration of a loop is given.
type Element struct{ Key, Value value.Value }

// Elements returns the keys and values of a sequence or mapping, in the order in which a loop visits them.
func Elements(collection value.Value) []Element {
	elements := make([]Element, 0, collection.Len())
	for _, key := range collection.Keys() {
		field, _ := collection.Field(key)
		elements = append(elements, Element{Key: value.String(key).With(collection.Own()), Value: field})
	}
	maybeSet := mayBeSet(collection)
	for i, item := range collection.Items() {
		key := value.Int(i)
		switch {
		case collection.Type().IsSetType():
			key = item
		case maybeSet:
			key = value.NewUnknown(value.Reason{Cause: value.Resource, Name: "the type of a list or set"}, key, item)
		}
		elements = append(elements, Element{Key: key, Value: item})
	}
	return elements
}

// mayBeSet reports whether a tuple from state may really be a set. That matters in a loop, where the keys of a set are
// its elements instead of their positions. State stores a set's strings in sorted order, so an unsorted tuple is not a
// set.
func mayBeSet(v value.Value) bool {
	if v.TypeUncertainty()&value.MaybeOtherCollection == 0 || !v.Type().IsTupleType() {
		return false
	}
	var texts []string
	for _, item := range v.Items() {
		if text, ok := item.Text(); ok && item.Type() == cty.String {
			texts = append(texts, text)
		}
	}
	return slices.IsSorted(texts)
}

// AnyElement returns an unknown element that represents every element of an unknown collection.
func AnyElement(collection value.Value) Element {
	return Element{Key: value.Derive("key", collection), Value: value.Derive("element", collection)}
}

// iteration is the result of one iteration of a for expression.
type iteration struct{ condition, key, value value.Value }

// runIteration evaluates the body of a for expression for one element. keep is false if the condition is false or fails.
func (e *Evaluator) runIteration(x *hclsyntax.ForExpr, s Scope, element Element, at value.Location) (p iteration, keep bool) {
	e.Spend(iterationSteps)
	if x.KeyVar != "" {
		s = s.Bind(x.KeyVar, element.Key)
	}
	s = s.Bind(x.ValVar, element.Value)
	if x.CondExpr != nil {
		p.condition = convertOperand(e.eval(x.CondExpr, s), cty.Bool, at)
		if p.condition.Failed() || p.condition.Known() && p.condition.Cty().False() {
			return p, false
		}
	}
	if x.KeyExpr != nil {
		p.key = convertOperand(e.eval(x.KeyExpr, s), cty.String, at)
	}
	p.value = e.eval(x.ValExpr, s)
	return p, true
}

// convertOperand converts an operand to a type. It returns a failure if the operand is null or cannot be converted.
func convertOperand(v value.Value, t cty.Type, at value.Location) value.Value {
	if v.Failed() {
		return v
	}
	converted, ok := v.Convert(t)
	if !ok || v.IsNull() {
		return value.Fail("an operand", at, v)
	}
	return converted
}

func (e *Evaluator) loop(x *hclsyntax.ForExpr, s Scope, at value.Location) value.Value {
	return e.loopOver(e.eval(x.CollExpr, s), x, s, at)
}

// loopOver evaluates a for expression over a collection that has already been evaluated.
func (e *Evaluator) loopOver(collection value.Value, x *hclsyntax.ForExpr, s Scope, at value.Location) value.Value {
	operation := fmt.Sprint("for", x.Group)
	switch {
	case collection.Failed():
		return collection.Typed(cty.DynamicPseudoType)
	case !collection.ShapeKnown():
		e.SpendOn(collection)
		// The result is unknown. The body is still evaluated once, so that an edit to it changes the fingerprint.
		p, _ := e.runIteration(x, s, AnyElement(collection), at)
		return e.derive(operation, collection, p.condition, p.key, p.value)
	case !collection.IsSequence() && !collection.IsMapping():
		return value.Fail("the collection of a for expression", at, collection)
	}
	decidedBy, decided, size := collection.Own(), true, 0
	iterations := make([]iteration, 0, collection.Len())
	for _, element := range Elements(collection) {
		p, keep := e.runIteration(x, s, element, at)
		decidedBy = decidedBy.Union(p.condition.Provenance()).Union(p.key.Provenance())
		// If the condition is unknown, the real apply may skip this element and never meet an error in its key or value.
		if failure, ok := firstFailure(p.condition, p.key, p.value); ok && (p.condition.Known() || !keep) {
			return failure.Typed(cty.DynamicPseudoType).With(decidedBy)
		}
		if keep {
			iterations = append(iterations, p)
			decided = decided && p.condition.Known() && p.key.Known()
			size += p.value.Size()
		}
		if size > maxSize || e.err != nil {
			return BeyondLimit("a value is larger than 16 MiB", at, collection, p.value)
		}
	}
	if !decided {
		return e.deriveIterations(operation, iterations).With(decidedBy)
	}
	return collectIterations(x, iterations, at).With(decidedBy)
}

func (e *Evaluator) deriveIterations(operation string, iterations []iteration) value.Value {
	var operands []value.Value
	for _, p := range iterations {
		operands = append(operands, p.condition, p.key, p.value)
	}
	return e.derive(operation, operands...)
}

// collectIterations builds the tuple or object that a for expression returns. Every condition and key must be known.
func collectIterations(x *hclsyntax.ForExpr, iterations []iteration, at value.Location) value.Value {
	if x.KeyExpr == nil {
		items := make([]value.Value, len(iterations))
		for i, p := range iterations {
			items[i] = p.value
		}
		return value.Tuple(items)
	}
	groups := map[string][]value.Value{}
	for _, p := range iterations {
		key, _ := p.key.Text()
		groups[key] = append(groups[key], p.value)
	}
	fields := make(map[string]value.Value, len(groups))
	for key, group := range groups {
		switch {
		case x.Group:
			fields[key] = value.Tuple(group)
		case len(group) > 1:
			return value.Fail("a repeated key", at)
		default:
			fields[key] = group[0]
		}
	}
	return value.Object(fields)
}

// object evaluates an object constructor such as { a = 1, (var.key) = 2 }.
func (e *Evaluator) object(x *hclsyntax.ObjectConsExpr, s Scope, at value.Location) value.Value {
	fields := make(map[string]value.Value, len(x.Items))
	var decidedBy value.Provenance
	var failure value.Value
	var undecided []value.Value
	for _, item := range x.Items {
		key := convertOperand(e.eval(item.KeyExpr, s), cty.String, at)
		field := e.eval(item.ValueExpr, s)
		if key.Failed() {
			return key.Typed(cty.DynamicPseudoType)
		}
		if field.Failed() {
			failure = field
		}
		decidedBy = decidedBy.Union(key.Provenance())
		if name, ok := key.Text(); ok {
			fields[name] = field
			continue
		}
		// An unknown key may replace any field before it.
		undecided = append(undecided, value.Object(fields), key, field)
		fields = map[string]value.Value{}
	}
	object := value.Object(fields)
	if undecided != nil {
		object = value.Open(e.derive("object", undecided...), fields)
	}
	if failure.Failed() {
		return failure.Typed(object.Type())
	}
	return object.With(decidedBy)
}
