package expr

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Element is one pass of a loop.
type Element struct{ Key, Value value.Value }

// Elements returns the passes over a sequence or mapping.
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

// mayBeSet reports whether a tuple from state may be a set, whose keys are its elements and not positions.
func mayBeSet(v value.Value) bool {
	if v.TypeDoubt()&value.CollectionKind == 0 || !v.Type().IsTupleType() {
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

// AnyElement stands for every pass over a collection that cannot be listed.
func AnyElement(collection value.Value) Element {
	return Element{Key: value.Derive("key", collection), Value: value.Derive("element", collection)}
}

// pass is what one pass of a for expression or one item of an object yields.
type pass struct{ condition, key, value value.Value }

func (e *Evaluator) runPass(x *hclsyntax.ForExpr, s Scope, element Element, at value.Location) (p pass, keep bool) {
	e.Spend(passSteps)
	if x.KeyVar != "" {
		s = s.Bind(x.KeyVar, element.Key)
	}
	s = s.Bind(x.ValVar, element.Value)
	if x.CondExpr != nil {
		p.condition = require(e.eval(x.CondExpr, s), cty.Bool, at)
		if p.condition.Failed() || p.condition.Known() && p.condition.Cty().False() {
			return p, false
		}
	}
	if x.KeyExpr != nil {
		p.key = require(e.eval(x.KeyExpr, s), cty.String, at)
	}
	p.value = e.eval(x.ValExpr, s)
	return p, true
}

// require converts an operand that must not be null.
func require(v value.Value, t cty.Type, at value.Location) value.Value {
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

func (e *Evaluator) loopOver(collection value.Value, x *hclsyntax.ForExpr, s Scope, at value.Location) value.Value {
	operation := fmt.Sprint("for", x.Group)
	switch {
	case collection.Failed():
		return collection.Typed(cty.DynamicPseudoType)
	case !collection.ShapeKnown():
		e.Handle(collection)
		p, _ := e.runPass(x, s, AnyElement(collection), at)
		return e.derive(operation, collection, p.condition, p.key, p.value)
	case !collection.IsSequence() && !collection.IsMapping():
		return value.Fail("the collection of a for expression", at, collection)
	}
	shape, decided, size := collection.Own(), true, 0
	passes := make([]pass, 0, collection.Len())
	for _, element := range Elements(collection) {
		p, keep := e.runPass(x, s, element, at)
		shape = shape.Union(p.condition.Provenance()).Union(p.key.Provenance())
		// An error behind an unknown condition may never happen.
		if failure, ok := firstFailure(p.condition, p.key, p.value); ok && (p.condition.Known() || !keep) {
			return failure.Typed(cty.DynamicPseudoType).With(shape)
		}
		if keep {
			passes = append(passes, p)
			decided = decided && p.condition.Known() && p.key.Known()
			size += p.value.Size()
		}
		if size > maxSize || e.err != nil {
			return Limited("a value is larger than 16 MiB", at, collection, p.value)
		}
	}
	if !decided {
		return e.derivePasses(operation, passes).With(shape)
	}
	return collect(x, passes, at).With(shape)
}

func (e *Evaluator) derivePasses(operation string, passes []pass) value.Value {
	var operands []value.Value
	for _, p := range passes {
		operands = append(operands, p.condition, p.key, p.value)
	}
	return e.derive(operation, operands...)
}

func collect(x *hclsyntax.ForExpr, passes []pass, at value.Location) value.Value {
	if x.KeyExpr == nil {
		items := make([]value.Value, len(passes))
		for i, p := range passes {
			items[i] = p.value
		}
		return value.Tuple(items)
	}
	groups := map[string][]value.Value{}
	for _, p := range passes {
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

func (e *Evaluator) object(x *hclsyntax.ObjectConsExpr, s Scope, at value.Location) value.Value {
	fields := make(map[string]value.Value, len(x.Items))
	var shape value.Provenance
	var failure value.Value
	var undecided []value.Value
	for _, item := range x.Items {
		key := require(e.eval(item.KeyExpr, s), cty.String, at)
		field := e.eval(item.ValueExpr, s)
		if key.Failed() {
			return key.Typed(cty.DynamicPseudoType)
		}
		if field.Failed() {
			failure = field
		}
		shape = shape.Union(key.Provenance())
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
	return object.With(shape)
}
